"""Any number of windows and alerts, folded into a summary of bounded size."""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from streamreject.engine.part import Floats
from streamreject.report.events import Alert, Figures, Window

STATUSES = ("accepted", "foreign", "ambiguous", "invalid")
_MOST_POINTS = 600
_MOST_INCIDENTS = 50
_MOST_NAMES = 2000


@dataclass
class Point:
    """Consecutive windows. `peak` keeps a short spike from being averaged away."""

    position: int
    time: int | None
    counts: Floats
    """In the order of STATUSES."""
    estimated_foreign: float
    peak: float
    windows: int = 1

    def absorb(self, later: "Point") -> "Point":
        self.position, self.time = later.position, later.time
        self.counts = self.counts + later.counts
        self.estimated_foreign += later.estimated_foreign
        self.peak = max(self.peak, later.peak)
        self.windows += later.windows
        return self


@dataclass
class Incident:
    firing: Alert
    latest: Alert
    onset: int
    end: int | None = None


@dataclass
class Summary:
    points: list[Point] = field(default_factory=list)
    windows_per_point: int = 1
    incidents: deque[Incident] = field(default_factory=lambda: deque(maxlen=_MOST_INCIDENTS))
    incident_count: int = 0
    sources: dict[str | None, Floats] = field(default_factory=dict)
    """None pools the sources that are not tracked by name."""
    classes: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    truth: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    models: deque[str] = field(default_factory=lambda: deque(maxlen=5))
    late: float = 0
    last: Window | None = None
    _position: int = 0
    _earlier_runs: int = 0

    def add(self, event: Window | Alert) -> None:
        if isinstance(event, Window):
            self._add_window(event)
        else:
            self._add_alert(event)

    def _add_window(self, window: Window) -> None:
        if not window.count:
            return
        position = window.position or self._position + window.count
        if position < self._position:  # a restarted run appends, and counts from zero again
            self._earlier_runs += self._position
            self.last = None
        self._position = position
        weight = _new_share(window, self.last)
        self.last = window
        share = window.foreign_share_lower_bound
        valid = weight * (window.count - window.invalid)
        point = Point(
            self._earlier_runs + position,
            window.end if window.by == "time" else None,
            weight * _counts(window),
            valid * share["value"] if share else 0.0,
            window.foreign / window.count,
        )
        self._add_point(point)
        self._add_sources(window, weight)
        _add_counts(self.classes, window.classes, weight)
        _add_counts(self.truth, window.truth, weight)
        self.late += weight * window.late
        if window.model and window.model not in self.models:
            self.models.append(window.model)

    def _add_point(self, point: Point) -> None:
        if self.points and self.points[-1].windows < self.windows_per_point:
            self.points[-1].absorb(point)
            return
        if len(self.points) == _MOST_POINTS:
            pairs = zip(self.points[::2], self.points[1::2], strict=True)
            self.points = [first.absorb(second) for first, second in pairs]
            self.windows_per_point *= 2
        self.points.append(point)

    def _add_sources(self, window: Window, weight: float) -> None:
        sources = self.sources
        for name, figures in [*window.sources.items(), (None, window.other_sources)]:
            if figures:
                sources[name] = sources.get(name, 0) + weight * _counts(figures)
        if len(sources) > _MOST_NAMES:
            named = sorted(sources.keys() - {None}, key=lambda name: (trouble(sources[name]), name))
            for name in named[: -_MOST_NAMES // 2]:
                sources[None] = sources.get(None, 0) + sources.pop(name)

    def _add_alert(self, alert: Alert) -> None:
        key = (alert.id, alert.kind)
        still_open = (each for each in reversed(self.incidents) if each.end is None)
        incident = next((i for i in still_open if (i.firing.id, i.firing.kind) == key), None)
        if incident is None:  # also for a `resolved` whose `firing` has aged out of the topic
            incident = Incident(alert, alert, self._earlier_runs + (alert.onset or alert.position))
            self.incidents.append(incident)
            self.incident_count += 1
        if alert.state == "resolved":
            incident.latest, incident.end = alert, self._earlier_runs + alert.position


def trouble(counts: Floats) -> float:
    """How many of a source's records were not accepted."""
    return float(counts[1:].sum())


def _counts(figures: Figures) -> Floats:
    return np.array([getattr(figures, status) for status in STATUSES], float)


def _new_share(window: Window, last: Window | None) -> float:
    """How much of a sliding window the one before it did not cover."""
    if not window.sliding or last is None or window.start is None:
        return 1.0
    if last.end is None or window.end is None or not window.start < last.end < window.end:
        return 1.0
    return (window.end - last.end) / (window.end - window.start)


def _add_counts(totals: defaultdict[str, float], counts: Mapping[str, int], weight: float) -> None:
    for name, count in counts.items():
        if name in totals or len(totals) < _MOST_NAMES:
            totals[name] += weight * count
