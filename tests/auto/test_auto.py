"""The default architecture, on the kinds of table that it must take without tuning."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC

import streamreject

pytestmark = pytest.mark.filterwarnings("ignore:a native loss of")


def train(X, y=None, **parameters):
    return streamreject.train(X, y, **{"folds": 2} | parameters)


def leak(native_scores, foreign_scores):
    return np.mean(foreign_scores <= np.quantile(native_scores, 0.95))


def model_leak(model, natives, foreign):
    return leak(model.decide(natives).strangeness, model.decide(foreign).strangeness)


@pytest.fixture(scope="module")
def open_set(digits):
    """Digits 0 to 5 as natives to train and to test on, and the others as foreign."""
    fitted, native = digits.y_train < 6, digits.y_test < 6
    X, y = digits.X_train[fitted], digits.y_train[fitted]
    return X, y, digits.X_test[native], digits.X_test[~native]


def test_labels_as_well_as_an_svm(digits, model):
    svm = SVC(C=10).fit(digits.X_train, digits.y_train)
    accuracy = np.mean(model.decide(digits.X_test).best == digits.y_test)
    assert accuracy >= svm.score(digits.X_test, digits.y_test) - 0.005


def test_leaks_fewer_unseen_classes_than_nearest_neighbours(open_set):
    X, y, natives, foreign = open_set
    search = NearestNeighbors(n_neighbors=5).fit(X)
    peer = leak(*(search.kneighbors(rows)[0][:, -1] for rows in (natives, foreign)))
    assert model_leak(train(X, y), natives, foreign) < min(peer, 0.15)


def scaled_apart(decades):
    return lambda X: (X + 100) * 10 ** np.random.default_rng(0).uniform(-decades, decades, 64)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(scaled_apart(6), id="wildly scaled"),
        pytest.param(scaled_apart(1), id="mildly scaled"),
        pytest.param(lambda X: X * np.where(np.arange(64) == 20, 1e6, 1), id="one huge"),
        pytest.param(lambda X: np.c_[X, np.full((len(X), 200), 7.0)], id="constant"),
        pytest.param(lambda X: np.c_[X, np.repeat(X[:, [20]], 100, axis=1)], id="duplicated"),
        pytest.param(lambda X: X @ np.random.default_rng(0).normal(size=(64, 784)), id="784"),
    ],
)
def test_awkward_features_cost_little(open_set, change):
    X, y, natives, foreign = open_set
    assert model_leak(train(change(X), y), change(natives), change(foreign)) < 0.2


def test_corrupt_training_rows_cost_little(open_set):
    X, y, natives, foreign = open_set
    X = X.copy()
    X[:7] = np.random.default_rng(0).normal(size=(7, 64)) * 1e9
    assert model_leak(train(X, y), natives, foreign) < 0.2


def test_features_in_different_units():
    X, y = load_breast_cancer(return_X_y=True)
    assert np.mean(train(X[::2], y[::2]).decide(X[1::2]).best == y[1::2]) > 0.94


@pytest.mark.parametrize(
    ("rows", "features", "classes"),
    [(60, 2000, 3), (300, 1, 2), (300, 16, 1), (1000, 16, 100), (400, 130, 2)],
)
def test_any_shape_accepts_natives_and_rejects_whatever_is_far(rows, features, classes):
    X, y = make_blobs(2 * rows, features, centers=classes, cluster_std=0.5, random_state=1)
    model = train(X[:rows], y[:rows])
    decisions = model.decide(X[rows:])
    assert np.mean(decisions.accepted & (decisions.best == y[rows:])) > 0.9
    random = np.random.default_rng(0)
    for distance in (1e3, 1e8, 1e30, 1e300):
        one_feature = np.eye(features)[random.integers(features, size=rows)]
        for direction in (random.normal(size=(rows, features)), one_feature):
            direction /= np.linalg.norm(direction, axis=1, keepdims=True)
            assert model.decide(X[rows:] + distance * direction).foreign.all()


@pytest.mark.parametrize("width", [64, 200])
def test_a_feature_that_never_varied_still_counts(open_set, width):
    X, y, natives, _ = open_set
    X, natives = (np.pad(rows, ((0, 0), (0, width - 64))) for rows in (X, natives))
    natives[:, 0] = 200
    assert train(X, y).decide(natives).foreign.all()


def test_two_classes_reject_the_other_eight(digits):
    fitted, native = np.isin(digits.y_train, (3, 5)), np.isin(digits.y_test, (3, 5))
    model = train(digits.X_train[fitted], digits.y_train[fitted])
    assert model_leak(model, digits.X_test[native], digits.X_test[~native]) < 0.15


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_rare_class_is_recognised(rows):
    X, y = make_blobs(1000, 10, centers=4, random_state=0)
    fitted = (np.arange(1000) < 600) & ((y != 0) | (np.cumsum(y == 0) <= rows))
    decisions = train(X[fitted], y[fitted]).decide(X[~fitted & (y == 0)])
    assert (decisions.best == 0).all()
    assert decisions.accepted.any()


def test_classes_of_identical_rows():
    y = np.arange(90) % 3
    X = np.r_[np.eye(3)[y], np.eye(3) + 0.01]
    decisions = train(X, np.r_[y, 0:3]).decide(np.r_[np.eye(3), [[1, 1, 1]]])
    assert list(decisions.labels) == ["0", "1", "2", None]


def test_confidence_ranks_errors_where_classes_overlap():
    X, y = make_blobs(4000, centers=2.1 * np.eye(4)[:3], random_state=0)
    decisions = train(X[:1000], y[:1000]).decide(X[1000:])
    right = decisions.best == y[1000:]
    assert roc_auc_score(right, decisions.confidence) > 0.8
    assert right[decisions.confidence > np.median(decisions.confidence)].mean() > 0.97


def test_a_wrong_claim_is_rejected_and_a_right_one_accepted(digits, model):
    assert model.decide(digits.X_test, digits.y_test).accepted.mean() > 0.93
    for shift in range(1, 10):
        assert model.decide(digits.X_test, (digits.y_test + shift) % 10).accepted.mean() < 0.01


@pytest.mark.parametrize("claims", [False, True])
def test_float32_stays_within_its_stated_rounding(digits, model, claims):
    X = model.scaling.apply(np.r_[digits.X_test, digits.foreign, 5 * digits.foreign])
    claimed = np.arange(len(X), dtype=np.int32) % 10 if claims else None
    fast, exact = (model.judge.judge(X, claimed, exact) for exact in (False, True))
    sure = np.isfinite(fast.rounding)
    assert sure[: len(digits.X_test)].mean() > 0.8
    assert (fast.best == exact.best)[sure].all()
    assert (fast.second == exact.second)[sure].all()
    assert (abs(fast.strangeness - exact.strangeness) <= fast.rounding).all()
    assert (abs(fast.confidence - exact.confidence) <= fast.rounding).all()


def test_the_seed_fixes_the_model(open_set):
    X, y = (column[:300] for column in open_set[:2])
    first, again, other = (train(X, y, random_state=seed).id for seed in (1, 1, 2))
    assert first == again != other


def test_patches_that_point_outside_their_arrays_are_refused(model):
    patches = model.judge.patches
    for starts in (patches.starts + 1, np.zeros_like(patches.starts), patches.starts[:-1]):
        with pytest.raises(ValueError, match="patch"):
            model.replace(judge=model.judge.replace(patches=patches.replace(starts=starts)))
