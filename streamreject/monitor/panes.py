"""Windows as sums of panes. A pane is one slide long, so each record is counted only once."""

from dataclasses import dataclass, field
from typing import cast

import numpy as np

from streamreject.monitor import counts
from streamreject.monitor.events import Window
from streamreject.monitor.records import FIRST_SOURCE, UNTRACKED, Ints, Names, Records
from streamreject.monitor.settings import Shape
from streamreject.monitor.stored import Table

NEVER = -(2**62)
"""Before any time or pane, with room to subtract from."""


@dataclass
class Panes:
    """Pane k holds the positions or times from k slides up to k + 1 slides."""

    shape: Shape
    tables: dict[int, Table] = field(default_factory=dict)
    edge: int = NEVER
    """The panes before this one are closed."""

    @property
    def per_window(self) -> int:
        return self.shape.size // self.shape.slide

    def add(self, pane: int, table: Ints) -> None:
        self.tables[pane] = (
            counts.total([self.tables[pane], table]) if pane in self.tables else table
        )

    def close_before(self, edge: int, position: int, names: Names) -> list[Window]:
        """Emit the windows that end at or before `edge` and hold any record."""
        if edge <= self.edge:
            return []
        windows = self._windows(edge, position, names, unfinished=False)
        self.tables = {k: table for k, table in self.tables.items() if k + self.per_window > edge}
        self.edge = edge
        return windows

    def drain(self, position: int, names: Names) -> list[Window]:
        """Emit whatever has not been emitted. Records that follow start afresh."""
        if not self.tables:
            return []
        windows = self._windows(max(self.tables) + 1, position, names, unfinished=True)
        self.tables = {}
        return windows

    def rows_in_use(self) -> set[int]:
        return {row for table in self.tables.values() for row in _rows(table).tolist()}

    def window(self, table: Ints, end: int, position: int, names: Names, partial: bool) -> Window:
        by_time, size, slide, _ = self.shape
        overall = counts.figures(table.sum(0).tolist(), names.classes, by_time)
        start, end = end * slide - size, end * slide
        if not by_time:
            start, end, partial = position - overall["count"], position, overall["count"] < size
        heading = {
            "type": "window",
            "position": position,
            "by": "time" if by_time else "count",
            "start": start,
            "end": end,
            "sliding": slide < size,
            "partial": partial,
            "model": names.model,
        }
        window = cast(Window, heading | overall | {"sources": {}})
        rows = _rows(table[UNTRACKED:]) + UNTRACKED
        for row, cells in zip(rows.tolist(), table[rows].tolist(), strict=True):
            figures = counts.figures(cells, names.classes, by_time)
            if row >= FIRST_SOURCE:
                window["sources"][names.sources[row] or ""] = figures
            else:
                window["other_sources"] = figures
        return window

    def _windows(self, edge: int, position: int, names: Names, unfinished: bool) -> list[Window]:
        reach = self.per_window
        ends = {
            end
            for pane in self.tables
            for end in range(max(pane, self.edge) + 1, min(pane + reach, edge) + 1)
        }
        windows = []
        for end in sorted(ends):
            inside = [table for pane, table in self.tables.items() if end - reach <= pane < end]
            windows.append(self.window(counts.total(inside), end, position, names, unfinished))
        return windows


def _rows(table: Ints) -> Ints:
    return np.flatnonzero(table.any(1))


def fold_by_count(panes: Panes, records: Records, names: Names) -> list[Window]:
    slide, columns = panes.shape.slide, counts.columns_of(records)
    windows, done = [], 0
    while done < len(records.row):
        pane = (records.start + done) // slide
        stop = min((pane + 1) * slide - records.start, len(records.row))
        panes.add(pane, counts.count(records.row[done:stop], columns[:, done:stop], names))
        position, done = records.start + stop, stop
        if position % slide == 0:
            windows += panes.close_before(pane + 1, position, names)
    return windows
