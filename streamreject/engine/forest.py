"""Random forests as flat arrays. Each tree casts one vote, as in Breiman's forests."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamreject.engine.bases import (
    ANY,
    NO_HEAD,
    Base,
    Ranking,
    Reading,
    rank_scores,
)
from streamreject.engine.jit import jit
from streamreject.engine.part import (
    Floats,
    Floats32,
    Ints,
    Part,
    require,
    require_indices,
    require_shape,
)

_LANES = 8  # trees walked side by side, so that one's memory reads overlap the others'
_CONTRA_VOTE, _PRO_VOTE = 0, 1

_Indices = NDArray[np.uint32]


class _Nodes(NamedTuple):
    """A leaf leads to itself whatever the row, so that lanes need no branch."""

    feature: _Indices
    threshold: Floats32
    left: _Indices
    vote: Ints


class Trees(Part):
    """Forests of equal size. A row goes to node `left`, or to `left + 1` if above `threshold`."""

    kind = "trees"
    roots: Ints
    """Forests by trees."""
    left: Ints
    """A leaf's is the leaf itself."""
    feature_or_vote: Ints
    threshold: Floats32

    def check(self, n_features: int, n_choices: int) -> None:
        n_nodes = self.left.size
        for name in ("left", "feature_or_vote", "threshold"):
            require_shape(f"trees.{name}", getattr(self, name), n_nodes)
        require_shape("trees.roots", self.roots, None, None)
        require(self.roots.size, "a forest needs trees")
        require_indices("trees.roots", self.roots, n_nodes)
        node = np.arange(n_nodes, dtype=np.int32)
        require((self.left >= node).all(), "a tree's children must follow their parent")
        leaf = self.left == node
        require_indices("trees.left", self.left[~leaf], n_nodes - 1)
        require_indices("trees.feature", self.feature_or_vote[~leaf], n_features)
        require_indices("trees.vote", self.feature_or_vote[leaf], n_choices)

    @cached_property
    def nodes(self) -> _Nodes:
        leaf = self.left == np.arange(len(self.left))
        feature = np.where(leaf, 0, self.feature_or_vote).astype(np.uint32)
        threshold = np.where(leaf, np.float32(np.inf), self.threshold)
        return _Nodes(feature, threshold, self.left.view(np.uint32), self.feature_or_vote)


class Forests(Base):
    kind = "forest-base"
    n_classes: int
    classifier: Trees | None
    heads: Trees | None

    def check(self, n_features: int, n_classes: int) -> None:
        require(self.n_classes == n_classes, "the forests have another number of classes")
        if self.classifier:
            require(n_classes >= 2, "a classifier needs two classes")
            self.classifier.check(n_features, n_classes)
        if self.heads:
            self.heads.check(n_features, 2)

    def read(self, X: Floats, exact: bool) -> Reading:
        return _ForestReading(self, X.astype(np.float32))  # the precision that trees are grown in

    @property
    def n_heads(self) -> int:
        return len(self.heads.roots) if self.heads else 0

    @property
    def classifies(self) -> bool:
        return self.classifier is not None


def head_score(pro_share: Floats, n_trees: int) -> Floats:
    """From -1 to 1, less half a vote so that a tie is contra, as in scikit-learn."""
    return 2 * pro_share - 1 - 0.5 / n_trees


class _ForestReading:
    def __init__(self, forests: Forests, X: Floats32) -> None:
        self._forests, self._X = forests, X
        self.rounding = np.zeros(len(X))

    def classify(self) -> Ranking:
        trees = self._forests.classifier
        assert trees is not None
        shares = _vote_shares(self._X, trees.roots, self._forests.n_classes, *trees.nodes)
        return rank_scores(shares, shares.argmax(axis=1))

    def strangeness(self, table: Ints, lines: Ints, need: int) -> Floats:
        trees = self._forests.heads
        assert trees is not None
        wanted = _PRO_VOTE if need == ANY else _CONTRA_VOTE
        votes = _most_votes(self._X, trees.roots, table[lines], wanted, *trees.nodes)
        n_trees = trees.roots.shape[1]
        pro_share = (votes if need == ANY else n_trees - votes) / n_trees
        return -head_score(pro_share, n_trees)


@jit
def _vote_shares(
    X: Floats32,
    roots: Ints,
    n_classes: int,
    feature: _Indices,
    threshold: Floats32,
    left: _Indices,
    vote: Ints,
) -> Floats:
    """Each class's share of the trees asked. A row stops asking once its winner is certain."""
    n_trees = roots.shape[1]
    votes = np.zeros((len(X), n_classes), np.int32)
    asked = np.zeros((len(X), 1))
    settled = np.zeros(len(X), np.bool_)
    for first in range(0, n_trees, _LANES):  # the outer loop, so that these trees stay in the cache
        lanes = min(_LANES, n_trees - first)
        remaining = n_trees - first - lanes
        for row in range(len(X)):
            if settled[row]:
                continue
            leaves = _walk(X, row, roots, 0, first, feature, threshold, left)
            for lane in range(lanes):
                votes[row, vote[leaves[lane]]] += 1
            asked[row, 0] += lanes
            if 2 * remaining < n_trees:
                most = next_most = 0
                for k in range(n_classes):
                    next_most = max(next_most, min(most, votes[row, k]))
                    most = max(most, votes[row, k])
                settled[row] = most - next_most > remaining
    return votes / asked


@jit
def _most_votes(
    X: Floats32,
    roots: Ints,
    heads: Ints,
    wanted: int,
    feature: _Indices,
    threshold: Floats32,
    left: _Indices,
    vote: Ints,
) -> Ints:
    """The most `wanted` votes in any of a row's heads. A head stops once it cannot lead."""
    n_trees = roots.shape[1]
    most = np.zeros(len(X), np.int32)
    for slot in range(heads.shape[1]):
        votes = np.zeros(len(X), np.int32)
        rows = _grouped_by_head(heads[:, slot], len(roots))
        n_open = len(rows)
        for first in range(0, n_trees, _LANES):
            lanes = min(_LANES, n_trees - first)
            n_kept = 0
            for place in range(n_open):
                row = rows[place]
                leaves = _walk(X, row, roots, heads[row, slot], first, feature, threshold, left)
                for lane in range(lanes):
                    votes[row] += vote[leaves[lane]] == wanted
                most[row] = max(most[row], votes[row])
                rows[n_kept] = row
                n_kept += votes[row] + n_trees - first - lanes > most[row]
            n_open = n_kept
    return most


@jit
def _grouped_by_head(heads: Ints, n_heads: int) -> Ints:
    """The rows that have a head, by a counting sort."""
    places = np.zeros(n_heads + 1, np.int32)
    for head in heads:
        if head != NO_HEAD:
            places[head + 1] += 1
    for head in range(n_heads):
        places[head + 1] += places[head]
    rows = np.empty(places[n_heads], np.int32)
    for row, head in enumerate(heads):
        if head != NO_HEAD:
            rows[places[head]] = row
            places[head] += 1
    return rows


@jit
def _walk(
    X: Floats32,
    row: int,
    roots: Ints,
    forest: int,
    first: int,
    feature: _Indices,
    threshold: Floats32,
    left: _Indices,
) -> tuple[np.uint64, ...]:
    """The leaves of eight trees. Lanes are named, not indexed, so that they stay in registers."""

    def root(lane: int) -> np.uint64:
        return np.uint64(roots[forest, min(first + lane, roots.shape[1] - 1)])

    def step(node: np.uint64) -> np.uint64:
        return np.uint64(left[node]) + np.uint64(X[row, feature[node]] > threshold[node])

    a, b, c, d, e, f, g, h = root(0), root(1), root(2), root(3), root(4), root(5), root(6), root(7)
    while True:
        for _ in range(3):
            a, b, c, d = step(a), step(b), step(c), step(d)
            e, f, g, h = step(e), step(f), step(g), step(h)
        before = a + b + c + d + e + f + g + h
        a, b, c, d = step(a), step(b), step(c), step(d)
        e, f, g, h = step(e), step(f), step(g), step(h)
        if a + b + c + d + e + f + g + h == before:  # a step never leads backwards
            return a, b, c, d, e, f, g, h
