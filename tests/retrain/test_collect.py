import csv
import json
import re
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from streamreject.retrain import pool
from streamreject.tables import read_table


def rejected(origin, features, **fields):
    outcome = {"id": f"g{origin}", "status": "rejected", "reason": "foreign", "label": None}
    outcome |= {"candidates": ["7", "1"], "p_native": 0.001, "model": "3fa9c1d2"}
    return outcome | {"origin": origin, "features": features} | fields


def alert(state, ranges, **fields):
    spans = [dict(zip(("place", "first", "last"), span, strict=True)) for span in ranges]
    event = {"type": "alert", "id": "foreign-9", "kind": "foreign_rise", "position": 9}
    return event | {"state": state, "ranges": spans} | fields


def write(path, messages):
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    return path


@pytest.fixture
def collect(cli, tmp_path):
    def run(records, *options):
        source = write(tmp_path / "rejected.jsonl", records)
        result = cli("collect", source, "-o", tmp_path / "out.csv", *options)
        assert result.exit_code == 0, result.stderr
        with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return run


def test_every_kind_of_reject_is_shown_and_look_alikes_stand_together(collect):
    rng = np.random.default_rng(0)
    kinds = rng.permutation(np.repeat(np.arange(4), [1500, 400, 90, 10]))
    X = 3 * rng.normal(size=(4, 16))[kinds] + rng.normal(size=(len(kinds), 16)) / 2
    pairs = enumerate(zip(X.tolist(), kinds.tolist(), strict=True))
    rows = collect([rejected(n, x, meta={"kind": kind}) for n, (x, kind) in pairs], "--size", 40)

    assert len(rows) == 40
    assert sum(int(row["similar"]) for row in rows) == 2000
    clusters = [int(row["cluster"]) for row in rows]
    assert clusters == sorted(clusters)
    found = [json.loads(row["meta"])["kind"] for row in rows]
    assert set(found) == {0, 1, 2, 3}
    assert len(set(zip(clusters, found, strict=True))) == len(set(clusters))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "npz"])
def test_the_table_reads_back_as_collected_and_unlabelled(cli, tmp_path, suffix):
    records = [
        rejected(1, {"a": 1, "b": 2}, truth=7, source=3, id=5),
        rejected(2, {"b": 40, "a": 30}, source="s", meta=[1]),
    ]
    output = tmp_path / f"out.{suffix}"
    assert cli("collect", write(tmp_path / "r.jsonl", records), "-o", output).exit_code == 0
    table = read_table(output)
    assert table.feature_names == ("a", "b")
    assert dict(zip(table.ids, table.X.tolist(), strict=True)) == {"5": [1, 2], "g2": [30, 40]}
    assert table.labels.tolist() == [None, None]
    assert table.collected.all()
    assert Counter(read_table(output, label="truth").labels) == {"7": 1, None: 1}


def test_copies_of_a_record_are_one_row(collect):
    (row,) = collect([rejected(n, [1.0, 2.0]) for n in range(50)])
    assert row["similar"] == "50"


def test_memory_does_not_grow_with_the_records_and_the_sample_spans_them(
    cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(pool, "POOL_SIZE", 200)
    peaks = []
    # The first run pays for imports. The others span several of the reader's chunks.
    for count in (300, 8_000, 24_000):
        records = (rejected(n, [n, n % 7], meta="m" * 2000) for n in range(count))
        source = write(tmp_path / "r.jsonl", records)
        tracemalloc.start()
        cli("collect", source, "-o", tmp_path / "out.csv", "--size", 20)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]
    lines = read_table(tmp_path / "out.csv").X[:, 0]
    assert lines.min() < 8_000 < 16_000 < lines.max()


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([alert("firing", [("", 4, 5)])], [4, 5, 7, 8, 9]),
        ([alert("firing", [("", 4, 5)]), alert("resolved", [("", 4, 7)])], [4, 5, 7]),
        ([alert("firing", [("", 4, 5)], source="1")], [5, 7, 9]),
    ],
    ids=["still firing", "resolved", "one source"],
)
def test_an_alert_selects_its_foreign_records(collect, tmp_path, events, expected):
    write(tmp_path / "metrics.jsonl", events)
    records = [rejected(n, [n, 0], source=n % 2) for n in range(1, 10)]
    records[5]["reason"] = "ambiguous"
    assert (
        sorted(int(row["origin"]) for row in collect(records, "--alert", "foreign-9")) == expected
    )


def test_an_alert_selects_by_partition_and_offset(collect, tmp_path):
    metrics = write(tmp_path / "m.jsonl", [alert("resolved", [("in:0", 1, 1), ("in:1", 0, 0)])])
    records = [rejected(f"in:{part}:{n}", [part, n]) for part in range(3) for n in range(3)]
    rows = collect(records, "--alert", "foreign-9", "--metrics", metrics)
    assert {row["origin"] for row in rows} == {"in:0:1", "in:1:0"}


def test_the_sheet_shows_images_inside_the_folder_only(collect, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    for path in (folder / "a.png", tmp_path / "private.png"):
        Image.new("L", (9, 9), 200).save(path)
    Image.new("I;16", (300, 9), 999).save(folder / "deep.tif")
    (folder / "link.png").symlink_to(tmp_path / "private.png")
    (folder / "notes.png").write_text("no image")
    shown = ["a.png", {"image": str(folder / "a.png")}, {"page": 3, "file": "deep.tif"}]
    hidden = ["../private.png", str(tmp_path / "private.png"), "link.png", "notes.png", "\0", None]
    metas = enumerate(shown + hidden)
    rows = collect(
        [rejected(n, [n, 1], meta=m, id=f"<b>{n}") for n, m in metas], "--images", folder
    )

    sheet = (tmp_path / "out.sheet.html").read_text("utf-8")
    with_image = {int(row) for row in re.findall(r'<img src="data:[^"]+" alt="row (\d+)"', sheet)}
    assert {rows[number - 2]["id"] for number in with_image} == {"<b>0", "<b>1", "<b>2"}
    assert sheet.count("no image") == len(hidden)
    assert "&lt;b&gt;0" in sheet


def test_a_cut_line_is_skipped_with_a_warning(cli, tmp_path):
    source = write(tmp_path / "r.jsonl", [rejected(1, [1, 2])])
    source.write_text(source.read_text() + '{"id": "g2", "sta')
    result = cli("collect", source, "-o", tmp_path / "out.csv")
    assert "skipped 1 of 2 messages (line 2" in result.stderr
    assert len(read_table(tmp_path / "out.csv")) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("empty.jsonl -o t.csv", "holds no rejected records"),
        ("m.jsonl -o t.csv", "give the --rejected target"),
        ("mixed.jsonl -o t.csv", "line 2: expected 2 features, found 1"),
        ("r.jsonl -o r.jsonl", "would overwrite the input"),
        ("r.jsonl -o labelled.csv", "already holds labels"),
        ("r.jsonl -o t.xlsx", "use .csv"),
        ("r.jsonl -o t.csv --images nowhere", "is not a folder"),
        ("r.jsonl -o t.csv --alert foreign-9", "--alert needs --metrics"),
        ("r.jsonl -o t.csv --alert x --metrics m.jsonl", "the latest are foreign-9, invalid-3"),
        ("r.jsonl -o t.csv --alert invalid-3 --metrics m.jsonl", "nothing to label"),
        ("r.jsonl -o t.csv --alert foreign-9 --metrics m.jsonl", "no record of r.jsonl belongs"),
    ],
)
def test_a_mistake_gets_one_line(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "empty.jsonl", [])
    write(tmp_path / "r.jsonl", [rejected(1, [1, 2])])
    write(tmp_path / "mixed.jsonl", [rejected(1, [1, 2]), rejected(2, [1])])
    invalid = alert("firing", [], id="invalid-3", kind="invalid_rise")
    write(tmp_path / "m.jsonl", [alert("firing", [("", 4, 5)]), invalid])
    (tmp_path / "labelled.csv").write_text("a,label\n1,x\n")
    result = cli("collect", *arguments.split())
    assert result.exit_code == 1
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "t.csv").exists()
