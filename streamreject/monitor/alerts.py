"""One kind of alert: a watch on the whole stream, one on each source, and their incidents."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreject.monitor import trail
from streamreject.monitor.detectors import BLOCK
from streamreject.monitor.events import Alert, AlertKind
from streamreject.monitor.records import FIRST_SOURCE, UNNAMED, UNTRACKED, Ints, Names, Records
from streamreject.monitor.tally import NO_TIME
from streamreject.monitor.trail import Involved, Trail
from streamreject.monitor.watch import Rise, Watch

WHOLE = -1
"""Stands for the whole stream where a source's row is expected."""


@dataclass(slots=True)
class Stream:
    """The whole stream, or one source's part of it."""

    watch: Watch = field(default_factory=Watch)
    seen: int = 0
    """Records in the block that is filling."""
    flagged: int = 0


@dataclass
class Incident:
    firing: Alert
    involved: Involved


@dataclass
class Alerts:
    kind: AlertKind
    by_source: bool
    streams: dict[int, Stream] = field(default_factory=dict)
    incidents: dict[int, Incident] = field(default_factory=dict)
    trail: Trail = field(default_factory=Trail)

    def fold(
        self,
        records: Records,
        watched: Ints,
        flags: NDArray[np.bool_],
        ceiling: float,
        detector: Any,
        names: Names,
    ) -> list[Alert]:
        """`flags` marks the records that raise the rate, `watched` indexes those it is out of."""
        self.trail.extend(records, flags.nonzero()[0])
        alerts = []
        for index, row, count in self._blocks(records, watched, flags, names):
            watch = self.streams[row].watch
            if not watch.add(count, ceiling):
                continue
            position, alert = records.start + index + 1, None
            if row in self.incidents:
                if (rate := watch.recovered(ceiling)) is not None:
                    alert = self._resolve(row, rate, position, names)
            elif rise := watch.risen(ceiling, detector):
                alert = self._fire(row, rise, position, names)
            if alert:
                alert["time"] = _time(records.tally.time[index])
                alert["ceiling"], alert["model"] = round(ceiling, 6), names.model
                alerts.append(deepcopy(alert))
        for row in self.incidents:
            self._follow(row, records.start + len(flags), names)
        return alerts

    def resolve_silent(self, heard: set[int], position: int, names: Names) -> list[Alert]:
        """End the incidents of sources that have stopped sending, which could never recover."""
        alerts = []
        for row in sorted(self.incidents.keys() - heard - {WHOLE}):
            self.streams[row].watch.close(0)
            alerts.append(self._resolve(row, None, position, names))
            alerts[-1]["time"], alerts[-1]["model"] = None, names.model
        return alerts

    def release(self, row: int) -> None:
        """Free a source's row for another."""
        self.streams.pop(row, None)
        rows = self.trail.entries[:, trail.ROW]
        rows[rows == row] = UNTRACKED
        for incident in self.incidents.values():  # or a long incident would collect every name
            sources = incident.involved.sources
            for name in sources.keys() - trail.largest(sources, 100).keys():
                del sources[name]

    def _blocks(
        self, records: Records, watched: Ints, flags: NDArray[np.bool_], names: Names
    ) -> list[tuple[int, int, int]]:
        """The last index, row and count of each completed block, in the order of the stream."""
        sizes = [(WHOLE, len(watched))]
        if self.by_source and len(names.sources) > FIRST_SOURCE:
            rows = records.row[watched].astype(np.int16)  # which sort in linear time
            watched = np.concatenate([watched, watched[rows.argsort(kind="stable")]])
            sizes += enumerate(np.bincount(rows).tolist())
        # `watched` now lists each stream's records in turn, so one running total serves them all.
        totals = np.zeros(len(watched) + 1, np.int64)
        flags[watched].cumsum(out=totals[1:])
        blocks, stop = [], 0
        for row, size in sizes:
            start, stop = stop, stop + size
            if size and row not in (UNNAMED, UNTRACKED):
                stream = self.streams.get(row) or self.streams.setdefault(row, Stream())
                counted = totals.item(start) - stream.flagged
                for end in range(start + BLOCK - stream.seen, stop + 1, BLOCK):
                    count = totals.item(end) - counted
                    blocks.append((watched.item(end - 1), row, count))
                    counted += count
                stream.seen = (stream.seen + size) % BLOCK
                stream.flagged = totals.item(stop) - counted
        return sorted(blocks)

    def _fire(self, row: int, rise: Rise, position: int, names: Names) -> Alert | None:
        entries = self.trail.latest(position, None if row == WHOLE else row)[-rise.flagged :]
        watch = self.streams[row].watch
        if self._is_known(row, rise, entries):
            watch.tolerate(rise)
            return None
        if row == WHOLE and rise.trigger == "detector" and self._is_one_sources(rise, entries):
            return None
        watch.open(rise)
        involved = Involved()
        involved.add(entries, position, names)
        onset = int(entries[0, trail.POSITION]) if len(entries) else position
        name = self.kind.removesuffix("_rise")
        alert: Alert = {
            "type": "alert",
            "id": f"{name}-{position}",
            "kind": self.kind,
            "state": "firing",
            "trigger": rise.trigger,
            "source": None if row == WHOLE else names.sources[row],
            "position": position,
            "time": None,
            "onset": onset,
            "onset_time": _time(entries[0, trail.TIME]) if len(entries) else None,
            "rate_before": rise.before and round(rise.before, 6),
            "rate_now": round(rise.now, 6),
            "ceiling": 0.0,
            "model": "",
            "sources": trail.largest(involved.sources),
            "classes": trail.largest(involved.classes),
            "ranges": involved.ranges(),
        }
        self.incidents[row] = Incident(alert, involved)
        return alert

    def _is_known(self, row: int, rise: Rise, entries: Ints) -> bool:
        """Whether a rise is an open incident, seen from the other side."""
        if row == WHOLE:
            return _explains(list(self.incidents), rise, entries)
        if WHOLE not in self.incidents:
            return False
        firing = self.incidents[WHOLE].firing
        positions = entries[:, trail.POSITION].tolist() or [0]
        # An onset is only as exact as the time that it took to see the rise.
        delay = positions[0] - firing["position"]
        began_with_it = delay <= positions[-1] - positions[0]
        overall = max(self.streams[WHOLE].watch.latest_rate(100), firing["rate_now"] or 0)
        return began_with_it or rise.now < 2 * overall

    def _is_one_sources(self, rise: Rise, entries: Ints) -> bool:
        """Whether a rise of the whole stream is better left to the watch on one small source."""
        row = int(np.bincount(entries[:, trail.ROW], minlength=1).argmax())
        return (
            row in self.streams
            and self.streams[row].watch.latest_rate(2) >= 2 * rise.now
            and _explains([row], rise, entries)
        )

    def _resolve(self, row: int, rate: float | None, position: int, names: Names) -> Alert:
        self._follow(row, position, names)
        incident = self.incidents.pop(row)
        for other, stream in self.streams.items():
            if WHOLE in (row, other):
                stream.watch.start_afresh()
        alert, involved = incident.firing, incident.involved
        alert["state"], alert["position"] = "resolved", position
        alert["rate_now"] = rate and round(rate, 6)
        alert["sources"] = trail.largest(involved.sources)
        alert["classes"] = trail.largest(involved.classes)
        alert["ranges"] = involved.ranges()
        return alert

    def _follow(self, row: int, position: int, names: Names) -> None:
        involved = self.incidents[row].involved
        entries = self.trail.between(involved.until, position, None if row == WHOLE else row)
        involved.add(entries, position, names)


def _explains(rows: list[int], rise: Rise, entries: Ints) -> bool:
    """Whether these sources have a real share in a rise, which would be none without them."""
    rest = 1 - float(np.isin(entries[:, trail.ROW], rows).mean())
    return rest <= 0.85 and rise.now * rest < rise.normal_below


def _time(time: np.int64) -> int | None:
    return None if time == NO_TIME else int(time)
