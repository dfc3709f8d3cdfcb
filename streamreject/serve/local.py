"""The pipeline for a source with no offsets to commit: one reader, with the monitor in process."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing

from streamreject.errors import StreamRejectError
from streamreject.monitor import Monitor
from streamreject.monitor.settings import MonitorSettings
from streamreject.monitor.tally import Tally
from streamreject.serve.endpoints import check_target, open_sink
from streamreject.serve.pipeline import Event, OnEvents, Sink, events_batch, routed
from streamreject.serve.settings import Connection
from streamreject.stream.batch import Batch
from streamreject.stream.result import Result


class LocalMonitor:
    """A monitor that lives and dies with its process, and writes its events at once."""

    def __init__(self, settings: MonitorSettings, sink: Sink | None, on_events: OnEvents) -> None:
        self._monitor = Monitor(settings)
        self._sink = sink
        self._on_events = on_events

    def fold(self, tally: Tally) -> None:
        self._emit(self._monitor.fold(tally))

    def tick(self) -> None:
        self._emit(self._monitor.tick(time.time_ns() // 1_000_000))

    def finish(self) -> None:
        self._emit(self._monitor.finish())

    def firing(self) -> Sequence[Event] | None:
        return self._monitor.firing()

    def _emit(self, events: Sequence[Event]) -> None:
        if events:
            if self._sink:
                self._sink.write(events_batch(events))
                self._sink.flush()
            self._on_events(events)


class LocalPipeline:
    """Looks at the wall clock only when the source yields an empty batch."""

    def __init__(
        self,
        source: Iterator[Batch],
        targets: Mapping[str, str],
        connection: Connection,
        monitor: MonitorSettings,
        on_events: OnEvents,
    ) -> None:
        self._source = source
        # A bad source or target must fail before any target is emptied.
        for target in targets.values():
            check_target(target)
        self._first = next(source, None)
        with ExitStack() as stack:
            self._sinks = {
                name: stack.enter_context(closing(open_sink(target, connection)))
                for name, target in targets.items()
            }
            self._open = stack.pop_all()
        self._monitor = LocalMonitor(monitor, self._sinks.pop("metrics", None), on_events)

    def batches(self) -> Iterator[Batch]:
        batch, self._first = self._first, None
        try:
            while batch is not None:
                if not batch:
                    self._monitor.tick()
                yield batch
                batch = next(self._source, None)
        except StreamRejectError:
            self._monitor.finish()
            raise
        self._monitor.finish()

    def deliver(self, batch: Batch, result: Result) -> bool:
        for name, sink in self._sinks.items():
            if messages := routed(batch, result, name):
                sink.write(messages)
                sink.flush()
        self._monitor.fold(result.tally)
        return True

    def lag(self) -> Mapping[str, int]:
        return {}

    def firing(self) -> Sequence[Event] | None:
        return self._monitor.firing()

    def is_ready(self) -> bool:
        return True

    def close(self) -> None:
        self._open.close()
