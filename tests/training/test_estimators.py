"""What every architecture has in common."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

import streamreject
from streamreject import StreamRejectError
from streamreject.learn.selection import ForwardSelector
from streamreject.learn.training import ARCHITECTURES, is_rule, make_estimator

# scikit-learn's checks train on a handful of rows.
pytestmark = pytest.mark.filterwarnings("ignore::streamreject.learn.calibration.CalibrationWarning")

RULES = [name for name in ARCHITECTURES if is_rule(name)]
WITH_BASES = [name for name in ARCHITECTURES if "base" in make_estimator(name).get_params()]
BASES = {
    "svm": {},
    "forest": {"base": "forest", "trees": 8},
    "own": {"base": make_pipeline(StandardScaler(), LogisticRegression())},
}
SETUPS = {
    "auto": ("auto", {}),
    "auto-selected": ("auto", {"selector": ForwardSelector(8, max_rows=60, shortlist=2)}),
    **{rule: (rule, {}) for rule in RULES},
    **{f"auto-{rule}": ("auto", {"ambiguity": rule}) for rule in RULES},
    **{f"{name}-{base}": (name, BASES[base]) for name in WITH_BASES for base in BASES},
}


def quick(architecture, **parameters):
    """An estimator that fits few models."""
    if "ambiguity" in parameters:
        parameters["ambiguity"] = quick(parameters["ambiguity"])
    estimator = make_estimator(architecture, folds=2, **parameters)
    small = {"n_jobs": 1, "clusters": 3, "C": 10.0, "gamma": 0.05}
    return estimator.set_params(**{k: v for k, v in small.items() if k in estimator.get_params()})


@pytest.fixture(scope="module")
def few(digits):
    rows = np.flatnonzero(digits.y_train < 4)[:160]
    return digits.X_train[rows], digits.y_train[rows]


TWO_CLASS_CHECKS = (
    "check_classifier_data_not_an_array",
    "check_classifiers_classes",
    "check_classifiers_train",
    "check_estimators_dtypes",
    "check_estimators_nan_inf",
    "check_estimators_pickle",
    "check_fit2d_1feature",
    "check_fit_check_is_fitted",
    "check_fit_idempotent",
    "check_n_features_in",
    "check_pipeline_consistency",
)


def expected_failures(estimator):
    architecture = getattr(estimator, "architecture", None)
    if architecture in ("global", "local", "embedded"):
        return dict.fromkeys(TWO_CLASS_CHECKS, "trains on two classes, which pro/contra refuses")
    if architecture == "clusters":
        return {"check_classifiers_one_label": "expects no row to be rejected"}
    return {}


@parametrize_with_checks(
    [*map(quick, ARCHITECTURES), ForwardSelector(2)], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_works_in_a_pipeline_under_grid_search(architecture, few):
    pipeline = make_pipeline(StandardScaler(), quick(architecture))
    name = f"{pipeline.steps[-1][0]}__"
    if is_rule(architecture):
        grid = {name + "reject_cost": [0.001, 0.5]}
    else:
        grid = {name + "native_loss": np.float32([0.4, 0.05])}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(*few)
    strict, lenient = search.cv_results_["mean_test_score"]
    assert strict <= lenient > 0.7


@pytest.mark.parametrize("setup", SETUPS)
def test_save_load_stream_and_batch_size_change_no_decision(setup, few, digits, tmp_path):
    architecture, parameters = SETUPS[setup]
    estimator = quick(architecture, native_loss=0.2, **parameters).fit(*few)
    X = np.vstack([digits.X_test[:50], digits.foreign[:20], few[0][:20]])
    expected = estimator.decide(X)
    assert expected.accepted.any()
    assert expected.foreign.any()

    estimator.save(tmp_path / "model.srm")
    model = streamreject.load(tmp_path / "model.srm")
    assert model.id == estimator.model_.id
    lines = "\n".join(json.dumps({"features": row}) for row in X.tolist())
    for size in (1, 7, 5000):
        outcomes = list(streamreject.process(model, io.StringIO(lines), batch_size=size))
        assert [outcome.label for outcome in outcomes] == expected.labels.tolist()
        assert [outcome.reason == "foreign" for outcome in outcomes] == expected.foreign.tolist()
        p_native = [outcome.p_native for outcome in outcomes]
        assert p_native == pytest.approx(expected.p_native, abs=0.02)


@pytest.mark.parametrize("setup", SETUPS)
def test_the_same_seed_gives_the_same_file_and_progress_is_reported(setup, few, tmp_path):
    architecture, parameters = SETUPS[setup]
    for name in "ab":
        done = []
        estimator = quick(architecture, random_state=3, **parameters)
        estimator.fit(*few, progress=lambda stage, share, done=done: done.append(share))
        estimator.save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert (done[0], done[-1]) == (0, 1)
    assert len(set(done)) > 2
    assert (np.diff(done) > -1e-9).all()


def test_another_seed_gives_other_folds(few):
    first, second = (quick("local", random_state=seed).fit(*few).model_ for seed in (1, 2))
    assert not np.array_equal(first.calibration.reference, second.calibration.reference)


@pytest.mark.parametrize(
    ("labels", "given", "expected"),
    [
        (np.array([0, 1, 2, 3], np.uint8), None, -1),
        (np.array([-1, 0, 1, 2]), None, -2),
        (np.array([0.0, 1, 2, 3]), None, -1.0),
        (np.array(list("abcd")), None, "rejected"),
        (np.array(["a", "b", "c", "rejected"], object), None, "_rejected"),
        (np.array([0, 1, 2, 3]), "?", "?"),
    ],
)
def test_predict_gives_the_callers_labels_or_the_reject_label(few, labels, given, expected):
    X, y = few
    estimator = quick("centroid", reject_label=given).fit(X, labels[y])
    typical = X[y == 2].mean(axis=0)
    assert estimator.predict([typical, np.full(64, 99)]).tolist() == [labels[2], expected]
    assert all(type(label) is str for label in estimator.model_.classes)


def test_a_reject_label_that_is_a_class_is_refused(few):
    with pytest.raises(StreamRejectError, match="also a class"):
        quick("centroid", reject_label=0).fit(*few)


def test_data_frames_match_by_name(few):
    frame = pd.DataFrame(few[0]).add_prefix("pixel ")
    estimator = quick("centroid").fit(frame, few[1])
    assert estimator.model_.feature_names == tuple(frame.columns)
    assert (
        estimator.predict(frame.iloc[:, ::-1].assign(note="")) == estimator.predict(frame)
    ).all()
    with pytest.raises(StreamRejectError, match="missing 'pixel 5'"):
        estimator.predict(frame.drop(columns="pixel 5"))


def test_the_callers_objects_are_left_alone(few):
    X, y = few[0].copy(), few[1]
    parts = {
        "base": LogisticRegression(max_iter=500),
        "selector": ForwardSelector(2, max_rows=40, shortlist=1),
        "ambiguity": quick("parzen"),
    }
    make_estimator("centroid", folds=2, **parts).fit(X, y)
    assert (few[0] == X).all()
    for part in parts.values():
        with pytest.raises(NotFittedError):
            check_is_fitted(part)


def test_an_estimator_recalibrates_without_refitting(few, digits):
    estimator = quick("centroid").fit(*few)
    judge, before = estimator.model_.judge, estimator.decide(digits.X_test).foreign.sum()
    estimator.set_params(native_loss=0.3).calibrate()
    assert estimator.model_.judge is judge
    assert estimator.decide(digits.X_test).foreign.sum() > before


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda X, y: (np.where(X == 16, np.nan, X), y), "contains NaN"),
        (lambda X, y: (X, y[:-1]), "159 values for 160 rows"),
        (lambda X, y: (X[:, 0], y), "2D array"),
        (lambda X, y: (X, y + 0.5), "continuous"),
        (lambda X, y: (X, y * 0), "has 1 class"),
        (lambda X, y: (X, None), "needs labels"),
        (lambda X, y: (X, [None] * len(y)), "none of the 160 rows is labelled"),
    ],
)
def test_bad_data_gets_one_line(few, spoil, cause):
    with pytest.raises(StreamRejectError, match=cause) as caught:
        streamreject.train(*spoil(*few), "local")
    assert "\n" not in str(caught.value)


def test_train_refuses_what_it_does_not_know(few):
    with pytest.raises(StreamRejectError, match="choose from auto, global"):
        streamreject.train(*few, "best")
    with pytest.raises(StreamRejectError, match="clusters does not apply to the local"):
        streamreject.train(*few, "local", clusters=4)
