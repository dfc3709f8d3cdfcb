import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA

from streamreject.learn.scaling import fit_scaling


def test_pixels_and_components_keep_their_relative_spreads(digits):
    for X in (digits.X_train, PCA(40).fit_transform(digits.X_train)):
        for y in (None, digits.y_train):
            scaling = fit_scaling(X, y)
            assert np.median(scaling.scale) == pytest.approx(scaling.scale.min())
            assert np.mean(scaling.scale == scaling.scale.min()) > 0.9
            assert scaling.apply(X).var(axis=0).mean() == pytest.approx(1, abs=0.05)


def test_features_in_different_units_get_like_spreads():
    X, _ = load_wine(return_X_y=True)
    spreads = fit_scaling(X).apply(X).std(axis=0)
    assert spreads.max() < 2 * spreads.min()


def test_labels_reveal_units_that_the_ranges_do_not():
    random = np.random.default_rng(0)
    y = random.integers(2, size=500).astype(np.int32)
    X = random.normal(size=(500, 9)) * np.r_[0.25, np.linspace(1, 6, 8)]
    X[:, 0] += y
    assert fit_scaling(X).apply(X)[:, 0].std() < 0.2
    assert fit_scaling(X, y).apply(X)[:, 0].std() > 0.8


def test_copies_of_a_feature_weigh_as_one():
    X = np.random.default_rng(0).normal(size=(500, 4))[:, [0, 1, 2, *[3] * 20]]
    variances = fit_scaling(X).apply(X).var(axis=0)
    assert variances[3:].sum() == pytest.approx(variances[0], rel=0.3)


def test_a_large_constant_survives_float32():
    X = np.c_[np.random.default_rng(0).normal(size=(100, 3)), np.full(100, 1e9 + 0.3)]
    assert abs(fit_scaling(X).apply(X.astype(np.float32))[:, 3]).max() < 0.01


@pytest.mark.parametrize("X", [np.ones((1, 3)), np.ones((50, 3)), np.eye(2), np.eye(60)])
def test_degenerate_tables_scale_to_finite_numbers(X):
    assert abs(fit_scaling(X, np.zeros(len(X), np.int32)).apply(X)).max() < 10
