"""Whole tables, for training and evaluation. The first bad row stops the reading."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from streamreject.atomic import PathLike
from streamreject.engine.features import default_names
from streamreject.errors import StreamRejectError
from streamreject.tables.cells import as_text
from streamreject.tables.columns import fold, match_features
from streamreject.tables.formats import locate, read_chunks
from streamreject.tables.table import GARBAGE, Chunk, Request, Table

log = logging.getLogger(__name__)

_ROWS_TO_TELL_A_COUNTER = 20


def read_table(
    paths: PathLike | Iterable[PathLike],
    *,
    label: str = "label",
    group: str | None = None,
    feature_names: Sequence[str] | None = None,
) -> Table:
    """Read one table, or several joined by feature name.

    `label` and `group` name columns; the group defaults to `writer`, else `document`. With
    `feature_names`, those features are returned in that order and other columns are ignored. The
    names x0, x1, ... of an unnamed model also match a table with other names, by position.
    """
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not files:
        raise StreamRejectError("no table was given")
    request = Request(label, group, None if feature_names is None else tuple(feature_names))
    tables = [_read_one(path, request) for path in files]
    return tables[0] if len(tables) == 1 else _join(files, tables)


def is_collected(path: PathLike) -> bool:
    """Whether a file is a table that `collect` wrote, and so may hold somebody's labelling."""
    try:
        return any("collected" in chunk.fields for chunk in islice(read_chunks(path, Request()), 1))
    except StreamRejectError:
        return False


def _read_one(path: PathLike, request: Request) -> Table:
    chunks = []
    for chunk in read_chunks(path, request):
        if chunk.problems:
            row = min(chunk.problems)
            raise StreamRejectError(f"{locate(path, chunk.lines[row])}: {chunk.problems[row]}")
        chunks.append(chunk)
    if not chunks:
        raise StreamRejectError(f"{path}: the table has no rows")
    try:
        texts = {role: _texts(chunks, role) for role in ("label", "group", "predicted", "id")}
        marks = _texts(chunks, "collected")
    except UnicodeDecodeError:
        raise StreamRejectError(f"{path}: a label or an id is not UTF-8 text") from None
    if (labels := texts["label"]) is not None:
        labels[[text is not None and fold(text) == GARBAGE for text in labels]] = GARBAGE
    elif request.label != "label":
        raise StreamRejectError(f"{path}: there is no column {request.label!r}")
    collected = [
        fold(mark or "no") not in ("no", "false", "0") for mark in (() if marks is None else marks)
    ]
    if request.group is not None and texts["group"] is None and not any(collected):
        raise StreamRejectError(f"{path}: there is no column {request.group!r}")
    names = request.feature_names or chunks[0].feature_names
    table = Table(
        np.concatenate([chunk.X for chunk in chunks]),
        None if names is None else tuple(names),
        labels,
        texts["group"],
        texts["predicted"],
        texts["id"],
        np.array(collected, bool),
    )
    if len(table) > 3 and table.X[-1].any() and _ends_in_totals(table.X):
        place = locate(path, chunks[-1].lines[-1])
        raise StreamRejectError(f"{place}: this row is the total of those above; remove it")
    if request.feature_names is None:
        _refuse_row_counter(path, table)
    return table


def _texts(chunks: Sequence[Chunk], role: str) -> NDArray[np.object_] | None:
    if not any(role in chunk.fields for chunk in chunks):
        return None
    columns = (chunk.fields.get(role) or [None] * len(chunk.lines) for chunk in chunks)
    return np.array([as_text(value) for column in columns for value in column], object)


def _ends_in_totals(X: NDArray[np.float64]) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.allclose(X[-1], X[:-1].sum(axis=0), rtol=1e-6, atol=0))


def _refuse_row_counter(path: PathLike, table: Table) -> None:
    """An index under a name of its own would tell the classes of a sorted table apart."""
    if table.feature_names is None or len(table) < _ROWS_TO_TELL_A_COUNTER:
        return
    for at in np.flatnonzero(np.ptp(table.X, axis=0) == len(table) - 1):
        if (np.diff(np.sort(table.X[:, at])) == 1).all():
            raise StreamRejectError(
                f"{path}: column {table.feature_names[at]!r} numbers the rows, so it is no "
                "feature; name it 'id' or remove it"
            )


def _join(paths: Sequence[PathLike], tables: Sequence[Table]) -> Table:
    # Real names say more than x0, x1, ..., which in turn fix an order that no names leave open.
    unnamed = default_names(tables[0].X.shape[1])
    named = [table.feature_names for table in tables if table.feature_names]
    real = (own for own in named if len(own) == len(unnamed) and set(own) != set(unnamed))
    names = next(real, unnamed)
    aligned = []
    for path, table in zip(paths, tables, strict=True):
        own = table.feature_names
        by_position = own is not None and set(own) == set(unnamed)
        try:
            order = match_features(own, table.X.shape[1], unnamed if by_position else names)
            if own and (extra := set(range(len(own))) - set(order)):
                raise StreamRejectError(f"extra feature {own[min(extra)]!r}")
            if table.labels is None and any(other.labels is not None for other in tables):
                raise StreamRejectError("there is no label column")
        except StreamRejectError as error:
            raise StreamRejectError(f"{path} does not fit the other tables: {error}") from None
        if table.labels is not None and not any(table.labels):
            log.warning("%s: no row is labelled; were the labels saved?", path)
        aligned.append(replace(table, X=table.X.take(order, axis=1)))

    def joined(column: str) -> NDArray[np.object_] | None:
        if all(getattr(table, column) is None for table in tables):
            return None
        parts = [(getattr(table, column), len(table)) for table in tables]
        return np.concatenate([np.full(n, None) if part is None else part for part, n in parts])

    return Table(
        np.concatenate([table.X for table in aligned]),
        names if named else None,
        joined("labels"),
        joined("groups"),
        joined("predicted"),
        joined("ids"),
        np.concatenate([table.collected for table in tables]),
    )
