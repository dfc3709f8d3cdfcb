"""Many RBF expansions over one set of centres, for the price of one kernel evaluation."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamreject.engine.jit import fast_jit
from streamreject.engine.part import Floats, Floats32, Part, require, require_shape

_TILE_ROWS = 96  # enough to pay for BLAS's packing, few enough to stay near the cache
_EXACT_TILE_ROWS = 512
_SMALLEST_EXPONENT = -80.0  # base 2; keeps slow subnormal numbers out of the second product
_EPSILON = float(np.finfo(np.float32).eps)
_LOG2_E = float(np.log2(np.e))


class _Compiled(NamedTuple):
    centres: Floats32  # features by centres, times 2 gamma log2(e)
    centre_terms: Floats32  # -gamma log2(e) |centre|^2
    weights: Floats32  # with one more column, of magnitudes, that bounds the rounding
    largest_term: float
    floor: float  # what clamping the exponent can add to an output


class KernelMachine(Part):
    """outputs[k] = sum over j of weights[j, k] exp(-gamma |x - centres[j]|^2) + bias[k]."""

    kind = "kernel-machine"
    centres: Floats
    gamma: float
    weights: Floats
    bias: Floats

    def check(self, n_features: int, n_outputs: int) -> None:
        require_shape("centres", self.centres, None, n_features)
        require_shape("weights", self.weights, len(self.centres), n_outputs)
        require_shape("bias", self.bias, n_outputs)
        require(len(self.centres) and n_outputs, "a kernel machine needs centres and outputs")
        require(self.gamma > 0, "gamma must be positive")

    def outputs(self, X: Floats, exact: bool) -> tuple[Floats, Floats]:
        """The outputs, and for each row a bound on their rounding error."""
        if exact:
            return self._exact_outputs(X), np.zeros(len(X))
        fast = self._compiled
        rows, row_terms = _rows_and_terms(X, self.gamma * _LOG2_E)
        sums = np.empty((len(X), fast.weights.shape[1]), np.float32)
        buffer = np.empty((min(len(X), _TILE_ROWS), len(self.centres)), np.float32)
        for start in range(0, len(X), _TILE_ROWS):
            tile = slice(start, start + _TILE_ROWS)
            kernel = buffer[: len(X) - start]
            np.dot(rows[tile], fast.centres, out=kernel)
            _exponentiate(kernel, row_terms[tile], fast.centre_terms)
            np.dot(kernel, fast.weights, out=sums[tile])
        return _finish(sums, self.bias, row_terms, fast.largest_term, fast.floor)

    def _exact_outputs(self, X: Floats) -> Floats:
        out = np.empty((len(X), len(self.bias)))
        for start in range(0, len(X), _EXACT_TILE_ROWS):
            rows = X[start : start + _EXACT_TILE_ROWS]
            distances = (rows**2).sum(axis=1)[:, None] + self._norms - 2 * rows @ self.centres.T
            kernel = np.exp(-self.gamma * np.maximum(distances, 0))
            out[start : start + len(rows)] = kernel @ self.weights + self.bias
        return out

    @cached_property
    def _norms(self) -> Floats:
        return np.asarray((self.centres**2).sum(axis=1))

    @cached_property
    def _compiled(self) -> _Compiled:
        rate = self.gamma * _LOG2_E
        magnitudes = np.abs(self.weights).max(axis=1)
        return _Compiled(
            centres=np.ascontiguousarray(2 * rate * self.centres.T, dtype=np.float32),
            centre_terms=(-rate * self._norms).astype(np.float32),
            weights=np.ascontiguousarray(np.c_[self.weights, magnitudes], dtype=np.float32),
            largest_term=float(rate * self._norms.max()),
            floor=float(magnitudes.sum() * 2.0**_SMALLEST_EXPONENT),
        )


@fast_jit
def _rows_and_terms(X: Floats, rate: float) -> tuple[Floats32, Floats32]:
    terms = np.empty(len(X), np.float32)
    for i in range(len(X)):
        norm = 0.0
        for j in range(X.shape[1]):
            norm += X[i, j] * X[i, j]
        terms[i] = max(-rate * norm, -1e37)
    return X.astype(np.float32), terms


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
def _finish(
    sums: Floats32, bias: Floats, row_terms: Floats32, largest_term: float, floor: float
) -> tuple[Floats, Floats]:
    out = np.empty((len(sums), len(bias)))
    rounding = np.empty(len(sums))
    for i in range(len(sums)):
        for k in range(len(bias)):
            out[i, k] = sums[i, k] + bias[k]
        # An exponent is off by a few ulps of its largest term, and the sum by a few more.
        ulps = 4.0 + 2.0 * (largest_term - row_terms[i])
        rounding[i] = sums[i, len(bias)] * ulps * _EPSILON + floor
    return out, rounding
