"""A judge that looks at some of the features, so that records can still carry them all."""

import numpy as np

from streamreject.engine.judge import Judge, Verdicts
from streamreject.engine.part import Bounds, Floats, Ints, require_indices, require_shape


class OnColumns(Judge):
    kind = "on-columns"
    columns: Ints
    inner: Judge

    def check(self, n_features: int, n_classes: int) -> None:
        require_shape("columns", self.columns, None)
        require_indices("columns", self.columns, n_features)
        self.inner.check(len(self.columns), n_classes)

    def judge(self, X: Floats, claimed: Ints | None, exact: bool) -> Verdicts:
        return self.inner.judge(np.ascontiguousarray(X[:, self.columns]), claimed, exact)

    def own_min_confidence(self, n_classes: int) -> Bounds:
        return self.inner.own_min_confidence(n_classes)
