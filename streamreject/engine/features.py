"""Features by name and by position, and labels as text."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreject.errors import StreamRejectError


def default_names(n_features: int) -> tuple[str, ...]:
    """The names of features that came without any. They match other names by position."""
    return tuple(f"x{index}" for index in range(n_features))


def is_unnamed(names: Sequence[str]) -> bool:
    return tuple(names) == default_names(len(names))


def surplus_name(names: Sequence[str]) -> str | None:
    """The name that gives away a wider vector, whose x0, x1, ... are not an unnamed model's."""
    return f"x{len(names)}" if is_unnamed(names) else None


def refuse_surplus(names: Sequence[str], has_column: Callable[[str], bool]) -> None:
    if (surplus := surplus_name(names)) and has_column(surplus):
        raise StreamRejectError(f"features: {describe_surplus(surplus)}")


def label_text(label: object) -> str:
    """A label as models store it. 7, 7.0 and "7" are one class; "07" is another."""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return label.decode() if isinstance(label, bytes) else str(label)


def is_blank(cell: object) -> bool:
    """Whether a cell is empty, in any of the ways that data frames say so."""
    if isinstance(cell, str):
        return not cell
    if isinstance(cell, float | np.floating):
        return bool(np.isnan(cell))
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def describe_length(expected: int, actual: int) -> str:
    return f"expected {expected} values, got {actual}"


def describe_missing(missing: Sequence[str]) -> str:
    more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
    return f"missing {', '.join(map(repr, missing[:5]))}{more}"


def describe_surplus(name: str) -> str:
    return f"more than the model's {name[1:]} values, since there is also {name!r}"


def as_matrix(X: Any, names: Sequence[str]) -> NDArray[Any]:
    """Rows of numbers in the order of `names`, from an array, a row or a data frame."""
    if type(X) is np.ndarray and X.shape[1:] == (len(names),) and X.dtype.kind == "f":
        return X
    if not isinstance(X, np.ndarray):
        X = _matched_by_name(X, names)
    # A numeric array keeps its type: widening a huge one all at once would multiply its memory.
    dtype = None if isinstance(X, np.ndarray) and X.dtype.kind in "iuf" else np.float64
    try:
        matrix = np.array(X, dtype=dtype, copy=None, ndmin=2)
    except (TypeError, ValueError) as error:
        raise StreamRejectError(f"features: expected rows of numbers ({error})") from error
    if matrix.shape == (1, 0):
        return np.empty((0, len(names)))
    if matrix.ndim != 2:
        raise StreamRejectError(f"features: expected rows of numbers, got shape {matrix.shape}")
    if matrix.shape[1] != len(names):
        raise StreamRejectError(f"features: {describe_length(len(names), matrix.shape[1])}")
    return matrix


def _matched_by_name(X: Any, names: Sequence[str]) -> Any:
    is_frame = hasattr(X, "columns")
    if not is_frame and not hasattr(X, "keys"):
        return X
    columns = getattr(X, "column_names", X.columns) if is_frame else X.keys()
    by_name = {str(column).strip(): column for column in columns}
    missing = [name for name in names if name not in by_name]
    if not missing:
        refuse_surplus(names, lambda name: name in by_name)
        return np.column_stack([np.asarray(X[by_name[name]]) for name in names])
    if is_frame and len(missing) == len(names) and is_unnamed(names):
        return X
    raise StreamRejectError(f"features: {describe_missing(missing)}")
