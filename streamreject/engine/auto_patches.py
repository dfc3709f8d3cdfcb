"""Each class as a few Gaussian patches, which follow its local shape."""

import numpy as np

from streamreject.engine.jit import fast_jit
from streamreject.engine.part import (
    Floats,
    Floats32,
    Ints,
    Part,
    require,
    require_shape,
)

_PATCHES_TRIED = 3  # the nearest few nearly always include the best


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
        require_runs("patches.starts", self.starts, n_classes, len(self.means))

    def misfit(self, Z: Floats, classes: Ints) -> Floats:
        """How badly each row fits the best patch of its class, on a logarithmic scale."""
        return _misfit(Z, classes, self.starts, self.means, self.whiteners, self.log_variances)


def require_runs(name: str, starts: Ints, n_runs: int, total: int) -> None:
    require_shape(name, starts, n_runs + 1)
    fits = starts[0] == 0 and starts[-1] == total and (starts[1:] > starts[:-1]).all()
    require(fits, f"{name} must ascend from 0 to {total}")


@fast_jit
def squared_distances(row: Floats, points: Floats, out: Floats) -> None:
    for k in range(len(points)):
        total = 0.0
        for j in range(len(row)):
            total += (row[j] - points[k, j]) ** 2
        out[k] = total


@fast_jit
def _misfit(
    Z: Floats,
    classes: Ints,
    starts: Ints,
    means: Floats,
    whiteners: Floats32,
    log_variances: Floats,
) -> Floats:
    width = Z.shape[1]
    out, buffer, offset = np.empty(len(Z)), np.empty(len(means)), np.empty(width)
    for i in np.argsort(classes):  # one class's patches fit in the cache
        first, stop = starts[classes[i]], starts[classes[i] + 1]
        distances = buffer[: stop - first]
        squared_distances(Z[i], means[first:stop], distances)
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
                # In full, the variance would have loose patches bear all of the native loss.
                # Left out, it would let them accept too much.
                out[i] = log_distance + log_variances[patch] / 2
    return out


@fast_jit
def _whitened_square(whitener: Floats32, offset: Floats) -> float:
    total = 0.0
    for k in range(len(offset)):
        coordinate = 0.0
        # Running on into the zeros, to a multiple of 16, keeps the whole loop vectorised.
        for j in range(min((k | 15) + 1, len(offset))):
            coordinate += whitener[k, j] * offset[j]
        total += coordinate * coordinate
    return total
