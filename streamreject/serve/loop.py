"""The one processing loop, for every source and target."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import partial

from threadpoolctl import threadpool_limits

from streamreject import tables
from streamreject.atomic import refuse_overwrite
from streamreject.errors import StreamRejectError
from streamreject.serve import endpoints
from streamreject.serve.local import LocalPipeline
from streamreject.serve.pipeline import Event, OnEvents, Pipeline
from streamreject.serve.reload import ModelWatcher
from streamreject.serve.settings import RunSettings, is_url
from streamreject.serve.signals import stop_on_signal
from streamreject.serve.telemetry import Telemetry
from streamreject.serve.totals import Totals
from streamreject.stream.batch import Batch
from streamreject.stream.memory import loading, tuned_memory
from streamreject.stream.result import Result

log = logging.getLogger(__name__)


def serve(settings: RunSettings) -> None:
    """Run one worker until its source ends or a signal stops it."""
    inputs = (settings.model, settings.source, settings.connection.kafka_config)
    refuse_overwrite(settings.targets.values(), inputs)
    with ExitStack() as stack:
        stop = stack.enter_context(stop_on_signal())
        telemetry = stack.enter_context(closing(Telemetry(settings.http)))
        with loading():
            models = ModelWatcher(settings, telemetry.observe_reload_failure)
        stack.callback(models.close)
        # Scale comes from workers. BLAS threads would fight them, and gain little on tiles.
        stack.enter_context(threadpool_limits(1))

        def on_events(events: Sequence[Event]) -> None:
            telemetry.observe_events(events)
            _log_alerts(events)

        names = models.operator.model.feature_names
        pipeline = stack.enter_context(closing(_open(settings, names, stop, on_events)))
        stack.enter_context(tuned_memory())
        telemetry.set_ready(True)
        totals = _pump(pipeline, models, telemetry)
    # One worker of several may see only a few of a topic's messages, so all invalid means little.
    if not is_url(settings.source) or (settings.connection.until_end and settings.workers == 1):
        totals.refuse_all_invalid()
    log.info("%s", totals)


def _pump(pipeline: Pipeline, models: ModelWatcher, telemetry: Telemetry) -> Totals:
    totals, serving = Totals(), None

    def count(result: Result, started: float, _: object = None) -> None:
        telemetry.observe_batch(result.tally, time.perf_counter() - started)
        totals.add(result)

    for batch in pipeline.batches():
        operator = models.operator
        if operator is not serving:
            serving = operator
            telemetry.observe_model(operator.model)
        if batch:
            started = time.perf_counter()
            result = operator(batch)
            delivered = pipeline.deliver(batch, result)
            if isinstance(delivered, Future):
                delivered.add_done_callback(partial(count, result, started))
            elif delivered:
                count(result, started)
        telemetry.observe_lag(pipeline.lag())
        telemetry.observe_monitor(pipeline.firing())
        telemetry.set_ready(pipeline.is_ready())
        telemetry.heartbeat()
    return totals


def _open(
    settings: RunSettings, feature_names: Sequence[str], stop: threading.Event, on_events: OnEvents
) -> Pipeline:
    if is_url(settings.source):
        return endpoints.connector_for(settings.source).open_pipeline(settings, stop, on_events)
    if tables.is_table(settings.source):
        source = _table_batches(settings.source, feature_names, stop)
    else:
        source = endpoints.read(settings.source, settings.connection, stop)
    return LocalPipeline(source, settings.targets, settings.connection, settings.monitor, on_events)


def _table_batches(path: str, names: Sequence[str], stop: threading.Event) -> Iterator[Batch]:
    for chunk in filter(None, tables.table_records(path, names)):
        lines, records = zip(*chunk, strict=True)
        if stop.is_set():
            raise StreamRejectError(f"stopped early: no outcomes from line {lines[0]:,} on")
        yield Batch(records, lines)


def _log_alerts(events: Sequence[Event]) -> None:
    for event in events:
        if event["type"] == "alert":
            log.warning(
                "alert %s: %s is %s at record %d",
                *(event[name] for name in ("id", "kind", "state", "position")),
                extra={"fields": {"alert": event}},
            )
