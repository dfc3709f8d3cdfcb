"""Thresholds and p-values, as held-out natives set them."""

from functools import cached_property

import numpy as np

from streamreject.engine.jit import jit
from streamreject.engine.judge import Verdicts
from streamreject.engine.part import (
    Bounds,
    Bytes,
    Floats,
    Ints,
    Part,
    require,
    require_indices,
    require_shape,
)

ACCEPTED, FOREIGN, AMBIGUOUS, INVALID = range(4)


class Evidence(Part):
    """The verdicts on natives that the judge did not fit, kept so that it can be recalibrated."""

    kind = "evidence"
    best: Ints
    truth: Ints
    strangeness: Floats
    confidence: Floats
    held_out: bool
    """True if the stored judge gave them; False if they were cross-fitted."""

    def check(self, n_classes: int) -> None:
        for name in ("best", "truth", "strangeness", "confidence"):
            require_shape(f"evidence.{name}", getattr(self, name), self.best.size)
        require_indices("evidence.best", self.best, n_classes)
        require_indices("evidence.truth", self.truth, n_classes, start=-1)


class Calibration(Part):
    """Classes fall into pools, each with its own sorted reference scores."""

    kind = "calibration"
    native_loss: float
    """The share of natives expected to be rejected as foreign."""
    max_error: float | None = None
    pool: Ints
    """For each class, its pool."""
    pool_starts: Ints
    """Pool k owns reference[pool_starts[k]:pool_starts[k + 1]]."""
    reference: Floats
    max_strangeness: Bounds
    """For each class: anything stranger is foreign."""
    min_confidence: Bounds
    """For each class: anything less sure is ambiguous."""
    evidence: Evidence

    def check(self, n_classes: int) -> None:
        for name in ("pool", "max_strangeness", "min_confidence"):
            require_shape(f"calibration.{name}", getattr(self, name), n_classes)
        require_shape("calibration.reference", self.reference, None)
        require_shape("calibration.pool_starts", self.pool_starts, None)
        require_indices("calibration.pool", self.pool, len(self.pool_starts) - 1)
        require_indices("calibration.pool_starts", self.pool_starts, len(self.reference) + 1)
        require((np.diff(self.pool_starts) >= 0).all(), "calibration.pool_starts must ascend")
        for scores in np.split(self.reference, self.pool_starts):
            require((np.diff(scores) >= 0).all(), "calibration.reference must be sorted")
        require(0 <= self.native_loss <= 1, "calibration.native_loss must be a share")
        self.evidence.check(n_classes)

    def apply(self, verdicts: Verdicts) -> tuple[Bytes, Floats, Ints]:
        """Each row's status and p-value, and the rows whose decision rounding may have changed."""
        best, _, strangeness, confidence, rounding = verdicts
        # Allocated here, since Numba takes longer to return an array than to judge a row.
        n = len(best)
        status, p_native, in_doubt = np.empty(n, np.uint8), np.empty(n), np.empty(n, np.int32)
        n_in_doubt = calibrate(
            best, strangeness, confidence, rounding, status, p_native, in_doubt, *self.tables
        )
        return status, p_native, in_doubt[:n_in_doubt]

    @cached_property
    def tables(self) -> tuple[Bounds, Bounds, Ints, Ints, Floats]:
        limits = self.max_strangeness, self.min_confidence
        return *limits, self.pool, self.pool_starts, self.reference


@jit
def calibrate(
    best: Ints,
    strangeness: Floats,
    confidence: Floats,
    rounding: Bounds,
    status: Bytes,
    p_native: Floats,
    in_doubt: Ints,
    max_strangeness: Bounds,
    min_confidence: Bounds,
    pool: Ints,
    pool_starts: Ints,
    reference: Floats,
) -> int:
    """Fill in `status` and `p_native`, and give how many rows it put in `in_doubt`."""
    n_in_doubt = 0
    for i, label in enumerate(best):
        too_strange = strangeness[i] - max_strangeness[label]
        too_unsure = min_confidence[label] - confidence[i]
        # Written so that a score that is not a number rejects.
        if not too_strange <= 0:
            status[i] = FOREIGN
        else:
            status[i] = ACCEPTED if too_unsure <= 0 else AMBIGUOUS
        clear = abs(too_strange) > rounding[i] and abs(too_unsure) > rounding[i]
        if rounding[i] != 0 and not clear:
            in_doubt[n_in_doubt] = i
            n_in_doubt += 1
        scores = reference[pool_starts[pool[label]] : pool_starts[pool[label] + 1]]
        as_strange = len(scores) - np.searchsorted(scores, strangeness[i])
        p_native[i] = (as_strange + 1) / (len(scores) + 1)
    return n_in_doubt
