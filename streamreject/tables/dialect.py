"""The shape of a delimited file, read off its first lines: separator, header, decimal mark."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

from streamreject.errors import StreamRejectError
from streamreject.tables.cells import from_cell
from streamreject.tables.columns import fold

_SEPARATORS = "\t;,| "  # the earlier one wins a tie
_NUMBER = re.compile(r"\s*[-+−]?(\d+([.,]\d+|\.)?|[.,]\d+)([eE][-+]?\d+)?\s*")
_MAYBE_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2},\d{3}\s*")
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal_marks: str
    names: list[str] | None  # None if the file starts with data
    width: int
    first_row: int  # how many of the sampled lines come before the data

    def number(self, cell: str) -> float:
        """The value of a cell, or NaN."""
        if not _NUMBER.fullmatch(cell):
            return _TRUTH_VALUES.get(fold(cell), math.nan)
        if any(mark in cell and mark not in self.decimal_marks for mark in ".,"):
            return math.nan
        return float(cell.strip().replace(",", ".").replace("−", "-"))


def split(line: str, separator: str) -> list[str]:
    """The cells of one line.

    A row never continues on the next line. If it could, two bare `"` labels would swallow
    every row between them without a sign.
    """
    try:
        cells = next(csv.reader([line + "\n"], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise StreamRejectError(str(error)) from None
    if cells and cells[-1].endswith("\n"):
        raise StreamRejectError(
            'a quote is not closed; write the label " as """", and keep each row on one line'
        )
    return cells


def detect(lines: Sequence[str], label: str) -> Dialect:
    """Work out the dialect from the first lines that are not blank."""
    readings = {mark: [_split_loosely(line, mark) for line in lines] for mark in _SEPARATORS}
    separator = max(readings, key=lambda mark: sum(len(_numbers(r)) for r in readings[mark][-20:]))
    rows = readings[separator]
    width = median_high(len(row) for row in rows[len(rows) // 2 :])
    header = _find_header(rows, width, label)
    if header is None:
        return Dialect(separator, _decimal_marks(rows, separator), None, width, 0)
    names = [from_cell(name) or "" for name in rows[header]]
    names[0] = names[0].removeprefix("# ")  # numpy.savetxt
    data = rows[header + 1 :]
    if data and all(len(row) == len(names) + 1 for row in data):
        if not any(row[-1].strip() for row in data):
            names.append("")  # a separator ends each row
        elif len({row[0] for row in data}) == len(data) and not _fractions(data):
            names.insert(0, "")  # R leaves its row names out of the header
    return Dialect(separator, _decimal_marks(data, separator), names, len(names), header + 1)


def _split_loosely(line: str, separator: str) -> list[str]:
    try:
        return split(line, separator)
    except StreamRejectError:  # reported with its line number when the row is read
        return line.split(separator)


def _numbers(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if _NUMBER.fullmatch(cell)]


def _fractions(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first column holds measurements, which row names never are."""
    return any(_NUMBER.fullmatch(row[0]) and not row[0].strip().isdigit() for row in rows)


def _find_header(rows: Sequence[Sequence[str]], width: int, label: str) -> int | None:
    """Among the rows above the numbers, the first that has the label or is the fullest."""
    counts = [len(_numbers(row)) for row in rows]
    usual = median_high(counts[len(rows) // 2 :])
    data = next((at for at, count in enumerate(counts) if count > usual / 2), len(rows))

    def rank(at: int) -> tuple[bool, int]:
        filled = sum(bool(cell.strip()) for cell in rows[at])
        return fold(label) in map(fold, rows[at]), min(filled, max(width - 1, 2))

    candidates = list(range(data))
    if data < len(rows):
        # pandas names the columns of a bare array 0, 1, 2, ...
        numbered = _numbers(rows[data]) == [str(n) for n in range(max(counts[data], 2))]
        if numbered or rank(data)[0]:
            candidates.append(data)
    return max(candidates, key=rank, default=None)


def _decimal_marks(rows: Sequence[Sequence[str]], separator: str) -> str:
    """One mark for the whole file, so that 1.234 among decimal commas is refused, not misread."""
    numbers = [cell for row in rows for cell in _numbers(row)]
    points = sum("." in cell for cell in numbers)
    commas = [cell for cell in numbers if "," in cell]
    if separator == ";" and not points:
        return "," if commas else ".,"
    surely_decimal = not all(map(_MAYBE_THOUSANDS.fullmatch, commas))
    return "," if surely_decimal and len(commas) >= points else "."
