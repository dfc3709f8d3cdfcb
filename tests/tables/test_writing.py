import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamreject.errors import StreamRejectError
from streamreject.tables import Table, read_table, write_table

LABELS = ["NA", "null", "007", '"', ",", "=", "-", "ಕ", ";", "+", "@", "'", "'=", " ", "7", "7.0"]
LABELS += ["=1+1", "1e3", "1/2", "TRUE", "Mar1", "\t", None]


def table_of(labels, names=None):
    X = np.random.default_rng(0).normal(size=(len(labels), 2))
    return Table(X, names, np.array(labels, object), ids=np.array(labels, object))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "jsonl", "parquet", "npz", "npz.gz"])
def test_what_is_written_reads_back_the_same(tmp_path, suffix):
    table = table_of(LABELS, ("=a", "b"))
    write_table(path := tmp_path / f"t.{suffix}", table, {"meta": [{"a": ","}] * len(table)})
    again = read_table(path)
    assert np.array_equal(again.X, table.X)
    assert again.feature_names == ("=a", "b")
    assert again.labels.tolist() == again.ids.tolist() == LABELS


def as_a_spreadsheet_saves(cell):
    """Numbers are rewritten with a decimal comma and truth values translated; text is kept."""
    try:
        return f"{float(cell):.15g}".replace(".", ",")
    except ValueError:
        assert not cell.startswith(("=", "+", "-", "@", "\t")), f"{cell} would be a formula"
        return {"true": "WAHR"}.get(cell.lower(), cell)


def test_labels_survive_a_spreadsheet_and_are_never_formulas(tmp_path):
    table = table_of(LABELS, ("=a", "b"))
    write_table(path := tmp_path / "t.csv", table)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [[as_a_spreadsheet_saves(cell) for cell in row] for row in csv.reader(file)]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    again = read_table(path)
    assert again.labels.tolist() == LABELS
    assert np.allclose(again.X, table.X)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("'\"=-+,;\t 07.eaಕ\\#", min_size=1, max_size=4), min_size=1, max_size=5))
def test_any_label_survives_csv(tmp_path_factory, labels):
    write_table(path := tmp_path_factory.getbasetemp() / "any.csv", table_of(labels))
    assert read_table(path).labels.tolist() == labels


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(StreamRejectError, match=r"use \.csv"):
        write_table(tmp_path / "t.xlsx", table_of(["a"]))
    assert not list(tmp_path.iterdir())
