"""The SVMs and Parzen windows that Bounsiar's rules put thresholds on."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC

from streamreject.engine.ambiguity import ParzenWindows
from streamreject.engine.kernel import KernelMachine
from streamreject.engine.part import Floats, Ints

_SEARCH_ROWS = 1_200
_PENALTIES = (1.0, 10.0, 0.1)
_GAMMAS = (1.0, 0.3, 0.05, 3.0, 12.0)  # over the total variance
_MOST_CENTRES = 10_000
_N_WIDTHS = 10


def fit_svms(X: Floats, y: Ints, n_classes: int, C: float, gamma: float) -> KernelMachine:
    """An SVM for each class against the rest. Two classes share one, with opposite signs."""
    weights, bias = np.zeros((len(X), n_classes)), np.zeros(n_classes)
    for label in range(1 if n_classes == 2 else n_classes):
        svm = SVC(C=C, gamma=gamma).fit(X, y == label)
        weights[svm.support_, label], bias[label] = svm.dual_coef_[0], svm.intercept_[0]
    if n_classes == 2:
        weights[:, 1], bias[1] = -weights[:, 0], -bias[0]
    support = weights.any(axis=1)
    return KernelMachine(centres=X[support], gamma=gamma, weights=weights[support], bias=bias)


def choose_svm_parameters(
    X: Floats, y: Ints, folds: Ints, C: float | None, gamma: float | None
) -> tuple[float, float]:
    """Fill in what is None with the values whose out-of-fold margins predict the labels best.

    The SVM that errs least often has outputs that are flat away from its boundary, and those say
    little about what to reject. So the measure is the log loss, not the error.
    """
    gammas = np.divide(_GAMMAS, _variance(X)).tolist()
    grid = list(product(_PENALTIES if C is None else [C], gammas if gamma is None else [gamma]))
    rows = thinned(y, _SEARCH_ROWS)
    distances, y, folds = euclidean_distances(X[rows], squared=True), y[rows], folds[rows]
    n_classes = len(np.unique(y))
    parts = [folds == fold for fold in np.unique(folds[folds >= 0])]
    parts = [out for out in parts if len(np.unique(y[~out])) == n_classes]
    if len(grid) == 1 or not parts:
        return grid[0]

    def log_loss(parameters: tuple[float, float]) -> float:
        kernel = np.exp(-parameters[1] * distances)
        svm = SVC(C=parameters[0], kernel="precomputed", decision_function_shape="ovo")
        margins = []
        for out in parts:
            svm.fit(kernel[np.ix_(~out, ~out)], y[~out])
            margins.append(_least_margins(svm.decision_function(kernel[out][:, ~out]), n_classes))
        return fit_posteriors(np.vstack(margins), np.concatenate([y[out] for out in parts])).loss

    return min(grid, key=log_loss)


def _least_margins(pairwise: Floats, n_classes: int) -> Floats:
    """For each class, its margin over its closest rival, from one-against-one outputs."""
    if n_classes == 2:
        return np.column_stack([-pairwise, pairwise])
    margins = np.full((len(pairwise), n_classes, n_classes), np.inf)
    first, second = np.triu_indices(n_classes, 1)
    margins[:, first, second], margins[:, second, first] = pairwise, -pairwise
    return np.asarray(margins.min(axis=2))


class Posteriors(NamedTuple):
    """logits = slope * outputs + offsets."""

    slope: float
    offsets: Floats
    loss: float


def fit_posteriors(outputs: Floats, y: Ints) -> Posteriors:
    """Platt's scaling of out-of-fold outputs, for any number of classes."""
    truth = np.eye(outputs.shape[1])[y]
    # A weak prior keeps them finite where the classes do not overlap.
    prior = np.r_[0.01, np.ones(outputs.shape[1])]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        logs = log_softmax(parameters[0] * outputs + parameters[1:], axis=1)
        misses = np.exp(logs) - truth
        gradient = np.r_[(misses * outputs).sum(), misses.sum(axis=0)] + prior * parameters
        return -(truth * logs).sum() + prior @ parameters**2 / 2, gradient

    found = minimize(loss, np.zeros(len(prior)), jac=True, method="L-BFGS-B")
    return Posteriors(float(found.x[0]), found.x[1:], float(found.fun))


def fit_windows(X: Floats, y: Ints, n_classes: int, gammas: Floats) -> ParzenWindows:
    rows = thinned(y, _MOST_CENTRES)
    return ParzenWindows(centres=X[rows], labels=y[rows], n_classes=n_classes, gammas=gammas)


def width_ladder(X: Floats, y: Ints) -> Floats:
    """Gammas from a kernel as wide as the data to one that sees only the nearest neighbour."""
    variance = _variance(X)
    centres = X[thinned(y, _MOST_CENTRES)]
    distances = euclidean_distances(centres[:: len(centres) // 300 + 1], centres, squared=True)
    nearest = distances.min(axis=1, where=distances > 1e-9 * variance, initial=2 * variance)
    return np.geomspace(0.5 / variance, 8 / np.median(nearest), _N_WIDTHS)


def _variance(X: Floats) -> float:
    return float(X.var(axis=0).sum()) or 1.0


def thinned(y: Ints, n_rows: int) -> Ints:
    """About `n_rows` rows, evenly spaced within each class. Rare classes keep at least five."""
    chosen = []
    for label in np.unique(y):
        (rows,) = (y == label).nonzero()
        count = min(len(rows), max(round(len(rows) * n_rows / len(y)), 5))
        chosen.append(rows[np.arange(count) * len(rows) // count])
    return np.sort(np.concatenate(chosen)).astype(np.int32)
