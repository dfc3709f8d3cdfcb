"""Thresholds from the scores of natives that the judge did not fit."""

import math
import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from streamreject.engine.calibration import Calibration, Evidence
from streamreject.engine.judge import Judge, Verdicts
from streamreject.engine.part import Bools, Floats, Ints
from streamreject.errors import StreamRejectError
from streamreject.learn.guarantee import percent, safe_confidence

DEFAULT_NATIVE_LOSS = 0.03
_CHUNK_ROWS = 4096
_LEAST_SHARE = 1e-12  # no table could tell a smaller one from 0
_REJECTS_PER_POOL = 3  # fewer, and rounding down to a whole row wastes much of the loss


class CalibrationWarning(UserWarning):
    """The data cannot give quite what was asked for."""


@dataclass(frozen=True)
class Promise:
    """What the user asks of a model's thresholds."""

    native_loss: float | None
    """None leaves the architecture's own rule in place."""
    max_error: float | None
    per_class: bool

    def __post_init__(self) -> None:
        require_share("native loss", self.native_loss)
        require_share("max error", self.max_error)

    def as_json(self) -> dict[str, JsonValue]:
        """In plain types, since a parameter grid hands over NumPy's."""
        return {
            "native_loss": self.native_loss and float(self.native_loss),
            "max_error": self.max_error and float(self.max_error),
            "per_class": bool(self.per_class),
        }

    def check_suits(self, architecture: object) -> None:
        if self.native_loss is None and architecture == "auto":
            raise StreamRejectError(
                "the auto architecture has no uncalibrated rule: give it a native loss"
            )


def require_share(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, Real) and _LEAST_SHARE < float(value) < 1):
        raise StreamRejectError(
            f"the {name} must be a share above 0 and below 1, such as 0.03, not {value!r}"
        )


def verdicts_on(judge: Judge, X: Floats, claimed: Ints | None = None) -> Verdicts:
    """Exact verdicts on any number of scaled rows, in bounded memory."""
    chunks = [
        judge.judge(
            np.ascontiguousarray(X[start : start + _CHUNK_ROWS]),
            None if claimed is None else claimed[start : start + _CHUNK_ROWS],
            True,
        )
        for start in range(0, len(X), _CHUNK_ROWS)
    ]
    return Verdicts(*map(np.concatenate, zip(*chunks, strict=True)))


def as_evidence(verdicts: Verdicts, truth: Ints, held_out: bool) -> Evidence:
    return Evidence(
        best=verdicts.best,
        truth=truth,
        strangeness=verdicts.strangeness,
        confidence=verdicts.confidence,
        held_out=held_out,
    )


def claimed_evidence(judge: Judge, X: Floats, truth: Ints, claimed: Ints) -> Evidence | None:
    """Held-out rows as judged against another engine's labels, if any has one."""
    rows = claimed >= 0
    if not rows.any():
        return None
    return as_evidence(verdicts_on(judge, X[rows], claimed[rows]), truth[rows], held_out=True)


def guard_calibration(
    evidence: Evidence | None, promise: Promise, judge: Judge, n_classes: int
) -> Calibration | None:
    """The calibration for rows that come with another engine's label."""
    if evidence is None:
        return None
    # The engine's slips look strange for the class that it named, but are no native loss.
    right = (evidence.best == evidence.truth) | (evidence.truth < 0)
    needed = _fewest_rows(promise.native_loss or DEFAULT_NATIVE_LOSS)
    if right.sum() < needed:
        shortage = (
            f"only {right.sum():,} calibration rows are predicted right, of {needed:,} needed"
        )
        if promise.max_error:
            raise StreamRejectError(f"a max error cannot be promised for predicted: {shortage}")
        warn(f"{shortage}, so records with `predicted` will share the thresholds of the others")
        return None
    try:
        return calibration_from(evidence, promise, judge, n_classes, right)
    except StreamRejectError as error:
        raise StreamRejectError(f"for the predicted labels, {error}") from None


def calibration_from(
    evidence: Evidence,
    promise: Promise,
    judge: Judge,
    n_classes: int,
    rows: Bools | slice = slice(None),
) -> Calibration:
    """Thresholds that keep `promise`. Only `rows` of the evidence set the foreign one."""
    best, scores = evidence.best[rows], evidence.strangeness[rows]
    pool = _pools(np.bincount(best, minlength=n_classes), promise)
    references = [np.sort(scores[pool[best] == index]) for index in range(pool.max() + 1)]

    if promise.native_loss is None:
        max_strangeness = np.zeros(n_classes)
        native_loss = float(np.mean(scores > 0))
    else:
        limits = [conformal_threshold(reference, promise.native_loss) for reference in references]
        max_strangeness = np.array(limits)[pool]
        native_loss = _supported_loss(promise.native_loss, scores > max_strangeness[best])

    min_confidence = judge.own_min_confidence(n_classes)
    if promise.max_error is not None:
        accepted = evidence.strangeness <= max_strangeness[evidence.best]
        accepted &= evidence.confidence >= min_confidence[evidence.best]
        safe = _min_confidence(evidence, accepted, promise.max_error)
        min_confidence = np.maximum(min_confidence, safe)

    return Calibration(
        native_loss=native_loss,
        max_error=promise.max_error,
        pool=pool,
        pool_starts=np.cumsum([0, *map(len, references)]),
        reference=np.concatenate(references),
        max_strangeness=max_strangeness,
        min_confidence=min_confidence,
        evidence=evidence,
    )


def conformal_threshold(ascending: Floats, native_loss: float) -> float:
    """The score above which a p-value is at most `native_loss`, or as low as one can be."""
    rank = max(math.floor(native_loss * (len(ascending) + 1) + 1e-9), 1)
    score = float(ascending[-min(rank, len(ascending))])
    return score + _margin(score)


def _margin(score: float) -> float:
    """Keeps a threshold off the row that set it, whose last digits vary with its batch."""
    return 1e-9 * max(abs(score), 1e-3)


def _fewest_rows(native_loss: float) -> int:
    """With fewer, no p-value is as low as `native_loss`."""
    return math.ceil(1 / native_loss - 1 - 1e-9)


def _pools(counts: NDArray[Any], promise: Promise) -> Ints:
    """Each class's pool: its own, or pool 0, which the rarest share until it is large enough."""
    if not promise.per_class:
        return np.zeros(len(counts), np.int32)
    enough = _REJECTS_PER_POOL / (promise.native_loss or DEFAULT_NATIVE_LOSS) - 1
    rarest_first = np.argsort(counts, kind="stable")
    to_fill_the_pool = np.searchsorted(np.cumsum(counts[rarest_first]), enough) + 1
    n_pooled = max(int((counts < enough).sum()), int(to_fill_the_pool))
    pool = np.zeros(len(counts), np.int32)
    alone = rarest_first[n_pooled:]
    pool[alone] = np.arange(1, len(alone) + 1)
    return pool


def _supported_loss(asked: float, rejected: Bools) -> float:
    """The loss to expect, with a warning where that is far from the one asked for."""
    n_rows, needed = len(rejected), _fewest_rows(asked)
    if n_rows < needed:
        least = 1 / (n_rows + 1)
        warn(
            f"a native loss of {percent(asked)} needs {needed:,} calibration rows, and there are "
            f"only {n_rows:,}: the model rejects whatever is stranger than all of them, and will "
            f"lose about {percent(least)}"
        )
        return least
    if (expected := float(rejected.sum() + 1) / (n_rows + 1)) < asked / 2:
        warn(
            f"many natives share one score, so the model will lose about "
            f"{percent(expected)} of them and not {percent(asked)}, and reject fewer "
            "foreign patterns too"
        )
        return expected
    return asked


def _min_confidence(evidence: Evidence, accepted: Bools, max_error: float) -> float:
    if not evidence.held_out:
        raise StreamRejectError(
            "a max error needs held-out rows, and this model was fitted on all of its own: give a "
            "table of other labelled natives, or train again with the max error"
        )
    if (evidence.truth < 0).any():
        raise StreamRejectError("a max error needs labelled rows, and these have no labels")
    wrong = (evidence.best != evidence.truth)[accepted]
    lowest = safe_confidence(evidence.confidence[accepted], wrong, max_error, len(accepted))
    return lowest - _margin(lowest)


def warn(message: str) -> None:
    warnings.warn(message, CalibrationWarning, stacklevel=3)
