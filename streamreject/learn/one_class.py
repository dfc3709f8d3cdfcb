"""Rejection by models that describe the natives alone (Homenda et al., section 5.5)."""

from dataclasses import dataclass

import numpy as np
from sklearn.svm import OneClassSVM

from streamreject.engine.architectures import Global
from streamreject.engine.bases import Base, Paired
from streamreject.engine.judge import Judge
from streamreject.engine.part import Floats, Ints
from streamreject.engine.spheres import Spheres
from streamreject.errors import StreamRejectError
from streamreject.learn.ensemble import EnsembleRejector, head_table
from streamreject.learn.inputs import require_positive
from streamreject.learn.progress import Progress
from streamreject.learn.svm_base import compile_svms


@dataclass(kw_only=True, repr=False, eq=False)
class DescribingRejector(EnsembleRejector):
    """The base only labels. A pattern is rejected if it fits none of the descriptions."""

    fewest_classes = 1

    one_per_class: bool = True
    """Describe each class on its own, and not all natives with one model."""

    def _fit_judge(self, X: Floats, y: Ints, n_classes: int, progress: Progress) -> Judge:
        groups = y if self.one_per_class else np.zeros_like(y)
        rows = [np.flatnonzero(groups == k).astype(np.int32) for k in range(groups.max() + 1)]
        rejectors = head_table([range(len(rows))] * n_classes)
        scaling = self._distance_scaling(X)
        heads = self._describe(scaling.apply(X), y, rows)
        classifier = None
        if n_classes > 1:
            classifier = self._fit_members(X, y, [], progress, classify=True).base
        base = Paired(classifier=classifier, heads=heads, heads_scaling=scaling)
        return Global(base=base, rejectors=rejectors)

    def _describe(self, X: Floats, y: Ints, rows: list[Ints]) -> Base:
        """A head for each list of rows."""
        raise NotImplementedError


@dataclass(kw_only=True, repr=False, eq=False)
class OneClassRejector(DescribingRejector):
    """Reject a pattern that no one-class SVM accepts."""

    architecture = "one-class"
    rows_times_folds = 160_000

    nu: float = 0.05
    """About what share of its training rows each one-class SVM leaves outside."""
    sharpness: float = 2.0
    """The one-class SVMs' gamma, times the mean squared distance of a row from its centroid."""

    def _describe(self, X: Floats, y: Ints, rows: list[Ints]) -> Base:
        require_positive("sharpness", self.sharpness)
        require_positive("nu", self.nu)
        if self.nu >= 1:
            raise StreamRejectError(f"nu must be under 1, not {self.nu!r}")
        spread = sum(X[group].var(axis=0).sum() * len(group) for group in rows) / len(X)
        gamma = float(self.sharpness / (spread or X.shape[1]))
        machines = [OneClassSVM(nu=self.nu, gamma=gamma).fit(X[group]) for group in rows]
        svms = compile_svms(X, y, gamma, None, machines, rows)
        # Weights grow with the class's size. Dividing by the offset makes the classes comparable.
        offsets = np.maximum(-svms.head_bias, np.finfo(np.float32).eps)
        weights = svms.head_weights / offsets[:, None]
        return svms.replace(head_weights=weights, head_bias=svms.head_bias / offsets)


@dataclass(kw_only=True, repr=False, eq=False)
class CentroidRejector(DescribingRejector):
    """Reject a pattern outside every sphere. Each is just wide enough for its training rows."""

    architecture = "centroid"

    def _describe(self, X: Floats, y: Ints, rows: list[Ints]) -> Base:
        centres = np.array([X[group].mean(axis=0) for group in rows])
        radii = np.array(
            [np.linalg.norm(X[g] - c, axis=1).max() for g, c in zip(rows, centres, strict=True)]
        )
        # The margin keeps the farthest row inside despite rounding, and gives a lone row a radius.
        return Spheres(centres=centres, radii=radii * (1 + 1e-12) + 1e-9)
