"""What the architectures of Homenda et al. need from their SVMs, forests or other models.

A base is a classifier and a list of heads. A head is a binary model whose score is positive on
its "pro" patterns and negative on its "contra" ones.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamreject.engine.judge import Shortcut
from streamreject.engine.part import Bools, Bounds, Floats, Ints, Part
from streamreject.engine.scaling import Scaling

NO_HEAD = -1
ANY, ALL = 1, -1  # how many of a line's heads must accept a row
NO_SCORE = -1e30  # below every score, yet finite, as fast arithmetic needs


class Ranking(NamedTuple):
    """A classifier's choice for each row. Confidence is never negative."""

    best: Ints
    second: Ints
    confidence: Floats
    rounding: Bounds
    """How far rounding may move the confidence or any score; infinite if it may move a class."""


class Reading(ABC):
    """A base's view of some rows. It does work only for the questions that it is asked."""

    rounding: Floats
    """For each row, how far rounding may move a head's score."""

    @abstractmethod
    def classify(self) -> Ranking: ...

    @abstractmethod
    def strangeness(self, table: Ints, lines: Ints, need: int) -> Floats:
        """Minus each row's highest score if it needs ANY head, and minus its lowest if ALL.

        Row i asks the heads in table[lines[i]], which is padded with NO_HEAD. A base may be
        quickest when the head that is likely to decide comes first.
        """

    def margins(self, heads: Ints, rough: bool) -> Floats:
        """The score of each row's one head, if it has one.

        A base may estimate its size, and if `rough` even its sign, from part of the work.
        """
        return -self.strangeness(heads[:, None], np.arange(len(heads), dtype=np.int32), ANY)


class Base(Part):
    """The fitted models behind an architecture."""

    @abstractmethod
    def check(self, n_features: int, n_classes: int) -> None:
        """Raise ValueError unless every shape and index fits a model of this size."""

    @abstractmethod
    def read(self, X: Floats, exact: bool) -> Reading: ...

    def shortcut(self, rejectors: Ints) -> Shortcut | None:
        """If the base has one: it classifies a row, and asks for ANY of that class's rejectors."""
        return None

    @property
    @abstractmethod
    def n_heads(self) -> int: ...

    @property
    @abstractmethod
    def classifies(self) -> bool: ...

    @cached_property
    def tile_rows(self) -> int:
        """How many rows to read at once."""
        return 4096


def ask_head_by_head(
    score: Callable[[int, Bools], Floats], table: Ints, lines: Ints, need: int
) -> Floats:
    """`Reading.strangeness`, from a function that gives one head's scores on chosen rows."""
    heads, deciding = table[lines], np.full(len(lines), NO_SCORE)
    for head in np.unique(heads[heads != NO_HEAD]):
        rows = np.asarray((heads == head).any(axis=1))
        deciding[rows] = np.maximum(deciding[rows], need * score(head, rows))
    return np.asarray(-need * deciding)


def rank_scores(scores: Floats, best: NDArray[np.integer]) -> Ranking:
    """The ranking that a score for each class gives, where class `best` has won."""
    rows = np.arange(len(scores))
    rivals = scores.copy()
    rivals[rows, best] = -np.inf
    second = rivals.argmax(axis=1)
    lead = np.maximum(scores[rows, best] - scores[rows, second], 0)
    return Ranking(best.astype(np.int32), second.astype(np.int32), lead, np.zeros(len(scores)))


class Paired(Base):
    """The classifier of one base with the heads of another, which has a scaling of its own."""

    kind = "paired-base"
    classifier: Base | None
    """None where there is only one class."""
    heads: Base
    heads_scaling: Scaling

    def check(self, n_features: int, n_classes: int) -> None:
        if self.classifier:
            self.classifier.check(n_features, n_classes)
        self.heads.check(n_features, n_classes)
        self.heads_scaling.check(n_features)

    def read(self, X: Floats, exact: bool) -> Reading:
        heads = self.heads.read(self.heads_scaling.apply(X), exact)
        return _PairedReading(self.classifier.read(X, exact), heads) if self.classifier else heads

    @property
    def n_heads(self) -> int:
        return self.heads.n_heads

    @property
    def classifies(self) -> bool:
        return self.classifier is not None and self.classifier.classifies

    @cached_property
    def tile_rows(self) -> int:
        return min(base.tile_rows for base in (self.classifier, self.heads) if base)


class _PairedReading(Reading):
    def __init__(self, classifier: Reading, heads: Reading) -> None:
        self._classifier, self._heads = classifier, heads
        self.rounding = heads.rounding

    def classify(self) -> Ranking:
        ranking = self._classifier.classify()
        return ranking._replace(rounding=np.maximum(ranking.rounding, self.rounding))

    def strangeness(self, table: Ints, lines: Ints, need: int) -> Floats:
        return self._heads.strangeness(table, lines, need)
