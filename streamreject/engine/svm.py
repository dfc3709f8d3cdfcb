"""RBF SVMs that share one kernel evaluation over the union of their support vectors."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from streamreject.engine.bases import NO_HEAD, NO_SCORE, Base, Ranking, Reading
from streamreject.engine.jit import fast_jit, jit
from streamreject.engine.kernel import Kernel
from streamreject.engine.part import (
    Bounds,
    Floats,
    Floats32,
    Ints,
    Part,
    require,
    require_indices,
    require_shape,
)

_FEWEST_PRODUCT_ROWS = 16

_Reals = NDArray[np.floating]
_Weights = tuple[_Reals, _Reals]  # of the pairs and of the heads


class OneVsOne(Part):
    """An SVM for each pair of classes, in libsvm's layout. The centres are sorted by class.

    The margin of class i over class j > i is bias[i, j], plus weights[j - 1] on the centres of i,
    plus weights[i] on the centres of j.
    """

    kind = "one-vs-one"
    starts: Ints
    """Class i owns centres[starts[i]:starts[i + 1]]."""
    weights: Floats
    bias: Floats

    def check(self, n_centres: int, n_classes: int) -> None:
        require(n_classes >= 2, "a classifier needs two classes")
        require_shape("svm.starts", self.starts, n_classes + 1)
        require_indices("svm.starts", self.starts, n_centres + 1)
        require((np.diff(self.starts) >= 0).all(), "svm.starts must ascend")
        require_shape("svm.weights", self.weights, n_classes - 1, n_centres)
        require_shape("svm.bias", self.bias, n_classes, n_classes)


class Svms(Base):
    kind = "svm-base"
    kernel: Kernel
    classifier: OneVsOne | None
    head_weights: Floats
    """Heads by centres."""
    head_bias: Floats

    def check(self, n_features: int, n_classes: int) -> None:
        self.kernel.check_centres(n_features)
        require_shape("svm.head_bias", self.head_bias, None)
        require_shape("svm.head_weights", self.head_weights, self.n_heads, len(self.kernel.centres))
        if self.classifier:
            self.classifier.check(len(self.kernel.centres), n_classes)

    def read(self, X: Floats, exact: bool) -> Reading:
        values, rounding = self.kernel.values(X, exact, self._magnitudes)
        return _SvmReading(self, self._exact if exact else self._fast, values, rounding)

    @property
    def n_heads(self) -> int:
        return len(self.head_bias)

    @property
    def classifies(self) -> bool:
        return self.classifier is not None

    @cached_property
    def tile_rows(self) -> int:
        return self.kernel.tile_rows

    @cached_property
    def _exact(self) -> _Weights:
        pairs = self.classifier.weights if self.classifier else self.head_weights[:0]
        return pairs, self.head_weights

    @cached_property
    def _fast(self) -> _Weights:
        pairs, heads = self._exact
        return pairs.astype(np.float32), heads.astype(np.float32)

    @cached_property
    def _magnitudes(self) -> Floats32:
        return np.asarray(np.abs(np.concatenate(self._fast)).max(axis=0, initial=0))


class _SvmReading:
    def __init__(self, svms: Svms, weights: _Weights, values: _Reals, rounding: Floats) -> None:
        self._svms, self._values, self.rounding = svms, values, rounding
        self._pair_weights, self._head_weights = weights

    def classify(self) -> Ranking:
        pairs = self._svms.classifier
        assert pairs is not None
        # Allocated here, since Numba takes longer to return an array than to classify a row.
        n = len(self.rounding)
        out = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n), self.rounding.copy()
        _classify(self._values, self._pair_weights, pairs.starts, pairs.bias, *out)
        return Ranking(*out)

    def strangeness(self, table: Ints, lines: Ints, need: int) -> Floats:
        values, weights, bias = self._values, self._head_weights, self._svms.head_bias
        if table.shape[1] == len(bias) and len(lines) >= _FEWEST_PRODUCT_ROWS:
            heads = table[lines]  # every head is asked, which one product does quickest
            scores = need * np.take_along_axis(values.dot(weights.T) + bias, heads, axis=1)
            return np.asarray(-need * np.where(heads == NO_HEAD, NO_SCORE, scores).max(axis=1))
        out = np.empty(len(lines))
        _ask_heads(values, weights, bias, table, lines, need, out)
        return out


@fast_jit
def _dot(values: _Reals, row: int, weights: _Reals, line: int, start: int, stop: int) -> float:
    total = values.dtype.type(0)
    # Unsigned indices need no wraparound, which would keep the loop from vectorising.
    for j in range(np.uint64(start), np.uint64(stop)):
        total += values[row, j] * weights[line, j]
    return float(np.float64(total))


@jit
def _ask_heads(
    values: _Reals, weights: _Reals, bias: Floats, table: Ints, lines: Ints, need: int, out: Floats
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
def _classify(
    values: _Reals,
    weights: _Reals,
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
