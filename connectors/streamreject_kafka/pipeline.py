"""A worker's turn: poll, hand the batch to the loop, and commit what comes back."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from typing import Protocol

from streamreject.engine.calibration import INVALID
from streamreject.errors import StreamRejectError
from streamreject.monitor.tally import Tally
from streamreject.serve.pipeline import Event, OnEvents, routed
from streamreject.serve.settings import RunSettings
from streamreject.stream.batch import Batch
from streamreject.stream.result import Result
from streamreject_kafka.access import Access
from streamreject_kafka.client import POLL_SECONDS, Fetched
from streamreject_kafka.fleet import FleetMonitor
from streamreject_kafka.layout import Layout, lay_out
from streamreject_kafka.link import Link
from streamreject_kafka.solo import SoloMonitor

log = logging.getLogger(__name__)

SECOND_LOOK_SECONDS = 2.0


class Monitoring(Protocol):
    def outputs(self, tally: Tally) -> dict[str, Batch]:
        """What to commit along with the outcomes."""

    def after_commit(self, tally: Tally) -> None: ...

    def after_turn(self, idle: bool) -> None: ...

    def drain(self) -> bool:
        """Wait briefly for the windows of all records so far. True once they are written."""

    def firing(self) -> Sequence[Event] | None: ...

    def close(self) -> None: ...


class KafkaPipeline:
    _fetched: Fetched

    def __init__(
        self, settings: RunSettings, access: Access, stop: threading.Event, on_events: OnEvents
    ) -> None:
        self._stop = stop
        self._targets = [name for name in settings.targets if name != "metrics"]
        self._lag: Mapping[str, int] = {}
        self._next_end_check = 0.0
        self._looked_twice = False
        with ExitStack() as stack:
            layout = lay_out(settings, access, stack)
            route = layout.worker
            self._link = stack.enter_context(closing(Link(route)))
            cluster, topic = self._link.cluster(), route.topic
            until_end = settings.connection.until_end
            self._ends = cluster.ends(topic, "read_committed") if until_end else None
            # A group that has never committed may have been given the wrong model.
            self._unproven = cluster.progress(topic, route.group) == cluster.starts(topic)
            self._monitor = stack.enter_context(closing(_monitoring(layout, settings, on_events)))
            self._stack = stack.pop_all()
        log.info("reading %s in group %s", settings.source, route.group)

    def batches(self) -> Iterator[Batch]:
        while not self._stop.is_set():
            batch, self._lag = Batch(), {}
            with self._link.recovering():
                if self._is_at_end():
                    break
                batch = self._poll()
            self._monitor.after_turn(idle=not batch)
            yield batch
        self._link.close()
        while not self._stop.is_set() and not self._monitor.drain():
            yield Batch()

    def deliver(self, batch: Batch, result: Result) -> bool | Future[None]:
        if self._unproven and self._doubts_model(batch, result):
            return False
        outputs = {name: routed(batch, result, name) for name in self._targets}
        outputs |= self._monitor.outputs(result.tally)
        with self._link.recovering():
            # Score the next batch meanwhile. Only a transaction leaves the consumer free for
            # that, and it carries the tally, so the monitor needs no word.
            if self._fetched.has_backlog and self._link.route.transactional:
                return self._link.start_commit(self._fetched, outputs)
            self._link.commit(self._fetched, outputs)
        if self._link.connected:
            self._monitor.after_commit(result.tally)
        return self._link.connected

    def lag(self) -> Mapping[str, int]:
        return self._lag

    def firing(self) -> Sequence[Event] | None:
        return self._monitor.firing()

    def is_ready(self) -> bool:
        return self._link.connected

    def close(self) -> None:
        self._stack.close()

    def _poll(self) -> Batch:
        self._fetched = fetched = self._link.poll()
        topic = self._link.route.topic
        self._lag = {f"{topic}:{partition}": lag for partition, lag in fetched.lag.items()}
        if not fetched.batch:
            self._link.settle()
            if self._link.has_moved(fetched):
                self._link.commit(fetched, {})
        return fetched.batch

    def _is_at_end(self) -> bool:
        """The whole group's end, so that a worker stays to take over from one that dies."""
        if self._ends is None or time.monotonic() < self._next_end_check:
            return False
        self._next_end_check = time.monotonic() + POLL_SECONDS
        return self._link.has_reached(self._ends)

    def _doubts_model(self, batch: Batch, result: Result) -> bool:
        """Keep a model with the wrong features from draining the topic into `invalid`."""
        self._unproven = bool((result.tally.status == INVALID).all())
        if not self._unproven or 2 * result.misfits <= len(batch):
            return False
        if self._looked_twice:
            raise StreamRejectError(
                f"wrong model? The first messages of new group {self._link.route.group} do not "
                f"fit its features, so they were not committed: {result.first_error}"
            )
        # A live topic may open with one stray message, so let more arrive and read it again.
        self._looked_twice = True
        self._link.close()
        self._stop.wait(SECOND_LOOK_SECONDS)
        return True


def _monitoring(layout: Layout, settings: RunSettings, on_events: OnEvents) -> Monitoring:
    if layout.fleet:
        return FleetMonitor(*layout.fleet, settings.monitor, on_events)
    return SoloMonitor(settings.monitor, layout.metrics, on_events)
