"""The affine map from a user's features to the space that a judge works in."""

import numpy as np

from streamreject.engine.jit import jit
from streamreject.engine.part import Floats, Part, require, require_shape

# Far beyond any native row, yet its square, summed over features, still fits in float32.
_FARTHEST = 1e15


class Scaling(Part):
    """(x - centre) / scale. Centring in float64 is what lets the scorers work in float32."""

    kind = "scaling"
    centre: Floats
    scale: Floats

    @classmethod
    def identity(cls, n_features: int) -> "Scaling":
        return cls(centre=np.zeros(n_features), scale=np.ones(n_features))

    def check(self, n_features: int) -> None:
        require_shape("scaling.centre", self.centre, n_features)
        require_shape("scaling.scale", self.scale, n_features)
        require((self.scale > 0).all(), "scaling.scale must be positive")

    def apply(self, X: Floats) -> Floats:
        return self.apply_and_check(X)[0]

    def apply_and_check(self, X: Floats) -> tuple[Floats, bool]:
        """The scaled rows, and whether every value of `X` was finite."""
        if X.shape[1:] != self.centre.shape:
            raise ValueError(f"X has shape {X.shape}, expected rows of {len(self.centre)}")
        out = np.empty(X.shape)
        return out, scale_rows(np.ascontiguousarray(X, np.float64), out, self.centre, self.scale)


@jit
def scale_rows(X: Floats, out: Floats, centre: Floats, scale: Floats) -> bool:
    finite = True
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            finite &= abs(X[i, j]) < np.inf
            out[i, j] = min(max((X[i, j] - centre[j]) / scale[j], -_FARTHEST), _FARTHEST)
    return finite
