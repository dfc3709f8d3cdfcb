"""The rules of Bounsiar et al. as estimators, for any number of classes, tuned on data alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np
from sklearn.utils import check_random_state

from streamreject.engine.ambiguity import Behind, Chow, Rule, TwoThresholds, risks
from streamreject.engine.judge import Judge, Verdicts
from streamreject.engine.kernel import KernelMachine
from streamreject.engine.part import Floats, Ints
from streamreject.errors import StreamRejectError
from streamreject.learn.ambiguity_machines import (
    choose_svm_parameters,
    fit_posteriors,
    fit_svms,
    fit_windows,
    thinned,
    width_ladder,
)
from streamreject.learn.ambiguity_search import RHOS, Choice, Search
from streamreject.learn.base import RejectingClassifier, blind_verdicts
from streamreject.learn.calibration import require_share
from streamreject.learn.inputs import require_positive
from streamreject.learn.progress import Progress
from streamreject.learn.splits import ALWAYS_FITTED, Splitter, fingerprints, left_out_folds

DEFAULT_REJECT_COST = 0.2
_MOST_TUNING_ROWS = 10_000

Machine = TypeVar("Machine")


@dataclass(frozen=True)
class _CrossFit(Generic[Machine]):
    machines: list[Machine]
    """One fitted on every row, then one without each fold."""
    outputs: Floats
    """Of the machines that did not see them, on the rows to tune on; classes on the last axis."""
    y: Ints
    folds: Ints

    @classmethod
    def of(
        cls,
        fit: Callable[[Floats, Ints], Machine],
        read: Callable[[Machine, Floats], Floats],
        X: Floats,
        y: Ints,
        folds: Ints,
        progress: Progress,
    ) -> "_CrossFit[Machine]":
        (rows,) = (folds != ALWAYS_FITTED).nonzero()
        rows = rows[thinned(y[rows], _MOST_TUNING_ROWS)]
        rows = rows[np.argsort(folds[rows], kind="stable")]
        left_out = left_out_folds(folds)
        machines, outputs = [fit(X, y)], []
        for number, fold in enumerate(left_out, 1):
            progress(
                f"ambiguity rule, fold {number} of {len(left_out)}", number / (len(left_out) + 2)
            )
            machines.append(fit(X[folds != fold], y[folds != fold]))
            outputs.append(read(machines[-1], X[rows[folds[rows] == fold]]))
        progress("choosing thresholds", 1 - 1 / (len(left_out) + 2))
        return cls(machines, np.concatenate(outputs, axis=-2), y[rows], folds[rows])


@dataclass(kw_only=True, repr=False, eq=False)
class AmbiguityRejector(RejectingClassifier):
    """A rule that gives up on close calls. Use it alone, or as another rejector's `ambiguity`."""

    native_loss: float | None = None
    folds: int = 5
    error_limit: float | None = None
    """The share of all patterns that may be mislabelled: an aim, where `max_error` is a promise."""
    reject_cost: float | None = None
    """The cost of a rejection, where an error costs 1. It is 0.2 unless there is an error limit."""
    error_costs: Sequence[float] | None = None
    """The cost of mislabelling a pattern of each class, in the order of the sorted labels."""

    def behind(
        self, rejector: Judge, X: Floats, y: Ints, n_classes: int, progress: Progress
    ) -> Judge:
        """Fit this rule on scaled rows, to label what `rejector` does not call foreign."""
        if n_classes < 2:
            raise StreamRejectError("an ambiguity rule needs labels, of at least 2 classes")
        return Behind(rejector=rejector, rule=self._fit_judge(X, y, n_classes, progress))

    def _fit_judge(self, X: Floats, y: Ints, n_classes: int, progress: Progress) -> Rule:
        random = check_random_state(self.random_state)
        splitter = Splitter(fingerprints(X), y, None, np.zeros(len(y), bool), random)
        self._check_aim(n_classes)
        return self._fit_rules(X, y, n_classes, splitter.folds(self.folds), progress)[0]

    def _cross_fit(
        self, X: Floats, y: Ints, n_classes: int, folds: Ints, progress: Progress
    ) -> tuple[Judge, Verdicts]:
        """Tuning has already fitted a machine without each fold."""
        self._check_aim(n_classes)
        rule, *blind_rules = self._fit_rules(X, y, n_classes, folds, progress)
        return rule, blind_verdicts(blind_rules, X, folds)

    def _fit_rules(
        self, X: Floats, y: Ints, n_classes: int, folds: Ints, progress: Progress
    ) -> Sequence[Rule]:
        """The rule, then the same thresholds on the machine that did not see each fold."""
        raise NotImplementedError

    def _check_aim(self, n_classes: int) -> None:
        require_share("error limit", self.error_limit)
        if self.error_limit and (self.reject_cost is not None or self.error_costs is not None):
            raise StreamRejectError("give an error limit or costs, not both")
        if self.reject_cost is not None:
            require_positive("the reject cost", self.reject_cost)
        if self.error_costs is not None:
            if np.shape(self.error_costs) != (n_classes,):
                raise StreamRejectError(f"error_costs needs a cost for each of {n_classes} classes")
            for cost in self.error_costs:
                require_positive("an error cost", cost)

    def _costs(self, n_classes: int) -> tuple[float, Floats]:
        errors = np.ones(n_classes) if self.error_costs is None else self.error_costs
        return float(self.reject_cost or DEFAULT_REJECT_COST), np.asarray(errors, float)

    def _choose(self, outputs: Floats, y: Ints, folds: Ints, rhos: Floats, shared: bool) -> Choice:
        n_classes = outputs.shape[-1]
        search = Search(outputs, np.eye(n_classes)[y], rhos, shared)
        if self.error_limit:
            return search.within(self.error_limit, folds)
        return search.cheapest(*self._costs(n_classes))


@dataclass(kw_only=True, repr=False, eq=False)
class _OnSvms(AmbiguityRejector):
    C: float | None = None
    """The SVM's penalty. None chooses it by cross-validation."""
    gamma: float | None = None
    """The RBF kernel's, on the scaled features. None chooses it by cross-validation."""

    def _svms(
        self, X: Floats, y: Ints, n_classes: int, folds: Ints, progress: Progress
    ) -> _CrossFit[KernelMachine]:
        for name, value in (("C", self.C), ("gamma", self.gamma)):
            if value is not None:
                require_positive(name, value)
        C, gamma = choose_svm_parameters(X, y, folds, self.C, self.gamma)
        return _CrossFit.of(
            # A fold gets the same total penalty, or its outputs would be on another scale.
            lambda part, y: fit_svms(part, y, n_classes, C * (len(X) / len(part)), gamma),
            lambda svms, X: svms.outputs(X, exact=True)[0],
            *(X, y, folds, progress),
        )


@dataclass(kw_only=True, repr=False, eq=False)
class ChowRejector(_OnSvms):
    """Chow's rule, on posteriors estimated from SVM outputs: reject where the highest is low."""

    architecture = "chow"

    def _fit_rules(
        self, X: Floats, y: Ints, n_classes: int, folds: Ints, progress: Progress
    ) -> Sequence[Rule]:
        fit = self._svms(X, y, n_classes, folds, progress)
        slope, offsets, _ = fit_posteriors(fit.outputs, fit.y)
        reject_cost, error_costs = self._costs(n_classes)
        if self.error_limit:
            risk = risks(slope * fit.outputs + offsets, error_costs)
            wrong = risk.argmin(axis=1) != fit.y
            # The error that would break the limit is the first to be rejected.
            of_errors = np.append(np.sort(risk.min(axis=1)[wrong]), 1.0)
            breaking = min(int(self.error_limit * (len(wrong) + 1)), len(of_errors)) - 1
            reject_cost = of_errors[max(breaking, 0)] * (1 - 1e-9)
        return [
            Chow(
                logits=svms.replace(weights=slope * svms.weights, bias=slope * svms.bias + offsets),
                error_costs=error_costs,
                reject_cost=reject_cost,
            )
            for svms in fit.machines
        ]


@dataclass(kw_only=True, repr=False, eq=False)
class TwoThresholdRejector(_OnSvms):
    """An SVM with an independent threshold for each class (equation 5)."""

    architecture = "two-thresholds"

    def _fit_rules(
        self, X: Floats, y: Ints, n_classes: int, folds: Ints, progress: Progress
    ) -> Sequence[Rule]:
        fit = self._svms(X, y, n_classes, folds, progress)
        choice = self._choose(fit.outputs[None], fit.y, fit.folds, RHOS[:1], shared=True)
        return [TwoThresholds(svms=svms, thresholds=choice.thresholds) for svms in fit.machines]


@dataclass(kw_only=True, repr=False, eq=False)
class ParzenRejector(AmbiguityRejector):
    """One Parzen machine (equation 11), with a bias for each class."""

    architecture = "parzen"
    _one_machine: ClassVar[bool] = True

    def _fit_rules(
        self, X: Floats, y: Ints, n_classes: int, folds: Ints, progress: Progress
    ) -> Sequence[Rule]:
        gammas = width_ladder(X, y)
        fit = _CrossFit.of(
            lambda X, y: fit_windows(X, y, n_classes, gammas),
            # A copy, so that its compiled arrays are dropped after use.
            lambda windows, X: windows.replace().densities(X, exact=False)[0],
            *(X, y, folds, progress),
        )
        choice = self._choose(fit.outputs, fit.y, fit.folds, RHOS, self._one_machine)
        return [choice.on(windows) for windows in fit.machines]


@dataclass(kw_only=True, repr=False, eq=False)
class KernelPairRejector(ParzenRejector):
    """A Parzen machine for each class, all optimised together (equations 14 and 15)."""

    architecture = "kernel-pair"
    _one_machine: ClassVar[bool] = False
