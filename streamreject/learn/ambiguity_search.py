"""Choosing each class's machine and threshold, jointly, for the least cost or rejection.

The paper measures error and rejection on the true densities. Here they are measured on weighted
points: training rows with their out-of-fold outputs, or a grid over a known density.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from streamreject.engine.ambiguity import ParzenMachines, ParzenWindows, strongest_rivals
from streamreject.engine.jit import jit
from streamreject.engine.part import Bools, Floats, Ints

# From the middle outwards, so that a tie goes to the plain likelihood ratio.
_LOG_ODDS = np.outer([0, 0.3, 0.7, 1.2, 2, 3, 4.5, 7], [1, -1]).ravel()[1:]
RHOS = 1 / (1 + np.exp(-_LOG_ODDS))
_MOST_SWEEPS = 4
_BISECTIONS = 10
_CHEAPEST_REJECT = 1e-3
_LEAST_KEPT = 0.01
_DEAREST_REJECT = 0.5  # any dearer, and two classes would want the same point


class Choice(NamedTuple):
    """For each class: it claims a point where rho own - (1 - rho) rival > threshold."""

    machines: Ints
    rho: Floats
    thresholds: Floats

    def on(self, windows: ParzenWindows) -> ParzenMachines:
        """The rule, where the machines were the widths of `windows`, less the unused widths."""
        kept = np.union1d(0, self.machines)
        return ParzenMachines(
            windows=windows.replace(gammas=windows.gammas[kept]),
            widths=np.searchsorted(kept, self.machines).astype(np.int32),
            rho=self.rho,
            bias=-self.thresholds,
        )


class Search:
    """Every machine and rho for every class, with the points sorted once by each one's score.

    `outputs` is machines by points by classes. `mass` is points by classes: how much of each class
    lies at each point. If `shared`, all classes take one machine and one rho.
    """

    def __init__(self, outputs: Floats, mass: Floats, rhos: Floats, shared: bool) -> None:
        self._outputs, self._shared = outputs, shared
        self._rivals = np.array([strongest_rivals(machine) for machine in outputs])
        self._mass = mass / mass.sum()
        n_machines, n_points, n_classes = outputs.shape
        self._machines = np.repeat(np.arange(n_machines, dtype=np.int32), len(rhos))
        self._rhos = np.tile(rhos, (n_classes, n_machines))
        if n_classes == 2:  # one machine seen from its other side
            self._rhos[1] = 1 - self._rhos[0]
        self._orders, self._scores = [], []
        for label, count in enumerate(np.count_nonzero(mass, axis=0)):
            # No class gains by claiming far more points than it has, so only those are sorted.
            depth = min(max(3 * count, 2 * n_points // n_classes) + 2, n_points)
            order = np.empty((len(self._machines), depth), np.int32)
            scores = np.empty(order.shape)
            for candidate, machine in enumerate(self._machines.tolist()):
                values = self._score(label, machine, self._rhos[label, candidate])
                top = np.argpartition(-values, depth - 1)[:depth]
                order[candidate] = top[np.argsort(-values[top])]
                scores[candidate] = values[order[candidate]]
            self._orders.append(order)
            self._scores.append(scores)

    def cheapest(self, reject_cost: float, error_costs: Floats, use: Bools | None = None) -> Choice:
        """The least expected cost on the points in `use`, by improving one class at a time."""
        mass = self._mass if use is None else self._mass * use[:, None]
        n_points, n_classes = mass.shape
        # Past this cost nothing is worth rejecting, and the thresholds meet.
        reject_cost = min(reject_cost, 1 / np.sort(1 / error_costs)[-2:].sum())
        stakes = mass * error_costs
        gains = (reject_cost * mass.sum(axis=1) - stakes.sum(axis=1)) + stakes.T

        allowed = slice(None)
        if self._shared:
            alone = sum(self._cuts(k, gains[k], allowed)[0] for k in range(n_classes))
            winner = int(np.argmax(alone))
            allowed = slice(winner, winner + 1)
        picks, thresholds = np.zeros(n_classes, int), np.full(n_classes, np.inf)
        claims = np.zeros((n_classes, n_points), bool)
        n_claims, claimed_gain = np.zeros(n_points, int), np.zeros(n_points)
        for _ in range(_MOST_SWEEPS):
            before = claims.copy()
            for k in range(n_classes):
                n_claims -= claims[k]
                claimed_gain -= claims[k] * gains[k]
                # A first claim accepts a point, a second rejects it again, a third does nothing.
                worth = np.where(n_claims == 0, gains[k], -claimed_gain * (n_claims == 1))
                totals, cuts = self._cuts(k, worth, allowed)
                picks[k], thresholds[k] = (
                    (allowed.start or 0) + totals.argmax(),
                    cuts[totals.argmax()],
                )
                machine, rho = self._machines[picks[k]], self._rhos[k, picks[k]]
                claims[k] = self._score(k, machine, rho) > thresholds[k]
                n_claims += claims[k]
                claimed_gain += claims[k] * gains[k]
            if np.array_equal(claims, before):
                break
        return Choice(self._machines[picks], self._rhos[np.arange(n_classes), picks], thresholds)

    def within(self, error_limit: float, folds: Ints) -> Choice:
        """The least rejection that keeps the errors within a share of all patterns.

        The constraint becomes a price for rejecting. A choice looks better than it is on the points
        that made it, so the error at each price is measured on folds that the choices did not see.
        """
        costs = np.ones(self._mass.shape[1])
        parts = [folds == fold for fold in np.unique(folds)]

        @cache
        def choices_at(price: float) -> list[Choice]:
            return [self.cheapest(price, costs, ~out if len(parts) > 1 else out) for out in parts]

        def holds(price: float, kept: float = 1.0) -> bool:
            trials = zip(choices_at(price), parts, strict=True)
            errors = (self._errors(self._narrowed(trial, kept))[out].sum() for trial, out in trials)
            return bool(sum(errors) <= error_limit)

        price = _largest(holds, _CHEAPEST_REJECT, _DEAREST_REJECT)
        # With few rows a class, even thresholds that clear every error seen may be too lax.
        kept = _largest(lambda share: holds(price, share), _LEAST_KEPT, 1.0)
        return self._narrowed(self.cheapest(price, costs), kept)

    def _narrowed(self, choice: Choice, kept: float) -> Choice:
        """Raise the thresholds, so that each class keeps only the surest share of its claims."""
        thresholds = choice.thresholds.copy()
        for k, (machine, rho, cut) in enumerate(zip(*choice, strict=True)):
            if kept < 1 and (scores := self._score(k, machine, rho)).max() > cut:
                thresholds[k] = np.quantile(np.append(scores[scores > cut], cut), 1 - kept)
        return choice._replace(thresholds=thresholds)

    def _errors(self, choice: Choice) -> Floats:
        """The mass that is accepted with a wrong label, at each point."""
        each = enumerate(zip(*choice, strict=True))
        claims = np.array([self._score(k, machine, rho) > cut for k, (machine, rho, cut) in each])
        wrong = self._mass.sum(axis=1) - (claims.T * self._mass).sum(axis=1)
        return np.asarray(wrong * (claims.sum(axis=0) == 1))

    def _score(self, label: int, machine: int, rho: float) -> Floats:
        own, rival = self._outputs[machine, :, label], self._rivals[machine, :, label]
        return np.asarray(rho * own - (1 - rho) * rival)

    def _cuts(self, label: int, worth: Floats, allowed: slice) -> tuple[Floats, Floats]:
        return _best_cuts(self._orders[label][allowed], self._scores[label][allowed], worth)


def _largest(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Bisect for the largest value that holds; `low` if none does."""
    if holds(high):
        return high
    for _ in range(_BISECTIONS):
        middle = float(np.sqrt(low * high))
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


@jit
def _best_cuts(orders: Ints, scores: Floats, worth: Floats) -> tuple[Floats, Floats]:
    """For each candidate: the most that the points above a cut are worth, and that cut."""
    totals, cuts = np.zeros(len(orders)), np.empty(len(orders))
    for candidate in range(len(orders)):
        order, score = orders[candidate], scores[candidate]
        # Every threshold between `above` and `below` does equally well; the middle is the safest.
        above, below = score[0] + 2 * abs(score[0]), score[0]
        total = best = 0.0
        for rank in range(len(order) - 1):
            total += worth[order[rank]]
            if total >= best and score[rank] > score[rank + 1]:
                if total > best:
                    best, above = total, score[rank]
                    below = score[rank + 1]
                elif below == score[rank]:
                    below = score[rank + 1]
        totals[candidate], cuts[candidate] = best, (above + below) / 2
    # Sums in another order differ in their last digits, which must not break a tie.
    return np.round(totals, 12), cuts
