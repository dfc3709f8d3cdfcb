"""Windows by event time: when they close, and where records with a wrong time go."""

from dataclasses import dataclass, field
from functools import reduce
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from streamreject.monitor import counts
from streamreject.monitor.events import Window
from streamreject.monitor.panes import NEVER, Panes
from streamreject.monitor.records import Ints, Names, Records
from streamreject.monitor.settings import MAX_SLIDES
from streamreject.monitor.tally import NO_TIME

WITNESSES = 5
"""The clock reaches a time only once this many messages in a row have."""
ABSURD = 3_600_000
"""Milliseconds beyond the lateness by which a time must be off to be disbelieved."""
REWIND_AFTER = 1000
"""This many absurdly late records in a row mean that the clock is what is wrong."""
_MAX_OPEN = MAX_SLIDES + 30
_FARTHEST = 2**60


@dataclass
class EventClock:
    """The stream's own idea of the time. The panes that it has not passed are open."""

    now: int = NEVER
    recent: list[int] = field(default_factory=lambda: [NEVER] * WITNESSES)
    """The times of the latest messages."""
    last_message: tuple[int, int, int] = (-1, -1, NEVER)
    """Its place, offset and time: a page's glyphs are one witness, even across tallies."""
    behind: int = 0
    """How many records in a row have been absurdly late."""

    def fold(self, panes: Panes, records: Records, names: Names) -> list[Window]:
        timed = records.tally.time != NO_TIME
        times = np.where(timed, records.tally.time.clip(-_FARTHEST, _FARTHEST), NEVER)
        columns, witness = counts.columns_of(records), self._witnesses(records, times)
        windows, done = [], 0
        while done < len(times):
            clocks = self._clocks(times[done:], witness[done:])
            stop = done + self._until_rewind(times[done:], clocks, panes)
            part = slice(done, stop)
            windows += self._count(
                panes,
                times[part],
                clocks[: stop - done + 1],
                records.row[part],
                columns[:, part],
                records.start + done,
                names,
            )
            self.now = int(clocks[stop - done])
            self.recent = (self.recent + times[part][witness[part]][-WITNESSES:].tolist())[
                -WITNESSES:
            ]
            if self.behind == REWIND_AFTER:
                windows += panes.drain(records.start + stop, names)
                self.now, self.behind, panes.edge = NEVER, 0, NEVER
            done = stop
        return windows

    def idle(self, panes: Panes, silence: int, position: int, names: Names) -> list[Window]:
        """Let the time pass that has gone by without a record.

        It closes only windows that hold records, so a paused backfill resumes where it was.
        """
        _, size, slide, lateness = panes.shape
        windows = []
        if times := [time for time in self.recent if time != NEVER]:
            latest = median_low(times)
            self._gather(panes, max(latest // slide, panes.edge))
            edge = min((latest + silence - lateness) // slide, latest // slide + 1)
            windows += panes.close_before(edge, position, names)
        if silence >= size + lateness:
            windows += self.finish(panes, position, names)
        return windows

    def finish(self, panes: Panes, position: int, names: Names) -> list[Window]:
        if self.recent[-1] != NEVER:
            self._gather(panes, max(self.recent[-1] // panes.shape.slide, panes.edge))
        elif NEVER in panes.tables:
            window = panes.window(panes.tables.pop(NEVER), 0, position, names, partial=True)
            window["start"] = window["end"] = None
            return [window]
        return panes.drain(position, names)

    def _witnesses(self, records: Records, times: Ints) -> NDArray[np.bool_]:
        """Which records begin a message that has a time."""
        message = np.empty((3, len(times) + 1), np.int64)
        message[:, 0], message[:, 1:] = (
            self.last_message,
            (records.place, records.tally.offset, times),
        )
        place, offset, time = message[:, -1].tolist()
        self.last_message = place, offset, time
        begins: NDArray[np.bool_] = (message[:, 1:] != message[:, :-1]).any(0) & (times != NEVER)
        return begins

    def _clocks(self, times: Ints, witness: NDArray[np.bool_]) -> Ints:
        """The clock before each record, and after the last."""
        seen = np.concatenate([self.recent[1:], times[witness]])
        n = len(seen) - WITNESSES + 1
        clocks = np.full(len(times) + 1, self.now)
        clocks[1:][witness] = reduce(np.minimum, (seen[i : i + n] for i in range(WITNESSES)))
        return np.maximum.accumulate(clocks)

    def _until_rewind(self, times: Ints, clocks: Ints, panes: Panes) -> int:
        """How many records come before the clock must be set back: all, as a rule."""
        timed = times != NEVER
        behind = timed & (times < clocks[:-1] - panes.shape.size - panes.shape.lateness - ABSURD)
        so_far = self.behind + behind.cumsum()
        in_a_row = so_far - np.maximum.accumulate(np.where(timed & ~behind, so_far, 0))
        enough = (in_a_row == REWIND_AFTER).nonzero()[0]
        n = int(enough[0]) + 1 if len(enough) else len(times)
        self.behind = int(in_a_row[n - 1])
        return n

    def _count(
        self,
        panes: Panes,
        times: Ints,
        clocks: Ints,
        rows: Ints,
        columns: Ints,
        start: int,
        names: Names,
    ) -> list[Window]:
        _, _, slide, lateness = panes.shape
        started = clocks != NEVER
        edges = np.maximum(np.where(started, (clocks - lateness) // slide, NEVER), panes.edge)
        current = np.maximum(np.where(started, clocks // slide, NEVER), edges)
        late = times // slide < edges[:-1]
        remark = np.where(
            times == NEVER, counts.UNTIMED, np.where(late, counts.LATE, counts.UNUSED)
        )
        targets = np.where(remark == counts.UNUSED, times // slide, current[:-1])
        columns = np.vstack([columns, remark])
        counted = 0

        def count_until(stop: int) -> None:
            nonlocal counted
            for pane in set(targets[counted:stop].tolist()):
                chosen = counted + (targets[counted:stop] == pane).nonzero()[0]
                panes.add(pane, counts.count(rows[chosen], columns[:, chosen], names))
            counted = stop

        # Only a record that opens a pane or moves the edge needs a step of its own.
        steps = edges[1:] != edges[:-1]
        steps[0] = True
        steps[1:] |= (targets[1:] != targets[:-1]) | steps[:-1]
        at = steps.nonzero()[0]
        windows = []
        for i, pane, edge in zip(
            at.tolist(), targets[at].tolist(), edges[at + 1].tolist(), strict=True
        ):
            if pane not in panes.tables:
                count_until(i + 1)
                self._gather(panes, pane)
            if edge > panes.edge:
                count_until(i + 1)
                self._gather(panes, int(current[i + 1]), strays=False)
                windows += panes.close_before(edge, start + i + 1, names)
        count_until(len(times))
        return windows

    @staticmethod
    def _gather(panes: Panes, into: int, strays: bool = True) -> None:
        """Move to a pane the records that have no time yet, and those absurdly far ahead of it."""
        if into == NEVER:
            return
        if NEVER in panes.tables:
            panes.add(into, panes.tables.pop(NEVER))
        horizon = into + 1 + (panes.shape.lateness + ABSURD) // panes.shape.slide
        for pane in sorted(panes.tables, reverse=True) if strays else ():
            if pane <= into or (pane <= horizon and len(panes.tables) <= _MAX_OPEN):
                return
            table = panes.tables.pop(pane)
            table[:, counts.EARLY] = table[:, : counts.TYPICAL].sum(1) - table[:, counts.UNTIMED]
            panes.add(into, table)
