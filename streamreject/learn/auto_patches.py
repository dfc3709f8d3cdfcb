"""Cover each class with Gaussian patches."""

import numpy as np
from scipy import linalg

from streamreject.engine.auto_patches import Patches
from streamreject.engine.part import Floats, Ints

_MOST_PER_CLASS = 16
_MOST_IN_ALL = 400  # bounds the model's size
_ROWS_PER_PATCH = 16
# A patch has fewer rows than its covariance needs, so it borrows this many from its class,
# and a class borrows from all classes, which is all that a rare one has.
_BORROWED_FROM_CLASS = 14
_BORROWED_FROM_ALL = 2
_NOISE_SHARE = 0.1  # of the mean variance, added in every direction
_LEAST_VARIANCE = 1e-8
_K_MEANS_ROUNDS = 6


def fit_patches(classes: list[Floats], random: np.random.RandomState) -> Patches:
    """Fit patches to the rows of each class."""
    n_rows = sum(map(len, classes))
    scatters = [_scatter(rows) for rows in classes]
    pooled = sum(scatters) / max(n_rows - len(classes), 1)
    most = min(_MOST_PER_CLASS, _MOST_IN_ALL // len(classes))
    means, shapes = [], []
    for rows, scatter in zip(classes, scatters, strict=True):
        broad = (scatter + _BORROWED_FROM_ALL * pooled) / (len(rows) - 1 + _BORROWED_FROM_ALL)
        centres, patch_of = k_means(rows, max(min(most, len(rows) // _ROWS_PER_PATCH), 1), random)
        means.append(centres)
        shapes += [_shape(rows[patch_of == patch], broad) for patch in range(len(centres))]
    whiteners, log_variances = zip(*shapes, strict=True)
    return Patches(
        starts=np.cumsum([0, *map(len, means)]),
        means=np.vstack(means),
        whiteners=np.array(whiteners),
        log_variances=np.array(log_variances),
    )


def _scatter(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=0)
    return np.asarray(centred.T @ centred)


def _shape(rows: Floats, broad: Floats) -> tuple[Floats, float]:
    """A patch's whitener and its mean log variance."""
    covariance = (_scatter(rows) + _BORROWED_FROM_CLASS * broad) / (
        len(rows) + _BORROWED_FROM_CLASS
    )
    noise = max(_NOISE_SHARE * covariance.diagonal().mean(), _LEAST_VARIANCE)
    factor = np.linalg.cholesky(covariance + noise * np.eye(len(covariance)))
    whitener, _ = linalg.lapack.dtrtri(factor, lower=True)
    return whitener, float(2 * np.log(factor.diagonal()).mean())


def k_means(rows: Floats, count: int, random: np.random.RandomState) -> tuple[Floats, Ints]:
    """At most `count` cluster means, and each row's cluster.

    A rough cover is enough, and scikit-learn's set-up costs more than these few rounds.
    """
    means = rows[random.permutation(len(rows))[:count]]
    for _ in range(_K_MEANS_ROUNDS):
        nearest = ((means**2).sum(axis=1) / 2 - rows @ means.T).argmin(axis=1)
        _, cluster, sizes = np.unique(nearest, return_inverse=True, return_counts=True)
        starts = np.cumsum(sizes) - sizes
        means = np.add.reduceat(rows[np.argsort(cluster, kind="stable")], starts) / sizes[:, None]
    return means, cluster.astype(np.int32)
