"""The monitor: tallies in, windows and alerts out."""

from copy import deepcopy

import numpy as np

from streamreject.engine.calibration import FOREIGN, INVALID
from streamreject.monitor.detectors import BLOCK
from streamreject.monitor.event_time import EventClock
from streamreject.monitor.events import Alert, Event
from streamreject.monitor.panes import Panes, fold_by_count
from streamreject.monitor.records import FIRST_SOURCE, Records, joined, part_of
from streamreject.monitor.settings import MonitorSettings
from streamreject.monitor.state import State
from streamreject.monitor.tally import Tally

_CEILING_OVER_LOSS = 3
_LOWEST_CEILING = 0.003  # for a model that expects to lose nothing
_STEP = 10_000  # records folded at once
_SWEEP = 5 * _STEP  # records between two looks for sources that have gone quiet


class Monitor:
    """The events depend on the records alone, not on how they are cut into tallies."""

    def __init__(self, settings: MonitorSettings | None = None) -> None:
        self.settings = settings or MonitorSettings()
        self._state = State(Panes(self.settings.shape))
        self._waiting: list[Tally] = []
        self._position = 0
        self._idle_since: int | None = None

    def fold(self, tally: Tally) -> list[Event]:
        """Take the next records. An alert may wait for up to 49 more, or for `tick`."""
        if not len(tally):
            return []
        events: list[Event] = []
        if self._waiting and _model(self._waiting[0]) != _model(tally):
            events = self._catch_up()
        self._waiting.append(tally)
        self._position += len(tally)
        self._idle_since = None
        # Small tallies are gathered, since a fold costs about as much for one record as for fifty.
        done, panes = self._state.position, self._state.panes
        by_time, _, slide, lateness = panes.shape
        if by_time:
            window_due = (int(tally.time.max()) - lateness) // slide > panes.edge
        else:
            window_due = self._position // slide > done // slide
        if window_due or self._position - done >= BLOCK:
            events += self._catch_up()
        return events

    def tick(self, now_ms: int) -> list[Event]:
        """Call while a live stream is idle, so that its time windows still close."""
        events, state = self._catch_up(), self._state
        if self._idle_since is None:
            self._idle_since = now_ms
        if state.panes.shape.by_time:
            silence = int(now_ms - self._idle_since)
            events += state.clock.idle(state.panes, silence, state.position, state.names)
        return events

    def finish(self) -> list[Event]:
        """Emit the partial windows. Open incidents stay open, and folding may go on."""
        events, state = self._catch_up(), self._state
        if state.panes.shape.by_time:
            return [*events, *state.clock.finish(state.panes, state.position, state.names)]
        return [*events, *state.panes.drain(state.position, state.names)]

    def firing(self) -> list[Alert]:
        """The `firing` alerts of the incidents that are open."""
        kinds = self._state.foreign, self._state.invalid
        return [deepcopy(incident.firing) for kind in kinds for incident in kind.incidents.values()]

    def state(self) -> bytes:
        self._state.waiting = bytearray(joined(self._waiting).to_bytes() if self._waiting else b"")
        return self._state.to_bytes()

    @classmethod
    def restore(cls, state: bytes, settings: MonitorSettings | None = None) -> "Monitor":
        """Go on from `state`. If the windows are set differently now, the open ones end early."""
        monitor = cls(settings)
        saved = monitor._state = State.from_bytes(state)
        monitor._waiting = [Tally.from_bytes(bytes(saved.waiting))] if saved.waiting else []
        monitor._position = saved.position + sum(map(len, monitor._waiting))
        if saved.panes.shape != monitor.settings.shape:
            saved.unsent = monitor.finish()
            saved.panes, saved.clock = Panes(monitor.settings.shape), EventClock()
        return monitor

    def _catch_up(self) -> list[Event]:
        state = self._state
        events, state.unsent = state.unsent, []
        if not self._waiting:
            return events
        tally, self._waiting, done = joined(self._waiting), [], 0
        self._follow_loss(tally.native_loss)
        while done < len(tally):
            part = part_of(tally, done, done + _STEP - state.position % _STEP)
            events += self._fold(
                state.names.number(part, state.position, self.settings.max_sources)
            )
            state.position += len(part)
            done += len(part)
            if state.position % _SWEEP == 0:
                heard = {row for row, records in state.traffic.items() if records}
                events += state.foreign.resolve_silent(heard, state.position, state.names)
                self._release_quiet_sources()
        return events

    def _fold(self, records: Records) -> list[Event]:
        state, status = self._state, records.tally.status
        events: list[Event] = []
        if state.panes.shape.by_time:
            events += state.clock.fold(state.panes, records, state.names)
        else:
            events += fold_by_count(state.panes, records, state.names)
        default = max(_CEILING_OVER_LOSS * records.tally.native_loss, _LOWEST_CEILING)
        rules = min(self.settings.ceiling or default, 1.0), self.settings.detector, state.names
        # The foreign rate is out of the valid records, so that invalid ones cannot move it.
        invalid = status == INVALID
        events += state.foreign.fold(records, (~invalid).nonzero()[0], status == FOREIGN, *rules)
        events += state.invalid.fold(records, np.arange(len(status)), invalid, *rules)
        state.traffic.update(dict(enumerate(np.bincount(records.row).tolist())))
        return sorted(events, key=lambda event: event["position"])

    def _follow_loss(self, loss: float) -> None:
        """A model that is meant to reject more has not made the stream worse."""
        state = self._state
        if not 0.8 * state.native_loss <= loss <= 1.25 * state.native_loss:
            state.native_loss = loss
            for stream in state.foreign.streams.values():
                stream.watch.forget()

    def _release_quiet_sources(self) -> None:
        """At the cap, make room: sources come and go, and one-off names must not hold the rows."""
        state = self._state
        if state.names.is_full(self.settings.max_sources):
            needed = state.panes.rows_in_use() | state.foreign.incidents.keys()
            for row in range(FIRST_SOURCE, len(state.names.sources)):
                tracked = state.names.sources[row] is not None
                if tracked and state.traffic[row] < BLOCK and row not in needed:
                    for owner in (state.names, state.foreign, state.invalid):
                        owner.release(row)
        state.traffic.clear()


def _model(tally: Tally) -> tuple[object, ...]:
    return tally.model, tally.classes, tally.native_loss
