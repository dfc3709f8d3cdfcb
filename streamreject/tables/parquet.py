"""Parquet: one column for each feature, or one `features` column of lists or structs."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from streamreject.errors import StreamRejectError
from streamreject.tables.columns import NEVER_FEATURES, fold, plan_columns
from streamreject.tables.jsonl import read_objects
from streamreject.tables.table import CELLS_PER_CHUNK, Chunk, Request


def read_parquet(file: BinaryIO, request: Request) -> Iterator[Chunk]:
    try:
        parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False)
        if "features" in parquet.schema_arrow.names:
            yield from read_objects(enumerate(_objects(parquet), start=1), request)
        else:
            yield from _read_columns(parquet, request)
    except pa.ArrowException as error:
        raise StreamRejectError(f"not a readable Parquet file: {error}") from None


def _objects(parquet: Any) -> Iterator[dict[str, Any]]:
    for batch in parquet.iter_batches(1024):
        features = batch["features"]
        # Arrow hands lists over as arrays without making an object of each number.
        vectors = features.to_numpy(zero_copy_only=False)
        others = {
            name: batch[name].to_pylist() for name in batch.schema.names if name != "features"
        }
        for row, vector in enumerate(vectors):
            yield {name: column[row] for name, column in others.items()} | {"features": vector}


def _read_columns(parquet: Any, request: Request) -> Iterator[Chunk]:
    schema = parquet.schema_arrow
    # A pandas index is no feature, whatever its name. It may still be the id or the label.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    roles = {*NEVER_FEATURES, fold(request.label), fold(request.group or "")}
    names = ["" if name in index and fold(name) not in roles else name for name in schema.names]
    layout = plan_columns(names, request, lambda at: not _is_numeric(schema.field(at).type))
    first = 1
    for batch in parquet.iter_batches(CELLS_PER_CHUNK // len(names) + 1):
        X = np.empty((len(batch), len(layout.features)))
        for column, at in enumerate(layout.features):
            try:
                values = batch.column(at).cast(pa.float64(), safe=False)
            except pa.ArrowException:
                raise StreamRejectError(f"column {names[at]!r} does not hold numbers") from None
            X[:, column] = values.to_numpy(zero_copy_only=False)
        fields = {role: batch.column(at).to_pylist() for role, at in layout.fields.items()}
        yield Chunk(range(first, first + len(batch)), X, layout.feature_names, fields)
        first += len(batch)


def _is_numeric(kind: Any) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(check(kind) for check in checks)
