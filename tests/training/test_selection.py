import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest

import streamreject
from streamreject.learn.selection import ForwardSelector


@pytest.fixture(scope="module")
def data():
    """Four classes told by columns 2 and 5. Column 6 repeats 2, and 7 is constant."""
    random = np.random.default_rng(0)
    y = random.integers(4, size=200)
    X = random.normal(size=(200, 8))
    X[:, 2] += 6 * (y % 2)
    X[:, 5] = 1e6 * (X[:, 5] + 6 * (y // 2))
    X[:, 6], X[:, 7] = -3 * X[:, 2], 1.0
    return X, y


def test_the_informative_features_come_first(data):
    selector = ForwardSelector(2).fit(*data)
    assert set(selector.order_) in ({2, 5}, {6, 5})
    assert selector.transform(data[0]).shape == (200, 2)


def test_correlated_and_constant_features_are_dropped(data):
    kept = ForwardSelector(8).fit(*data).get_support()
    assert kept.sum() == 6
    assert kept[2] != kept[6]
    assert not kept[7]


@pytest.mark.parametrize("selector", [ForwardSelector(2), SelectKBest(k=3)])
def test_the_model_takes_whole_records_and_reads_only_the_chosen_features(data, selector):
    X, y = data[0][:, :7], data[1]
    model = streamreject.train(X, y, "centroid", selector=selector)
    decisions = model.decide(X)
    assert np.mean(decisions.best == y) > 0.95
    assert (model.decide(X + 1000 * np.eye(7)[0]).status == decisions.status).all()
    assert model.decide(X + 1e9 * np.eye(7)[5]).foreign.all()
