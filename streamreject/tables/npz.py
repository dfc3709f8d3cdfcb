"""NumPy archives: `X`, and `y` and other columns as one-dimensional arrays beside it."""

import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from streamreject.errors import StreamRejectError
from streamreject.tables.columns import find_fields, match_features
from streamreject.tables.table import CELLS_PER_CHUNK, Chunk, Request

_ALIASES = {"y": "label", "labels": "label", "ids": "id"}


def read_npz(file: BinaryIO, request: Request) -> Iterator[Chunk]:
    try:
        archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
    except (zipfile.BadZipFile, NotImplementedError):
        raise StreamRejectError("not an .npz archive, or one that was cut short") from None
    keys = archive.files
    features = next((key for key in ("X", "x") if key in keys), None)
    if features is None:
        hint = "; turn images into a table with `streamreject features`" * ("images" in keys)
        raise StreamRejectError(f"there is no array X, only {', '.join(keys) or 'nothing'}{hint}")
    X = _array(archive, features)
    if X.ndim != 2 or not X.shape[1] or X.dtype.kind not in "biuf":
        raise StreamRejectError(f"X must be rows of numbers, not {X.dtype} of shape {X.shape}")

    names = None
    if "feature_names" in keys:
        names = _column(archive, "feature_names", X.shape[1]).astype(str).tolist()
    order = match_features(names, X.shape[1], request.feature_names)
    names = names and [names[at] for at in order]
    asked_for = (request.label, request.group)
    roles = [key if key in asked_for else _ALIASES.get(key, key) for key in keys]
    columns = {
        role: _column(archive, keys[at], len(X)) for role, at in find_fields(roles, request).items()
    }
    step = CELLS_PER_CHUNK // X.shape[1] + 1
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        fields = {role: column[rows].tolist() for role, column in columns.items()}
        lines = range(1, len(X) + 1)[rows]
        yield Chunk(lines, X[rows].take(order, axis=1).astype(np.float64), names, fields)


def _array(archive: Any, key: str) -> NDArray[Any]:
    try:
        return np.asarray(archive[key])
    except (ValueError, zipfile.BadZipFile, MemoryError, RuntimeError) as error:
        if "allow_pickle" in str(error):
            raise StreamRejectError(
                f"{key} holds Python objects, which are not safe to load; "
                f"save it as {key}.astype(str) or {key}.astype(float)"
            ) from None
        raise StreamRejectError(f"cannot read the array {key}: {error}") from None


def _column(archive: Any, key: str, length: int) -> NDArray[Any]:
    array = _array(archive, key)
    if array.shape not in ((length,), (length, 1)):
        raise StreamRejectError(f"{key} has shape {array.shape}, but X calls for {length} values")
    return array.ravel()
