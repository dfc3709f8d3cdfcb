"""CSV and TSV. Arrow parses a chunk of regular rows; any other chunk is read row by row."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from streamreject.errors import StreamRejectError
from streamreject.tables.cells import from_cell
from streamreject.tables.columns import Layout, match_features, plan_columns
from streamreject.tables.dialect import Dialect, detect, split
from streamreject.tables.table import CELLS_PER_CHUNK, SAMPLED_ROWS, Chunk, Request, not_a_number
from streamreject.tables.text import NOT_UTF8, is_text, numbered_lines

_EMPTY_ROW = re.compile(r'[\s,;]*|""([,;\t]"")+|```\w*')
_MISSING = {"", "na", "n/a", "nan", "null", "none", "inf", "-inf"}

Lines = Sequence[tuple[int, str]]


def read_delimited(file: BinaryIO, request: Request) -> Iterator[Chunk]:
    lines = (line for line in numbered_lines(file) if not _EMPTY_ROW.fullmatch(line[1]))
    sample = list(islice(lines, SAMPLED_ROWS))
    if not sample:
        return
    dialect = detect([text for _, text in sample], request.label)
    for number, text in sample[: max(dialect.first_row, 1)]:
        if not is_text(text):
            raise StreamRejectError(f"line {number}: {NOT_UTF8}")
    data = sample[dialect.first_row :]
    if not data:
        return
    try:
        layout = _plan(dialect, data, request)
    except StreamRejectError as error:
        header_line = sample[max(dialect.first_row - 1, 0)][0]
        raise StreamRejectError(f"line {header_line}: {error}") from None
    rows = chain(data, lines)
    while chunk := list(islice(rows, CELLS_PER_CHUNK // dialect.width + 1)):
        yield _read_regular(chunk, dialect, layout) or _read_each(chunk, dialect, layout)


def _plan(dialect: Dialect, sample: Lines, request: Request) -> Layout:
    rows = []
    for _, text in sample:
        try:
            rows.append(_cells(text, dialect))
        except StreamRejectError:
            continue  # reported when the row is read

    def holds_words(column: int) -> bool:
        cells = [row[column] for row in rows]
        return all(math.isnan(dialect.number(cell)) for cell in cells) and any(
            cell.strip().casefold() not in _MISSING and any(map(str.isalpha, cell))
            for cell in cells
        )

    if dialect.names is not None:
        return plan_columns(dialect.names, request, holds_words)
    if any(map(holds_words, range(dialect.width))):
        raise StreamRejectError("there is no header; add a first line that names the columns")
    return Layout(match_features(None, dialect.width, request.feature_names), None, {})


def _cells(line: str, dialect: Dialect) -> list[str]:
    if not is_text(line):
        raise StreamRejectError(NOT_UTF8)
    cells = split(line, dialect.separator)
    if len(cells) != dialect.width:
        advice = ""
        if len(cells) > dialect.width:
            advice = f"; a cell that holds {dialect.separator!r} needs quotes around it"
        raise StreamRejectError(f"expected {dialect.width} cells, found {len(cells)}{advice}")
    return cells


def _read_regular(lines: Lines, dialect: Dialect, layout: Layout) -> Chunk | None:
    """Parse the lines in one go, or return None if any of them needs a closer look."""
    text = "\n".join(line for _, line in lines) + "\n"
    if not is_text(text) or f'{dialect.separator} "' in text or '\n "' in f"\n{text}":
        return None
    types = {str(at): pa.string() for at in layout.fields.values()}
    types |= {str(at): pa.float64() for at in layout.features}
    try:
        _cells(lines[-1][1], dialect)  # an open quote anywhere else changes the row count
        table = pyarrow.csv.read_csv(
            io.BytesIO(text.encode()),
            pyarrow.csv.ReadOptions(
                column_names=[str(at) for at in range(dialect.width)],
                use_threads=False,
                block_size=1 << 24,
            ),
            pyarrow.csv.ParseOptions(delimiter=dialect.separator),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[],
                decimal_point=dialect.decimal_marks[0],
            ),
        )
    except (pa.ArrowInvalid, StreamRejectError):
        return None
    if table.num_rows != len(lines):
        return None
    features = table.select([str(at) for at in layout.features]).combine_chunks()
    X = np.asarray(features.to_batches()[0].to_tensor())
    fields = {
        role: [from_cell(cell) for cell in table[str(at)].to_pylist()]
        for role, at in layout.fields.items()
    }
    return Chunk([number for number, _ in lines], X, layout.feature_names, fields)


def _read_each(lines: Lines, dialect: Dialect, layout: Layout) -> Chunk:
    chunk = Chunk(
        [number for number, _ in lines],
        np.zeros((len(lines), len(layout.features))),
        layout.feature_names,
        {role: [None] * len(lines) for role in layout.fields},
    )
    for row, (_, line) in enumerate(lines):
        try:
            cells = _cells(line, dialect)
            for role, at in layout.fields.items():
                chunk.fields[role][row] = from_cell(cells[at])
            chunk.X[row] = _numbers([cells[at] for at in layout.features], dialect, layout)
        except StreamRejectError as error:
            chunk.problems[row] = str(error)
    return chunk


def _numbers(cells: Sequence[str], dialect: Dialect, layout: Layout) -> list[float]:
    values = [dialect.number(cell) for cell in cells]
    for column, value in enumerate(values):
        if math.isnan(value):
            cause = not_a_number(layout.feature_names, column, cells[column].strip())
            if set(re.findall(r"\d([.,])\d", cells[column])) - set(dialect.decimal_marks):
                cause += f" in a file whose decimal mark is {dialect.decimal_marks[0]!r}"
            raise StreamRejectError(cause)
    return values
