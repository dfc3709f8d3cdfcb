"""A table in memory, and the pieces in which the file readers hand it over."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

GARBAGE = "garbage"
"""The label of a row that is no glyph at all. It never becomes a class."""

CELLS_PER_CHUNK = 500_000
SAMPLED_ROWS = 100  # that tell the dialect of a file and which of its columns hold text


@dataclass(frozen=True, eq=False)
class Table:
    """Feature vectors and what is known about each.

    The text columns are object arrays of `str`, with None for a blank cell; a column that the
    file lacks is None. `collected` marks the rows that came from `collect`.
    """

    X: NDArray[np.float64]
    feature_names: tuple[str, ...] | None = None
    labels: NDArray[np.object_] | None = None
    groups: NDArray[np.object_] | None = None
    predicted: NDArray[np.object_] | None = None
    ids: NDArray[np.object_] | None = None
    collected: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))

    def __post_init__(self) -> None:
        if not len(self.collected):
            object.__setattr__(self, "collected", np.zeros(len(self.X), bool))

    def __len__(self) -> int:
        return len(self.X)


@dataclass(frozen=True)
class Request:
    """What the caller wants from a file."""

    label: str = "label"
    group: str | None = None
    feature_names: Sequence[str] | None = None


@dataclass
class Chunk:
    """Consecutive rows of a file. A row that could not be read has its cause in `problems`."""

    lines: Sequence[int]
    X: NDArray[np.float64]
    feature_names: Sequence[str] | None
    fields: dict[str, list[Any]]
    problems: dict[int, str] = field(default_factory=dict)

    def flag_non_finite(self) -> None:
        finite = np.isfinite(self.X)
        for row in np.flatnonzero(~finite.all(axis=1)).tolist():
            column = int(finite[row].argmin())
            value = self.X[row, column]
            cause = not_a_number(self.feature_names, column, None if np.isnan(value) else value)
            self.problems.setdefault(row, cause)


def not_a_number(names: Sequence[str] | None, column: int, cell: object) -> str:
    place = f"column {names[column]!r}" if names else f"feature {column + 1}"
    if cell is None or cell == "":
        return f"{place} is empty or NaN"
    return f"{place} holds {str(cell)[:40]!r}, which is not a finite number"
