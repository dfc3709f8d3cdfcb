"""A table as the source of a run."""

import json

import numpy as np
import pandas as pd
import pytest

from streamreject.errors import StreamRejectError
from streamreject.tables import Table, is_table, table_records, write_table


def records(path, names):
    return [pair for batch in table_records(path, names) for pair in batch]


def test_rows_become_records_and_a_bad_row_stops_nothing(tmp_path):
    (path := tmp_path / "t.csv").write_bytes(
        b"id,b,a,label,source,ts,meta\n"
        b'g1,2,1,007,s1,1798761600000,"{""page"":3}"\n\n'
        b"g2,oops,1,,,,\n"
        b'g3,2,1,",,,\n'
        b"g4,2,1,\xe9,,,\n"
        b"g5,4,3,,,2027-01-01T00:00:00Z,note\n"
    )
    lines, found = zip(*records(path, ["a", "b"]), strict=True)
    assert lines == (2, 4, 5, 6, 7)
    fields = {"id": "g1", "truth": "007", "source": "s1", "ts": 1798761600000, "meta": {"page": 3}}
    assert found[0] == fields | {"features": [1, 2]}
    assert found[1]["id"] == "g2"
    for record, cause in zip(found[1:4], ["'oops'", "quote", "UTF-8"], strict=True):
        assert cause in str(record["features"])
    assert found[4] == {
        "id": "g5",
        "ts": "2027-01-01T00:00:00Z",
        "meta": "note",
        "features": [3, 4],
    }


def test_parquet_times_and_nulls(tmp_path):
    moments = pd.to_datetime(["2027-01-01T00:00:00Z", None])
    pd.DataFrame({"a": [1.0, None], "ts": moments}).to_parquet(path := tmp_path / "t.parquet")
    good, bad = records(path, ["a"])
    assert good == (1, {"ts": "2027-01-01T00:00:00+00:00", "features": [1]})
    assert isinstance(bad[1]["features"], StreamRejectError)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "npz"])
def test_a_long_table_comes_in_order_in_bounded_batches(tmp_path, suffix):
    X = np.random.default_rng(0).integers(0, 9, (2600, 200)).astype(float)
    write_table(path := tmp_path / f"t.{suffix}", Table(X))
    batches = list(table_records(path, [f"x{n}" for n in range(200)]))
    assert max(map(len, batches)) <= 1024
    lines, found = zip(*(pair for batch in batches for pair in batch), strict=True)
    assert set(np.diff(lines)) == {1}
    assert [record["features"] for record in found] == X.tolist()


def test_run_calls_a_bad_row_invalid_and_goes_on(tmp_path, cli, model_path, digits):
    write_table(path := tmp_path / "t.csv", Table(digits.X_test[:2]))
    header, first, second = path.read_text().splitlines()
    path.write_text("\n".join([header, first, "1,2", second]))
    outcomes = [json.loads(line) for line in cli("run", model_path, path).stdout.splitlines()]
    assert [outcome["id"] for outcome in outcomes] == [2, 3, 4]
    assert [outcome["status"] == "invalid" for outcome in outcomes] == [False, True, False]
    assert "expected 64 cells, found 2" in outcomes[1]["error"]


def test_a_missing_feature_stops_at_once(tmp_path):
    (path := tmp_path / "t.csv").write_text("a\n1\n")
    with pytest.raises(StreamRejectError, match="missing 'b'"):
        records(path, ["a", "b"])


def test_json_lines_and_topics_are_messages_not_tables():
    sources = ["a.csv", "a.TSV.gz", "a.npz", "a.jsonl", "-", "kafka://127.0.0.1:9092/a.csv"]
    assert [is_table(source) for source in sources] == [True] * 3 + [False] * 3
