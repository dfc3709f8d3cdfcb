"""Rejection by binary classifiers in which the other natives stand in for foreign patterns.

These are the architectures of Homenda et al., sections 3.2, 3.3.2 and 5.4.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from streamreject.engine.architectures import Architecture, Embedded, Global, Local
from streamreject.engine.judge import Judge, Verdicts
from streamreject.engine.part import Bools, Floats, Ints
from streamreject.errors import StreamRejectError
from streamreject.learn.class_tree import Tree, leaves, named_tree, parse_tree, spectral_tree
from streamreject.learn.ensemble import CONTRA, PRO, EnsembleRejector, Members, Sides, head_table
from streamreject.learn.forest_base import OutOfBag
from streamreject.learn.inputs import require_count
from streamreject.learn.progress import Progress, silent
from streamreject.learn.splits import fingerprints

_FEWEST_GROUPS = 3  # with two, each rejector is the classifier again
_FEWEST_OUT_OF_BAG_TREES = 100  # a row hears a third of them; fewer would blur the threshold


@dataclass(kw_only=True, repr=False, eq=False)
class ProContraRejector(EnsembleRejector):
    """An architecture whose rejectors are of the same base as its classifier."""

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Iterable[object] | None = None,
        predicted: Iterable[object] | None = None,
        collected: Iterable[object] | None = None,
        progress: Progress = silent,
    ) -> Self:
        self._has_groups = groups is not None
        return super().fit(
            X, y, groups=groups, predicted=predicted, collected=collected, progress=progress
        )

    def _fit_ensemble(
        self, X: Floats, y: Ints, n_classes: int, progress: Progress
    ) -> tuple[Architecture, Members]:
        """The compiled judge for scaled rows, with the scikit-learn models that it stands for."""
        raise NotImplementedError

    def _fit_judge(self, X: Floats, y: Ints, n_classes: int, progress: Progress) -> Judge:
        return self._fit_ensemble(X, y, n_classes, progress)[0]

    def _cross_fit(
        self, X: Floats, y: Ints, n_classes: int, folds: Ints, progress: Progress
    ) -> tuple[Judge, Verdicts]:
        """Forests need no folds, unless a row's copy or writer could be in a tree's bag."""
        has_bags = self.base == "forest" and self.trees >= _FEWEST_OUT_OF_BAG_TREES
        if not has_bags or self._has_groups or _has_many_copies(X):
            return super()._cross_fit(X, y, n_classes, folds, progress)
        judge, members = self._fit_ensemble(X, y, n_classes, progress)
        reading = OutOfBag(X, members.classifier, members.heads, members.head_rows)
        return judge, judge.verdicts(reading, None)

    def _fit_global(
        self, X: Floats, y: Ints, n_classes: int, groups: Ints, progress: Progress
    ) -> tuple[Architecture, Members]:
        n_groups = int(groups.max()) + 1
        tasks = [_task(pro=groups == k, contra=groups != k) for k in range(n_groups)]
        members = self._fit_members(X, y, tasks, progress, classify=n_classes > 1)
        # A class asks its most usual group first, which lets a forest cut the others short.
        counts = [np.bincount(groups[y == k], minlength=n_groups) for k in range(n_classes)]
        order = np.argsort(np.negative(counts), axis=1, kind="stable").astype(np.int32)
        return Global(base=members.base, rejectors=order), members

    def _refuse_two_classes(self, n_classes: int) -> None:
        if n_classes < _FEWEST_GROUPS:
            raise StreamRejectError(
                f"the {self.architecture} architecture rejects nothing with 2 classes, where each "
                "rejector is the classifier again: use the auto architecture"
            )

    def _k_means(self, X: Floats, most: int) -> Ints:
        """Cluster numbers from 0, with no gaps. There are fewer where the rows are too few."""
        n_clusters = min(most, len(np.unique(X, axis=0)))
        found = KMeans(n_clusters, n_init=4, random_state=self.random_state).fit_predict(X)
        return np.unique(found, return_inverse=True)[1].astype(np.int32)


@dataclass(kw_only=True, repr=False, eq=False)
class GlobalRejector(ProContraRejector):
    """Reject a pattern that no class's one-against-the-rest classifier accepts."""

    architecture = "global"

    def _fit_ensemble(
        self, X: Floats, y: Ints, n_classes: int, progress: Progress
    ) -> tuple[Architecture, Members]:
        self._refuse_two_classes(n_classes)
        return self._fit_global(X, y, n_classes, y, progress)


@dataclass(kw_only=True, repr=False, eq=False)
class ClusterRejector(ProContraRejector):
    """The global architecture with k-means clusters in place of classes. Needs no labels."""

    architecture = "clusters"
    fewest_classes = 1

    clusters: int = 12
    """How many clusters, and so how many rejectors."""

    def _fit_ensemble(
        self, X: Floats, y: Ints, n_classes: int, progress: Progress
    ) -> tuple[Architecture, Members]:
        require_count("clusters", self.clusters, _FEWEST_GROUPS)
        groups = self._k_means(self._distance_scaling(X).apply(X), self.clusters)
        if groups.max() + 1 < _FEWEST_GROUPS:
            raise StreamRejectError(f"clustering needs {_FEWEST_GROUPS} distinct samples to fit")
        return self._fit_global(X, y, n_classes, groups, progress)


@dataclass(kw_only=True, repr=False, eq=False)
class LocalRejector(ProContraRejector):
    """Classify a pattern, then let that class's one-against-the-rest classifier judge it."""

    architecture = "local"

    subclasses: int = 1
    """Split each class by k-means into this many parts, each with a rejector of its own."""

    def _fit_ensemble(
        self, X: Floats, y: Ints, n_classes: int, progress: Progress
    ) -> tuple[Architecture, Members]:
        self._refuse_two_classes(n_classes)
        require_count("subclasses", self.subclasses, 1)
        part = np.zeros_like(y)
        if self.subclasses > 1:
            scaled = self._distance_scaling(X).apply(X)
            for k in range(n_classes):
                part[y == k] = self._k_means(scaled[y == k], self.subclasses)
        tasks: list[Sides] = []
        lines = []
        for k in range(n_classes):
            parts = range(part[y == k].max() + 1)
            lines.append([len(tasks) + p for p in parts])
            # A sibling part is not contra, or natives between two parts would be lost.
            tasks += [_task(pro=(y == k) & (part == p), contra=y != k) for p in parts]
        members = self._fit_members(X, y, tasks, progress, classify=True)
        return Local(base=members.base, rejectors=head_table(lines)), members


@dataclass(kw_only=True, repr=False, eq=False)
class EmbeddedRejector(ProContraRejector):
    """Classify by a tree of binary splits, with a rejector after each split below the root."""

    architecture = "embedded"

    tree: Any = None
    """Nested pairs of labels, such as [[0, 6], [1, [4, 9]]]. None uses spectral clustering."""
    thin_to: int | None = None
    """Keep only the rejectors that guard at most this many classes; 1 keeps the leaves'."""

    def _checked(self, X: Any, y: Any) -> tuple[Floats, NDArray[Any], Ints]:
        X, classes, y = super()._checked(X, y)
        self._refuse_two_classes(len(classes))
        if self._has_fitted_base:
            raise StreamRejectError(
                "the embedded architecture labels by its own splits, so its base must be unfitted"
            )
        if self.thin_to is not None:
            require_count("thin_to", self.thin_to, 1)
        self._tree = None if self.tree is None else parse_tree(self.tree, self._labels)
        return X, classes, y

    def _fit_ensemble(
        self, X: Floats, y: Ints, n_classes: int, progress: Progress
    ) -> tuple[Architecture, Members]:
        if self._tree is None:  # once, so that the folds calibrate the same tree
            self._tree = spectral_tree(self._distance_scaling(X).apply(X), y, n_classes)
        self.tree_ = named_tree(self._tree, self._classes.tolist())
        splits: list[Sides] = []
        guards: list[Sides] = []
        children: list[list[int]] = []
        lines: list[list[int]] = [[] for _ in range(n_classes)]

        def build(node: Tree, depth: int) -> int:
            inside = leaves(node)
            # Below the root's split a rejector would only repeat it. A leaf there keeps one all
            # the same, since calibration needs a score for every class.
            if len(inside) == 1 or (depth > 1 and len(inside) <= (self.thin_to or n_classes)):
                for k in inside:
                    lines[k].insert(0, n_classes - 1 + len(guards))  # the strictest comes first
                guards.append(_task(pro=np.isin(y, inside), contra=~np.isin(y, inside)))
            if isinstance(node, int):
                return ~node
            number = len(splits)
            splits.append(
                _task(pro=np.isin(y, leaves(node[1])), contra=np.isin(y, leaves(node[0])))
            )
            children.append([])
            children[number] = [build(branch, depth + 1) for branch in node]
            return number

        build(self._tree, 0)
        members = self._fit_members(X, y, splits + guards, progress, classify=False)
        paths = np.array(children, np.int32)
        return Embedded(base=members.base, rejectors=head_table(lines), children=paths), members


def _task(pro: Bools, contra: Bools) -> Sides:
    return (PRO * pro + CONTRA * contra).astype(np.int8)


def _has_many_copies(X: Floats) -> bool:
    return len(np.unique(fingerprints(X))) < 0.99 * len(X)
