"""The compiled sums that turn kernel values into votes and head scores.

They fill arrays that the caller made: Numba takes longer to return one than to judge a row.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreject.engine.bases import ANY, NO_HEAD, NO_SCORE
from streamreject.engine.calibration import calibrate
from streamreject.engine.jit import fast_jit, jit
from streamreject.engine.kernel import values_of_one
from streamreject.engine.part import Bounds, Bytes, Floats, Ints
from streamreject.engine.scaling import scale_rows

Reals = NDArray[np.floating]


@jit
def decide_one(
    kernel: Any,
    pairs: Any,
    heads: Any,
    scaling: Any,
    tables: Any,
    X: Floats,
    status: Bytes,
    p_native: Floats,
    best: Ints,
    second: Ints,
    strangeness: Floats,
    confidence: Floats,
) -> bool:
    """A `Shortcut`, after the model's own arrays."""
    scaled, rounding = np.empty(X.shape), np.empty(1)
    if not scale_rows(X, scaled, *scaling):
        return False
    values = values_of_one(scaled, rounding, *kernel)
    weights, starts, bias = pairs
    classify(values, weights, starts, bias, best, second, confidence, rounding)
    weights, bias, rejectors = heads
    ask_heads(values, weights, bias, rejectors, best, ANY, strangeness)
    in_doubt = np.empty(1, np.int32)
    return not calibrate(
        best, strangeness, confidence, rounding, status, p_native, in_doubt, *tables
    )


@fast_jit
def _dot(values: Reals, row: int, weights: Reals, line: int, start: int, stop: int) -> float:
    total = values.dtype.type(0)
    # Unsigned indices need no wraparound, which would keep the loop from vectorising.
    for j in range(np.uint64(start), np.uint64(stop)):
        total += values[row, j] * weights[line, j]
    return float(np.float64(total))


@jit
def ask_heads(
    values: Reals, weights: Reals, bias: Floats, table: Ints, lines: Ints, need: int, out: Floats
) -> None:
    for row in range(len(values)):
        deciding = NO_SCORE
        for slot in range(table.shape[1]):
            head = table[lines[row], slot]
            if head != NO_HEAD:
                score = _dot(values, row, weights, head, 0, values.shape[1]) + bias[head]
                deciding = max(deciding, need * score)
        out[row] = -need * deciding


@jit
def classify(
    values: Reals,
    weights: Reals,
    starts: Ints,
    bias: Floats,
    best: Ints,
    second: Ints,
    confidence: Floats,
    rounding: Bounds,
) -> None:
    """libsvm's vote: the class that loses the fewest of its pairs wins, and the first on a tie.

    Most rows have a class that loses none. A knockout finds it with under 2c of the c(c-1)/2
    machines. `rounding` becomes infinite where it could have changed the winner or its runner-up.
    """
    n_classes = len(bias)
    leads = np.empty(n_classes)  # of the winner over each rival

    # A closure, since Numba inlines those, and a call would cost as much as the sums.
    def lead(row: int, one: int, other: int) -> float:
        i, j = min(one, other), max(one, other)
        if i == j:
            return np.inf
        of_i = _dot(values, row, weights, j - 1, starts[i], starts[i + 1])
        of_j = _dot(values, row, weights, i, starts[j], starts[j + 1])
        margin = float(of_i + of_j + bias[i, j])
        return margin if one < other else -margin

    for row in range(len(values)):
        winner = 0
        for rival in range(1, n_classes):
            leads[rival] = lead(row, winner, rival)
            if leads[rival] <= 0:
                winner = rival
        for rival in range(winner + 1):
            leads[rival] = lead(row, winner, rival)

        closest_call = leads.min()
        if closest_call <= 0:
            # Count every class's losses, but only until it has too many.
            first, fewest, closest_call = winner, n_classes, np.inf
            for step in range(n_classes):
                candidate = (first + step) % n_classes
                losses, allowed = 0, fewest if candidate < winner else fewest - 1
                for turn in range(n_classes):
                    rival = (first + turn) % n_classes
                    result = lead(row, candidate, rival)
                    closest_call = min(closest_call, abs(result))
                    losses += result < 0 or (result == 0 and candidate < rival)
                    if losses > allowed:
                        break
                if losses <= allowed:
                    winner, fewest = candidate, losses
            for rival in range(n_classes):
                leads[rival] = lead(row, winner, rival)

        runner_up = leads.argmin()
        narrowest, leads[runner_up] = leads[runner_up], np.inf
        best[row], second[row], confidence[row] = winner, runner_up, max(narrowest, 0)
        if min(closest_call, (leads.min() - narrowest) / 2) < rounding[row]:
            rounding[row] = np.inf
