"""Playing a recording through a model, or into a topic or file."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice

from streamreject.atomic import PathLike
from streamreject.errors import StreamRejectError
from streamreject.monitor.settings import MonitorSettings
from streamreject.replay import recording
from streamreject.replay.pacing import paced
from streamreject.serve.endpoints import open_sink
from streamreject.serve.local import LocalPipeline
from streamreject.serve.pipeline import Event
from streamreject.serve.settings import Connection, is_url
from streamreject.serve.totals import Totals
from streamreject.stream.batch import BATCH_SIZE, Batch
from streamreject.stream.operator import Operator


def batches(
    path: PathLike,
    size: int = BATCH_SIZE,
    speed: float | None = None,
    fields: Mapping[str, str] | None = None,
) -> Iterator[Batch]:
    """A recording's messages. No batch is empty, so the monitor never asks the wall clock."""
    if speed is not None and not speed > 0:
        raise StreamRejectError("the speed must be above 0; 1 is the original pace")
    messages = recording.read(path)
    if speed is None:
        return map(recording.batch_of, recording.grouped(messages, size))
    return map(recording.batch_of, paced(messages, speed, size, fields or {}))


def play(
    source: Iterator[Batch],
    operator: Operator,
    monitor: MonitorSettings,
    targets: Mapping[str, str] | None = None,
    connection: Connection | None = None,
) -> Iterator[Event]:
    """Yield the outcomes, windows and alerts, having written them to any targets."""
    events: list[Event] = []
    totals = Totals()
    pipeline = LocalPipeline(
        source, targets or {}, connection or Connection(), monitor, events.extend
    )
    with closing(pipeline):
        for batch in pipeline.batches():
            result = operator(batch)
            pipeline.deliver(batch, result)
            totals.add(result)
            yield from result.outcomes
            yield from events
            events.clear()
    yield from events
    totals.refuse_all_invalid()


def send(source: Iterator[Batch], target: str, connection: Connection) -> int:
    """Write the messages themselves, and return how many there were."""
    first = list(islice(source, 1))  # a bad recording must fail before the target is emptied
    sent = line = 0
    with closing(open_sink(target, connection, verbatim=True)) as sink:
        for batch in chain(first, source):
            if batch.places is None and not is_url(target):
                sink.write(_on_their_lines(batch, line))
                line = batch.offsets[-1]
            else:
                sink.write(batch)
            sink.flush()
            sent += len(batch)
    return sent


def _on_their_lines(batch: Batch, line: int) -> Batch:
    """Put blank lines back, since a record without an id goes by its line number."""
    steps = zip(batch.values, batch.offsets, (line, *batch.offsets), strict=False)
    return replace(batch, values=[b"\n" * (at - last - 1) + value for value, at, last in steps])
