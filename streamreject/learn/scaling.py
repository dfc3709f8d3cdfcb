"""Bring features to a common unit without erasing the differences in spread that mean something.

Pixels and principal components share a unit, and standardising them would amplify their noise.
So a feature gets a unit of its own only where the spreads show that it must have had one.
"""

import numpy as np

from streamreject.engine.part import Bools, Floats
from streamreject.engine.scaling import Scaling

_MOST_ROWS = 10_000
_TRIMMED_SHARE = 0.002  # of each tail, so that a few corrupt rows set no scale
_RESOLUTION = 1e-13  # a range this small, relative to the values or to other ranges, is rounding
_MIXED_UNITS = 6.0  # the ninth decile of the ranges over their median; components stay under 5
_UNIT_GAP = 8.0  # the step between sorted ranges at which another unit begins


def fit_scaling(X: Floats) -> Scaling:
    """Centre the features, and scale them so that their mean variance is about one."""
    sample = X[:: -(-len(X) // _MOST_ROWS)]
    low, high = _usual_limits(sample)
    sample = np.clip(sample, low, high)
    centre = sample.mean(axis=0)
    ranges = high - low
    varies = ranges > _RESOLUTION * np.maximum(np.abs(centre), np.median(ranges))
    if not varies.any():
        return Scaling(centre=centre, scale=np.ones(len(centre)))

    units = np.full(len(centre), np.median(ranges[varies]))
    units[varies] = _units(ranges[varies])
    # Copies of a feature share the weight of one.
    units[varies] *= np.sqrt(_copies(sample[:, varies]))
    spread = np.sqrt(np.mean(((sample - centre) / units) ** 2))
    # A large constant must not look strange after a trip through float32.
    least = np.where(varies, 0, 1e-4 * np.abs(centre))
    return Scaling(centre=centre, scale=np.maximum(units * spread, least))


def _usual_limits(X: Floats) -> tuple[Floats, Floats]:
    ordered = np.sort(X, axis=0)
    trimmed = round(_TRIMMED_SHARE * len(X) + 0.45)
    low, high = ordered[trimmed], ordered[-1 - trimmed]
    sparse = low == high
    return np.where(sparse, ordered[0], low), np.where(sparse, ordered[-1], high)


def _units(ranges: Floats) -> Floats:
    """For each feature, the median range if it shares the common unit, or else its own."""
    typical = np.quantile(ranges, 0.5, method="lower")
    if np.quantile(ranges, 0.9, method="higher") > _MIXED_UNITS * typical:
        return ranges
    return np.where(_connected_to(typical, ranges), typical, ranges)


def _connected_to(typical: float, ranges: Floats) -> Bools:
    """Which ranges can be reached from the typical one without crossing a wide gap."""
    ordered = np.sort(ranges)
    starts = ordered[1:][ordered[1:] > _UNIT_GAP * ordered[:-1]]
    runs = np.searchsorted(starts, ranges, side="right")
    return np.asarray(runs == np.searchsorted(starts, typical, side="right"))


def _copies(X: Floats) -> Floats:
    """For each column, how many columns are equal to it."""
    hashes = np.array([hash(column.tobytes()) for column in X.T])
    _, which, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return np.asarray(counts[which], dtype=np.float64)
