"""RBF SVMs that share one kernel evaluation over the union of their support vectors."""

from functools import cached_property, partial

import numpy as np

from streamreject.engine import svm_sums
from streamreject.engine.bases import NO_HEAD, NO_SCORE, Base, Ranking, Reading
from streamreject.engine.judge import Shortcut
from streamreject.engine.kernel import Kernel
from streamreject.engine.part import (
    Floats,
    Floats32,
    Ints,
    Part,
    require,
    require_indices,
    require_shape,
)
from streamreject.engine.svm_sums import Reals

_FEWEST_PRODUCT_ROWS = 16

_Weights = tuple[Reals, Reals]  # of the pairs and of the heads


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

    def shortcut(self, rejectors: Ints) -> Shortcut | None:
        if self.classifier is None:
            return None
        pair_weights, head_weights = self._fast
        kernel = *self.kernel.compiled, self._magnitudes
        pairs = pair_weights, self.classifier.starts, self.classifier.bias
        heads = head_weights, self.head_bias, rejectors
        return partial(svm_sums.decide_one, kernel, pairs, heads)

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


class _SvmReading(Reading):
    def __init__(self, svms: Svms, weights: _Weights, values: Reals, rounding: Floats) -> None:
        self._svms, self._values, self.rounding = svms, values, rounding
        self._pair_weights, self._head_weights = weights

    def classify(self) -> Ranking:
        pairs = self._svms.classifier
        assert pairs is not None
        n = len(self.rounding)
        out = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n), self.rounding.copy()
        svm_sums.classify(self._values, self._pair_weights, pairs.starts, pairs.bias, *out)
        return Ranking(*out)

    def strangeness(self, table: Ints, lines: Ints, need: int) -> Floats:
        values, weights, bias = self._values, self._head_weights, self._svms.head_bias
        if table.shape[1] == len(bias) and len(lines) >= _FEWEST_PRODUCT_ROWS:
            heads = table[lines]  # every head is asked, which one product does quickest
            scores = need * np.take_along_axis(values.dot(weights.T) + bias, heads, axis=1)
            return np.asarray(-need * np.where(heads == NO_HEAD, NO_SCORE, scores).max(axis=1))
        out = np.empty(len(lines))
        svm_sums.ask_heads(values, weights, bias, table, lines, need, out)
        return out
