"""The default architecture, which needs no tuning. engine/auto.py says how it decides."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.utils import check_random_state

from streamreject.engine.auto import AutoJudge
from streamreject.engine.auto_space import Space, with_rest
from streamreject.engine.kernel import KernelMachine
from streamreject.engine.part import Floats, Ints
from streamreject.learn.auto_patches import fit_patches, k_means, squared_distances
from streamreject.learn.base import RejectingClassifier
from streamreject.learn.progress import Progress

_MOST_AXES = 95
_MOST_PROTOTYPES = 1200  # what a decision costs, however many rows there are
_FEWEST_PER_CLASS = 8
_FARTHEST_ROW = 10.0  # in typical lengths
_GAMMA = 1.0
_RIDGE = 0.03
_JITTER = 1e-3
_GAP_SHARE = 0.1
_CHUNK_ROWS = 2048


@dataclass(kw_only=True, repr=False, eq=False)
class AutoRejector(RejectingClassifier):
    """Labels by kernel ridge regression, and rejects what lies off its class's local shape.

    It suits any numeric features, and also trains on one class or without labels.
    """

    architecture = "auto"
    fewest_classes = 1

    def _fit_judge(self, X: Floats, y: Ints, n_classes: int, progress: Progress) -> AutoJudge:
        random = check_random_state(self.random_state)
        X = _reined_in(X)
        space = _fit_space(X)
        Z = space.embed(X)
        classes = [Z[y == label] for label in range(n_classes)]

        progress("patches", 0.1)
        patches = fit_patches(classes, random)
        progress("prototypes", 0.2)
        prototypes = [
            k_means(rows, _prototype_count(len(rows), len(Z)), random)[0] for rows in classes
        ]
        progress("classifier", 0.4)
        return AutoJudge(
            space=space,
            classifier=_kernel_ridge(Z, y, n_classes, np.vstack(prototypes)),
            prototype_starts=np.cumsum([0, *map(len, prototypes)]),
            least_gap=_GAP_SHARE * _spacing(prototypes),
            patches=patches,
        )


def _typical_length(X: Floats) -> float:
    lengths = np.linalg.norm(X, axis=1)
    return float(np.quantile(lengths, 0.7)) or float(lengths.max()) or 1.0


def _reined_in(X: Floats) -> Floats:
    """Shorten absurdly long rows, of which one would otherwise own every covariance."""
    limit = _FARTHEST_ROW * _typical_length(X)
    return np.asarray(X * (limit / np.maximum(np.linalg.norm(X, axis=1), limit))[:, None])


def _fit_space(X: Floats) -> Space:
    if X.shape[1] <= _MOST_AXES + 1:
        return Space(axes=None, usual_rest=0.0, radius=_typical_length(X))
    axes = _principal_axes(X)
    usual_rest = float(with_rest(X, X @ axes, 0.0)[:, -1].mean())
    radius = _typical_length(with_rest(X, X @ axes, usual_rest))
    return Space(axes=axes, usual_rest=usual_rest, radius=radius)


def _principal_axes(X: Floats) -> Floats:
    n = X.shape[1]
    return linalg.eigh(X.T @ X, subset_by_index=(n - _MOST_AXES, n - 1))[1]


def _prototype_count(class_rows: int, all_rows: int) -> int:
    return max(round(_MOST_PROTOTYPES * class_rows / all_rows), _FEWEST_PER_CLASS)


def _spacing(prototypes: list[Floats]) -> float:
    """The typical squared distance from a prototype to the next of its class."""
    gaps = [np.sort(squared_distances(own, own))[:, 1] for own in prototypes if len(own) > 1]
    return max(float(np.median(np.concatenate(gaps))), 1e-9) if gaps else 1.0


def _kernel_ridge(Z: Floats, y: Ints, n_classes: int, centres: Floats) -> KernelMachine:
    """Regress the class indicators on every row, with a kernel at each centre only."""
    gram = _RIDGE * np.exp(-_GAMMA * squared_distances(centres, centres))
    moments = np.zeros((len(centres), n_classes))
    for start in range(0, len(Z), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        kernel = np.exp(-_GAMMA * squared_distances(Z[rows], centres))
        gram += kernel.T @ kernel
        moments += kernel.T @ (y[rows, None] == np.arange(n_classes))
    # Small weights keep float32 rounding small, even where centres nearly coincide.
    gram[np.diag_indices_from(gram)] += _JITTER
    weights = linalg.cho_solve(linalg.cho_factor(gram, overwrite_a=True), moments)
    return KernelMachine(centres=centres, gamma=_GAMMA, weights=weights, bias=np.zeros(n_classes))
