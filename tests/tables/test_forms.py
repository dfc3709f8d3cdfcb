"""Tables as Excel, R and pandas save them read the same as the clean file."""

import base64
import gzip
import json

import numpy as np
import pandas as pd
import pytest

import streamreject
from streamreject.tables import read_table

X = [[1.5, 2000.25, 3.0], [-3.25, 0.001, 1200.0], [4.0, 5.0, 6.0]]
NAMES = ("width", "height", "ink")
LABELS = ["NA", "007", "ಕ"]
CLEAN = "width,height,ink,label\n1.5,2000.25,3,NA\n-3.25,0.001,1200,007\n4,5,6,ಕ\n"
HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def with_column(name, cells):
    return "\n".join(f"{a},{b}" for a, b in zip([name, *cells], [HEADER, *ROWS], strict=True))


def quoted(text, separator):
    rows = [line.split(separator) for line in text.splitlines()]
    return "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows)


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "semicolons and decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": quoted(EUROPEAN, ";"),
    "spaces": CLEAN.replace(",", " "),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n , \n,,,\n"),
    "title": "Glyphs of batch 7, cleaned\n\n" + CLEAN,
    "title padded by Excel": "Glyphs;;;\nRows;3;;\n;;;\n" + EUROPEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "group names above the header": "Shape,Shape,Grey,Class\n" + CLEAN,
    "Label": CLEAN.replace("label", "Label"),
    "truth": CLEAN.replace("label", "truth"),
    "padded names": CLEAN.replace(HEADER, " width , height,ink ,  label "),
    "padded cells": CLEAN.replace(",", ", "),
    "padded quoted cells": quoted(CLEAN, ",").replace('","', '", "'),
    "separator ends each line": CLEAN.replace("\n", ",\n"),
    "separator ends each data line": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "R write.csv": with_column('""', ['"1"', '"2"', '"3"']),
    "R write.table": "\n".join([HEADER, *(f'"{n}",{row}' for n, row in enumerate(ROWS, 1))]),
    "numpy.savetxt header": "# " + CLEAN,
    "typographic minus": CLEAN.replace("-", "−"),
}
NO_FEATURES = [
    *("", "id", "ID", "index", "Unnamed: 0", "__index_level_0__", "level_0", "...1", "rowname"),
    *("sample_id", "ImageId", "source", "ts", "meta", "truth", "predicted", "writer", "Document"),
]


def check(table, names=NAMES):
    assert table.X.tolist() == X
    assert table.labels.tolist() == LABELS
    assert table.feature_names == names


@pytest.fixture
def frame():
    return pd.DataFrame(X, columns=NAMES).assign(label=LABELS)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_like_the_clean_file(tmp_path, form):
    (path := tmp_path / "table.csv").write_bytes(FORMS[form].encode())
    check(read_table(path))


@pytest.mark.parametrize("name", NO_FEATURES)
def test_ids_and_record_fields_never_become_features(tmp_path, frame, name):
    frame.insert(0, name, [17, 4, 9])
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    for path in tmp_path.iterdir():
        check(read_table(path))


def test_gzip_and_capital_suffixes(tmp_path):
    (path := tmp_path / "T.CSV.GZ").write_bytes(gzip.compress(EUROPEAN.encode()))
    check(read_table(path))


@pytest.mark.parametrize("index", [pd.Index([8, 3, 5]), pd.Index([8, 3, 5], name="sample")])
def test_a_pandas_index_in_parquet_is_no_feature(tmp_path, frame, index):
    frame.set_axis(index).to_parquet(tmp_path / "t.parquet")
    check(read_table(tmp_path / "t.parquet"))


def test_pandas_default_column_names_are_a_header(tmp_path):
    pd.DataFrame(X).assign(label=LABELS).to_csv(tmp_path / "t.csv")
    check(read_table(tmp_path / "t.csv"), ("0", "1", "2"))
    pd.DataFrame(X).to_csv(tmp_path / "bare.csv", index=False)
    assert read_table(tmp_path / "bare.csv").X.tolist() == X


def test_a_file_of_numbers_alone_keeps_its_first_row(tmp_path):
    np.savetxt(tmp_path / "t.txt", X)
    table = read_table(tmp_path / "t.txt")
    assert (table.X.tolist(), table.feature_names, table.labels) == (X, None, None)


def test_a_text_column_is_left_out_with_a_warning(tmp_path, caplog):
    (path := tmp_path / "t.csv").write_text(with_column("file", ["a.png", "", "c.png"]), "utf-8")
    check(read_table(path))
    assert "'file'" in caplog.text


def test_true_and_false_are_numbers(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,hole,label\n1,TRUE,o\n2,False,l\n")
    assert read_table(path).X.tolist() == [[1, 1], [2, 0]]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_labels_that_pandas_made_floats_are_whole_again(tmp_path, suffix):
    frame = pd.DataFrame({"a": [1, 2, 4], "label": [7, None, 0]})
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"t.{suffix}")
    assert read_table(path).labels.tolist() == ["7", None, "0"]


@pytest.mark.parametrize(
    ("encode", "names"),
    [
        (list, None),
        (lambda row: dict(zip(NAMES, row, strict=True)), NAMES),
    ],
)
def test_stream_records_are_a_table(tmp_path, encode, names):
    records = [
        {"id": n, "ts": 5, "features": encode(row), "truth": label}
        for n, (row, label) in enumerate(zip(X, LABELS, strict=True))
    ]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    (tmp_path / "page.jsonl").write_text(json.dumps({"id": "p", "glyphs": records}))
    pd.DataFrame(records).to_parquet(tmp_path / "t.parquet")
    for path in tmp_path.iterdir():
        check(table := read_table(path), names)
        assert table.ids.tolist() == ["0", "1", "2"]


def test_base64_features(tmp_path):
    packed = base64.b64encode(np.array([0.5, -2], "<f4").tobytes()).decode()
    (path := tmp_path / "t.jsonl").write_text(json.dumps({"features": packed, "label": 3}))
    table = read_table(path)
    assert (table.X.tolist(), table.labels.tolist()) == ([[0.5, -2]], ["3"])


def test_the_label_of_an_outcome_is_not_taken_for_the_truth(tmp_path):
    line = {"status": "accepted", "label": "1", "features": [1, 2]}
    (path := tmp_path / "t.jsonl").write_text(
        f"{json.dumps(line | {'truth': 7})}\n{json.dumps(line)}"
    )
    assert read_table(path).labels.tolist() == ["7", None]


def test_npz(tmp_path):
    np.savez(path := tmp_path / "t.npz", X=X, y=[label.encode() for label in LABELS], w=[1, 1, 2])
    check(table := read_table(path, group="w"), None)
    assert table.groups.tolist() == ["1", "1", "2"]


def test_named_label_and_group_columns(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,Digit,hand,label,predicted\n1,7,3,9,1\n2,8,3,9,\n")
    table = read_table(path, label="digit", group="hand")
    assert table.feature_names == ("a",)
    assert table.labels.tolist() == ["7", "8"]
    assert table.groups.tolist() == ["3", "3"]
    assert table.predicted.tolist() == ["1", None]


def test_a_file_with_every_quirk_gives_the_same_model_as_the_clean_one(tmp_path, cli, digits):
    names = [f"p{n}" for n in range(64)]
    frame = pd.DataFrame(digits.X_train[:300] / 7, columns=names).assign(label=digits.y_train[:300])
    frame.to_csv(tmp_path / "clean.csv", index=False)
    frame.columns = [f" {name} " for name in (*names, "Label")]
    text = "\ufeffDigits\r\n\r\n" + frame.to_csv(sep=";", decimal=",", lineterminator="\r\n")
    (tmp_path / "quirky.csv.gz").write_bytes(gzip.compress(f"{text};;;\r\n".encode()))
    models = set()
    for name in ("clean.csv", "quirky.csv.gz"):
        assert cli("train", tmp_path / name, "-o", tmp_path / "m.srm").exit_code == 0
        models.add(streamreject.load(tmp_path / "m.srm").content_hash)
    assert len(models) == 1
