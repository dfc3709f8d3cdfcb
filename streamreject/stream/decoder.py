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


@dataclass(slots=True)
class Decoded:
    """`glyphs`, `message_of` and the rows of `X` run in parallel."""

    glyphs: list[Parsed]
    """Records without their features. One with an `error` has a row of zeros."""
    message_of: list[int]
    X: Floats
    pages: dict[int, tuple[Parsed, slice]]
    """By message: a page's envelope and its glyphs' rows."""


class Decoder:
    def __init__(self, feature_names: Sequence[str], fields: Mapping[str, str]) -> None:
        self._names = feature_names
        self._surplus = surplus_name(feature_names)
        self._parse = Parser(feature_names, fields).parse
        self._pack = struct.Struct(f"{len(feature_names)}d").pack
        self._in_order = itemgetter(*feature_names, feature_names[0])  # always gives a tuple
        self._zeros = bytes(8 * len(feature_names))

    def decode(self, values: Sequence[Any]) -> Decoded:
        if self._is_matrix(values):
            X = np.array(values, dtype=np.float64)
            decoded = Decoded([{} for _ in range(len(X))], list(range(len(X))), X, {})
        else:
            decoded = self._decode_each(values)
        finite = np.isfinite(decoded.X)
        if not finite.all():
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
        glyphs: list[Parsed] = []
        message_of: list[int] = []
        rows: list[bytes] = []
        pages = {}
        for index, value in enumerate(values):
            message = self._parse(value)
            if "glyphs" not in message:
                glyphs.append(message)
                message_of.append(index)
                rows.append(self._take_row(message))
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
            rows += map(self._take_row, page)
        X = np.frombuffer(bytearray().join(rows)).reshape(len(rows), len(self._names))
        return Decoded(glyphs, message_of, X, pages)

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
                with np.errstate(invalid="ignore"):
                    return np.frombuffer(features, "<f4").astype(np.float64).tobytes()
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
