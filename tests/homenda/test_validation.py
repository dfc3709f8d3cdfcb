"""Compiled code checks no bounds, so a file with a wrong shape or index must not load."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import make_blobs

import streamreject
from streamreject.engine.part import Part

X, y = make_blobs(120, 4, centers=4, cluster_std=3, random_state=0)
CASES = [(a, b) for a in ("local", "embedded", "centroid") for b in ("svm", "forest")]


def train(architecture, base):
    return streamreject.train(X, y, architecture, base=base, trees=3, folds=2, n_jobs=1)


def spoiled_arrays(array):
    yield array[:-1]
    yield array[..., None]
    if array.dtype.kind == "i":
        for place in (0, -1):
            for wild in (10**6, -(10**6)):
                changed = array.copy()
                changed.flat[place] = wild
                yield changed


def spoiled_parts(part):
    """Copies that skip validation, each with one wrong array somewhere inside."""
    for name, value in part.stored_fields().items():
        if isinstance(value, Part):
            changes = spoiled_parts(value)
        elif isinstance(value, np.ndarray) and len(value):
            changes = ((name, array) for array in spoiled_arrays(value))
        else:
            continue
        for culprit, changed in changes:
            yield culprit, type(part).model_construct(**part.stored_fields() | {name: changed})


def assert_refused(model, judge, path, cause="not a usable model"):
    type(model).model_construct(**model.stored_fields() | {"judge": judge}).save(path)
    with pytest.raises(streamreject.StreamRejectError, match=cause):
        streamreject.load(path)


@pytest.mark.parametrize(("architecture", "base"), CASES)
def test_every_wrong_shape_and_index_is_refused(architecture, base, tmp_path):
    model = train(architecture, base)
    spoiled = list(spoiled_parts(model.judge))
    assert len(spoiled) > 10
    for culprit, judge in spoiled:
        print(culprit)
        assert_refused(model, judge, tmp_path / "m.srm")


def test_trees_that_loop_are_refused(tmp_path):
    model = train("embedded", "forest")
    judge, trees = model.judge, model.judge.base.heads
    left, children = trees.left.copy(), judge.children.copy()
    left[1], children[-1, 0] = 0, 0
    looping_forest = judge.replace(base=judge.base.replace(heads=trees.replace(left=left)))
    for looping in (looping_forest, judge.replace(children=children)):
        assert_refused(model, looping, tmp_path / "m.srm", "must follow")


def test_compiled_models_decide_without_scikit_learn(tmp_path):
    paths = [tmp_path / f"{base}.srm" for base in ("svm", "forest")]
    for path in paths:
        train("local", path.stem).save(path)
    script = (
        "import sys, streamreject\n"
        "for path in sys.argv[1:]: streamreject.load(path).decide([0, 0, 0, 0])\n"
        "assert not {'sklearn', 'skops'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, *paths], check=True)
