"""An ambiguous or broken table gets one line with the file, the line and the cause."""

import gzip
import io
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamreject.errors import StreamRejectError
from streamreject.tables import Table, read_table, write_table


def npz(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


COUNTED = "X,a,label\n" + "".join(f"{n * 7 % 30 + 1},0.5,k\n" for n in range(30))
CASES = [
    ("t.csv", "a,b,label\n1,2,x\n\n3,n/a,y\n", "line 4: column 'b' holds 'n/a'"),
    ("t.csv", "Title\na,b,label\n1,2,x\n3,,y\n", "line 4: column 'b' is empty"),
    ("t.csv", "a,b,label\n1,2,x\ninf,2,y\n", "line 3: column 'a' holds 'inf'"),
    ("t.csv", "a,b\nn/a,n/a\n1,2\n3,4\n", "line 2: column 'a' holds 'n/a'"),
    ("t.csv", "a,b,label\nmm,mm,\n1,2,x\n3,4,y\n", "line 2: column 'a' holds 'mm'"),
    ("t.csv", "a,b,label\n1,2,x\n3,4,,\n5,6,y\n", "line 3: expected 3 cells, found 4; a cell"),
    ("t.csv", "a,b,label\n1,2,x\n3,4,y\n5,", "line 4: expected 3 cells, found 2"),
    ("t.csv", 'a,b,label\n1,2,"\n3,4,y\n5,6,"\n7,8,z\n', "line 2: a quote is not closed"),
    ("t.csv", 'a,b,label\n1,2,x\n5,6,"', "line 3: a quote is not closed"),
    ("t.csv", "a;b;label\n1,5;2,5;x\n1.234;3;y\n", "line 3: column 'a' holds '1.234'"),
    ("t.csv", 'a,b,label\n1,2,x\n"1,234",3,y\n', "line 3: column 'a' holds '1,234'"),
    ("t.csv", "a,a,label\n1,2,x\n", "line 1: more than one column is named 'a'"),
    ("t.csv", "1.5,2,x\n3,4,y\n", "line 1: there is no header"),
    ("t.csv", "id,a,b\n1,1,2\n2,3,4\n3,5,5\nTotal,9,11\n", "line 5: this row is the total"),
    ("t.csv", COUNTED, "column 'X' numbers the rows"),
    ("t.csv", "a,label\n1,x\n2,é\n".encode("cp1252"), "line 3: this is not UTF-8"),
    ("t.csv", "a,label\n1,x\n".encode("utf-16"), "line 1: this is not UTF-8"),
    ("t.csv", "", "the table has no rows"),
    ("t.csv", "a,b,label\n", "the table has no rows"),
    ("t.csv.gz", gzip.compress(b"a,label\n1,x\n")[:-9], "Compressed file ended"),
    ("t.xlsx", b"PK", "a .xlsx file is not read as a table"),
    ("t.jsonl", '{"features":[1,2]}\n{"features":[1]}', "line 2: expected 2 features, found 1"),
    ("t.jsonl", '{"a":1,"b":2}\n\n{"a":1}', "line 3: features: missing 'b'"),
    ("t.jsonl", '{"a":"n/a","b":2}\n{"a":1,"b":2}', "line 1: column 'a' holds 'n/a'"),
    ("t.jsonl", '{"features":[1,2]}\n{"features', "line 2: not JSON"),
    ("t.parquet", b"a,b\n1,2\n", "not a readable Parquet file"),
    ("t.npz", b"a,b\n1,2\n", "not an .npz archive"),
    ("t.npz", npz(X=[[1.0]], y=np.array(["a"], object)), "y holds Python objects"),
    ("t.npz", npz(X=[[1.0], [2.0]], y=["a"]), "y has shape (1,)"),
    ("t.npz", npz(X=[[1.0], [np.nan]]), "row 2: feature 1 is empty or NaN"),
    ("t.npz", npz(images=np.zeros((1, 2, 2))), "there is no array X, only images; turn images"),
]


@pytest.mark.parametrize(("name", "content", "message"), CASES, ids=[case[2] for case in CASES])
def test_the_message_names_the_file_the_line_and_the_cause(tmp_path, name, content, message):
    (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(StreamRejectError) as refusal:
        read_table(path)
    assert str(refusal.value).startswith(f"{path}: {message}")
    assert "\n" not in str(refusal.value)


def test_a_missing_file_or_column_is_named(tmp_path):
    with pytest.raises(StreamRejectError, match=r"t\.csv: No such file"):
        read_table(tmp_path / "t.csv")
    (tmp_path / "t.csv").write_text("a,label\n1,x\n")
    for option in ("label", "group"):
        with pytest.raises(StreamRejectError, match="there is no column 'hand'"):
            read_table(tmp_path / "t.csv", **{option: "hand"})


def test_a_null_in_parquet_names_its_row(tmp_path):
    pd.DataFrame({"a": [1.0, None], "label": ["x", "y"]}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(StreamRejectError, match="row 2: column 'a' is empty"):
        read_table(tmp_path / "t.parquet")


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "jsonl", "parquet", "npz"])
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(at=st.floats(0, 1), cut=st.integers(0, 4), patch=st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, suffix, at, cut, patch):
    path = tmp_path_factory.getbasetemp() / f"damaged.{suffix}"
    write_table(path, Table(np.eye(3) / 3, ("a", "b", "c"), np.array(list('x",'), object)))
    data = path.read_bytes()
    start = int(at * len(data))
    path.write_bytes(data[:start] + patch + data[start + cut :])
    with suppress(StreamRejectError):
        assert np.isfinite(read_table(path).X).all()
