"""Centroid spheres (Homenda et al., section 5.5), as heads without a classifier."""

import numpy as np

from streamreject.engine.bases import NO_HEAD, NO_SCORE, Base, Ranking, Reading
from streamreject.engine.jit import fast_jit
from streamreject.engine.part import Floats, Ints, require, require_shape


class Spheres(Base):
    """A head scores 1 at its centre and 0 on its surface."""

    kind = "sphere-base"
    centres: Floats
    radii: Floats

    def check(self, n_features: int, n_classes: int) -> None:
        require_shape("spheres.centres", self.centres, None, n_features)
        require_shape("spheres.radii", self.radii, len(self.centres))
        require((self.radii > 0).all(), "spheres.radii must be positive")

    def read(self, X: Floats, exact: bool) -> Reading:
        return _SphereReading(self, X)

    @property
    def n_heads(self) -> int:
        return len(self.radii)

    @property
    def classifies(self) -> bool:
        return False


class _SphereReading(Reading):
    def __init__(self, spheres: Spheres, X: Floats) -> None:
        self._spheres, self._X = spheres, X
        self.rounding = np.zeros(len(X))

    def classify(self) -> Ranking:
        raise TypeError("spheres only reject")

    def strangeness(self, table: Ints, lines: Ints, need: int) -> Floats:
        return _ask_heads(self._X, self._spheres.centres, self._spheres.radii, table, lines, need)


@fast_jit
def _ask_heads(
    X: Floats, centres: Floats, radii: Floats, table: Ints, lines: Ints, need: int
) -> Floats:
    deciding = np.full(len(X), NO_SCORE)
    for row in range(len(X)):
        for head in table[lines[row]]:
            if head != NO_HEAD:
                square = 0.0
                for j in range(X.shape[1]):
                    square += (X[row, j] - centres[head, j]) ** 2
                deciding[row] = max(deciding[row], need * (1 - np.sqrt(square) / radii[head]))
    return np.asarray(-need * deciding)
