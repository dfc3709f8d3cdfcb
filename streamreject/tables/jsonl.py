"""JSON Lines: flat objects, stream records with `features`, or pages of them."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from streamreject.errors import StreamRejectError
from streamreject.tables.columns import find_fields, match_features, plan_columns
from streamreject.tables.table import CELLS_PER_CHUNK, SAMPLED_ROWS, Chunk, Request, not_a_number
from streamreject.tables.text import NOT_UTF8, is_text, numbered_lines

Row = Mapping[str, Any]
_STATUSES = ("accepted", "rejected", "invalid")  # of an outcome


def read_jsonl(file: BinaryIO, request: Request) -> Iterator[Chunk]:
    return read_objects(_objects(file), request)


def _objects(file: BinaryIO) -> Iterator[tuple[int, Row | str]]:
    for number, line in numbered_lines(file):
        try:
            value = from_json(line) if is_text(line) else NOT_UTF8
        except ValueError as error:
            cause = str(error).replace("line 1 ", "")
            yield number, f"not JSON ({cause}); JSON Lines has one whole object on each line"
            continue
        if value is NOT_UTF8:
            yield number, NOT_UTF8
        elif not isinstance(value, dict):
            yield number, "expected one JSON object on each line"
        elif isinstance(glyphs := value.get("glyphs"), list):
            page = {key: item for key, item in value.items() if key != "glyphs"}
            for glyph in glyphs:
                yield number, page | (glyph if isinstance(glyph, dict) else {"features": glyph})
        else:
            yield number, value


def read_objects(objects: Iterable[tuple[int, Row | str]], request: Request) -> Iterator[Chunk]:
    """Read rows that each name their own columns. A string stands for an unreadable row."""
    objects = iter(objects)
    sample = list(islice(objects, SAMPLED_ROWS))
    reader = _RowReader(request, [row for _, row in sample if not isinstance(row, str)])
    rows: list[tuple[int, NDArray[np.float64], Row]] = []
    for number, row in chain(sample, objects):
        fields: Row = {}
        try:
            if isinstance(row, str):
                raise StreamRejectError(row)
            fields = reader.fields(row)
            rows.append((number, reader.vector(row), fields))
            problem = None
        except StreamRejectError as error:
            problem = str(error)
        if rows and (problem or len(rows) * len(rows[0][1]) >= CELLS_PER_CHUNK):
            yield _chunk(rows, reader.names)
            rows = []
        if problem:
            bad = _chunk([(number, np.zeros(0), fields)], None)
            bad.problems[0] = problem
            yield bad
    if rows:
        yield _chunk(rows, reader.names)


def _chunk(rows: list[tuple[int, NDArray[np.float64], Row]], names: list[str] | None) -> Chunk:
    lines, vectors, fields = zip(*rows, strict=True)
    roles = {role for row in fields for role in row}
    columns = {role: [row.get(role) for row in fields] for role in roles}
    return Chunk(lines, np.stack(vectors), names, columns)


class _RowReader:
    """Holds every row to the features of the request or, failing that, of the first row."""

    def __init__(self, request: Request, sample: list[Row]) -> None:
        self.request = request
        self._sample = sample
        self.names = list(request.feature_names) if request.feature_names else None
        self.width = len(self.names) if self.names else None
        self._find_fields = lru_cache(64)(lambda keys: find_fields(keys, request))
        self._keys: tuple[str, ...] | None = None
        self._feature_keys: list[str] = []

    def fields(self, row: Row) -> Row:
        keys = tuple(row)
        fields = {role: row[keys[at]] for role, at in self._find_fields(keys).items()}
        if row.get("status") in _STATUSES and self.request.label == "label":
            fields["label"] = fields.get("truth")  # an outcome's label is the model's guess
        return fields

    def vector(self, row: Row) -> NDArray[np.float64]:
        values = row.get("features", row)
        if isinstance(values, Mapping):
            values = self._by_name(values, flat=values is row)
        elif isinstance(values, str):
            try:
                values = np.frombuffer(base64.b64decode(values, validate=True), "<f4")
            except ValueError:
                raise StreamRejectError("features is not base64 of float32 values") from None
        if not isinstance(values, list | np.ndarray) or not len(values):
            raise StreamRejectError("features is not a list of numbers")
        if self.width not in (None, len(values)):
            raise StreamRejectError(f"expected {self.width} features, found {len(values)}")
        vector = _floats(values)
        if vector is None:
            column = next(at for at, value in enumerate(values) if _floats([value]) is None)
            raise StreamRejectError(not_a_number(self.names, column, values[column]))
        self.width = len(vector)
        return vector

    def _by_name(self, values: Row, flat: bool) -> list[Any]:
        keys = tuple(values)
        if keys != self._keys:
            found = list(keys)
            if flat:
                request = Request(self.request.label, self.request.group, self.names)
                layout = plan_columns(keys, request, lambda at: self._holds_words(keys[at]))
                found = [keys[at] for at in layout.features]
            names = [key.strip() for key in found]
            order = match_features(names, len(names), self.names)
            self._keys, self._feature_keys = keys, [found[at] for at in order]
            if self.names is None and self.width in (None, len(names)):
                self.names = names
        return [values[key] for key in self._feature_keys]

    def _holds_words(self, key: str) -> bool:
        values = [row[key] for row in self._sample if row.get(key) is not None]
        return bool(values) and all(_floats([value]) is None for value in values)


def _floats(values: Any) -> NDArray[np.float64] | None:
    try:
        vector = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
    return vector if vector.ndim == 1 else None
