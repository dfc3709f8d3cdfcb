"""Each class as a few Gaussian patches, which follow its local shape."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from streamreject.engine.jit import fast_jit
from streamreject.engine.part import (
    Floats,
    Floats32,
    Ints,
    Part,
    require,
    require_indices,
    require_shape,
)

_PATCHES_TRIED = 3  # the nearest few nearly always include the best
# At 1, loose patches would bear nearly all of the native loss. At 0, they would accept too much.
_VARIANCE_WEIGHT = 0.6


class Patches(Part):
    kind = "auto-patches"
    starts: Ints
    """Class k owns the patches from starts[k] up to starts[k + 1]."""
    means: Floats
    whiteners: Floats32
    """For each patch, the lower triangular matrix that makes its covariance the identity."""
    log_variances: Floats
    """For each patch, the mean logarithm of its principal variances."""

    def check(self, width: int, n_classes: int) -> None:
        require_shape("patches.means", self.means, None, width)
        require_shape("patches.whiteners", self.whiteners, len(self.means), width, width)
        require_shape("patches.log_variances", self.log_variances, len(self.means))
        require_shape("patches.starts", self.starts, n_classes + 1)
        require_indices("patches.starts", self.starts, len(self.means) + 1)
        require((np.diff(self.starts) > 0).all(), "every class needs a patch")

    def misfit(self, Z: Floats, classes: Ints) -> Floats:
        """How badly each row fits the best patch of its class, on a logarithmic scale."""
        order = classes.argsort()  # one class's patches fit in the cache
        return misfit_of_rows(Z, classes, order, *self.arrays)

    @cached_property
    def arrays(self) -> tuple[Ints, Floats, Floats32, Floats]:
        return self.starts, self.means, self.whiteners, self.log_variances


@fast_jit
def misfit_of_rows(
    Z: Floats,
    classes: Ints,
    order: NDArray[np.intp],
    starts: Ints,
    means: Floats,
    whiteners: Floats32,
    log_variances: Floats,
) -> Floats:
    width = Z.shape[1]
    out, buffer, offset = np.empty(len(Z)), np.empty(len(means)), np.empty(width, np.float32)
    for i in order:
        first, stop = starts[classes[i]], starts[classes[i] + 1]
        distances = buffer[: stop - first]
        for patch in range(first, stop):
            distance = 0.0
            for j in range(width):
                distance += (Z[i, j] - means[patch, j]) ** 2
            distances[patch - first] = distance
        least = 1e300
        for _ in range(min(_PATCHES_TRIED, stop - first)):
            patch = first + distances.argmin()
            distances[patch - first] = 1e300
            for j in range(width):
                offset[j] = Z[i, j] - means[patch, j]
            # Without the added 1, a row at the very centre would outweigh every other sign.
            log_distance = np.log(1 + _whitened_square(whiteners[patch], offset))
            if log_distance + log_variances[patch] < least:
                least = log_distance + log_variances[patch]
                out[i] = log_distance + _VARIANCE_WEIGHT * log_variances[patch]
    return out


@fast_jit
def _whitened_square(whitener: Floats32, offset: Floats32) -> float:
    total = 0.0
    for k in range(len(offset)):
        coordinate = np.float32(0)
        # Running on into the zeros, to a multiple of 64, keeps the whole loop vectorised.
        for j in range(min((k | 63) + 1, len(offset))):
            coordinate += whitener[k, j] * offset[j]
        total += np.float64(coordinate) ** 2
    return total
