"""The quality measures of Homenda et al., section 3.4, and the trade-off curves."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamreject.engine.part import Floats
from streamreject.errors import StreamRejectError
from streamreject.monitor.quality import quality_measures

__all__ = ["Counts", "count_outcomes", "error_reject_curve", "leak_curve", "quality_measures"]

_CURVE_POINTS = 200


class Counts(NamedTuple):
    """The paper's five counts, in the order that `quality_measures` takes them."""

    cc: int
    """Natives accepted with the right label."""
    tp: int
    """Natives accepted."""
    fn: int
    """Natives rejected."""
    fp: int
    """Foreign patterns accepted."""
    tn: int
    """Foreign patterns rejected."""


def count_outcomes(
    y_true: Iterable[object], y_pred: Iterable[object], reject_label: object = -1
) -> Counts:
    """Count what `predict` gave. In `y_true`, `reject_label` marks the foreign patterns."""
    truth, given = np.fromiter(y_true, object), np.fromiter(y_pred, object)
    if len(truth) != len(given):
        raise StreamRejectError(f"{len(given):,} predictions for {len(truth):,} true labels")
    native, accepted = np.not_equal(truth, reject_label), np.not_equal(given, reject_label)  # type: ignore[call-overload]
    cells = (
        native & (truth == given),
        native & accepted,
        native & ~accepted,
        ~native & accepted,
        ~native & ~accepted,
    )
    return Counts(*(int(cell.sum()) for cell in cells))


def error_reject_curve(
    confidence: ArrayLike, wrong: ArrayLike, already_rejected: int = 0
) -> tuple[Floats, Floats]:
    """The share rejected, and the error among the rest, as the least sure rows are given up."""
    scores = np.asarray(confidence, float)
    if scores.size == 0:
        return np.empty(0), np.empty(0)
    thresholds = np.unique(_sampled(scores))
    kept = _at_least(scores, thresholds)
    errors = _at_least(scores[np.asarray(wrong, bool)], thresholds)
    return 1 - kept / (len(scores) + already_rejected), errors / kept


def leak_curve(native_p: ArrayLike, foreign_p: ArrayLike) -> tuple[Floats, Floats]:
    """The native loss and the leak as the threshold on `p_native` rises."""
    natives, foreigners = np.asarray(native_p, float), np.asarray(foreign_p, float)
    thresholds = np.unique(_sampled(natives))
    return (
        1 - _at_least(natives, thresholds) / len(natives),
        _at_least(foreigners, thresholds) / len(foreigners),
    )


def _sampled(scores: Floats) -> Floats:
    """Scores at ranks that crowd the low end, where thresholds are set in practice."""
    return np.quantile(scores, np.linspace(0, 1, _CURVE_POINTS) ** 2, method="lower")


def _at_least(scores: Floats, thresholds: Floats) -> Floats:
    return np.asarray(len(scores) - np.searchsorted(np.sort(scores), thresholds), float)
