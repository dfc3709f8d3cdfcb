"""The default architecture, which needs no tuning. engine/auto.py says how it decides."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.utils import check_random_state

from streamreject.engine.auto import AutoJudge
from streamreject.engine.auto_space import Projection, Space
from streamreject.engine.kernel import KernelMachine
from streamreject.engine.part import Floats, Ints
from streamreject.learn.auto_patches import fit_patches, k_means
from streamreject.learn.base import RejectingClassifier
from streamreject.learn.progress import Progress

_FARTHEST_ROW = 10.0  # in typical lengths
_NARROW = 64  # features; wider rows are projected on their principal axes
_MOST_AXES = 127
_PROBES = 4
_MOST_CENTRES = 1200  # sets the cost of a decision, however many rows there are
_FEWEST_CENTRES_PER_CLASS = 8
_FALL_TO_RIVAL = 0.6  # the kernel's exponent at the typical gap between classes
_MOST_GAMMA = 100.0
_SMOOTHEST_GAMMA = 0.5
_ROUGHNESS_PENALTY = 0.03
_WEIGHT_PENALTY = 0.003  # keeps float32 rounding small where centres nearly coincide
_CLEAN_ERROR = 0.01  # on the training rows themselves; more means that classes overlap
_CHUNK_ROWS = 2048


@dataclass(kw_only=True, repr=False, eq=False)
class AutoRejector(RejectingClassifier):
    """Labels by kernel ridge regression, and rejects what lies off its class's local shape.

    It suits any numeric features, and also trains on one class or without labels.
    """

    architecture = "auto"
    fewest_classes = 1

    def _checked(self, X: Any, y: Any) -> tuple[Floats, NDArray[Any], Ints]:
        X, classes, y = super()._checked(X, y)
        # Scores grow with the axes, so every fold must have as many as the final judge.
        self._n_axes = _supported_axes(len(X))
        return X, classes, y

    def _fit_judge(self, X: Floats, y: Ints, n_classes: int, progress: Progress) -> AutoJudge:
        random = check_random_state(self.random_state)
        X = _reined_in(X)
        space = _fit_space(X, self._n_axes)
        Z = space.embed(X)
        classes = [Z[y == label] for label in range(n_classes)]
        progress("patches", 0.1)
        patches = fit_patches(classes, random)
        progress("centres", 0.2)
        centres, gamma = _fit_kernel(classes, random)
        progress("classifier", 0.4)
        probes = _principal_axes(Z, _PROBES)
        targets = np.c_[y[:, None] == np.arange(n_classes), Z @ probes]
        classifier = _kernel_ridge(Z, targets, centres, gamma, _ROUGHNESS_PENALTY)
        votes = classifier.outputs(Z, exact=False)[0][:, :n_classes]
        overlap = np.mean(votes.argmax(axis=1) != y) / _CLEAN_ERROR
        if overlap > 1:
            # A fit that follows noisy labels is sure of itself in the wrong places.
            progress("smoother classifier", 0.7)
            gamma = max(gamma / overlap, min(gamma, _SMOOTHEST_GAMMA))
            classifier = _kernel_ridge(
                Z, targets, centres, gamma, _ROUGHNESS_PENALTY * overlap**1.5
            )
        return AutoJudge(space=space, patches=patches, classifier=classifier, probes=probes.T)


def _supported_axes(n_rows: int) -> int:
    """Beyond a narrow table's worth, an axis needs many rows to be more than noise."""
    return min(max(n_rows // 32, _NARROW - 1), n_rows // 5 + 1, _MOST_AXES)


def _typical_length(X: Floats) -> float:
    """The median length of the distinct rows: copies of a blank one must not set it."""
    lengths = np.unique(np.linalg.norm(X, axis=1))
    return float(lengths[len(lengths) // 2]) or 1.0


def _reined_in(X: Floats) -> Floats:
    """Shorten absurdly long rows, of which one would otherwise own every covariance."""
    limit = _FARTHEST_ROW * _typical_length(X)
    return np.asarray(X * (limit / np.maximum(np.linalg.norm(X, axis=1), limit))[:, None])


def _fit_space(X: Floats, n_axes: int) -> Space:
    if X.shape[1] <= max(n_axes + 1, _NARROW):
        return Space(projection=None, radius=_typical_length(X))
    # The scaling's centre has seen the rows that a fold leaves out, and would flatter them.
    centre = X.mean(axis=0)
    projection = Projection(centre=centre, axes=_principal_axes(X - centre, n_axes), usual_rest=0)
    projection = projection.replace(usual_rest=projection.apply(X)[:, -1].mean())
    return Space(projection=projection, radius=_typical_length(projection.apply(X)))


def _principal_axes(X: Floats, count: int) -> Floats:
    """At most `count` columns, for rows that are centred already."""
    n_rows, width = X.shape
    if n_rows < width:
        return np.asarray(linalg.svd(X, full_matrices=False)[2][:count].T)
    return np.asarray(linalg.eigh(X.T @ X, subset_by_index=(max(width - count, 0), width - 1))[1])


def _fit_kernel(classes: list[Floats], random: np.random.RandomState) -> tuple[Floats, float]:
    """Centres that cover every class, and a width that can tell the classes apart."""
    share = _MOST_CENTRES / sum(map(len, classes))
    covers = [
        k_means(rows, max(round(share * len(rows)), _FEWEST_CENTRES_PER_CLASS), random)[0]
        for rows in classes
    ]
    centres = np.vstack(covers)
    if len(classes) == 1:
        return centres, 1.0
    owners = np.repeat(np.arange(len(classes)), [len(cover) for cover in covers])
    distances = euclidean_distances(centres, squared=True)
    to_rival = np.median(distances.min(axis=1, where=owners[:, None] != owners, initial=np.inf))
    return centres, 1 / max(to_rival / _FALL_TO_RIVAL, 1 / _MOST_GAMMA)


def _kernel_ridge(
    Z: Floats, targets: Floats, centres: Floats, gamma: float, penalty: float
) -> KernelMachine:
    """Regress the targets on every row, in memory that depends on the centres alone."""
    gram = penalty * rbf_kernel(centres, gamma=gamma)
    gram[np.diag_indices_from(gram)] += _WEIGHT_PENALTY
    moments = np.zeros((len(gram), targets.shape[1]))
    for start in range(0, len(Z), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        values = rbf_kernel(Z[rows], centres, gamma=gamma)
        gram += values.T @ values
        moments += values.T @ targets[rows]
    weights = linalg.cho_solve(linalg.cho_factor(gram, overwrite_a=True), moments)
    bias = np.zeros(targets.shape[1])
    return KernelMachine(centres=centres, gamma=gamma, weights=weights, bias=bias)
