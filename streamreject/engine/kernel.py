"""Many RBF expansions over one set of centres, for the price of one kernel evaluation."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamreject.engine.jit import fast_jit, jit
from streamreject.engine.part import Floats, Floats32, Part, require, require_shape

_TILE_VALUES = 2**19  # a tile's kernel values should stay in the cache while they are read
_FEWEST_TILE_ROWS = 64  # or BLAS spends its time packing the centres
_VECTOR_FLOATS = 16
_SMALLEST_EXPONENT = -80.0  # base 2; keeps slow subnormal numbers out of the sums
_EPSILON = float(np.finfo(np.float32).eps)
_LOG2_E = float(np.log2(np.e))


class Float32Kernel(NamedTuple):
    rate: float  # gamma log2(e)
    centres: Floats32  # features by centres, times 2 rate
    centre_terms: Floats32  # -rate |centre|^2
    largest_term: float


class Kernel(Part):
    """exp(-gamma |x - centre|^2) for each centre."""

    kind = "kernel"
    centres: Floats
    gamma: float

    def check_centres(self, n_features: int) -> None:
        require_shape("centres", self.centres, None, n_features)
        require(len(self.centres), "a kernel needs centres")
        require(self.gamma > 0, "gamma must be positive")

    def values(
        self, X: Floats, exact: bool, magnitudes: Floats32
    ) -> tuple[NDArray[np.floating], Floats]:
        """Rows by centres, in float32 unless `exact`.

        With them comes each row's bound on the rounding error of a weighted sum of its values,
        if no weight is larger than its centre's entry in `magnitudes`.
        """
        if exact:
            powers = (2 * self.gamma * X) @ self.centres.T
            powers -= self.gamma * self._norms
            powers -= self.gamma * (X * X).sum(axis=1, keepdims=True)
            return np.exp(np.minimum(powers, 0, out=powers), out=powers), np.zeros(len(X))
        rate, centres, centre_terms, largest_term = self.compiled
        values, rounding = X.astype(np.float32).dot(centres), np.empty(len(X))
        _exponentiate(values, rounding, X, rate, centre_terms, largest_term, magnitudes)
        return values, rounding

    @cached_property
    def tile_rows(self) -> int:
        """How many rows to ask `values` for at once."""
        return max(_TILE_VALUES // len(self.centres), _FEWEST_TILE_ROWS)

    @cached_property
    def _norms(self) -> Floats:
        return np.asarray((self.centres**2).sum(axis=1))

    @cached_property
    def compiled(self) -> Float32Kernel:
        rate = self.gamma * _LOG2_E
        return Float32Kernel(
            rate=rate,
            centres=np.ascontiguousarray(2 * rate * self.centres.T, dtype=np.float32),
            centre_terms=(-rate * self._norms).astype(np.float32),
            largest_term=float(rate * self._norms.max()),
        )


class KernelMachine(Kernel):
    """outputs[k] = sum over j of weights[j, k] exp(-gamma |x - centres[j]|^2) + bias[k]."""

    kind = "kernel-machine"
    weights: Floats
    bias: Floats

    def check(self, n_features: int, n_outputs: int) -> None:
        self.check_centres(n_features)
        require_shape("weights", self.weights, len(self.centres), n_outputs)
        require_shape("bias", self.bias, n_outputs)
        require(n_outputs, "a kernel machine needs outputs")

    def outputs(self, X: Floats, exact: bool) -> tuple[Floats, Floats]:
        """The outputs, and for each row a bound on their rounding error."""
        step = self.tile_rows
        if len(X) > step:
            tiles = [self.outputs(X[i : i + step], exact) for i in range(0, len(X), step)]
            outputs, rounding = map(np.concatenate, zip(*tiles, strict=True))
            return outputs, rounding
        values, rounding = self.values(X, exact, self._magnitudes)
        sums = values.dot(self.weights if exact else self._fast_weights)
        return sums[:, : len(self.bias)] + self.bias, rounding

    @cached_property
    def arrays(self) -> tuple[Any, ...]:
        """For `outputs_of_one`."""
        return (*self.compiled, self._magnitudes), self._fast_weights, self.bias

    @cached_property
    def _fast_weights(self) -> Floats32:
        """Padded with zeros to whole vectors, which halves the time of so thin a product."""
        padding = -len(self.bias) % _VECTOR_FLOATS if len(self.bias) > 4 else 0
        return np.pad(self.weights, [(0, 0), (0, padding)]).astype(np.float32)

    @cached_property
    def _magnitudes(self) -> Floats32:
        return np.asarray(np.abs(self._fast_weights).max(axis=1))


@jit
def values_of_one(
    X: Floats,
    rounding: Floats,
    rate: float,
    centres: Floats32,
    centre_terms: Floats32,
    largest_term: float,
    magnitudes: Floats32,
) -> Floats32:
    """`Kernel.values` of a lone row, for compiled callers."""
    values: Floats32 = np.dot(X[0].astype(np.float32), centres).reshape(1, -1)
    _exponentiate(values, rounding, X, rate, centre_terms, largest_term, magnitudes)
    return values


@jit
def outputs_of_one(
    X: Floats, rounding: Floats, kernel: Any, weights: Floats32, bias: Floats
) -> Floats:
    """`KernelMachine.outputs` of a lone row, for compiled callers."""
    sums = np.dot(values_of_one(X, rounding, *kernel)[0], weights)
    outputs: Floats = (sums[: len(bias)] + bias).reshape(1, -1)
    return outputs


@fast_jit
def _exponentiate(
    products: Floats32,
    rounding: Floats,
    X: Floats,
    rate: float,
    centre_terms: Floats32,
    largest_term: float,
    magnitudes: Floats32,
) -> None:
    """Turn dot products into kernel values in place. Library `exp` does not vectorise here."""
    f = np.float32
    total_magnitude = f(0)
    for j in range(len(magnitudes)):
        total_magnitude += magnitudes[j]
    for i in range(len(products)):
        norm = 0.0
        for j in range(X.shape[1]):
            norm += X[i, j] * X[i, j]
        row, row_term, mass = products[i], f(max(-rate * norm, -1e37)), f(0)
        for j in range(len(row)):
            power = min(max(row[j] + centre_terms[j] + row_term, f(_SMALLEST_EXPONENT)), f(0))
            whole = np.rint(power)
            t = power - whole
            # 2^t on [-1/2, 1/2] by its Taylor series, to float32's precision
            high = f(9.618129e-3) + t * (f(1.3333558e-3) + t * f(1.540353e-4))
            series = f(1) + t * (f(0.6931472) + t * (f(0.2402265) + t * (f(0.05550411) + t * high)))
            row[j] = series * np.int32((np.int32(whole) + np.int32(127)) << 23).view(np.float32)
            mass += row[j] * magnitudes[j]
        # An exponent is off by a few ulps of its largest term, and a sum by a few more.
        ulps = 4.0 + 2.0 * (largest_term - row_term)
        rounding[i] = mass * ulps * _EPSILON + total_magnitude * 2.0**_SMALLEST_EXPONENT
