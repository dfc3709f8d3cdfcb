"""Random forests as flat arrays. Each tree casts one vote, as in Breiman's forests."""

from functools import cached_property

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
from streamreject.engine.jit import inline, jit
from streamreject.engine.part import (
    Floats,
    Floats32,
    Ints,
    Part,
    require,
    require_indices,
    require_shape,
)

_LANES = 12  # trees walked side by side, so that one's memory reads overlap the others'
_ROUGH_TREES = 2 * _LANES
_CONTRA_VOTE, _PRO_VOTE = 0, 1

# In memory a node is four words, so that a step reads one cache line. A node's place is that
# of its first word. A leaf leads to itself whatever the row, so that lanes need no branch.
_LEFT, _FEATURE, _THRESHOLD, _VOTE, _NODE_WORDS = map(np.uint64, range(5))
_Words = NDArray[np.uint32]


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
    def words(self) -> _Words:
        leaf = self.left == np.arange(len(self.left))
        nodes = np.empty((len(leaf), _NODE_WORDS), np.uint32)
        nodes[:, _LEFT] = self.left * int(_NODE_WORDS)
        nodes[:, _FEATURE] = np.where(leaf, 0, self.feature_or_vote)
        nodes[:, _THRESHOLD] = np.where(leaf, np.float32(np.inf), self.threshold).view(np.uint32)
        nodes[:, _VOTE] = self.feature_or_vote
        return nodes.ravel()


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


class _ForestReading(Reading):
    def __init__(self, forests: Forests, X: Floats32) -> None:
        self._forests, self._X = forests, X
        self.rounding = np.zeros(len(X))

    def classify(self) -> Ranking:
        trees = self._forests.classifier
        assert trees is not None
        forests = np.zeros(len(self._X), np.int32)
        shares = self._shares(trees, forests, self._forests.n_classes, trees.roots.shape[1])
        return rank_scores(shares, shares.argmax(axis=1))

    def margins(self, heads: Ints, rough: bool) -> Floats:
        trees = self._forests.heads
        assert trees is not None
        n_trees = trees.roots.shape[1]
        shares = self._shares(trees, heads, 2, min(n_trees, _ROUGH_TREES) if rough else n_trees)
        return head_score(shares[:, _PRO_VOTE], n_trees)

    def _shares(self, trees: Trees, forests: Ints, n_choices: int, n_trees: int) -> Floats:
        """Each choice's share of the trees that a row asked in its forest."""
        rows = forests.argsort(kind="stable")  # so that each tree is fetched once
        rows = rows[forests[rows] != NO_HEAD]
        votes = np.zeros((len(forests), n_choices), np.int32)
        _vote(self._X, trees.roots, trees.words, rows, forests, n_trees, votes)
        return np.asarray(votes / np.maximum(votes.sum(axis=1, keepdims=True), 1))

    def strangeness(self, table: Ints, lines: Ints, need: int) -> Floats:
        trees = self._forests.heads
        assert trees is not None
        wanted = _PRO_VOTE if need == ANY else _CONTRA_VOTE
        n_trees = trees.roots.shape[1]
        heads, votes = table[lines], np.zeros(len(lines), np.int32)
        # Rivals that were each fitted against all the others hardly ever both win a majority.
        # So where all heads are asked, the first one's majority stands as the row's score.
        enough = n_trees // 2 if need == ANY and table.shape[1] == len(trees.roots) else n_trees
        for stage in (heads[:, :1], heads[:, 1:]):  # the first sets a bar that stops the others
            rows, slots = ((stage != NO_HEAD) & (votes <= enough)[:, None]).nonzero()
            asked = stage[rows, slots]
            order = asked.argsort(kind="stable")  # so that each tree is fetched once
            _raise_votes(
                self._X, trees.roots, trees.words, rows[order], asked[order], wanted, votes
            )
        pro_share = (votes if need == ANY else n_trees - votes) / n_trees
        return -head_score(pro_share, n_trees)


@jit
def _vote(
    X: Floats32,
    roots: Ints,
    words: _Words,
    rows: NDArray[np.intp],
    forests: Ints,
    n_trees: int,
    votes: Ints,
) -> None:
    """Add up the votes of each row's forest. A row stops asking once its winner is certain."""
    settled = np.zeros(len(X), np.bool_)
    for first in range(0, n_trees, _LANES):  # the outer loop, so that these trees stay in the cache
        lanes = min(_LANES, n_trees - first)
        remaining = n_trees - first - lanes
        for row in rows:
            if settled[row]:
                continue
            leaves = _walk(X, row, roots, forests[row], first, words)
            for lane in range(_LANES):  # a fixed count, so that the loop unrolls
                votes[row, words[leaves[lane] + _VOTE]] += lane < lanes
            if 2 * remaining < n_trees:
                most = next_most = 0
                for k in range(votes.shape[1]):
                    next_most = max(next_most, min(most, votes[row, k]))
                    most = max(most, votes[row, k])
                settled[row] = most - next_most > remaining


@jit
def _raise_votes(
    X: Floats32,
    roots: Ints,
    words: _Words,
    rows: NDArray[np.intp],
    heads: Ints,
    wanted: int,
    most: Ints,
) -> None:
    """Raise most[rows[i]] to the `wanted` votes in heads[i]. A head stops once it cannot."""
    n_trees = roots.shape[1]
    votes = np.zeros(len(rows), np.int32)
    pending, n_pending = np.arange(len(rows)), len(rows)
    for first in range(0, n_trees, _LANES):
        lanes = min(_LANES, n_trees - first)
        n_kept = 0
        for place in range(n_pending):
            i = pending[place]
            row, count = rows[i], votes[i]
            leaves = _walk(X, row, roots, heads[i], first, words)
            for lane in range(_LANES):
                count += (words[leaves[lane] + _VOTE] == wanted) & (lane < lanes)
            votes[i], most[row] = count, max(most[row], count)
            pending[n_kept] = i
            n_kept += count + n_trees - first - lanes > most[row]
        n_pending = n_kept


@inline
def _walk(
    X: Floats32, row: int, roots: Ints, forest: int, first: int, words: _Words
) -> tuple[np.uint64, ...]:
    """The leaves of twelve trees. Lanes are named, not indexed, so that they stay in registers."""

    def root(lane: int) -> np.uint64:
        return _NODE_WORDS * np.uint64(roots[forest, min(first + lane, roots.shape[1] - 1)])

    def step(node: np.uint64) -> np.uint64:
        threshold = np.uint32(words[node + _THRESHOLD]).view(np.float32)
        above = X[row, words[node + _FEATURE]] > threshold
        return np.uint64(words[node + _LEFT]) + _NODE_WORDS * np.uint64(above)

    a, b, c, d, e, f = root(0), root(1), root(2), root(3), root(4), root(5)
    u, v, w, x, y, z = root(6), root(7), root(8), root(9), root(10), root(11)
    while True:
        a, b, c, d, e, f = step(a), step(b), step(c), step(d), step(e), step(f)
        u, v, w, x, y, z = step(u), step(v), step(w), step(x), step(y), step(z)
        before = a + b + c + d + e + f + u + v + w + x + y + z
        a, b, c, d, e, f = step(a), step(b), step(c), step(d), step(e), step(f)
        u, v, w, x, y, z = step(u), step(v), step(w), step(x), step(y), step(z)
        if a + b + c + d + e + f + u + v + w + x + y + z == before:  # no step leads backwards
            return a, b, c, d, e, f, u, v, w, x, y, z
