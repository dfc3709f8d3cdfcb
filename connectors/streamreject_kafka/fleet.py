"""One monitor for a whole fleet, with no service of its own.

Workers write their tallies to a topic of one partition, and all subscribe to it in a second group.
Kafka gives that partition, and with it the monitor, to one of them. The holder commits its state,
its windows and alerts, and its place in the tallies together, on a thread of its own.
"""

import logging
import math
import threading
import time
from collections.abc import Sequence
from contextlib import closing

from streamreject.errors import StreamRejectError
from streamreject.monitor import Monitor
from streamreject.monitor.settings import MonitorSettings
from streamreject.monitor.tally import NotATally, Tally
from streamreject.serve.pipeline import Event, OnEvents, events_batch
from streamreject.stream.batch import Batch
from streamreject_kafka.client import PARTITION_FETCH_BYTES, POLL_SECONDS, Fetched, Offsets
from streamreject_kafka.cluster import Topic
from streamreject_kafka.link import Link, Route
from streamreject_kafka.records import room
from streamreject_kafka.storage import latest_state, state_messages, tally_messages
from streamreject_kafka.writer import TopicSink

log = logging.getLogger(__name__)

END = b"end"  # in place of a tally: close the windows that are open
PAUSE_SECONDS = 0.5  # between polls, so that light traffic is folded in bulk
# Tallies that gave no event can be folded again, and every commit holds up the workers' own.
SAVE_SECONDS = 4.0
BACKLOG_BYTES = PARTITION_FETCH_BYTES // 2  # of tallies in one poll; no pause then
STOP_SECONDS = 8.0


class FleetMonitor:
    """`route` reads the tallies, and has the targets `metrics` and `state`."""

    def __init__(
        self, route: Route, tallies: Topic, settings: MonitorSettings, on_events: OnEvents
    ) -> None:
        self._tallies = tallies
        self._link = Link(route)
        self._settings, self._on_events = settings, on_events
        self._state_topic = str(route.targets["state"])
        self._monitor = Monitor(settings)
        self._tenure: object = None  # the session and assignment that `_monitor` was restored in
        self._save_by: float | None = None  # while some tallies are folded but not committed
        self._firing: Sequence[Event] | None = None
        self._ends: Offsets | None = None
        self._finishing = self._stopping = False
        self._hurry = threading.Event()
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="monitor", daemon=True)
        self._thread.start()

    def outputs(self, tally: Tally) -> dict[str, Batch]:
        return {"tallies": Batch(tally_messages(tally, room(self._tallies)))}

    def after_commit(self, tally: Tally) -> None:
        """The tally is in its topic, where the holder will find it."""

    def after_turn(self, idle: bool) -> None:
        if self._error:
            raise self._error

    def drain(self) -> bool:
        self._finishing = True
        self._hurry.set()
        self._thread.join(POLL_SECONDS)
        finished = not self._thread.is_alive()
        self.after_turn(idle=True)
        return finished

    def firing(self) -> Sequence[Event] | None:
        return self._firing

    def close(self) -> None:
        self._stopping = True
        self._hurry.set()
        self._thread.join(STOP_SECONDS)

    def _run(self) -> None:
        try:
            with closing(self._link):
                while not self._stopping:
                    with self._link.recovering():
                        if self._finishing and self._has_finished():
                            return
                        self._turn()
                    if not self._link.connected:
                        self._firing = None
        except Exception as error:
            self._error = error

    def _has_finished(self) -> bool:
        route = self._link.route
        if self._ends is None:
            with closing(TopicSink(route.access, route.topic)) as tallies:
                tallies.write(Batch([END]))
            self._ends = self._link.cluster().ends(route.topic, "read_uncommitted")
        return self._link.has_reached(self._ends)

    def _turn(self) -> None:
        fetched = self._link.poll()
        if 0 not in fetched.positions:
            self._firing = None
            return
        self._take_over(fetched)
        batch = fetched.batch
        events = self._fold(batch) if batch else self._monitor.tick(time.time_ns() // 1_000_000)
        if batch:
            self._save_by = self._save_by or time.monotonic() + SAVE_SECONDS
        if events or END in batch.values or time.monotonic() > (self._save_by or math.inf):
            topic = self._link.session().writer.topics[self._state_topic]
            state = state_messages(self._monitor.state(), room(topic))
            metrics = events_batch(events)
            self._link.commit(fetched, {"metrics": metrics, "state": state})
            self._save_by = None
        elif self._save_by is None and self._link.has_moved(fetched):
            self._link.commit(fetched, {})
        self._firing = self._monitor.firing()
        if events:
            self._on_events(events)
        if batch and sum(map(len, batch.values)) < BACKLOG_BYTES:
            self._hurry.wait(PAUSE_SECONDS)

    def _take_over(self, fetched: Fetched) -> None:
        """Load the saved state after any rebalance: another worker may have moved it on."""
        tenure, route = (self._link.session(), fetched.assignment), self._link.route
        if tenure != self._tenure:
            state = latest_state(route.access, self._link.cluster(), self._state_topic, route.group)
            settings = self._settings
            try:
                self._monitor = Monitor.restore(state, settings) if state else Monitor(settings)
            except StreamRejectError as error:
                raise StreamRejectError(
                    f"{error}; emptying {self._state_topic} starts the monitor afresh"
                ) from None
            self._tenure, self._save_by = tenure, None
            log.info("this worker holds the monitor")

    def _fold(self, batch: Batch) -> list[Event]:
        events: list[Event] = []
        for index, value in enumerate(batch.values):
            if value == END:
                events += self._monitor.finish()
                continue
            try:
                tally = Tally.from_bytes(value)
            except NotATally as error:  # a stray message must not stop the fleet for good
                log.error("skipped %s: %s", batch.origin(index), error)
            else:
                events += self._monitor.fold(tally)
        return events
