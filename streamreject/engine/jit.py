"""Numba compilation, cached on disk wherever that is possible."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def jit(function: Callable[P, R]) -> Callable[P, R]:
    """Compile with strict arithmetic."""
    return _compile(function, fastmath=False)


def fast_jit(function: Callable[P, R]) -> Callable[P, R]:
    """Compile finite-only arithmetic that may be reordered, so that its loops vectorise."""
    return _compile(function, fastmath=True)


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """For a helper of compiled code that is too short to be worth a call."""
    return cast("Callable[P, R]", numba.njit(forceinline=True, error_model="numpy")(function))


def _compile(function: Callable[P, R], fastmath: bool) -> Callable[P, R]:
    options: dict[str, Any] = {"fastmath": fastmath, "nogil": True, "error_model": "numpy"}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only file system has nowhere to keep the cache
        compiled = numba.njit(**options)(function)
    return cast("Callable[P, R]", compiled)
