"""All that a monitor remembers, and its stored form: a header line, then compressed JSON."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache

import zstandard
from pydantic import TypeAdapter, ValidationError

from streamreject.errors import StreamRejectError, first_problem
from streamreject.monitor.alerts import Alerts
from streamreject.monitor.event_time import EventClock
from streamreject.monitor.events import Event
from streamreject.monitor.panes import Panes
from streamreject.monitor.records import Names
from streamreject.monitor.stored import Octets

FORMAT_VERSION = 1
_HEADER = b"streamreject monitor state "


@dataclass
class State:
    panes: Panes
    clock: EventClock = field(default_factory=EventClock)
    foreign: Alerts = field(default_factory=lambda: Alerts("foreign_rise", by_source=True))
    invalid: Alerts = field(default_factory=lambda: Alerts("invalid_rise", by_source=False))
    names: Names = field(default_factory=Names)
    position: int = 0
    native_loss: float = 0.0
    """The loss of the model under which the usual rates were learnt."""
    traffic: Counter[int] = field(default_factory=Counter)
    """Records by source row, since quiet sources were last looked for."""
    waiting: Octets = field(default_factory=bytearray)
    """A tally of the few records after `position`."""
    unsent: list[Event] = field(default_factory=list)

    def to_bytes(self) -> bytes:
        compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        body = compressor.compress(_adapter().dump_json(self))
        return b"%s%d\n%s" % (_HEADER, FORMAT_VERSION, body)

    @staticmethod
    def from_bytes(data: bytes) -> "State":
        header = re.match(_HEADER + rb"(\d{1,9})\n", data)
        if not header:
            raise StreamRejectError("not a saved monitor state")
        if (version := int(header[1])) > FORMAT_VERSION:
            raise StreamRejectError(
                f"the monitor state has format version {version}, which is newer than this "
                f"streamreject reads ({FORMAT_VERSION}); upgrade it"
            )
        try:
            return _adapter().validate_json(zstandard.decompress(data[header.end() :]))
        except zstandard.ZstdError as error:
            raise StreamRejectError(f"the monitor state is damaged: {error}") from error
        except ValidationError as error:
            raise StreamRejectError(
                f"the monitor state is damaged: {first_problem(error)}"
            ) from error


@cache
def _adapter() -> TypeAdapter[State]:
    return TypeAdapter(State)
