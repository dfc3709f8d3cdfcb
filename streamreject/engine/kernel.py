"""Many RBF expansions over one set of centres, for the price of one kernel evaluation."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamreject.engine.jit import fast_jit
from streamreject.engine.part import Floats, Floats32, Part, require, require_shape

_TILE_ROWS = 96  # enough to pay for BLAS's packing, few enough to stay near the cache
_SMALLEST_EXPONENT = -80.0  # base 2; keeps slow subnormal numbers out of the second product
SMALLEST_VALUE = 2.0**_SMALLEST_EXPONENT
_EPSILON = float(np.finfo(np.float32).eps)
_LOG2_E = float(np.log2(np.e))


class _Compiled(NamedTuple):
    centres: Floats32  # features by centres, times 2 gamma log2(e)
    centre_terms: Floats32  # -gamma log2(e) |centre|^2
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

    def values(self, X: Floats, exact: bool) -> tuple[NDArray[np.floating], Floats]:
        """Rows by centres, in float32 unless `exact`, and each row's relative rounding error.

        A float32 value is never below SMALLEST_VALUE.
        """
        if exact:
            distances = (X**2).sum(axis=1)[:, None] + self._norms - 2 * X @ self.centres.T
            return np.exp(-self.gamma * np.maximum(distances, 0)), np.zeros(len(X))
        fast = self._compiled
        rows, row_terms, error = _rows_and_terms(X, self.gamma * _LOG2_E, fast.largest_term)
        values = np.dot(rows, fast.centres)
        _exponentiate(values, row_terms, fast.centre_terms)
        return values, error

    @cached_property
    def _norms(self) -> Floats:
        return np.asarray((self.centres**2).sum(axis=1))

    @cached_property
    def _compiled(self) -> _Compiled:
        rate = self.gamma * _LOG2_E
        return _Compiled(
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
        weights = self.weights if exact else self._fast_weights
        sums = np.empty((len(X), weights.shape[1]), weights.dtype)
        error = np.empty(len(X))
        for start in range(0, len(X), _TILE_ROWS):
            tile = slice(start, start + _TILE_ROWS)
            values, error[tile] = self.values(X[tile], exact)
            np.dot(values, weights, out=sums[tile])
        if exact:
            return sums + self.bias, error
        return _finish(sums, self.bias, error, self._floor)

    @cached_property
    def _fast_weights(self) -> Floats32:
        """With one more column, of magnitudes, that bounds the rounding."""
        magnitudes = np.abs(self.weights).max(axis=1)
        return np.ascontiguousarray(np.c_[self.weights, magnitudes], dtype=np.float32)

    @cached_property
    def _floor(self) -> float:
        return float(self._fast_weights[:, -1].sum()) * SMALLEST_VALUE


@fast_jit
def _rows_and_terms(
    X: Floats, rate: float, largest_term: float
) -> tuple[Floats32, Floats32, Floats]:
    terms = np.empty(len(X), np.float32)
    error = np.empty(len(X))
    for i in range(len(X)):
        norm = 0.0
        for j in range(X.shape[1]):
            norm += X[i, j] * X[i, j]
        terms[i] = max(-rate * norm, -1e37)
        # An exponent is off by a few ulps of its largest term, and a sum by a few more.
        error[i] = (4.0 + 2.0 * (largest_term - terms[i])) * _EPSILON
    return X.astype(np.float32), terms, error


@fast_jit
def _exponentiate(products: Floats32, row_terms: Floats32, centre_terms: Floats32) -> None:
    """Turn dot products into kernel values in place. Library `exp` does not vectorise here."""
    f = np.float32
    for i in range(products.shape[0]):
        row, row_term = products[i], row_terms[i]
        for j in range(len(row)):
            power = min(max(row[j] + centre_terms[j] + row_term, f(_SMALLEST_EXPONENT)), f(0))
            whole = np.floor(power + f(0.5))
            t = power - whole
            # 2^t on [-1/2, 1/2] by its Taylor series, to float32's precision
            high = f(9.618129e-3) + t * (f(1.3333558e-3) + t * f(1.540353e-4))
            series = f(1) + t * (f(0.6931472) + t * (f(0.2402265) + t * (f(0.05550411) + t * high)))
            row[j] = series * np.int32((np.int32(whole) + np.int32(127)) << 23).view(np.float32)


@fast_jit
def _finish(sums: Floats32, bias: Floats, error: Floats, floor: float) -> tuple[Floats, Floats]:
    out = np.empty((len(sums), len(bias)))
    rounding = np.empty(len(sums))
    for i in range(len(sums)):
        for k in range(len(bias)):
            out[i, k] = sums[i, k] + bias[k]
        rounding[i] = sums[i, len(bias)] * error[i] + floor
    return out, rounding
