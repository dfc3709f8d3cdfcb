"""Which rejected records belong to an alert."""

import math
from collections import deque
from collections.abc import Callable
from pathlib import Path

from streamreject.errors import StreamRejectError
from streamreject.report.events import Alert, read_events
from streamreject.serve.settings import Connection, is_url
from streamreject.stream.schemas import RejectedRecord
from streamreject.tables.cells import as_text


def metrics_beside(rejected: str) -> str:
    """The metrics that `run` most likely wrote along with these rejected records."""
    if is_url(rejected):
        if rejected.endswith(".rejected"):
            return rejected.removesuffix(".rejected") + ".metrics"
        raise StreamRejectError(
            f"did you mean {rejected}.rejected? If not, --alert needs --metrics"
        )
    path = Path(rejected)
    for name in (path.name.replace("rejected", "metrics"), "metrics.jsonl"):
        if name != path.name and (path.parent / name).is_file():
            return str(path.parent / name)
    raise StreamRejectError("--alert needs --metrics, the file or topic that holds the alerts")


def find_alert(metrics: str, alert_id: str, connection: Connection) -> Alert:
    """The latest state of an alert."""
    found, others = None, deque[str](maxlen=5)
    for event in read_events(metrics, connection):
        if isinstance(event, Alert):
            if event.id == alert_id:
                found = event
            elif event.id not in others:
                others.append(event.id)
    if found is None:
        known = f"the latest are {', '.join(others)}" if others else "it holds no alerts"
        raise StreamRejectError(f"{metrics} has no alert {alert_id!r}; {known}")
    if found.kind == "invalid_rise":
        raise StreamRejectError(
            f"{alert_id} is about invalid records, which have nothing to label; "
            "their causes are in the --invalid target of `run`"
        )
    return found


def involved_in(alert: Alert) -> Callable[[RejectedRecord], bool]:
    """A test for the foreign records in an alert's ranges and, if it has one, from its source."""
    # While an alert fires, its ranges end where it was raised, but the incident goes on.
    spans = {
        span["place"]: (span["first"], span["last"] if alert.state == "resolved" else math.inf)
        for span in alert.ranges
    }

    def involved(record: RejectedRecord) -> bool:
        place, _, offset = str(record["origin"]).rpartition(":")
        if place not in spans or not offset.isdecimal() or record["reason"] != "foreign":
            return False
        first, last = spans[place]
        source = as_text(record.get("source"))
        return first <= int(offset) <= last and alert.source in (None, source)

    return involved
