"""The latest flagged records, from which an alert says where to look."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from streamreject.monitor.events import Range
from streamreject.monitor.records import Ints, Names, Records
from streamreject.monitor.stored import Table

KEPT = 4096
POSITION, TIME, ROW, NEAREST, PLACE, OFFSET = range(6)


@dataclass
class Trail:
    entries: Table = field(default_factory=lambda: np.zeros((0, 6), np.int64))

    def extend(self, records: Records, flagged: Ints) -> None:
        """Add the records at these indices. Only now do older ones drop off."""
        if len(flagged):
            tally = records.tally
            columns = (tally.time, records.row, records.nearest, records.place, tally.offset)
            new = np.array([records.start + flagged + 1, *(column[flagged] for column in columns)])
            self.entries = np.concatenate([self.entries[-KEPT:], new.T])

    def latest(self, position: int, row: int | None) -> Ints:
        """What was kept when the monitor stood at `position`, of one source or of all."""
        stop = self.entries[:, POSITION].searchsorted(position, "right")
        return _of_source(self.entries[max(stop - KEPT, 0) : stop], row)

    def between(self, after: int, until: int, row: int | None) -> Ints:
        start, stop = self.entries[:, POSITION].searchsorted([after, until], "right")
        return _of_source(self.entries[start:stop], row)


@dataclass
class Involved:
    """Whose records an incident's are, what they resemble and where they lie."""

    until: int = 0
    """The position up to which the trail has been read."""
    sources: Counter[str] = field(default_factory=Counter)
    classes: Counter[str] = field(default_factory=Counter)
    offsets: dict[str, tuple[int, int]] = field(default_factory=dict)

    def add(self, entries: Ints, until: int, names: Names) -> None:
        self.until = until
        if not len(entries):
            return
        for source, n in zip(names.sources, np.bincount(entries[:, ROW]).tolist(), strict=False):
            if n and source is not None:
                self.sources[source] += n
        by_class = np.bincount(entries[:, NEAREST] + 1)[1:].tolist()  # invalid records have -1
        for label, n in zip(names.classes, by_class, strict=False):
            if n:
                self.classes[label] += n
        for place in set(entries[:, PLACE].tolist()):
            offsets = entries[entries[:, PLACE] == place, OFFSET]
            ends = (
                int(offsets.min()),
                int(offsets.max()),
                *self.offsets.get(names.places[place], ()),
            )
            self.offsets[names.places[place]] = min(ends), max(ends)

    def ranges(self) -> list[Range]:
        return [
            {"place": place, "first": first, "last": last}
            for place, (first, last) in sorted(self.offsets.items())
        ]


def largest(counts: Counter[str], n: int = 5) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:n])


def _of_source(entries: Ints, row: int | None) -> Ints:
    return entries if row is None else entries[entries[:, ROW] == row]
