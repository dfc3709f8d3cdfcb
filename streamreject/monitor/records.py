"""Tallies in the monitor's own numbering, which outlasts batches and models."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamreject.monitor.tally import NO_SOURCE, Tally

Ints = NDArray[np.int64]

UNNAMED, UNTRACKED, FIRST_SOURCE = range(3)
"""Source rows: records without a source, those past the cap, then one row a tracked source."""


class Records(NamedTuple):
    """A run of records from one model. The arrays index the lists of `Names`."""

    tally: Tally
    start: int
    """How many records came before."""
    row: Ints
    nearest: Ints
    place: Ints


@dataclass
class Names:
    sources: list[str | None] = field(default_factory=lambda: [None] * FIRST_SOURCE)
    """By row; None where a row holds no source."""
    classes: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    model: str = ""

    def __post_init__(self) -> None:
        self._rows = {name: row for row, name in enumerate(self.sources) if name is not None}
        self._classes = {name: index for index, name in enumerate(self.classes)}
        self._places = {name: index for index, name in enumerate(self.places)}

    def number(self, tally: Tally, start: int, max_sources: int) -> Records:
        self.model = tally.model
        self._admit(tally, max_sources)
        rows = [self._rows.get(name, UNTRACKED) for name in tally.sources]
        classes = _numbers(tally.classes, self.classes, self._classes)
        places = _numbers(tally.places, self.places, self._places)
        # The entry appended to a list is where the index -1 lands.
        row = np.array([*rows, UNNAMED])[tally.source]
        nearest = np.array([*classes, -1])[tally.nearest]
        return Records(tally, start, row, nearest, np.array(places)[tally.place])

    def is_full(self, max_sources: int) -> bool:
        return len(self._rows) >= max_sources

    def release(self, row: int) -> None:
        self._rows.pop(self.sources[row] or "")
        self.sources[row] = None

    def _admit(self, tally: Tally, max_sources: int) -> None:
        """Track new sources while there is room, in the order in which they appear."""
        if self.is_full(max_sources) or all(name in self._rows for name in tally.sources):
            return
        for index in dict.fromkeys(tally.source.tolist()):
            if index != NO_SOURCE and (name := tally.sources[index]) not in self._rows:
                if len(self.sources) == FIRST_SOURCE + len(self._rows):
                    self.sources.append(None)
                self._rows[name] = self.sources.index(None, FIRST_SOURCE)
                self.sources[self._rows[name]] = name
                if self.is_full(max_sources):
                    return


def _numbers(names: Sequence[str], known: list[str], numbers: dict[str, int]) -> list[int]:
    for name in names:
        if name not in numbers:
            numbers[name] = len(known)
            known.append(name)
    return [numbers[name] for name in names]


_ARRAYS = [column.name for column in fields(Tally) if "ndarray" in str(column.type).lower()]


def part_of(tally: Tally, start: int, stop: int) -> Tally:
    if start == 0 and stop >= len(tally):
        return tally
    return replace(tally, **{name: getattr(tally, name)[start:stop] for name in _ARRAYS})


def joined(tallies: Sequence[Tally]) -> Tally:
    """One tally for several of the same model. Its sources and places may repeat."""
    if len(tallies) == 1:
        return tallies[0]
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(tally, name) for tally in tallies]) for name in _ARRAYS
    }
    lengths = [len(tally) for tally in tallies]
    for column, table in (("source", "sources"), ("place", "places")):
        names = [getattr(tally, table) for tally in tallies]
        shift = np.repeat(np.cumsum([0, *map(len, names[:-1])], dtype=np.int32), lengths)
        columns[column] += np.where(columns[column] >= 0, shift, 0)
        columns[table] = tuple(chain.from_iterable(names))
    return replace(tallies[0], **columns)
