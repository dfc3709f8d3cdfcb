"""Writing a table in the format that its name asks for."""

import codecs
import gzip
import io
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, BinaryIO, cast

import numpy as np
from pydantic_core import to_json

from streamreject.atomic import PathLike, replacing
from streamreject.engine.features import default_names
from streamreject.errors import StreamRejectError
from streamreject.tables.cells import as_text, to_cell
from streamreject.tables.formats import format_of, is_gzip_name
from streamreject.tables.table import Table

Columns = dict[str, list[Any]]


def check_writable(path: PathLike) -> None:
    """Refuse a name that asks for no known format, before any work is spent on the table."""
    if format_of(path) is None:
        raise StreamRejectError(
            f"cannot tell a format from the name {path}; use .csv, .tsv, .jsonl, .parquet or .npz"
        )


def write_table(
    path: PathLike, table: Table, extra: Mapping[str, Sequence[Any]] | None = None
) -> None:
    """Write a table that `read_table` reads back the same, replacing `path` only when whole.

    `extra` holds record fields, such as `meta` or `source`, to put before the features. Each line
    of a JSON Lines table is also a record that `run` reads.
    """
    check_writable(path)
    texts = {
        "id": table.ids,
        "label": table.labels,
        "document": table.groups,
        "predicted": table.predicted,
    }
    columns = {
        name: list(map(as_text, cells)) for name, cells in texts.items() if cells is not None
    }
    columns |= {name: list(cells) for name, cells in (extra or {}).items()}
    if table.collected.any():
        columns["collected"] = ["yes" if mark else "no" for mark in table.collected]
    if "meta" in columns and format_of(path) != "jsonl":
        columns["meta"] = [
            meta if isinstance(meta, str | None) else to_json(meta).decode()
            for meta in columns["meta"]
        ]
    names = table.feature_names or default_names(table.X.shape[1])
    if clash := columns.keys() & names:
        raise StreamRejectError(f"cannot write {path}: a feature is named {min(clash)!r}")
    with ExitStack() as stack:
        file = stack.enter_context(replacing(path))
        if is_gzip_name(path):
            zipped = gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0)
            file = cast(BinaryIO, stack.enter_context(zipped))
        match format_of(path):
            case "npz":
                _write_npz(file, table, columns)
            case "jsonl":
                _write_jsonl(file, table, columns)
            case "parquet":
                import pyarrow.parquet

                pyarrow.parquet.write_table(_arrow(table, names, columns), file)
            case kind:
                _write_delimited(file, table, names, columns, "\t" if kind == "tsv" else ",")


def _arrow(table: Table, names: Sequence[str], columns: Columns) -> Any:
    import pyarrow as pa

    features = np.ascontiguousarray(table.X.T, np.float64)
    return pa.table([*map(pa.array, columns.values()), *features], [*columns, *names])


def _write_delimited(
    file: BinaryIO, table: Table, names: Sequence[str], columns: Columns, separator: str
) -> None:
    import pyarrow.csv

    cells = {
        name: [to_cell(cell) if isinstance(cell, str) else cell for cell in column]
        for name, column in columns.items()
    }
    # Without the mark Excel takes UTF-8 for a legacy encoding, and saves typed labels in it.
    if table.collected.any() or not to_json([names, cells]).isascii():
        file.write(codecs.BOM_UTF8)
    arrow = _arrow(table, [to_cell(name) for name in names], cells)
    pyarrow.csv.write_csv(arrow, file, pyarrow.csv.WriteOptions(delimiter=separator))


def _write_jsonl(file: BinaryIO, table: Table, columns: Columns) -> None:
    # Records call their label `truth`. Collected rows keep an empty `label` to be filled in.
    to_label = table.collected.any()
    keys = [name if name != "label" or to_label else "truth" for name in columns]
    names = table.feature_names
    if names == default_names(table.X.shape[1]):
        names = None
    for vector, *cells in zip(table.X, *columns.values(), strict=True):
        features = dict(zip(names, vector.tolist(), strict=True)) if names else vector.tolist()
        pairs = zip(keys, cells, strict=True)
        record = {key: cell for key, cell in pairs if cell is not None or key == "label"}
        file.write(to_json(record | {"features": features}) + b"\n")


def _write_npz(file: BinaryIO, table: Table, columns: Columns) -> None:
    arrays: dict[str, Any] = {"X": table.X}
    for name, column in columns.items():
        arrays["y" if name == "label" else name] = np.array([as_text(v) or "" for v in column], str)
    if table.feature_names:
        arrays["feature_names"] = np.array(table.feature_names, str)
    archive = io.BytesIO()  # zipfile seeks back, which gzip and pipes cannot
    np.savez(archive, **arrays)
    file.write(archive.getbuffer())
