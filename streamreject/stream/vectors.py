"""Reading the feature lists of many JSON messages at once.

Digits are nearly all of a message. simdjson turns them into an array with no Python float in
between, and leaves a short rest for the parser to validate as usual.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import simdjson

from streamreject import limits

MARK = [secrets.randbits(40)]
"""Stands where a list was lifted out. It is random, so that no message can hold it."""

_GROUP_BYTES = 2**16  # stays in the cache, and one odd message holds up few others
_GROUP_OBJECTS = 64


class Lifted(NamedTuple):
    rests: list[bytes]
    """The messages, with MARK for each list."""
    rows: Any
    """The lists in order, as a buffer of float64."""
    n_rows: int


class Lifter:
    """It goes by the key alone, so callers must check that each MARK is some glyph's features."""

    def __init__(self, n_features: int, fields: Mapping[str, str]) -> None:
        self._n_features = n_features
        meta, *paths = (fields.get(name, name) + "." for name in ("meta", "features", "glyphs"))
        self._meta_holds_features = any(path.startswith(meta) for path in paths)
        self._key = b'"%b":' % paths[0].split(".")[-2].encode()
        self._stand_in = b"%b[%d]" % (self._key, MARK[0])

    def groups(self, values: Sequence[Any]) -> Iterator[tuple[Sequence[Any], Lifted | None]]:
        """A few messages at a time, with their lists if all have the right length."""
        if self._meta_holds_features or not _are_texts(values):
            remaining = iter(values)  # a lazy sequence builds each message once
            while objects := list(islice(remaining, _GROUP_OBJECTS)):
                yield objects, None
            return
        parser = simdjson.Parser()
        step = _GROUP_BYTES * len(values) // (sum(map(len, values)) + 1) + 1
        for start in range(0, len(values), step):
            group = values[start : start + step]
            try:
                lifted = self._lift(group, parser)
            except (ValueError, TypeError, RuntimeError):  # the parser will name the cause
                lifted = None
            yield group, lifted

    def _lift(self, group: Sequence[Any], parser: simdjson.Parser) -> Lifted | None:
        if max(map(len, group)) > limits.MESSAGE_BYTES:
            return None
        text = "\0".join(group).encode() if type(group[0]) is str else b"\0".join(group)
        others, lists = self._cut(text)
        rests = self._stand_in.join(others).split(b"\0")  # which is never part of JSON
        rows: Any = parser.parse(b"[%b]" % b",".join(lists))
        if len(rests) != len(group) or set(map(len, rows)) != {self._n_features}:
            return None
        return Lifted(rests, rows.as_buffer(of_type="d"), len(lists))

    def _cut(self, text: bytes) -> tuple[list[bytes], list[bytes]]:
        """What lies from each key to the next closing bracket, and the text around that."""
        others, lists, position = [], [], 0
        find, key, skip = text.find, self._key, len(self._key)
        while (start := find(key, position)) >= 0 and (end := find(b"]", start) + 1):
            others.append(text[position:start])
            lists.append(text[start + skip : end])
            position = end
        return [*others, text[position:]], lists


def _are_texts(values: Sequence[Any]) -> bool:
    return isinstance(values, list | tuple) and set(map(type, values)) in ({bytes}, {str})
