"""Turning a batch of outputs into records that their topic will take."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice

from streamreject.stream.batch import Batch, Headers
from streamreject_kafka.client import Record
from streamreject_kafka.cluster import Topic

# Outputs are stamped with the time of writing, or retention would delete a backfill's at once.
TIMESTAMP_HEADER = "streamreject.timestamp"
_FRAMING_BYTES = 200  # more than a record batch, a record and the timestamp header take
_HEADER_FRAMING_BYTES = 10


def room(topic: Topic) -> int:
    """How many bytes of key, value and headers one record may hold."""
    return topic.max_bytes - _FRAMING_BYTES


def runs(batch: Batch, topic: Topic) -> Iterator[tuple[int, list[Record]]]:
    """The records in order, by partition. One input partition feeds one output partition."""
    keys = batch.keys or [None] * len(batch)
    records: Iterable[Record] = zip(keys, batch.values, _stamped_headers(batch), strict=True)
    if _largest(batch) > room(topic):
        records = [_fitted(record, batch, index, topic) for index, record in enumerate(records)]
    remaining = iter(records)
    for place, run in groupby(batch.places or [""] * len(batch)):
        number = place.rpartition(":")[2]
        partition = int(number) % topic.partitions if number.isdecimal() else 0
        yield partition, list(islice(remaining, len(list(run))))


def _stamped_headers(batch: Batch) -> Sequence[Headers]:
    times = batch.timestamps or [None] * len(batch)
    stamps = {ms: [] if ms is None else [(TIMESTAMP_HEADER, b"%d" % ms)] for ms in set(times)}
    return [
        [*own, *stamps[ms]] if own else stamps[ms]
        for own, ms in zip(batch.headers or [None] * len(batch), times, strict=True)
    ]


def _largest(batch: Batch) -> int:
    """A quick upper bound on the size of any record."""
    return (
        max(map(len, batch.values), default=0)
        + max(map(len, filter(None, batch.keys or ())), default=0)
        + max(map(_header_bytes, filter(None, batch.headers or ())), default=0)
    )


def _header_bytes(headers: Headers) -> int:
    size = 0
    for name, value in headers:
        size += len(name.encode()) + len(value or b"") + _HEADER_FRAMING_BYTES
    return size


def _size(record: Record) -> int:
    key, value, headers = record
    return len(key or b"") + len(value) + _header_bytes(headers)


def _fitted(record: Record, batch: Batch, index: int, topic: Topic) -> Record:
    """The record, or else a small error outcome with as much of its key and headers as fits."""
    size = _size(record)
    if size <= room(topic):
        return record
    origin = batch.origin(index) if batch.offsets else None
    error = f"too large for topic {topic.name}: {size} bytes, and {room(topic)} fit"
    outcome = {"id": origin, "status": "invalid", "error": error, "origin": origin}
    value = json.dumps(outcome, separators=(",", ":")).encode()
    key, _, headers = record
    smaller: list[Record] = [(key, value, headers), (key, value, [])]
    return next((each for each in smaller if _size(each) <= room(topic)), (None, value, []))
