"""Compiled forests decide as scikit-learn's do, although they stop early."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import streamreject
from streamreject.learn.pro_contra import LocalRejector


@pytest.mark.parametrize("trees", [5, 20])  # fewer than the lanes; an even number, which can tie
@pytest.mark.parametrize("architecture", ["local", "global"])
def test_decisions_equal_plain_forests(digits, rows, architecture, trees):
    X, y = digits.X_train, digits.y_train
    model = streamreject.train(
        X, y, architecture, base="forest", trees=trees, native_loss=None, folds=2, n_jobs=1
    )
    X, scaled = model.scaling.apply(X), model.scaling.apply(rows)

    def forest(targets):
        return RandomForestClassifier(trees, random_state=0).fit(X, targets)

    labels = forest(y).predict(scaled)
    shares = np.column_stack([forest(y == k).predict_proba(scaled)[:, 1] for k in range(10)])
    share = shares[np.arange(len(rows)), labels] if architecture == "local" else shares.max(axis=1)
    decisions = model.decide(rows)
    assert np.array_equal(decisions.best, labels)
    assert np.array_equal(decisions.accepted, share > 0.5)
    settled = (shares > 0.5).sum(axis=1) > 1  # the first majority may stand for a larger one
    assert np.allclose(decisions.strangeness[~settled], 1 - 2 * share[~settled] + 0.5 / trees)


def test_embedded_forests_equal_the_same_forests_uncompiled(digits, rows):
    settings = {"native_loss": None, "folds": 2, "tree": [[0, 1], [[2, 3], [4, 5]]]}
    six = digits.y_train < 6
    X, y = digits.X_train[six], digits.y_train[six]
    compiled = streamreject.train(X, y, "embedded", base="forest", trees=20, **settings)
    scale = compiled.scaling.apply
    plain = streamreject.train(scale(X), y, "embedded", base=RandomForestClassifier(20), **settings)
    ours, theirs = compiled.decide(rows), plain.decide(scale(rows))
    assert np.array_equal(ours.best, theirs.best)
    assert np.array_equal(ours.accepted, theirs.accepted)
    assert np.allclose(ours.strangeness, theirs.strangeness + 0.5 / 20)


def fit_forests(X, y, **arguments):
    """The model, and whether it took folds."""
    stages = []
    rejector = LocalRejector(base="forest", trees=100, native_loss=0.1, folds=2, n_jobs=1)
    rejector.fit(X, y, progress=lambda stage, _: stages.append(stage), **arguments)
    return rejector.model_, any("fold" in stage for stage in stages)


def three_blobs(n_rows, seed):
    y = np.arange(n_rows) % 3
    return np.random.default_rng(seed).normal(size=(n_rows, 3)) + 2 * np.eye(3)[y], y


def test_out_of_bag_votes_calibrate_without_folds():
    model, took_folds = fit_forests(*three_blobs(1500, seed=0))
    assert not took_folds
    assert model.decide(three_blobs(5000, seed=1)[0]).foreign.mean() == pytest.approx(0.1, abs=0.03)


def test_copies_and_writers_get_folds_since_a_bag_would_hold_their_like():
    X, y = three_blobs(60, seed=0)
    assert fit_forests(np.tile(X, (2, 1)), np.tile(y, 2))[1]
    assert fit_forests(X, y, groups=np.arange(60) // 6)[1]
