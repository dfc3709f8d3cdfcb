"""The operator over any Python iterable."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from os import PathLike
from typing import Any

import numpy as np

from streamreject.engine.features import as_matrix, is_blank
from streamreject.engine.model import Model
from streamreject.errors import StreamRejectError
from streamreject.monitor import Monitor
from streamreject.monitor.settings import MonitorSettings
from streamreject.stream.batch import BATCH_SIZE, Batch
from streamreject.stream.memory import collector_paused
from streamreject.stream.operator import Operator

_FRAME_FIELDS = ("id", "source", "ts", "truth", "predicted", "meta")
_OUTCOME_FIELDS = frozenset(
    {"id", "status", "label", "p_native", "reason", "candidates", "error", "meta", "model"}
)


class Outcome(dict[str, Any]):
    """The message that `run` would write. Its fields are also attributes, None where absent."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name not in _OUTCOME_FIELDS:
            raise AttributeError(f"an outcome has no field {name!r}")
        return self.get(name)

    @property
    def glyphs(self) -> list["Outcome"] | None:
        """A page's outcomes."""
        return list(map(Outcome, self["glyphs"])) if "glyphs" in self else None


def process(
    model: Model,
    records: Iterable[Any],
    *,
    batch_size: int | None = None,
    fields: Mapping[str, str] | None = None,
    on_metrics: Callable[[Any], object] | None = None,
    monitor: MonitorSettings | None = None,
) -> Iterator[Outcome]:
    """Yield one outcome for each record (a dict, JSON or a bare vector), lazily and in order.

    Lists, arrays and data frames are scored in batches. Any other iterable is read one record
    at a time, unless `batch_size` allows reading ahead. `fields` maps our field names to yours.
    `on_metrics` receives each window and alert, as `monitor` configures them.
    """
    if not isinstance(model, Model):
        raise StreamRejectError(
            "model: expected a Model, from load, train or an estimator's model_"
        )
    if isinstance(records, str | bytes | Mapping | PathLike):
        raise StreamRejectError("records: expected many records, such as a list or an open file")
    if batch_size is not None and batch_size < 1:
        raise StreamRejectError(f"batch_size: expected at least 1, got {batch_size}")
    if monitor and not on_metrics:
        raise StreamRejectError("monitor: give on_metrics too, to receive the windows and alerts")
    if hasattr(records, "columns"):
        chunks = _frame_chunks(records, model, fields or {}, batch_size or BATCH_SIZE)
        fields = None
    elif isinstance(records, list | tuple | np.ndarray):
        chunks = _slices(records, batch_size or BATCH_SIZE)
    else:
        chunks = _read_ahead(iter(records), batch_size or 1)
    return _outcomes(Operator(model, fields), chunks, on_metrics, monitor)


def _outcomes(
    operator: Operator,
    chunks: Iterable[Any],
    on_metrics: Callable[[Any], object] | None,
    settings: MonitorSettings | None,
) -> Iterator[Outcome]:
    monitor = Monitor(settings)
    first = 1
    try:
        for chunk in chunks:
            with collector_paused():
                result = operator(Batch(chunk, range(first, first + len(chunk))))
                outcomes = list(map(Outcome, result.outcomes))
            first += len(chunk)
            if on_metrics:
                for event in monitor.fold(result.tally):
                    on_metrics(event)
            yield from outcomes
    finally:
        if on_metrics:
            for event in monitor.finish():
                on_metrics(event)


def _slices(records: Any, size: int) -> Iterator[Any]:
    return (records[start : start + size] for start in range(0, len(records), size))


def _read_ahead(records: Iterator[Any], size: int) -> Iterator[list[Any]]:
    while True:
        chunk: list[Any] = []
        try:
            chunk.extend(islice(records, size))
        except BaseException:
            if chunk:  # what was read before the source failed still gets its outcomes
                yield chunk
            raise
        if chunk:
            yield chunk
        if len(chunk) < size:
            return


def _frame_chunks(frame: Any, model: Model, fields: Mapping[str, str], size: int) -> Iterator[Any]:
    """A data frame's rows, with features matched by name and record fields from its columns."""
    X = as_matrix(frame, model.feature_names)
    present = set(getattr(frame, "column_names", frame.columns)) - set(model.feature_names)
    columns = {
        name: np.asarray(frame[fields.get(name, name)], dtype=object)
        for name in _FRAME_FIELDS
        if fields.get(name, name) in present
    }
    if not columns:
        return _slices(X, size)
    records = (
        {"features": row.tolist()}
        | {name: column[index] for name, column in columns.items() if not is_blank(column[index])}
        for index, row in enumerate(X)
    )
    return _read_ahead(records, size)
