import numpy as np
import pytest
from sklearn.datasets import make_blobs

import streamreject
from streamreject import StreamRejectError
from streamreject.learn.pro_contra import EmbeddedRejector, LocalRejector

ALL = ["local", "global", "embedded", "clusters", "one-class", "centroid"]
QUICK = {"folds": 3, "n_jobs": 1}


@pytest.fixture(scope="module", params=ALL)
def trained(request, digits):
    return streamreject.train(digits.X_train, digits.y_train, request.param, **QUICK)


def test_natives_are_labelled_and_foreign_patterns_rejected(trained, digits):
    decisions = trained.decide(digits.X_test)
    assert decisions.accepted.mean() > 0.93
    assert np.mean(decisions.best == digits.y_test) > 0.96
    assert trained.decide(digits.foreign).accepted.mean() < 0.35


def test_another_engines_slips_are_rejected_and_never_relabelled(trained, digits):
    slips = (digits.y_test + 1) % 10
    wrong = trained.decide(digits.X_test, predicted=slips)
    assert np.array_equal(wrong.best, slips)
    assert wrong.accepted.mean() < 0.02
    assert wrong.ambiguous.mean() > 0.9
    assert trained.decide(digits.X_test, predicted=digits.y_test).accepted.mean() > 0.92


def test_absurdly_distant_rows_get_finite_scores(trained):
    decisions = trained.decide(np.outer([1e30, -1e300, 1e8], np.ones(64)))
    assert np.isfinite(decisions.strangeness).all()
    assert decisions.foreign.all()


@pytest.mark.parametrize("architecture", ["local", "global", "embedded"])
def test_two_classes_are_refused_in_favour_of_auto(architecture):
    with pytest.raises(StreamRejectError, match=r"2 classes.*auto"):
        streamreject.train(*make_blobs(80, centers=2, random_state=0), architecture)


@pytest.mark.parametrize("architecture", ["clusters", "one-class", "centroid"])
def test_rejection_trains_without_labels(digits, architecture, tmp_path):
    streamreject.train(digits.X_train, None, architecture, **QUICK).save(tmp_path / "m.srm")
    model = streamreject.load(tmp_path / "m.srm")
    assert model.decide(digits.X_test).accepted.mean() > 0.93
    assert model.decide(digits.foreign).accepted.mean() < 0.5


@pytest.mark.parametrize("base", ["svm", "forest"])
@pytest.mark.parametrize("architecture", ALL)
def test_a_class_of_one_row_trains(architecture, base):
    X, y = make_blobs([40, 40, 40, 1], 4, random_state=0)
    model = streamreject.train(X, y, architecture, base=base, trees=8, folds=2, n_jobs=1)
    assert np.mean(model.decide(X).best == y) > 0.95


def test_spheres_hold_every_training_row_and_nothing_farther():
    X, y = make_blobs(200, 5, centers=2, random_state=0)
    model = streamreject.train(X, y, "centroid", native_loss=None, **QUICK)
    farthest = X[model.decide(X).strangeness > -1e-6]
    assert model.decide(X).accepted.all()
    assert len(farthest) == 2
    centres = np.array([X[y == k].mean(axis=0) for k in model.decide(farthest).best])
    assert model.decide(centres + 1.001 * (farthest - centres)).foreign.all()


def test_subclasses_reject_the_gap_between_a_classs_styles():
    corners = [[-5, 0], [5, 0], [0, 9], [0, -9]]
    X, style = make_blobs(400, centers=corners, cluster_std=0.5, random_state=0)
    y, gap = np.maximum(style - 1, 0), [[0, 0]]
    whole, split = (
        streamreject.train(X, y, "local", subclasses=n, native_loss=None, gamma=0.5, **QUICK)
        for n in (1, 2)
    )
    assert split.decide(X).accepted.all()
    assert split.decide(gap).strangeness > whole.decide(gap).strangeness + 0.5


def test_spectral_clustering_keeps_similar_classes_together():
    places = {"a": 0, "x": 1, "b": 10, "y": 11, "c": 40, "z": 41}
    X, y = make_blobs(300, centers=[[p, 0] for p in places.values()], random_state=0)
    rejector = EmbeddedRejector(**QUICK).fit(X, np.array(list(places))[y])
    assert rejector.tree_ == [[["a", "x"], ["b", "y"]], ["c", "z"]]


def test_tuning_finds_the_narrow_kernel_that_a_fine_pattern_needs():
    X = np.random.default_rng(0).uniform(0, 4, (700, 2))
    y = X.astype(int).sum(axis=1) % 3
    plain, tuned = (LocalRejector(tune=t, **QUICK).fit(X[:400], y[:400]) for t in (False, True))
    assert tuned.tuned_params_["gamma"] > 0.5
    right = [np.mean(r.decide(X[400:]).best == y[400:]) for r in (plain, tuned)]
    assert right[1] > right[0] + 0.05


def test_tuning_gives_forests_more_features_when_few_matter():
    X = np.random.default_rng(0).uniform(0, 3, (150, 49))
    rejector = LocalRejector(base="forest", trees=8, tune=True, **QUICK).fit(X, X[:, 0].astype(int))
    assert rejector.tuned_params_ == {"max_features": 14}


def test_the_model_does_not_depend_on_the_number_of_threads(digits):
    X, y = digits.X_train[:300], digits.y_train[:300]
    one, two = (streamreject.train(X, y, "local", n_jobs=n, folds=2) for n in (1, 2))
    assert np.array_equal(one.decide(digits.X_test).p_native, two.decide(digits.X_test).p_native)


@pytest.mark.parametrize(
    ("architecture", "parameters", "cause"),
    [
        ("local", {"base": "knn"}, "base must be"),
        ("local", {"C": 0}, "C must be a positive"),
        ("local", {"gamma": "scale"}, "gamma must be a positive"),
        ("local", {"trees": 0}, "trees must be"),
        ("local", {"n_jobs": 0}, "n_jobs must be"),
        ("local", {"subclasses": 0}, "subclasses must be"),
        ("clusters", {"clusters": 2}, "clusters must be a whole number from 3"),
        ("one-class", {"nu": 1}, "nu must be under 1"),
        ("embedded", {"thin_to": 0}, "thin_to must be"),
        ("embedded", {"tree": [0, 1, 2]}, "two branches"),
        ("embedded", {"tree": [0, 1]}, "class '2' appears 0 times"),
        ("embedded", {"tree": [[0, 1], [2, 1]]}, "class '1' appears 2 times"),
        ("embedded", {"tree": [0, [1, 7]]}, "7 is not a class"),
    ],
)
def test_bad_parameters_are_named(architecture, parameters, cause):
    with pytest.raises(StreamRejectError, match=cause):
        streamreject.train(*make_blobs(90, centers=3, random_state=0), architecture, **parameters)
