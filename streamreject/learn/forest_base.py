"""Fitted scikit-learn forests, flattened into one compiled base, and their out-of-bag votes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamreject.engine.bases import Ranking, Reading, ask_head_by_head, rank_scores
from streamreject.engine.forest import Forests, Trees, head_score
from streamreject.engine.part import Bools, Floats, Floats32, Ints


def compile_forests(n_classes: int, classifier: Any, heads: Sequence[Any]) -> Forests:
    return Forests(
        n_classes=n_classes,
        classifier=None if classifier is None else _flatten([classifier]),
        heads=_flatten(heads) if heads else None,
    )


def _flatten(forests: Sequence[Any]) -> Trees:
    trees = [member.tree_ for forest in forests for member in forest.estimators_]
    starts = np.cumsum([0, *(tree.node_count for tree in trees)])
    left, feature_or_vote = np.empty((2, starts[-1]), np.int32)
    threshold = np.empty(starts[-1], np.float32)
    for tree, start in zip(trees, starts, strict=False):
        # Renumber so that the k-th split's children are neighbours, at 2k + 1 and 2k + 2.
        is_split = tree.children_left >= 0
        first_child = start + 2 * np.cumsum(is_split) - 1
        place = np.full(tree.node_count, start)
        place[tree.children_left[is_split]] = first_child[is_split]
        place[tree.children_right[is_split]] = first_child[is_split] + 1
        left[place] = np.where(is_split, first_child, place)
        feature_or_vote[place] = np.where(is_split, tree.feature, _leaf_votes(tree))
        threshold[place] = _rounded_down(tree.threshold)
    roots = starts[:-1].astype(np.int32).reshape(len(forests), -1)
    return Trees(roots=roots, left=left, feature_or_vote=feature_or_vote, threshold=threshold)


def _leaf_votes(tree: Any) -> Ints:
    return np.asarray(tree.value[:, 0].argmax(axis=1))


def _rounded_down(values: Floats) -> Floats32:
    """For a float32 x, x > value exactly when x > the value rounded down."""
    nearest = values.astype(np.float32)
    return np.where(nearest > values, np.nextafter(nearest, np.float32(-np.inf)), nearest)


class OutOfBag(Reading):
    """A reading of the training rows in which each row hears only the trees that never saw it."""

    def __init__(
        self, X: Floats, classifier: Any, heads: Sequence[Any], rows: Sequence[Ints]
    ) -> None:
        self._X, self._classifier = X.astype(np.float32), classifier
        self._heads, self._rows = heads, rows
        self.rounding = np.zeros(len(X))

    def classify(self) -> Ranking:
        everyone = np.arange(len(self._X), dtype=np.int32)
        shares = self._shares(self._classifier, everyone, everyone)
        return rank_scores(shares, shares.argmax(axis=1))

    def strangeness(self, table: Ints, lines: Ints, need: int) -> Floats:
        return ask_head_by_head(self._head_scores, table, lines, need)

    def _head_scores(self, head: int, asking: Bools) -> Floats:
        forest = self._heads[head]
        return head_score(self._shares(forest, self._rows[head], asking)[:, 1], forest.n_estimators)

    def _shares(self, forest: Any, fitted: Ints, asking: Any) -> Floats:
        X = self._X[asking]
        votes = np.zeros((len(X), forest.n_classes_))
        for member, bag in zip(forest.estimators_, forest.estimators_samples_, strict=True):
            unseen = np.ones(len(self._X), bool)
            unseen[fitted[bag]] = False
            voted = _leaf_votes(member.tree_)[member.tree_.apply(X)]
            votes[np.arange(len(X)), voted] += unseen[asking]
        return np.asarray(votes / np.maximum(votes.sum(axis=1, keepdims=True), 1))
