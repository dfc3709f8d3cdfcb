"""The global, local and embedded rules of Homenda et al. (section 3.2), over any base."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from streamreject.engine.bases import ALL, ANY, NO_HEAD, Base, Ranking, Reading
from streamreject.engine.jit import jit
from streamreject.engine.judge import UNCLAIMED, Judge, Shortcut, Verdicts
from streamreject.engine.part import (
    Bounds,
    Floats,
    Ints,
    require,
    require_indices,
    require_shape,
)

# A claim that the classifier disputes has a confidence of -1 or less; any other row, 0 or more.
_DISPUTED = -1.0


class Architecture(Judge):
    """Classify a row, then ask the rejectors of its class."""

    need: ClassVar[int]
    """Whether ANY or ALL of those rejectors must accept it."""
    base: Base
    rejectors: Ints
    """For each class, a line of heads padded with NO_HEAD."""

    def check(self, n_features: int, n_classes: int) -> None:
        self.base.check(n_features, n_classes)
        require_shape("rejectors", self.rejectors, n_classes, None)
        require((self.rejectors != NO_HEAD).any(axis=1).all(), "every class needs a rejector")
        require_indices("rejectors", self.rejectors, self.base.n_heads, start=NO_HEAD)

    def judge(self, X: Floats, claimed: Ints | None, exact: bool) -> Verdicts:
        step = self.base.tile_rows
        if len(X) <= step:
            return self.verdicts(self.base.read(X, exact), claimed)
        tiles = [
            self.judge(X[i : i + step], None if claimed is None else claimed[i : i + step], exact)
            for i in range(0, len(X), step)
        ]
        return Verdicts(*map(np.concatenate, zip(*tiles, strict=True)))

    def verdicts(self, reading: Reading, claimed: Ints | None) -> Verdicts:
        best, second, confidence, rounding = self._classify(reading)
        if claimed is not None:
            disputed = (claimed != UNCLAIMED) & (claimed != best)
            best, second = np.where(disputed, claimed, best), np.where(disputed, best, second)
            confidence = np.where(disputed, _DISPUTED - confidence, confidence)
        strangeness = reading.strangeness(self.rejectors, best, self.need)
        return Verdicts(best, second, strangeness, confidence, rounding)

    @abstractmethod
    def _classify(self, reading: Reading) -> Ranking: ...


class Local(Architecture):
    """A row is native if any rejector of its class accepts it."""

    kind = "local"
    need = ANY

    def check(self, n_features: int, n_classes: int) -> None:
        super().check(n_features, n_classes)
        require(self.base.classifies or n_classes == 1, "the base has no classifier")

    def shortcut(self) -> Shortcut | None:
        return self.base.shortcut(self.rejectors)

    def _classify(self, reading: Reading) -> Ranking:
        if len(self.rejectors) > 1:
            return reading.classify()
        n = len(reading.rounding)
        return Ranking(
            np.zeros(n, np.int32), np.full(n, -1, np.int32), np.zeros(n), reading.rounding
        )


class Global(Local):
    """Every class lists every rejector, so a row is native if any at all accepts it."""

    kind = "global"

    def own_min_confidence(self, n_classes: int) -> Bounds:
        """These rejectors vouch for no one class, so a claim needs the classifier's consent."""
        return np.full(n_classes, _DISPUTED / 2)


class Embedded(Architecture):
    """Binary splits lead a row to its class, and every rejector on the way must accept it."""

    kind = "embedded"
    need = ALL
    children: Ints
    """Split k is head k, and leads to children[k] = (contra, pro): a later split, or ~class."""

    def check(self, n_features: int, n_classes: int) -> None:
        super().check(n_features, n_classes)
        require_shape("children", self.children, None, 2)
        n_splits = len(self.children)
        require(0 < n_splits <= self.base.n_heads, "every split needs a head")
        require_indices("children", self.children, n_splits, start=-n_classes)
        onward = (self.children < 0) | (self.children > np.arange(n_splits)[:, None])
        require(onward.all(), "a split's children must follow it")

    def _classify(self, reading: Reading) -> Ranking:
        """The runner-up is where a row would end if its closest split went the other way."""
        rounding = reading.rounding.copy()
        root = np.zeros(len(rounding), np.int32)
        best, turn, confidence = self._descend(reading, root, rounding, rough=False)
        second, _, _ = self._descend(reading, turn, rounding, rough=True)
        return Ranking(best, second, confidence, rounding)

    def _descend(
        self, reading: Reading, node: Ints, rounding: Bounds, rough: bool
    ) -> tuple[Ints, Ints, Floats]:
        """Each row's class, the branch that it passed by most narrowly, and by what margin."""
        turn, closest = node.copy(), np.full(len(node), np.inf)
        splits = np.maximum(node, NO_HEAD)
        walking = bool(splits.max() >= 0)
        while walking:
            scores = reading.margins(splits, rough)
            walking = _step(self.children, scores, node, splits, turn, closest, rounding)
        return ~node, turn, closest


@jit
def _step(
    children: Ints,
    scores: Floats,
    node: Ints,
    splits: Ints,
    turn: Ints,
    closest: Floats,
    rounding: Bounds,
) -> bool:
    """Move each row down one split, in place, and say whether any has further to go."""
    walking = False
    for row in range(len(node)):
        if node[row] < 0:
            continue
        side, margin = int(scores[row] > 0), abs(scores[row])
        if min(margin, abs(margin - closest[row]) / 2) < rounding[row]:
            rounding[row] = np.inf
        if not margin >= closest[row]:
            closest[row], turn[row] = margin, children[node[row], 1 - side]
        node[row] = children[node[row], side]
        splits[row] = max(node[row], NO_HEAD)
        walking |= node[row] >= 0
    return walking
