"""The `auto` architecture: a kernel classifier, and three signs that a row is foreign.

Strangeness is a weighted sum of the logarithms of
- misfit: the Mahalanobis distance to the best Gaussian patch of the row's class,
- dissent: how much of the classifier's output goes to other classes,
- echo: the classifier's error on outputs whose right value is known for any row. It learnt them
  from natives, so it gets them right only where natives lie.
Each catches patterns that the others miss. Being logarithms, they need no scaling to the data.
"""

from functools import partial
from typing import Any

import numpy as np

from streamreject.engine.auto_patches import Patches, misfit_of_rows
from streamreject.engine.auto_space import Space, contracted
from streamreject.engine.calibration import calibrate
from streamreject.engine.jit import jit
from streamreject.engine.judge import UNCLAIMED, Judge, Shortcut, Verdicts
from streamreject.engine.kernel import KernelMachine, outputs_of_one
from streamreject.engine.part import Bytes, Floats, Ints, require_shape
from streamreject.engine.scaling import scale_rows

_DISSENT_WEIGHT = 0.12
_ECHO_WEIGHT = 0.15
_OVERRULING_WEIGHT = 1.5  # of the votes by which a claimed class trails the likeliest
# Falling below these squared lengths is no further sign of a native.
_LEAST_DISSENT = 1e-3
_LEAST_ECHO = 3e-4
_LEAST_SUPPORT = 0.05  # an output counts as at least this, so that dissent stays finite
_TOTAL_WEIGHT = 0.4  # in the echo, of the class outputs' sum, which should be 1


class AutoJudge(Judge):
    kind = "auto"
    space: Space
    patches: Patches
    classifier: KernelMachine
    """An output for each class, fitted to 1 on its rows and 0 on others, then one a probe."""
    probes: Floats
    """Directions, one a row. The classifier repeats a row's coordinate along each."""

    def check(self, n_features: int, n_classes: int) -> None:
        width = self.space.check(n_features)
        self.patches.check(width, n_classes)
        require_shape("probes", self.probes, None, width)
        self.classifier.check(width, n_classes + len(self.probes))

    def judge(self, X: Floats, claimed: Ints | None, exact: bool) -> Verdicts:
        Z = self.space.embed(X)
        outputs, error = self.classifier.outputs(Z, exact)
        if claimed is None:
            claimed = np.full(len(X), UNCLAIMED, np.int32)
        best, second, doubt, confidence, rounding = _read(outputs, error, Z, self.probes, claimed)
        return Verdicts(best, second, self.patches.misfit(Z, best) + doubt, confidence, rounding)

    def shortcut(self) -> Shortcut | None:
        if self.space.projection:
            return None
        own = self.space.radius, self.classifier.arrays, self.probes, self.patches.arrays
        return partial(_decide_one, *own)


@jit
def _decide_one(
    radius: float,
    classifier: Any,
    probes: Floats,
    patches: Any,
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
    scaled, error, in_doubt = np.empty(X.shape), np.empty(1), np.empty(1, np.int32)
    if not scale_rows(X, scaled, *scaling):
        return False
    Z, claimed = contracted(scaled, radius), np.full(1, UNCLAIMED, np.int32)
    outputs = outputs_of_one(Z, error, *classifier)
    label, rival, doubt, lead, rounding = _read(outputs, error, Z, probes, claimed)
    best[0], second[0], confidence[0] = label[0], rival[0], lead[0]
    strangeness[0] = misfit_of_rows(Z, best, np.zeros(1, np.intp), *patches)[0] + doubt[0]
    return not calibrate(
        best, strangeness, confidence, rounding, status, p_native, in_doubt, *tables
    )


@jit
def _read(
    outputs: Floats, errors: Floats, Z: Floats, probes: Floats, claimed: Ints
) -> tuple[Ints, Ints, Floats, Floats, Floats]:
    """The classifier's verdicts, with its share of the strangeness."""
    n_rows, n_classes = len(outputs), outputs.shape[1] - len(probes)
    best, second = np.empty(n_rows, np.int32), np.empty(n_rows, np.int32)
    doubt, confidence, rounding = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows)
    for i in range(n_rows):
        votes, error = outputs[i, :n_classes], errors[i]
        best[i] = votes.argmax() if claimed[i] == UNCLAIMED else claimed[i]
        second[i], lead, others = _rivals(votes, best[i])
        support = votes[best[i]]
        confidence[i] = support - votes[second[i]] if n_classes > 1 else support
        echo = _echo(outputs[i], Z[i], probes)
        doubt[i] = _doubt(support, others, echo)

        # The doubt is monotonic in its arguments, so their bounds give its own.
        others_error = error * np.sqrt(n_classes)
        echo_error = error * np.sqrt(len(probes) + _TOTAL_WEIGHT**2 * n_classes)
        most = _doubt(support - error, others + others_error, echo + echo_error)
        least = _doubt(support + error, max(others - others_error, 0), max(echo - echo_error, 0))
        is_tied = min(abs(confidence[i]), lead) < 2 * error
        rounding[i] = np.inf if is_tied else max(most - doubt[i], doubt[i] - least, 2 * error)
        if confidence[i] < 0 and n_classes > 1:
            doubt[i] -= _OVERRULING_WEIGHT * confidence[i]
            rounding[i] += _OVERRULING_WEIGHT * 2 * error
    return best, second, doubt, confidence, rounding


@jit
def _rivals(votes: Floats, best: int) -> tuple[int, float, float]:
    """Among the other classes: the first, its lead over the next, and the length of all votes."""
    first, highest, lead, squares = -1, -np.inf, np.inf, 0.0
    for label, vote in enumerate(votes):
        if label != best:
            squares += vote * vote
            if vote > highest:
                first, highest, lead = label, vote, vote - highest
            else:
                lead = min(lead, highest - vote)
    return first, lead, np.sqrt(squares)


@jit
def _echo(outputs: Floats, row: Floats, probes: Floats) -> float:
    n_classes = len(outputs) - len(probes)
    squares = (_TOTAL_WEIGHT * (outputs[:n_classes].sum() - 1)) ** 2
    for k in range(len(probes)):
        miss = outputs[n_classes + k]
        for j in range(len(row)):
            miss -= probes[k, j] * row[j]
        squares += miss * miss
    return float(np.sqrt(squares))


@jit
def _doubt(support: float, others: float, echo: float) -> float:
    dissent = np.log((others / max(support, _LEAST_SUPPORT)) ** 2 + _LEAST_DISSENT)
    return float(_DISSENT_WEIGHT * dissent + _ECHO_WEIGHT * np.log(echo**2 + _LEAST_ECHO))
