"""The rules of Bounsiar et al., which reject a pattern that is too close to call."""

from abc import abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamreject.engine.jit import jit
from streamreject.engine.judge import UNCLAIMED, Judge, Verdicts
from streamreject.engine.kernel import KernelMachine
from streamreject.engine.part import (
    Bounds,
    Floats,
    Ints,
    Part,
    require,
    require_indices,
    require_shape,
)

_NO_DENSITY = 1e-200  # far from every pattern, the densities underflow and say nothing
_LEAST_CLAIM = 1e-12  # so that saying nothing is not a claim
# These rules call nothing foreign until they are calibrated to, so strangeness stays below zero.
_STRANGENESS_OFFSET = 1000.0


class Scores(NamedTuple):
    """A rule's view of some rows. The first three are rows by classes."""

    order: Floats
    """The highest wins the row."""
    claims: Floats
    """How strongly each class claims it."""
    support: Floats
    """Higher is more like the class."""
    rounding: Floats
    """For each row, how far rounding may have moved any of them."""


class Rule(Judge):
    def judge(self, X: Floats, claimed: Ints | None, exact: bool) -> Verdicts:
        order, claims, support, rounding = self.scores(X, exact)
        if claimed is None:
            claimed = np.full(len(X), UNCLAIMED, np.int32)
        best, second, bound = _rank(order, claimed, rounding)
        rows = np.arange(len(X))
        strangeness = np.minimum(-support[rows, best] - _STRANGENESS_OFFSET, -1.0)
        confidence = self._confidence(claims[rows, best], strongest_rivals(claims)[rows, best])
        return Verdicts(best, second, strangeness, confidence, bound)

    @abstractmethod
    def scores(self, X: Floats, exact: bool) -> Scores: ...

    def _confidence(self, of_best: Floats, of_rival: Floats) -> Floats:
        """Equation 15: positive where one class claims the row and no other does."""
        return np.minimum(of_best, -of_rival)

    def own_min_confidence(self, n_classes: int) -> Bounds:
        return np.full(n_classes, _LEAST_CLAIM)


class Chow(Rule):
    """Equation 1. Confidence is 1 less the label's expected cost: by default, its posterior."""

    kind = "chow"
    logits: KernelMachine
    error_costs: Floats
    """Of mislabelling a pattern of each class."""
    reject_cost: float

    def check(self, n_features: int, n_classes: int) -> None:
        require(n_classes >= 2, "a rule needs two classes")
        self.logits.check(n_features, n_classes)
        require_shape("error_costs", self.error_costs, n_classes)

    def scores(self, X: Floats, exact: bool) -> Scores:
        logits, rounding = self.logits.outputs(X, exact)
        largest_cost = max(np.abs(self.error_costs).max(), 1.0)
        safety = 1 - risks(logits, self.error_costs)
        return Scores(safety, safety, logits, 2 * largest_cost * rounding)

    def _confidence(self, of_best: Floats, of_rival: Floats) -> Floats:
        return of_best

    def own_min_confidence(self, n_classes: int) -> Bounds:
        return np.full(n_classes, 1 - self.reject_cost)


class TwoThresholds(Rule):
    """Equation 5: a class claims a row where its SVM leads by more than the class's threshold."""

    kind = "two-thresholds"
    svms: KernelMachine
    thresholds: Floats

    def check(self, n_features: int, n_classes: int) -> None:
        require(n_classes >= 2, "a rule needs two classes")
        self.svms.check(n_features, n_classes)
        require_shape("thresholds", self.thresholds, n_classes)

    def scores(self, X: Floats, exact: bool) -> Scores:
        outputs, rounding = self.svms.outputs(X, exact)
        claims = (outputs - strongest_rivals(outputs)) / 2 - self.thresholds
        # Classes that make no claim keep the SVM's order, whatever their thresholds.
        order = np.where(claims > 0, outputs + self._head_start, outputs)
        tipping = np.abs(claims).min(axis=1) < rounding
        return Scores(order, claims, outputs, np.where(tipping, np.inf, rounding))

    @cached_property
    def _head_start(self) -> float:
        """More than any output can trail another by."""
        return float(2 * (np.abs(self.svms.weights).sum(axis=0) + np.abs(self.svms.bias)).max())


class ParzenWindows(Part):
    """Equation 7: the density of each class, at several widths of the kernel."""

    kind = "parzen-windows"
    centres: Floats
    labels: Ints
    n_classes: int
    gammas: Floats

    def check(self, n_features: int, n_classes: int) -> None:
        require(self.n_classes == n_classes, "the windows are for another number of classes")
        require_shape("centres", self.centres, None, n_features)
        require_shape("labels", self.labels, len(self.centres))
        require_indices("labels", self.labels, n_classes)
        require_shape("gammas", self.gammas, None)
        require(len(self.centres) and len(self.gammas), "the windows need centres and a width")
        require((self.gammas > 0).all(), "gamma must be positive")

    def densities(self, X: Floats, exact: bool) -> tuple[Floats, Floats]:
        """Widths by rows by classes, and the rounding error, widths by rows."""
        values, rounding = zip(*(m.outputs(X, exact) for m in self._machines), strict=True)
        return np.array(values), np.array(rounding)

    @cached_property
    def _machines(self) -> list[KernelMachine]:
        members = self.labels[:, None] == np.arange(self.n_classes)
        weights, bias = members / np.maximum(members.sum(axis=0), 1), np.zeros(self.n_classes)
        return [
            KernelMachine(centres=self.centres, gamma=gamma, weights=weights, bias=bias)
            for gamma in self.gammas
        ]


class ParzenMachines(Rule):
    """Equation 11 for each class: it claims a row where rho p - (1 - rho) q + bias is positive.

    p is the class's density and q the strongest other one. Two classes make equation 15's pair.
    """

    kind = "parzen-machines"
    windows: ParzenWindows
    widths: Ints
    """For each class, its machine's width among the windows'."""
    rho: Floats
    bias: Floats

    def check(self, n_features: int, n_classes: int) -> None:
        require(n_classes >= 2, "a rule needs two classes")
        self.windows.check(n_features, n_classes)
        for name in ("widths", "rho", "bias"):
            require_shape(name, getattr(self, name), n_classes)
        require_indices("widths", self.widths, len(self.windows.gammas))
        require(((self.rho > 0) & (self.rho < 1)).all(), "rho must lie between 0 and 1")

    def scores(self, X: Floats, exact: bool) -> Scores:
        densities, errors = self.windows.densities(X, exact)
        classes = np.arange(len(self.widths))
        rivals = np.array([strongest_rivals(at_width) for at_width in densities])
        own = self.rho * densities[self.widths, :, classes].T
        rival = (1 - self.rho) * rivals[self.widths, :, classes].T
        # Densities span many orders of magnitude. Dividing keeps the sign, and lets rows compare.
        size = own + rival + np.abs(self.bias) + _NO_DENSITY
        # Only one width makes the classes' densities comparable, and the first is the widest.
        density = densities[0] + _NO_DENSITY
        relative = (errors[self.widths].T / size).max(axis=1)
        rounding = np.maximum(4 * relative, 2 * errors[0] / density.min(axis=1))
        claims = (own - rival + self.bias) / size
        return Scores(claims, claims, np.log(density), rounding)


class Behind(Judge):
    """A rule labels each row, and a rejector says how foreign the row is to that class."""

    kind = "behind"
    rejector: Judge
    rule: Rule

    def check(self, n_features: int, n_classes: int) -> None:
        self.rejector.check(n_features, n_classes)
        self.rule.check(n_features, n_classes)

    def judge(self, X: Floats, claimed: Ints | None, exact: bool) -> Verdicts:
        ruled = self.rule.judge(X, claimed, exact)
        checked = self.rejector.judge(X, ruled.best, exact)
        rounding = np.maximum(ruled.rounding, checked.rounding)
        return ruled._replace(strangeness=checked.strangeness, rounding=rounding)

    def own_min_confidence(self, n_classes: int) -> Bounds:
        return self.rule.own_min_confidence(n_classes)


def risks(logits: Floats, error_costs: Floats) -> Floats:
    """The expected cost of giving each row each label."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    stakes = error_costs * odds / odds.sum(axis=1, keepdims=True)
    return np.asarray(stakes.sum(axis=1, keepdims=True) - stakes)


@jit
def strongest_rivals(outputs: Floats) -> Floats:
    """For each row and class, the highest output among the other classes."""
    rivals = np.empty_like(outputs)
    for row in range(len(outputs)):
        top = _highest(outputs[row], -1, -1)
        rivals[row] = outputs[row, top]
        rivals[row, top] = outputs[row, _highest(outputs[row], top, -1)]
    return rivals


@jit
def _highest(values: Floats, excluded: int, also_excluded: int) -> int:
    top = -1
    for k in range(len(values)):
        if k != excluded and k != also_excluded and (top < 0 or values[k] > values[top]):
            top = k
    return top


@jit
def _rank(order: Floats, claimed: Ints, rounding: Floats) -> tuple[Ints, Ints, Bounds]:
    best, second = np.empty(len(claimed), np.int32), np.empty(len(claimed), np.int32)
    bound = rounding.copy()
    for row, values in enumerate(order):
        first = claimed[row] if claimed[row] != UNCLAIMED else _highest(values, -1, -1)
        runner_up = _highest(values, first, -1)
        third = _highest(values, first, runner_up)
        gap = np.inf if claimed[row] != UNCLAIMED else values[first] - values[runner_up]
        if third >= 0:
            gap = min(gap, values[runner_up] - values[third])
        if gap < 2 * rounding[row]:
            bound[row] = np.inf
        best[row], second[row] = first, runner_up
    return best, second, bound
