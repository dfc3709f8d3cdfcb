"""Any scikit-learn classifier or pipeline as the base."""

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import streamreject
from streamreject import StreamRejectError
from streamreject.learn.pro_contra import LocalRejector

X, y = make_blobs(300, 3, centers=4, cluster_std=3, center_box=(30, 50), random_state=0)
ROWS = np.random.default_rng(0).uniform(20, 60, (200, 3))


def train(base, architecture="local", X=X, y=y):
    return streamreject.train(X, y, architecture, base=base, native_loss=None, folds=2)


def logarithmic():
    return make_pipeline(FunctionTransformer(np.log), StandardScaler(), SVC())


@pytest.mark.parametrize(
    "base",
    [
        logarithmic(),  # which only raw features, being positive, can pass
        KNeighborsClassifier(4),
        SVC(decision_function_shape="ovo"),
        OutputCodeClassifier(GaussianNB(), code_size=8, random_state=0),  # has only `predict`
    ],
    ids=lambda base: type(base).__name__,
)
def test_decisions_are_those_of_the_users_estimator(base):
    labels = clone(base).fit(X, y).predict(ROWS)
    inside = np.column_stack([clone(base).fit(X, y == k).predict(ROWS) for k in range(4)])
    decisions = train(base).decide(ROWS)
    assert np.array_equal(decisions.best, labels)
    assert np.array_equal(decisions.accepted, inside[np.arange(len(ROWS)), labels])
    assert not hasattr(base, "classes_")


@pytest.mark.parametrize("wrap", [lambda fitted: fitted, FrozenEstimator])
@pytest.mark.parametrize("architecture", ["local", "global", "clusters", "one-class", "centroid"])
def test_a_fitted_estimator_is_kept_and_gives_the_labels(architecture, wrap):
    numbers = np.array([2, 10, 30, 100])[y]  # whose order as text is another
    fitted = GaussianNB().fit(X[:20], numbers[:20].astype(str))
    model = train(wrap(fitted), architecture, y=numbers)
    assert list(model.decide(ROWS).nearest) == list(fitted.predict(ROWS))
    assert fitted.class_count_.sum() == 20


def test_a_pipeline_may_pick_its_columns_by_name(tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(X, columns=["ink", "width", "height"])
    picked = make_column_transformer((StandardScaler(), ["height", "ink"]))
    base = make_pipeline(picked, LogisticRegression())
    fitted = clone(base).fit(frame, y)
    for candidate in (base, fitted):
        LocalRejector(base=candidate, folds=2).fit(frame, y).save(tmp_path / "m.srm")
        model = streamreject.load(tmp_path / "m.srm")
        assert np.array_equal(model.decide(X).best, fitted.predict(frame))
    with pytest.raises(StreamRejectError, match="other features"):
        LocalRejector(base=fitted).fit(frame[["width", "ink", "height"]], y)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_row_that_the_pipeline_refuses_is_rejected_alone():
    model, spoiled = train(logarithmic()), X[:20].copy()
    spoiled[7, 0] = -1
    expected = model.decide(X[:20]).accepted
    assert expected[7]
    expected[7] = False
    assert np.array_equal(model.decide(spoiled).accepted, expected)


def test_unusual_types_load_only_when_named(tmp_path):
    model = train(make_pipeline(FunctionTransformer(np.fliplr), GaussianNB()))
    model.save(tmp_path / "m.srm")
    with pytest.raises(StreamRejectError, match=r"safe list.*numpy.fliplr"):
        streamreject.load(tmp_path / "m.srm")
    loaded = streamreject.load(tmp_path / "m.srm", trusted=["numpy.fliplr"])
    assert np.array_equal(loaded.decide(ROWS).p_native, model.decide(ROWS).p_native)


def test_another_version_of_scikit_learn_is_refused(tmp_path, monkeypatch):
    train(GaussianNB()).save(tmp_path / "m.srm")
    monkeypatch.setattr(sklearn, "__version__", "0.1")
    with pytest.raises(StreamRejectError, match=r"saved with scikit-learn .* this is 0\.1"):
        streamreject.load(tmp_path / "m.srm")


@pytest.mark.parametrize("base", [logarithmic(), DecisionTreeClassifier(max_features=1)])
def test_the_same_seed_gives_the_same_file(base):
    assert train(base).id == train(base).id


@pytest.mark.parametrize(
    ("base", "architecture", "cause"),
    [
        (LinearRegression(), "local", "base must be"),
        (GaussianNB, "local", "base must be"),
        (make_pipeline(FunctionTransformer(lambda X: X), GaussianNB()), "local", "no lambdas"),
        (GaussianNB().fit(X, y % 3), "local", "same classes, and only one has '3'"),
        (GaussianNB().fit(X[:, :2], y), "local", "other features"),
        (GaussianNB().fit(X, y), "embedded", "must be unfitted"),
    ],
)
def test_a_base_that_cannot_serve_is_refused(base, architecture, cause):
    with pytest.raises(StreamRejectError, match=cause):
        train(base, architecture)
