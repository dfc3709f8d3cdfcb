"""What every architecture computes for a row, before any threshold is applied."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamreject.engine.part import Bounds, Floats, Ints, Part

UNCLAIMED = -1

Shortcut = Callable[..., bool]
"""Scales, judges and calibrates a lone row in one compiled call, as calls cost more than sums.

It takes the scaling's arrays, the calibration's tables, the row, and the columns of `Decisions`
to fill. It gives False if the row is not finite, or needs a second look.
"""


class Verdicts(NamedTuple):
    """One entry a row."""

    best: Ints
    """The class that the row is judged against: the claimed one, or else the likeliest."""
    second: Ints
    """The likeliest class other than `best`, or -1 where there is none."""
    strangeness: Floats
    """Higher is more foreign. An uncalibrated rule rejects above zero."""
    confidence: Floats
    """Higher is surer that `best` is right."""
    rounding: Bounds
    """How far rounding may have moved either score; infinite if it may have changed a class."""


class Judge(Part):
    """An architecture's scores. A row's verdict depends on that row alone."""

    @abstractmethod
    def check(self, n_features: int, n_classes: int) -> None:
        """Raise ValueError unless every shape and index fits a model of this size."""

    @abstractmethod
    def judge(self, X: Floats, claimed: Ints | None, exact: bool) -> Verdicts:
        """Judge at least one scaled, C-ordered row, in float64 throughout if `exact`.

        `claimed` gives, for each row, the class to judge it against, or UNCLAIMED.
        """

    def shortcut(self) -> Shortcut | None:
        return None

    def own_min_confidence(self, n_classes: int) -> Bounds:
        """For each class, the confidence below which this rule itself calls a row ambiguous."""
        return np.full(n_classes, -np.inf)
