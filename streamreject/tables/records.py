"""A table as a stream of records, for `run`. A bad row is one more record, not the end."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from pydantic_core import from_json, to_jsonable_python

from streamreject.atomic import PathLike
from streamreject.errors import StreamRejectError
from streamreject.tables.cells import as_text
from streamreject.tables.formats import read_chunks
from streamreject.tables.table import Chunk, Request

_RECORDS_PER_BATCH = 1024


def table_records(
    path: PathLike, feature_names: Sequence[str] | None
) -> Iterator[list[tuple[int, dict[str, Any]]]]:
    """Yield batches of (line number, record), with `features` as a list in the order given.

    A label becomes the record's `truth`. The record of a row that cannot be read holds the
    error in place of `features`, which the operator gives as the cause of its invalid outcome.
    """
    for chunk in read_chunks(path, Request(feature_names=feature_names)):
        rows = range(len(chunk.lines))
        for start in rows[::_RECORDS_PER_BATCH]:
            batch = rows[start : start + _RECORDS_PER_BATCH]
            yield [(chunk.lines[row], _record(chunk, row)) for row in batch]


def _record(chunk: Chunk, row: int) -> dict[str, Any]:
    record: dict[str, Any] = {}
    problem = chunk.problems.get(row)
    for role, key, convert in _FIELDS:
        if role in chunk.fields:
            try:
                if (value := convert(chunk.fields[role][row])) is not None:
                    record[key] = value
            except ValueError:
                problem = problem or f"{role} is not UTF-8 text"
    if problem:
        return record | {"features": StreamRejectError(problem)}
    record["features"] = chunk.X[row].tolist()
    return record


def _id(value: object) -> object:
    return value if isinstance(value, int) else as_text(value)


def _time(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    text = as_text(value)
    with suppress(ValueError, OverflowError):
        return round(float(text or ""))
    return text


def _meta(value: object) -> object:
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            return from_json(value, allow_inf_nan=False)
    return to_jsonable_python(value, serialize_unknown=True, inf_nan_mode="null")


# `truth` comes after `label`, so it wins in a table that has both.
_FIELDS = (
    ("id", "id", _id),
    ("source", "source", as_text),
    ("ts", "ts", _time),
    ("label", "truth", as_text),
    ("truth", "truth", as_text),
    ("predicted", "predicted", as_text),
    ("meta", "meta", _meta),
)
