"""The binary tree of classes behind the embedded architecture."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import pdist, squareform

from streamreject.engine.features import label_text
from streamreject.engine.part import Floats, Ints
from streamreject.errors import StreamRejectError

Tree: TypeAlias = "int | tuple[Tree, Tree]"
"""A class index, or a pair of trees."""


def leaves(tree: Tree) -> list[int]:
    return [tree] if isinstance(tree, int) else leaves(tree[0]) + leaves(tree[1])


def spectral_tree(X: Floats, y: Ints, n_classes: int) -> Tree:
    """Split the classes in two, again and again, by spectral clustering of their means."""
    means = np.array([X[y == k].mean(axis=0) for k in range(n_classes)])
    return _bisect(np.arange(n_classes), squareform(pdist(means, "sqeuclidean")))


def _bisect(classes: Any, distances: Floats) -> Tree:
    if len(classes) == 1:
        return int(classes[0])
    among = distances[np.ix_(classes, classes)]
    affinity = np.exp(-among / (among.mean() or 1))
    degree = np.diag(affinity.sum(axis=1))
    # The normalised cut of Shi and Malik: the signs of the second generalised eigenvector.
    cut = eigh(degree - affinity, degree, subset_by_index=(1, 1))[1][:, 0] > 0
    with_first = cut == cut[0]
    if with_first.all():  # a class so far from the rest that the graph has come apart
        with_first[among.sum(axis=1).argmax()] = False
    return _bisect(classes[with_first], distances), _bisect(classes[~with_first], distances)


def parse_tree(nested: Any, labels: Sequence[str]) -> Tree:
    """A tree from nested pairs of labels, which must name every class once."""
    index = {label: position for position, label in enumerate(labels)}

    def parse(node: Any) -> Tree:
        if isinstance(node, list | tuple):
            if len(node) != 2:
                raise StreamRejectError(f"tree: every split has two branches, unlike {node!r}")
            return parse(node[0]), parse(node[1])
        if label_text(node) not in index:
            raise StreamRejectError(f"tree: {node!r} is not a class of the data")
        return index[label_text(node)]

    tree = parse(nested)
    uses = Counter(leaves(tree))
    for position, label in enumerate(labels):
        if uses[position] != 1:
            raise StreamRejectError(
                f"tree: class {label!r} appears {uses[position]} times, not once"
            )
    return tree


def named_tree(tree: Tree, classes: Sequence[Any]) -> Any:
    """The nested lists of labels that `parse_tree` reads."""
    return classes[tree] if isinstance(tree, int) else [named_tree(side, classes) for side in tree]
