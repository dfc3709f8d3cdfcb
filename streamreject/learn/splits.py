"""Which rows a judge may fit, and which it is calibrated on.

A score is only honest if the judge saw neither the row, nor a copy of it, nor its writer.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreject.engine.features import is_blank, label_text
from streamreject.engine.part import Bools, Floats, Ints
from streamreject.errors import StreamRejectError
from streamreject.learn.calibration import warn
from streamreject.learn.guarantee import fewest_rows, too_few_rows

ALWAYS_FITTED = -1
# With this many rows, setting some aside costs less than fitting once more for every fold.
_MOST_CROSS_FITTED_ROWS = 30_000
_AMPLE_HELD_OUT_ROWS = 10_000


def fingerprints(X: Floats) -> NDArray[np.int64]:
    """A hash of each row."""
    rows = X + 0.0  # turns -0 into 0
    digests = b"".join(hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in rows)
    return np.frombuffer(digests, "<i8")


def first_copies(*keys: NDArray[Any]) -> NDArray[np.intp]:
    """For each row, the first row that equals it in every key."""
    _, first, inverse = np.unique(
        np.column_stack(keys), axis=0, return_index=True, return_inverse=True
    )
    return first[inverse.ravel()]


class Splitter:
    """Deals rows out at random, class by class, keeping copies and groups together."""

    def __init__(
        self,
        prints: NDArray[np.int64],
        y: Ints,
        groups: Iterable[object] | None,
        collected: Bools,
        random: np.random.RandomState,
    ) -> None:
        self._y = y
        self._copy_of = first_copies(prints)
        # Collected rows were picked for being strange, so they would loosen the threshold.
        # A class that has no other rows has nothing better.
        biased = collected & np.isin(y, y[~collected])
        self._barred = np.isin(self._copy_of, self._copy_of[biased])
        leader = self._copy_of if groups is None else _group_leaders(groups)[self._copy_of]
        if groups is not None and len(np.unique(leader[~self._barred])) == 1:
            warn("all rows are of one group, so the native loss holds for that group alone")
            leader = self._copy_of
        units = random.permutation(np.unique(leader[~self._barred]))
        rank = np.zeros(len(y), np.int64)
        rank[units[np.argsort(y[units], kind="stable")]] = np.arange(len(units))
        self._rank = rank[leader]

    def folds(self, count: int) -> Ints:
        """Each row's fold, or ALWAYS_FITTED."""
        return self._keeping_every_class(self._rank % count)

    def held_out(self, share: float) -> Bools:
        chosen = np.floor(self._rank * share) != np.floor((self._rank - 1) * share)
        return np.asarray(self._keeping_every_class(np.where(chosen, 0, ALWAYS_FITTED)) == 0)

    def _keeping_every_class(self, folds: NDArray[Any]) -> Ints:
        """Always fit a class that lies in one fold, since leaving that fold out would lose it."""
        folds = np.where(self._barred, ALWAYS_FITTED, folds).astype(np.int32)
        classes_by_fold = np.unique(np.column_stack([self._y, folds]), axis=0)[:, 0]
        confined = np.bincount(classes_by_fold)[self._y] == 1
        folds[np.isin(self._copy_of, self._copy_of[confined])] = ALWAYS_FITTED
        if (folds == ALWAYS_FITTED).all():
            raise StreamRejectError(
                f"none of the {len(folds)} samples can be set aside for calibration: a class "
                "needs two different rows, from two groups if there are groups"
            )
        return folds


def left_out_folds(folds: Ints) -> Ints:
    return np.unique(folds[folds != ALWAYS_FITTED])


def usual_folds(n_rows: int, rows_times_folds: int) -> int:
    """A judge that lacks a fold finds natives stranger, and the more so the fewer its rows."""
    return min(max(rows_times_folds // n_rows, 5), 20)


def rows_to_hold_out(
    splitter: Splitter,
    distinct: Bools,
    share: float | None,
    max_error: float | None,
    guarding: bool,
) -> Bools:
    """The rows to calibrate on and never fit: none, where cross-fitting will do."""
    n_rows = int(distinct.sum())
    if not (share or max_error or guarding or n_rows > _MOST_CROSS_FITTED_ROWS):
        return np.zeros_like(distinct)
    needed = fewest_rows(max_error) if max_error else 0
    usual = min(0.25, _AMPLE_HELD_OUT_ROWS / n_rows)
    # Three times the fewest rows leaves room for a few errors among them.
    held_out = splitter.held_out(share or min(max(usual, 3 * needed / n_rows), 0.5))
    if max_error and (have := int((held_out & distinct).sum())) < needed:
        raise too_few_rows(max_error, have, needed)
    return held_out


def _group_leaders(groups: Iterable[object]) -> NDArray[np.intp]:
    """For each row, the first row of its group. A row without a group stands alone."""
    first: dict[str, int] = {}
    return np.array(
        [
            row if is_blank(group) else first.setdefault(label_text(group), row)
            for row, group in enumerate(groups)
        ]
    )
