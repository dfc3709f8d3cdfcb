"""Bring features to a common unit without erasing the differences in spread that mean something.

Pixels and principal components share a unit, and standardising them would amplify their noise.
So features get units of their own only where their ranges, or the labels, show that they had them.
"""

from collections import Counter

import numpy as np
from sklearn.neighbors import NearestNeighbors

from streamreject.engine.part import Floats, Ints
from streamreject.engine.scaling import Scaling

_MOST_ROWS = 10_000
_CORRUPT = 20.0  # times the size of nine rows in ten
_TRIMMED_SHARE = 0.002  # of each tail of each feature
_RESOLUTION = 1e-13  # a range this small, relative to the values or to other ranges, is rounding
_MIXED_UNITS = 6.0  # the ninth decile of the ranges over their median; components stay under 5
_UNIT_GAP = 8.0  # the step between sorted ranges at which another unit begins
_TRIAL_ROWS = 1_000
_NEIGHBOURS = 5


def fit_scaling(X: Floats, y: Ints | None = None) -> Scaling:
    """Centre the features, and scale them so that their mean variance is about one."""
    rows = np.random.default_rng(0).permutation(len(X))[:_MOST_ROWS]
    sizes = np.abs(X[rows] - np.median(X[rows], axis=0)).max(axis=1)
    rows = rows[sizes <= _CORRUPT * (np.quantile(sizes, 0.9) or sizes.max())]
    low, high = _usual_limits(X[rows])
    sample = np.clip(X[rows], low, high)
    centre = sample.mean(axis=0)
    ranges = high - low
    varies = ranges > _RESOLUTION * np.maximum(np.abs(centre), np.median(ranges))
    if not varies.any():
        return Scaling(centre=centre, scale=np.ones(len(centre)))

    sample -= centre
    units = np.full(len(centre), np.median(ranges[varies]))
    units[varies] = _units(sample[:, varies], None if y is None else y[rows], ranges[varies])
    spread = np.sqrt(np.mean((sample / units) ** 2))
    # A large constant must not look strange after a trip through float32.
    least = np.where(varies, 0, 1e-4 * np.abs(centre))
    return Scaling(centre=centre, scale=np.maximum(units * spread, least))


def _usual_limits(X: Floats) -> tuple[Floats, Floats]:
    ordered = np.sort(X, axis=0)
    trimmed = round(_TRIMMED_SHARE * len(X) + 0.45)
    low, high = ordered[trimmed], ordered[-1 - trimmed]
    sparse = low == high
    return np.where(sparse, ordered[0], low), np.where(sparse, ordered[-1], high)


def _units(X: Floats, y: Ints | None, ranges: Floats) -> Floats:
    """A unit for each feature: the one that the ranges suggest, unless the labels overrule it."""
    typical = np.quantile(ranges, 0.5, method="lower")
    copies = np.sqrt(_copies(X))  # they share the weight of one feature
    shared, own = _shared_units(ranges, typical) * copies, ranges * copies
    is_mixed = np.quantile(ranges, 0.9, method="higher") > _MIXED_UNITS * typical
    likely, other = (own, shared) if is_mixed else (shared, own)
    if y is None or len(y) <= _NEIGHBOURS:
        return likely
    X, y = X[:_TRIAL_ROWS], y[:_TRIAL_ROWS]
    # The margin keeps chance from deciding.
    is_better = 1.2 * _stray_neighbours(X / other, y) + 10 < _stray_neighbours(X / likely, y)
    return other if is_better else likely


def _shared_units(ranges: Floats, typical: float) -> Floats:
    """The typical range, except for features whose own lies beyond a wide gap."""
    ordered = np.sort(ranges)
    starts = ordered[1:][ordered[1:] > _UNIT_GAP * ordered[:-1]]
    runs = np.searchsorted(starts, ranges, side="right")
    return np.where(runs == np.searchsorted(starts, typical, side="right"), typical, ranges)


def _stray_neighbours(X: Floats, y: Ints) -> int:
    """How many of the rows' nearest neighbours are of another class."""
    search = NearestNeighbors(n_neighbors=_NEIGHBOURS, algorithm="brute").fit(X)
    return int((y[search.kneighbors(return_distance=False)] != y[:, None]).sum())


def _copies(X: Floats) -> list[int]:
    """For each column, how many columns are equal to it."""
    columns = [column.tobytes() for column in X.T]
    counts = Counter(columns)
    return [counts[column] for column in columns]
