"""The space in which the `auto` architecture measures distances."""

import numpy as np

from streamreject.engine.jit import fast_jit
from streamreject.engine.part import Floats, Part, require, require_shape

_CORE = 0.1  # the squared radius inside which the contraction levels off


class Projection(Part):
    """Wide rows as their coordinates on some axes, and the length of what those leave out."""

    kind = "auto-projection"
    centre: Floats
    axes: Floats
    """Orthonormal columns."""
    usual_rest: float
    """Subtracted from the last coordinate, which centres it."""

    def apply(self, X: Floats) -> Floats:
        centred = X - self.centre
        return _with_rest(centred, centred @ self.axes, self.usual_rest)


class Space(Part):
    """Rows of at most a hundred or so coordinates, drawn in towards the unit sphere.

    Taking the square root of each row's length makes its direction count for more than its
    strength, so a bold native stays near a faint one, while a far-away row stays far away.
    """

    kind = "auto-space"
    projection: Projection | None
    radius: float
    """The length of a typical native."""

    def check(self, n_features: int) -> int:
        """Validate, and return the number of coordinates."""
        require(self.radius > 0, "radius must be positive")
        if self.projection is None:
            return n_features
        require_shape("projection.centre", self.projection.centre, n_features)
        require_shape("projection.axes", self.projection.axes, n_features, None)
        return int(self.projection.axes.shape[1]) + 1

    def embed(self, X: Floats) -> Floats:
        return contracted(self.projection.apply(X) if self.projection else X, self.radius)


@fast_jit
def _with_rest(X: Floats, projected: Floats, usual_rest: float) -> Floats:
    out = np.empty((len(X), projected.shape[1] + 1))
    for i in range(len(X)):
        lost = 0.0
        for j in range(X.shape[1]):
            lost += X[i, j] * X[i, j]
        for j in range(projected.shape[1]):
            lost -= projected[i, j] * projected[i, j]
            out[i, j] = projected[i, j]
        # The offset keeps the root from magnifying rounding where nothing was lost.
        out[i, -1] = np.sqrt(max(lost, 0.0) + 1e-3) - usual_rest
    return out


@fast_jit
def contracted(X: Floats, radius: float) -> Floats:
    out = np.empty(X.shape)
    for i in range(len(X)):
        squared = 0.0
        for j in range(X.shape[1]):
            squared += X[i, j] * X[i, j]
        factor = 1 / (radius * np.sqrt(np.sqrt(squared / radius**2 + _CORE)))
        for j in range(X.shape[1]):
            out[i, j] = X[i, j] * factor
    return out
