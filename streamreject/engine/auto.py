"""The `auto` architecture: a kernel classifier, and three signs that a row is foreign.

Strangeness adds up the logarithms of
- misfit: the Mahalanobis distance to the best Gaussian patch of the row's class,
- gap: the squared distance to the nearest prototype of that class,
- dissent: how much of the classifier's output goes to other classes.
Each catches patterns that the others miss. Being logarithms, they need no scaling to the data.
"""

import numpy as np

from streamreject.engine.auto_patches import Patches, require_runs, squared_distances
from streamreject.engine.auto_space import Space
from streamreject.engine.jit import fast_jit, jit
from streamreject.engine.judge import UNCLAIMED, Judge, Verdicts
from streamreject.engine.kernel import KernelMachine
from streamreject.engine.part import Bounds, Floats, Ints, require

_GAP_WEIGHT = 0.5
_DISSENT_WEIGHT = 0.1
_LEAST_DISSENT = 1e-3  # less is no further sign of a native
_LEAST_SUPPORT = 0.05  # an output counts as at least this, so that dissent stays finite


class AutoJudge(Judge):
    kind = "auto"
    space: Space
    classifier: KernelMachine
    """One output a class, fitted to 1 for its own rows and 0 for others."""
    prototype_starts: Ints
    """The classifier's centres are the prototypes, and class k's begin at prototype_starts[k]."""
    least_gap: float
    """Added to each gap: lying closer to a prototype than this is luck."""
    patches: Patches

    def check(self, n_features: int, n_classes: int) -> None:
        width = self.space.check(n_features)
        self.classifier.check(width, n_classes)
        n_prototypes = len(self.classifier.centres)
        require_runs("prototype_starts", self.prototype_starts, n_classes, n_prototypes)
        require(self.least_gap > 0, "least_gap must be positive")
        self.patches.check(width, n_classes)

    def judge(self, X: Floats, claimed: Ints | None, exact: bool) -> Verdicts:
        Z = self.space.embed(X)
        outputs, error = self.classifier.outputs(Z, exact)
        if claimed is None:
            claimed = np.full(len(X), UNCLAIMED, np.int32)
        best, second, dissent, confidence, rounding = _read_outputs(outputs, error, claimed)
        gaps = _gaps(Z, best, self.prototype_starts, self.classifier.centres)
        strangeness = (
            self.patches.misfit(Z, best)
            + _GAP_WEIGHT * np.log(gaps + self.least_gap)
            + _DISSENT_WEIGHT * dissent
        )
        return Verdicts(best, second, strangeness, confidence, rounding)


@jit
def _read_outputs(
    outputs: Floats, error: Floats, claimed: Ints
) -> tuple[Ints, Ints, Floats, Floats, Bounds]:
    """Each row's best and second class, dissent, confidence, and the rounding of both scores."""
    n_rows, n_classes = outputs.shape
    best, second = np.empty(n_rows, np.int32), np.full(n_rows, -1, np.int32)
    dissent, confidence, rounding = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows)
    for i in range(n_rows):
        row = outputs[i]
        best[i] = row.argmax() if claimed[i] == UNCLAIMED else claimed[i]
        others, runner_up, third = 0.0, -np.inf, -np.inf
        for k in range(n_classes):
            if k != best[i]:
                others += row[k] * row[k]
                if row[k] > runner_up:
                    second[i], runner_up, third = k, row[k], runner_up
                else:
                    third = max(third, row[k])
        support = row[best[i]]
        confidence[i] = support - runner_up if n_classes > 1 else support
        dissent[i] = _dissent(np.sqrt(others), support)

        spread = error[i] * np.sqrt(n_classes)
        highest = _dissent(np.sqrt(others) + spread, support - error[i])
        lowest = _dissent(max(np.sqrt(others) - spread, 0.0), support + error[i])
        rounding[i] = max(_DISSENT_WEIGHT * (highest - lowest), 2 * error[i])
        if abs(confidence[i]) < 2 * error[i] or runner_up - third < 2 * error[i]:
            rounding[i] = np.inf
    return best, second, dissent, confidence, rounding


@jit
def _dissent(others: float, support: float) -> float:
    return float(np.log((others / max(support, _LEAST_SUPPORT)) ** 2 + _LEAST_DISSENT))


@fast_jit
def _gaps(Z: Floats, classes: Ints, starts: Ints, prototypes: Floats) -> Floats:
    out, buffer = np.empty(len(Z)), np.empty(len(prototypes))
    for i in np.argsort(classes):
        own = prototypes[starts[classes[i]] : starts[classes[i] + 1]]
        squared_distances(Z[i], own, buffer)
        out[i] = buffer[: len(own)].min()
    return out
