"""Turning a batch of outputs into records that their topic will take."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice

from streamreject.errors import StreamRejectError
from streamreject.stream.batch import Batch, Headers
from streamreject.stream.result import encode
from streamreject_kafka.client import Record
from streamreject_kafka.cluster import Topic

# Outputs are stamped with the time of writing, or retention would delete a backfill's at once.
TIMESTAMP_HEADER = "streamreject.timestamp"
_FRAMING_BYTES = 200  # more than a record batch, a record and the timestamp header take
_HEADER_FRAMING_BYTES = 10


def room(topic: Topic) -> int:
    """How many bytes of key, value and headers one record may hold."""
    return topic.max_bytes - _FRAMING_BYTES


def runs(batch: Batch, topic: Topic, verbatim: bool) -> Iterator[tuple[int, list[Record]]]:
    """The records in order, by partition. One input partition feeds one output partition.

    Verbatim ones are copies of messages, not outcomes, so nothing is added to them or swapped in.
    """
    nothing = [None] * len(batch)
    if verbatim:
        headers: Sequence[Headers] = [own or [] for own in batch.headers or nothing]
    else:
        headers = _stamped_headers(batch)
    times = batch.timestamps if verbatim else None
    columns = batch.keys or nothing, batch.values, headers, times or nothing
    records: Iterable[Record] = zip(*columns, strict=True)
    if _largest(batch) > room(topic):
        fit = _refused if verbatim else _stand_in
        records = [
            record if _size(record) <= room(topic) else fit(record, _origin(batch, index), topic)
            for index, record in enumerate(records)
        ]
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
        max(map(len, filter(None, batch.values)), default=0)
        + max(map(len, filter(None, batch.keys or ())), default=0)
        + max(map(_header_bytes, filter(None, batch.headers or ())), default=0)
    )


def _header_bytes(headers: Headers) -> int:
    size = 0
    for name, value in headers:
        size += len(name.encode()) + len(value or b"") + _HEADER_FRAMING_BYTES
    return size


def _size(record: Record) -> int:
    key, value, headers, _ = record
    return len(key or b"") + len(value or b"") + _header_bytes(headers)


def _origin(batch: Batch, index: int) -> int | str | None:
    return batch.origin(index) if batch.offsets else None


def _too_large(record: Record, topic: Topic) -> str:
    return f"too large for topic {topic.name}: {_size(record)} bytes, and {room(topic)} fit"


def _refused(record: Record, origin: int | str | None, topic: Topic) -> Record:
    raise StreamRejectError(f"message {origin} is {_too_large(record, topic)}")


def _stand_in(record: Record, origin: int | str | None, topic: Topic) -> Record:
    """A small error outcome, with as much of the record's key and headers as fits."""
    key, outcome, headers, _ = record
    error, model = _too_large(record, topic), json.loads(outcome or "{}").get("model")
    value = encode(
        {"id": origin, "status": "invalid", "error": error, "model": model, "origin": origin}
    )
    smaller: list[Record] = [(key, value, headers, None), (key, value, [], None)]
    return next((each for each in smaller if _size(each) <= room(topic)), (None, value, [], None))
