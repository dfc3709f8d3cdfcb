"""The building block of a model: a frozen, validated bundle of scalars, arrays and other parts."""

from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainValidator


def _array_of(dtype: type[np.generic], finite: bool = True) -> PlainValidator:
    def validate(value: Any) -> NDArray[Any]:
        array = np.asarray(value)
        if array.size and not np.can_cast(array.dtype, dtype, "same_kind"):
            raise ValueError(f"expected an array of {np.dtype(dtype)}, got {array.dtype}")
        array = np.array(array, dtype=dtype, order="C")
        if array.dtype.kind == "f" and (~np.isfinite(array) if finite else np.isnan(array)).any():
            raise ValueError("holds a value that is not a finite number")
        return array

    return PlainValidator(validate)


Floats = Annotated[NDArray[np.float64], _array_of(np.float64)]
Floats32 = Annotated[NDArray[np.float32], _array_of(np.float32)]
Bounds = Annotated[NDArray[np.float64], _array_of(np.float64, finite=False)]  # may be infinite
Ints = Annotated[NDArray[np.int32], _array_of(np.int32)]
Bools = Annotated[NDArray[np.bool_], _array_of(np.bool_)]
Bytes = Annotated[NDArray[np.uint8], _array_of(np.uint8)]

KINDS: dict[str, type["Part"]] = {}


class Part(BaseModel):
    """Anything that a model file stores.

    A subclass in this package that sets `kind` saves and loads with no further code. The kind
    and the field names are the file format, so they never change once released. Derived arrays
    belong in a `functools.cached_property`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    kind: ClassVar[str]

    # Arrays have no single truth value, so parts compare by identity.
    __eq__ = object.__eq__

    def __hash__(self) -> int:
        return id(self)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    def stored_fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in type(self).model_fields}

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed, and nothing cached."""
        return type(self)(**(self.stored_fields() | changes))


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def require_shape(name: str, array: NDArray[Any], *shape: int | None) -> None:
    """Check the shape of `array`; None stands for any length."""
    fits = array.ndim == len(shape) and all(
        wanted in (None, actual) for wanted, actual in zip(shape, array.shape, strict=True)
    )
    require(fits, f"{name} has shape {array.shape}, expected {shape}")


def require_indices(name: str, array: NDArray[Any], stop: int, start: int = 0) -> None:
    """Check that every index lies in range(start, stop): compiled code does not."""
    within = array.size == 0 or (array.min() >= start and array.max() < stop)
    require(within, f"{name} has an index outside {start}..{stop - 1}")
