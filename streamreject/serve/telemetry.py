"""What a running worker tells Prometheus and its health probes.

The loop only updates a few arrays; metrics are built from them when somebody asks. Every label
comes from the model, from Kafka's partitions or from a fixed list, never from a record.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from time import monotonic, time
from typing import TYPE_CHECKING, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamreject.engine.calibration import ACCEPTED, AMBIGUOUS, FOREIGN, INVALID
from streamreject.engine.model import Model
from streamreject.monitor.events import AlertKind
from streamreject.monitor.tally import NO_TIME, Tally
from streamreject.serve.pipeline import Event

if TYPE_CHECKING:
    from prometheus_client import Metric

STALL_SECONDS = 120.0
_STATUSES = {ACCEPTED: "accepted", FOREIGN: "foreign", AMBIGUOUS: "ambiguous", INVALID: "invalid"}


class Telemetry:
    """Serves /metrics, /healthz and /readyz at `address`. With None it serves nothing."""

    def __init__(self, address: str | None) -> None:
        self._glyphs = np.zeros(len(_STATUSES), np.int64)
        self._accepted: tuple[tuple[str, ...], NDArray[np.int64]] = ((), np.zeros(0, np.int64))
        self._batch_seconds = _Histogram([1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5])
        self._delay_seconds = _Histogram([0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600])
        self._lag: dict[str, int] = {}
        self._model: Model | None = None
        self._reload_failures = 0
        self._firing: Counter[str] | None = None
        self._foreign_share: Mapping[str, float] = {}
        self._ready = False
        self._last_beat = monotonic()
        self._server = None
        if address is not None:
            from streamreject.serve.web import WebServer

            probes = {"/healthz": self._why_stalled, "/readyz": self._why_not_ready}
            self._server = WebServer(address, self, probes)

    def close(self) -> None:
        if self._server:
            self._server.close()
            self._server = None

    def heartbeat(self) -> None:
        """Call on every turn of the loop, idle or not."""
        self._last_beat = monotonic()

    def set_ready(self, ready: bool) -> None:
        self._ready = ready

    def observe_model(self, model: Model) -> None:
        self._model = model

    def observe_reload_failure(self) -> None:
        self._reload_failures += 1

    def observe_batch(self, tally: Tally, seconds: float) -> None:
        """Count a batch that has been delivered."""
        if not self._server or not len(tally):
            return
        self._glyphs += np.bincount(tally.status, minlength=len(_STATUSES))
        accepted = np.bincount(
            tally.nearest[tally.status == ACCEPTED], minlength=len(tally.classes)
        )
        classes, earlier = self._accepted
        self._accepted = tally.classes, accepted + (earlier if classes == tally.classes else 0)
        self._batch_seconds.observe([seconds])
        stamped = tally.time[tally.time != NO_TIME]
        self._delay_seconds.observe(np.maximum(time() - stamped / 1000, 0))

    def observe_lag(self, lag: Mapping[str, int]) -> None:
        """Report the partitions that this worker owns now; any others are forgotten."""
        self._lag = dict(lag)

    def observe_events(self, events: Iterable[Event]) -> None:
        for event in events:
            if event["type"] == "window":
                self._foreign_share = event["foreign_share_lower_bound"] or {}

    def observe_monitor(self, firing: Iterable[Event] | None) -> None:
        """Report the open incidents, or None while another worker holds the fleet's monitor.

        Counting `firing` and `resolved` events would not do: when the monitor moves, an
        incident begins on one worker and ends on another.
        """
        if firing is None:
            self._firing, self._foreign_share = None, {}
        else:
            self._firing = Counter(alert["kind"] for alert in firing)

    def collect(self) -> Iterator["Metric"]:
        """The metrics, as prometheus_client asks for them on the server's thread."""
        yield _family(
            "counter",
            "glyphs_total",
            "Glyphs delivered, by outcome.",
            "status",
            {name: self._glyphs[status] for status, name in _STATUSES.items()},
        )
        by_class = dict(zip(*self._accepted, strict=True))
        yield _family("counter", "accepted_total", "Accepted glyphs, by class.", "label", by_class)
        yield self._batch_seconds.family("batch_seconds", "Time to score and deliver a batch.")
        yield self._delay_seconds.family("delay_seconds", "From a glyph's time to its delivery.")
        yield _family("gauge", "lag_messages", "Messages not yet read.", "partition", self._lag)
        yield _single("gauge", "ready", "1 if /readyz passes.", not self._why_not_ready())
        yield _single(
            "counter", "model_reload_failures_total", "New models refused.", self._reload_failures
        )
        if model := self._model:
            yield _family("gauge", "model_info", "The model in use.", "model", {model.id: 1})
            loss = model.calibration.native_loss
            yield _single("gauge", "model_native_loss", "The model's calibrated loss.", loss)
        firing = self._firing
        yield _single("gauge", "monitor_active", "1 on the monitor's worker.", firing is not None)
        if firing is not None:
            by_kind = {kind: firing[kind] for kind in get_args(AlertKind)}
            yield _family("gauge", "alerts_firing", "Open incidents.", "kind", by_kind)
            text = "The latest window's estimated foreign share, with its 95% interval."
            yield _family("gauge", "foreign_share_lower_bound", text, "point", self._foreign_share)

    def _why_stalled(self) -> str | None:
        idle = monotonic() - self._last_beat
        return f"the loop has not turned for {idle:.0f} s" if idle > STALL_SECONDS else None

    def _why_not_ready(self) -> str | None:
        return self._why_stalled() if self._ready else "starting, or not connected to the source"


class _Histogram:
    """Takes a whole array at a time, which prometheus_client's own histogram cannot."""

    def __init__(self, bounds: Sequence[float]) -> None:
        self._bounds = np.array(bounds, np.float64)
        self._counts = np.zeros(len(bounds) + 1, np.int64)
        self._sum = 0.0

    def observe(self, values: ArrayLike) -> None:
        values = np.asarray(values, np.float64)
        self._counts += np.bincount(self._bounds.searchsorted(values), minlength=len(self._counts))
        self._sum += float(values.sum())

    def family(self, name: str, text: str) -> "Metric":
        from prometheus_client.core import HistogramMetricFamily

        edges = [*map(str, self._bounds.tolist()), "+Inf"]
        buckets = list(zip(edges, accumulate(self._counts.tolist()), strict=True))
        return HistogramMetricFamily(f"streamreject_{name}", text, buckets, self._sum)


def _family(kind: str, name: str, text: str, label: str, values: Mapping[str, float]) -> "Metric":
    from prometheus_client import Metric

    name = f"streamreject_{name}"
    metric = Metric(name.removesuffix("_total"), text, kind)
    for key, value in values.items():
        metric.add_sample(name, {label: key} if label else {}, float(value))
    return metric


def _single(kind: str, name: str, text: str, value: float) -> "Metric":
    return _family(kind, name, text, "", {"": value})
