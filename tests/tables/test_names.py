"""Features are matched by name, against a model and between tables."""

import numpy as np
import pytest

from streamreject.errors import StreamRejectError
from streamreject.tables import GARBAGE, Table, read_table, write_table


@pytest.fixture
def csv(tmp_path):
    def write(text):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        path.write_text(text)
        return path

    return write


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "npz"])
def test_another_order_gives_the_same_and_a_missing_feature_is_named(tmp_path, suffix):
    write_table(path := tmp_path / f"t.{suffix}", Table(np.array([[3.0, 9, 1]]), ("C", "z", "a")))
    assert read_table(path, feature_names=["a", "c"]).X.tolist() == [[1, 3]]
    with pytest.raises(StreamRejectError, match="missing 'b'"):
        read_table(path, feature_names=["a", "b", "c"])


@pytest.mark.parametrize("header", ["id,p,q", "id,x1,x2", ",V1,V2"])
def test_an_unnamed_model_matches_other_names_by_position(csv, header):
    assert read_table(csv(f"{header}\n9,1,2\n"), feature_names=["x0", "x1"]).X.tolist() == [[1, 2]]


def test_an_unnamed_model_matches_its_own_names_by_name(csv):
    names = ["x0", "x1"]
    assert read_table(csv("x1,x0\n1,2\n"), feature_names=names).X.tolist() == [[2, 1]]
    with pytest.raises(StreamRejectError, match="missing 'x1'"):
        read_table(csv("x0,other\n1,2\n"), feature_names=names)
    with pytest.raises(StreamRejectError, match="expected 2 features, found 3"):
        read_table(csv("p,q,r\n1,2,3\n"), feature_names=names)


def test_a_model_may_have_a_feature_with_a_reserved_name(csv):
    table = read_table(csv("source,index\n1,2\n"), feature_names=["index", "source"])
    assert table.X.tolist() == [[2, 1]]


def test_tables_join_by_feature_name(csv):
    first = csv("a,b,label,writer\n1,2,x,w1\n")
    second = csv("id,cluster,collected,b,a,label\ng,1,yes,4,3,\nh,2,yes,6,5,Garbage\n")
    table = read_table([first, second])
    assert table.feature_names == ("a", "b")
    assert table.X.tolist() == [[1, 2], [3, 4], [5, 6]]
    assert table.labels.tolist() == ["x", None, GARBAGE]
    assert table.ids.tolist() == [None, "g", "h"]
    assert table.groups.tolist() == ["w1", None, None]
    assert table.collected.tolist() == [False, True, True]


def test_a_table_without_names_joins_by_position(csv, tmp_path):
    np.savez(bare := tmp_path / "t.npz", X=[[1, 2]], y=[7])
    table = read_table([bare, csv("x1,x0,label\n4,3,8\n"), csv("a,b,label\n5,6,9\n")])
    assert table.X.tolist() == [[1, 2], [3, 4], [5, 6]]
    assert table.feature_names == ("a", "b")


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("a,label\n1,x\n", "missing 'b'"),
        ("a,b,c,label\n1,2,3,x\n", "extra feature 'c'"),
        ("a,b\n1,2\n", "no label column"),
    ],
)
def test_a_table_that_does_not_fit_is_named(csv, other, cause):
    with pytest.raises(StreamRejectError, match=rf"1\.csv does not fit.*{cause}"):
        read_table([csv("a,b,label\n1,2,x\n"), csv(other)])
