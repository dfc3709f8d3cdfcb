"""The confidence threshold that keeps the error among accepted natives under a limit.

Thresholds are tried from strict to lenient, each by an exact binomial test on held-out rows.
A test that passes hands its significance on to the next, and one that fails loses it, so the
chance of any false pass does not grow with the number tried.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from streamreject.engine.part import Bools, Floats
from streamreject.errors import StreamRejectError

# The promise is 5%. The rest is a margin, since real glyphs are not quite independent.
_RISK = 0.03
_STEPS = 200
# The significance enters in parts, at these shares of the rows, so that one mislabelled row
# among the surest does not end the whole sequence.
_ENTRIES = (0.0, 0.2, 0.5)
_MOST_GROWTH = 1000


def fewest_rows(max_error: float) -> int:
    """How many accepted rows, all of them right, it takes to promise `max_error`."""
    return math.ceil(math.log(_RISK) / math.log1p(-max_error))


def safe_confidence(confidence: Floats, wrong: Bools, max_error: float, n_rows: int) -> float:
    """The lowest confidence that may be accepted, from the accepted among `n_rows` natives."""
    if len(confidence) == 0:
        raise too_few_rows(max_error, n_rows, fewest_rows(max_error))
    order = np.argsort(-confidence, kind="stable")
    surest_first = confidence[order]
    steps = np.linspace(0, len(order) - 1, _STEPS + 1).round().astype(int)
    thresholds = np.unique(surest_first[steps])[::-1]
    counts = np.searchsorted(-surest_first, -thresholds, side="right")
    errors = np.cumsum(wrong[order])[counts - 1]

    passed = _last_pass(counts, errors, max_error)
    if passed is not None:
        return -math.inf if passed == len(counts) - 1 else float(thresholds[passed])
    for growth in np.geomspace(1.05, _MOST_GROWTH, 120):
        if _last_pass(np.floor(counts * growth), np.ceil(errors * growth), max_error) is not None:
            raise too_few_rows(max_error, n_rows, math.ceil(n_rows * growth))
    raise StreamRejectError(
        f"a max error of {percent(max_error)} cannot be promised: even the surest of {n_rows:,} "
        f"held-out rows are {percent((errors / counts).min())} wrong, so more rows would not help"
    )


def too_few_rows(max_error: float, have: int, need: int) -> StreamRejectError:
    return StreamRejectError(
        f"a max error of {percent(max_error)} cannot be promised with 95% confidence from "
        f"{have:,} held-out rows: it would take about {need:,} or more"
    )


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _last_pass(counts: NDArray[Any], errors: NDArray[Any], max_error: float) -> int | None:
    counts = counts.astype(np.int64)
    p_values = bdtr(errors.clip(max=counts), counts, max_error)
    best_possible = bdtr(0, counts, max_error)
    entries = np.searchsorted(counts, np.multiply(_ENTRIES, counts[-1]))
    fresh = np.bincount(entries, minlength=len(counts)) * _RISK / len(_ENTRIES)
    significance, passed = 0.0, None
    for step, p_value in enumerate(p_values):
        significance += fresh[step]
        if best_possible[step] > significance:
            continue  # too few rows to pass, whatever their labels: nothing is tested or spent
        if p_value <= significance:
            passed = step
        else:
            significance = 0.0
    return passed
