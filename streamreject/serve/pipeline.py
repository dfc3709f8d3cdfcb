"""What a connector provides. Connectors only move bytes."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, Protocol

from streamreject.serve.settings import Connection, RunSettings
from streamreject.stream.batch import Batch
from streamreject.stream.result import Result, encode

Event = Mapping[str, Any]
OnEvents = Callable[[Sequence[Event]], None]


class Sink(Protocol):
    def write(self, batch: Batch) -> None:
        """Send the values, with whatever keys, headers and timestamps the batch has."""

    def flush(self) -> None:
        """Return once all that was written is safe, or raise."""

    def close(self) -> None: ...


class Pipeline(Protocol):
    """A source, its targets and its monitor, under one delivery guarantee."""

    def batches(self) -> Iterator[Batch]:
        """Whatever has arrived, or an empty batch when idle, until the end or until stopped.

        Each batch that has messages is delivered before the next is asked for.
        """

    def deliver(self, batch: Batch, result: Result) -> bool | Future[None]:
        """Write a batch's results. False means that they were dropped and it will be read again.

        Writing that goes on in the background gives a future instead. A later call to the
        pipeline resolves it, or none does if the results are dropped.
        """

    def lag(self) -> Mapping[str, int]:
        """How many messages wait in each place. Called every turn, so it must not block."""

    def firing(self) -> Sequence[Event] | None:
        """The open alerts, or None while another worker holds the monitor."""

    def is_ready(self) -> bool:
        """False while it waits to reconnect."""

    def close(self) -> None: ...


class Connector(Protocol):
    """A module in the `streamreject.connectors` entry point group, named for its URL scheme."""

    def open_pipeline(
        self, settings: RunSettings, stop: threading.Event, on_events: OnEvents
    ) -> Pipeline:
        """`on_events` hears of the windows and alerts once they are written."""

    def read(self, url: str, connection: Connection, stop: threading.Event) -> Iterator[Batch]:
        """Read from the start without joining a group; an empty batch when idle."""

    def open_sink(self, url: str, connection: Connection, verbatim: bool) -> Sink:
        """A verbatim sink takes copies of messages, not outcomes, and changes nothing in them."""


def routed(batch: Batch, result: Result, target: str) -> Batch:
    """What `output`, `rejected` or `invalid` receives, with its messages' keys and origins."""
    if target == "output":
        return replace(batch, values=result.encoded())
    lines = result.rejected() if target == "rejected" else result.invalid()

    def picked(column: Sequence[Any] | None) -> Any:
        return column and [column[index] for index, _ in lines]

    columns = batch.offsets, batch.places, batch.timestamps, batch.keys, batch.headers
    return Batch([line for _, line in lines], *map(picked, columns))


def events_batch(events: Sequence[Event]) -> Batch:
    return Batch([encode(event) for event in events])
