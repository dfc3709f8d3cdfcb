"""A batch of messages to one matrix, with a row for each glyph."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from streamreject.engine.features import (
    describe_length,
    describe_missing,
    describe_surplus,
    surplus_name,
)
from streamreject.engine.part import Floats
from streamreject.stream.parser import Parsed, Parser
from streamreject.stream.vectors import MARK, Lifted, Lifter


@dataclass(slots=True)
class Decoded:
    """`glyphs`, `message_of` and the rows of `X` run in parallel."""

    glyphs: list[Parsed]
    """Records without their features. One with an `error` has a row of zeros."""
    message_of: list[int]
    X: Floats
    pages: dict[int, tuple[Parsed, slice]]
    """By message: a page's envelope and its glyphs' rows."""
    fields: set[str]
    """Those that any glyph has. Most streams use few, and the others then cost no pass."""

    def column(self, field: str) -> list[Any]:
        if field not in self.fields:
            return [None] * len(self.glyphs)
        return [glyph.get(field) for glyph in self.glyphs]


class Decoder:
    def __init__(self, feature_names: Sequence[str], fields: Mapping[str, str]) -> None:
        self._names = feature_names
        self._surplus = surplus_name(feature_names)
        self._parse = Parser(feature_names, fields).parse
        self._lifter = Lifter(len(feature_names), fields)
        self._pack = struct.Struct(f"{len(feature_names)}d").pack
        self._unpack_float32 = struct.Struct(f"<{len(feature_names)}f").unpack
        self._in_order = itemgetter(*feature_names, feature_names[0])  # always gives a tuple
        self._zeros = bytes(8 * len(feature_names))

    def decode(self, values: Sequence[Any]) -> Decoded:
        if self._is_matrix(values):
            X = np.array(values, dtype=np.float64)
            decoded = Decoded([{} for _ in range(len(X))], list(range(len(X))), X, {}, set())
        else:
            decoded = self._decode_each(values)
        finite = np.isfinite(decoded.X)
        if not finite.all():
            decoded.fields.add("error")
            for row in np.flatnonzero(~finite.all(axis=1)):
                column = int(finite[row].argmin())
                cause = "NaN" if np.isnan(decoded.X[row, column]) else "infinite"
                decoded.glyphs[row]["error"] = f"features: {self._names[column]!r} is {cause}"
                decoded.X[row] = 0
        return decoded

    def _is_matrix(self, values: Any) -> bool:
        return (
            isinstance(values, np.ndarray)
            and values.dtype.kind in "iuf"
            and values.shape[1:] == (len(self._names),)
        )

    def _decode_each(self, values: Sequence[Any]) -> Decoded:
        messages: list[Parsed] = []
        rows: list[Any] = []
        for group, lifted in self._lifter.groups(values):
            if lifted and (parsed := self._parse_rests(lifted)):
                rows.append(lifted.rows)
            else:
                parsed = list(map(self._parse, group))
                rows += map(self._take_row, _glyphs_of(parsed))
            messages += parsed
        X = np.frombuffer(bytearray().join(rows)).reshape(-1, len(self._names))
        return _flattened(messages, X)

    def _parse_rests(self, lifted: Lifted) -> list[Parsed] | None:
        """None unless the lifted rows are exactly these messages' glyphs."""
        parsed = list(map(self._parse, lifted.rests))
        features = [glyph.pop("features", None) for glyph in _glyphs_of(parsed)]
        return parsed if features == [MARK] * lifted.n_rows else None

    def _take_row(self, record: Parsed) -> bytes:
        """Move a record's features out as float64 bytes, or else give it an error."""
        features = record.pop("features", None)
        try:
            if type(features) is list:
                return self._pack(*features)
            if features is None:
                return self._zeros
            if type(features) is dict:
                row = self._pack(*self._in_order(features)[:-1])
                if not self._surplus or self._surplus not in features:
                    return row
                cause = describe_surplus(self._surplus)
            elif len(features) == 4 * len(self._names):
                return self._pack(*self._unpack_float32(features))
            else:
                cause = (
                    f"base64 of {len(features)} bytes, expected {len(self._names)} float32 values"
                )
        except struct.error:
            cause = describe_length(len(self._names), len(features))
        except KeyError:
            cause = describe_missing([name for name in self._names if name not in features])
        record["error"] = f"features: {cause}"
        record["misfit"] = True
        return self._zeros


def _glyphs_of(messages: list[Parsed]) -> list[Parsed]:
    return [glyph for message in messages for glyph in message.get("glyphs") or (message,)]


def _flattened(messages: list[Parsed], X: Floats) -> Decoded:
    fields = set[str]().union(*messages)
    if "glyphs" not in fields:
        return Decoded(messages, list(range(len(messages))), X, {}, fields)
    glyphs: list[Parsed] = []
    message_of: list[int] = []
    pages = {}
    for index, message in enumerate(messages):
        if "glyphs" not in message:
            glyphs.append(message)
            message_of.append(index)
            continue
        page = message.pop("glyphs")
        pages[index] = (message, slice(len(glyphs), len(glyphs) + len(page)))
        for name in ("source", "ts"):
            if message.get(name) is not None:
                for glyph in page:
                    if glyph.get(name) is None:
                        glyph[name] = message[name]
        glyphs += page
        message_of += [index] * len(page)
    return Decoded(glyphs, message_of, X, pages, set[str]().union(*glyphs))
