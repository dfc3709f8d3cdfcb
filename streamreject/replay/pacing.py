"""Playing messages at the pace at which they first came."""

import time
from collections.abc import Iterable, Iterator, Mapping

from streamreject.replay.recording import Message, grouped
from streamreject.stream.parser import Parser

LONGEST_GAP = 60_000
"""Milliseconds. A night's silence, or one absurd time, must not stall a replay."""
_WRONG_CLOCK = 3_600_000
_SHORTEST_SLEEP = 0.002


def paced(
    messages: Iterable[Message], speed: float, size: int, fields: Mapping[str, str]
) -> Iterator[list[Message]]:
    """Groups of up to `size` messages, each when it is due. `speed` 1 is the original pace."""
    parser = Parser((), fields)
    latest, due = None, time.monotonic()
    for group in grouped(messages, size):
        sent = 0
        for index, message in enumerate(group):
            moment = _moment(message, parser)
            if moment is None:
                continue
            if latest is None or moment < latest - _WRONG_CLOCK:
                latest = moment
            due += min(max(moment - latest, 0), LONGEST_GAP) / 1000 / speed
            latest = max(latest, moment)
            if due - time.monotonic() > _SHORTEST_SLEEP:
                if sent < index:
                    yield group[sent:index]
                    sent = index
                time.sleep(max(due - time.monotonic(), 0))
        yield group[sent:]


def _moment(message: Message, parser: Parser) -> float | None:
    """Its Kafka timestamp, else the record's `ts`, else when the recorder saw it."""
    if message.timestamp is not None:
        return message.timestamp
    record = parser.parse(message.value)
    for part in (record, *record.get("glyphs", ())[:1]):
        if part.get("ts") is not None:
            return part["ts"]  # type: ignore[no-any-return]
    return message.arrived
