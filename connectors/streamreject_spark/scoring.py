"""On the executors: Arrow batches through the operator."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
from pyspark import TaskContext

from streamreject.engine.model import Model
from streamreject.monitor.tally import NO_TIME, Tally
from streamreject.stream.batch import Batch
from streamreject.stream.operator import Operator

_TALLY = pa.struct({"time": pa.int64(), "offset": pa.int64(), "data": pa.binary()})


def score_partition(
    model: Model, fields: Mapping[str, str], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Replace each batch's last column, its messages, with their outcomes and its tally."""
    operators = {True: Operator(model, fields), False: Operator(model, {})}
    rows_seen = 0
    for rows in batches:
        if not rows.num_rows:
            continue
        messages = rows.columns[-1]
        parts = {field.name: messages.field(field.name) for field in messages.type}
        # Columns were matched to their fields on the driver; only JSON still needs the mapping.
        result = operators["value" in parts](_batch(parts, rows_seen))
        rows_seen += rows.num_rows
        tallies = [_sortable(result.tally)] + [None] * (rows.num_rows - 1)
        yield (
            rows.remove_column(rows.num_columns - 1)
            .append_column("outcome_json", pa.array(result.encoded(), pa.string()))
            .append_column("tally", pa.array(tallies, _TALLY))
        )


def _batch(parts: dict[str, pa.Array], rows_seen: int) -> Batch:
    places, offsets, timestamps = (
        parts.pop(name).to_pylist() if name in parts else None
        for name in ("place", "offset", "timestamp")
    )
    values = parts["value"].to_pylist() if "value" in parts else _Records(parts)
    if offsets is None or None in offsets:
        task = TaskContext.get()
        places = [f"spark:{task.partitionId() if task else 0}"] * len(values)
        offsets = range(rows_seen, rows_seen + len(values))
    return Batch(values=values, offsets=offsets, places=places, timestamps=timestamps)


class _Records(Sequence[Any]):
    """Builds each record on demand: a whole batch of Python floats would swamp the collector."""

    def __init__(self, parts: Mapping[str, pa.Array]) -> None:
        # NumPy unpacks numbers faster than Arrow does, and turns a null among them into NaN.
        self._vectors = parts["features"].to_numpy(zero_copy_only=False)
        self._others = [(name, parts[name].to_pylist()) for name in parts if name != "features"]

    def __len__(self) -> int:
        return len(self._vectors)

    def __getitem__(self, row: Any) -> Any:
        vector = self._vectors[row]
        record = {} if vector is None else {"features": vector.tolist()}
        for name, column in self._others:
            record[name] = column[row]
        return record


def _sortable(tally: Tally) -> dict[str, Any]:
    times = tally.time[tally.time != NO_TIME]
    return {
        "time": int(times.min()) if len(times) else None,
        "offset": int(tally.offset[0]),
        "data": tally.to_bytes(),
    }
