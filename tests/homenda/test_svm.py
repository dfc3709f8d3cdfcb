"""Compiled SVM decisions are those of plain scikit-learn models."""

import itertools

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.svm import SVC, OneClassSVM

import streamreject

PAPER_RULE = {"native_loss": None, "folds": 2, "n_jobs": 1}


def svc(X, y, gamma=None):
    return SVC(C=10, gamma=gamma or 1 / X.shape[1]).fit(X, y)


def head_scores(X, y, rows):
    return np.column_stack([svc(X, y == k).decision_function(rows) for k in np.unique(y)])


@pytest.mark.parametrize("offset", [0, 10_000])
@pytest.mark.parametrize("architecture", ["local", "global"])
def test_decisions_equal_plain_svcs_at_every_batch_size(digits, rows, architecture, offset):
    X, y, rows = digits.X_train + offset, digits.y_train, np.tile(rows + offset, (3, 1))
    model = streamreject.train(X, y, architecture, **PAPER_RULE)
    X, scaled = model.scaling.apply(X), model.scaling.apply(rows)
    labels, scores = svc(X, y).predict(scaled), head_scores(X, y, scaled)
    score = scores[np.arange(len(rows)), labels] if architecture == "local" else scores.max(axis=1)
    assert 0.2 < np.mean(score > 0) < 0.8

    seconds = []
    for size in (1, 7, 5000):
        batches = [model.decide(rows[i : i + size]) for i in range(0, len(rows), size)]
        assert np.array_equal(np.concatenate([d.best for d in batches]), labels)
        assert np.array_equal(np.concatenate([d.accepted for d in batches]), score > 0)
        assert np.allclose(np.concatenate([d.strangeness for d in batches]), -score, atol=1e-4)
        seconds.append(np.concatenate([d.second for d in batches]))
    assert all(np.array_equal(second, seconds[0]) for second in seconds)
    assert (seconds[0] != labels).all()


@pytest.mark.parametrize("n_classes", [3, 8, 100])
def test_tied_votes_fall_as_in_libsvm(n_classes):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(600, 4)), np.arange(600) % n_classes
    rows = random.normal(size=(400, 4))
    model = streamreject.train(X, y, "local", **PAPER_RULE)
    plain = svc(model.scaling.apply(X), y).set_params(decision_function_shape="ovo")
    scaled = model.scaling.apply(rows)

    first, second = np.array(list(itertools.combinations(range(n_classes), 2))).T
    winners = np.where(plain.decision_function(scaled) > 0, first, second)
    votes = np.sort([np.bincount(row, minlength=n_classes) for row in winners])
    assert (votes[:, -1] == votes[:, -2]).sum() >= 5
    assert np.array_equal(model.decide(rows).best, plain.predict(scaled))


def test_a_row_on_the_threshold_is_decided_in_float64(digits):
    X, y = digits.X_train, digits.y_train
    model = streamreject.train(X, y, "local", **PAPER_RULE)
    head = svc(model.scaling.apply(X), y == 0)
    inside = X[y == 0][:20]
    outside = inside + 40 * np.random.default_rng(0).normal(size=inside.shape)
    for _ in range(30):  # closer than float32 can tell, but not float64
        middle = (inside + outside) / 2
        accepted = head.decision_function(model.scaling.apply(middle))[:, None] > 0
        inside, outside = np.where(accepted, middle, inside), np.where(accepted, outside, middle)
    assert model.decide(inside, predicted=[0] * 20).accepted.all()
    assert not model.decide(outside, predicted=[0] * 20).accepted.any()


@pytest.mark.parametrize("thin_to", [None, 1])
def test_embedded_equals_its_tree_of_plain_svcs(digits, rows, thin_to):
    five = digits.y_train < 5
    X, y = digits.X_train[five], digits.y_train[five]
    tree = [0, [[1, 4], [2, 3]]]
    model = streamreject.train(X, y, "embedded", tree=tree, thin_to=thin_to, **PAPER_RULE)
    X, scaled = model.scaling.apply(X), model.scaling.apply(rows)

    def says(pro, contra=range(5)):
        used = np.isin(y, [*pro, *contra])
        return svc(X[used], np.isin(y[used], pro)).predict(scaled)

    ones, twos = np.where(says([4], [1]), 4, 1), np.where(says([3], [2]), 3, 2)
    labels = np.where(says([1, 2, 3, 4], [0]), np.where(says([2, 3], [1, 4]), twos, ones), 0)
    accepted = np.ones(len(rows), bool)
    for pro in [[0], [1], [2], [3], [4]] + ([] if thin_to else [[1, 4], [2, 3]]):
        accepted &= says(pro) | ~np.isin(labels, pro)
    decisions = model.decide(rows)
    assert np.array_equal(decisions.best, labels)
    assert np.array_equal(decisions.accepted, accepted)
    assert (decisions.second != labels).all()


@pytest.mark.parametrize("one_per_class", [True, False])
def test_one_class_equals_plain_one_class_svms(one_per_class):
    X, y = make_blobs(400, 3, centers=2, cluster_std=3, random_state=0)
    rows = np.random.default_rng(0).normal(X.mean(axis=0), 4, (500, 3))
    model = streamreject.train(X, y, "one-class", one_per_class=one_per_class, **PAPER_RULE)
    X, scaled = model.scaling.apply(X), model.scaling.apply(rows)
    groups = [X[y == 0], X[y == 1]] if one_per_class else [X]
    gamma = 2 / np.mean([group.var(axis=0).sum() for group in groups])
    inside = [OneClassSVM(nu=0.05, gamma=gamma).fit(g).predict(scaled) > 0 for g in groups]
    decisions = model.decide(rows)
    assert np.array_equal(decisions.accepted, np.any(inside, axis=0))
    assert np.array_equal(decisions.best, svc(X, y).predict(scaled))
