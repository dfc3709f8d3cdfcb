"""A few rows that stand for many, in groups of look-alikes."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning

from streamreject.engine.part import Floats
from streamreject.learn.scaling import fit_scaling

_DIMENSIONS = 50
_FARTHEST = 10.0  # in scaled units: one corrupt value must not decide what is similar


class Pick(NamedTuple):
    row: int
    cluster: int
    """From 1, the cluster that stands for most rows."""
    stands_for: int


def pick(X: Floats, size: int, seed: int) -> list[Pick]:
    """At most `size` distinct rows, by cluster, and within one next to their like.

    Each is the row nearest a k-means centre. A common pattern so gets several typical examples,
    a rare one still gets its own, and copies of one row count once.
    """
    _, rows, copies = np.unique(X, axis=0, return_index=True, return_counts=True)
    if len(rows) == 1:
        return [Pick(int(rows[0]), 1, len(X))]
    points = _embed(X[rows], seed)
    cells = np.arange(len(rows))
    if len(rows) > size:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # fewer cells are fine
            cells = KMeans(size, n_init=1, max_iter=30, random_state=seed).fit_predict(points)
    members = [np.flatnonzero(cells == cell) for cell in np.unique(cells)]
    centres = np.array([points[inside].mean(axis=0) for inside in members])
    chosen = [
        rows[inside[np.linalg.norm(points[inside] - centre, axis=1).argmin()]]
        for inside, centre in zip(members, centres, strict=True)
    ]
    weights = [int(copies[inside].sum()) for inside in members]
    if len(members) == 1:
        return [Pick(int(chosen[0]), 1, weights[0])]

    tree = hierarchy.ward(centres)
    clusters = hierarchy.fcluster(tree, math.isqrt(len(centres)), "maxclust")
    ranks = np.argsort(np.argsort(-np.bincount(clusters, weights), kind="stable")) + 1
    picks = [
        Pick(int(chosen[cell]), int(ranks[clusters[cell]]), weights[cell])
        for cell in hierarchy.leaves_list(tree)
    ]
    return sorted(picks, key=lambda each: each.cluster)


def _embed(X: Floats, seed: int) -> Floats:
    points = fit_scaling(X).apply(X).clip(-_FARTHEST, _FARTHEST)
    if min(points.shape) > _DIMENSIONS:
        points = PCA(_DIMENSIONS, random_state=seed).fit_transform(points)
    return np.asarray(points)
