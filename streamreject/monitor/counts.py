"""Counting records into a table, one row a source, and reading a window's figures off it."""

from functools import lru_cache

import numpy as np

from streamreject.engine.calibration import ACCEPTED, INVALID
from streamreject.monitor.events import Estimate, Figures
from streamreject.monitor.quality import quality_measures, wilson_interval
from streamreject.monitor.records import Ints, Names, Records
from streamreject.monitor.tally import FOREIGN_TRUTH, NO_TRUTH

TYPICAL_P = 0.2
"""Few foreign patterns get a p-value above this, while natives' p-values are uniform."""

# The columns. The first four are the statuses, and the classes come last.
TYPICAL, RIGHT, WRONG, LOST, LEAKED, CAUGHT, LATE, EARLY, UNTIMED, UNUSED, FIRST_CLASS = range(
    4, 15
)


def columns_of(records: Records) -> Ints:
    """Each record adds one to a column of every line of the result."""
    tally = records.tally
    accepted = tally.status == ACCEPTED
    lines = [
        tally.status,
        np.where(tally.p_native > TYPICAL_P, TYPICAL, UNUSED),
        np.where(accepted, FIRST_CLASS + records.nearest, UNUSED),
    ]
    labelled = (tally.truth != NO_TRUTH) & (tally.status != INVALID)
    if labelled.any():
        native = np.where(accepted, np.where(tally.truth == tally.nearest, RIGHT, WRONG), LOST)
        foreign = np.where(accepted, LEAKED, CAUGHT)
        either = np.where(tally.truth == FOREIGN_TRUTH, foreign, native)
        lines.append(np.where(labelled, either, UNUSED))
    return np.array(lines)


def count(rows: Ints, columns: Ints, names: Names) -> Ints:
    height, width = len(names.sources), FIRST_CLASS + len(names.classes)
    cells = np.bincount((rows * width + columns).ravel(), minlength=height * width)
    table = cells.reshape(height, width)
    table[:, UNUSED] = 0
    return table


def total(tables: list[Ints]) -> Ints:
    """The sum of tables, of which the older may lack the newer sources and classes."""
    if len(tables) == 1:
        return tables[0]
    heights, widths = zip(*(table.shape for table in tables), strict=True)
    result = np.zeros((max(heights), max(widths)), np.int64)
    for table in tables:
        result[: table.shape[0], : table.shape[1]] += table
    return result


def figures(row: list[int], classes: list[str], by_time: bool) -> Figures:
    accepted, foreign, ambiguous, invalid = row[:TYPICAL]
    valid = accepted + foreign + ambiguous
    records = valid + invalid
    result: Figures = {
        "count": records,
        "accepted": accepted,
        "foreign": foreign,
        "ambiguous": ambiguous,
        "invalid": invalid,
        "rates": {
            "accepted": _rate(accepted, records).copy(),
            "foreign": _rate(foreign, records).copy(),
            "ambiguous": _rate(ambiguous, records).copy(),
            "invalid": _rate(invalid, records).copy(),
        },
        "foreign_share_lower_bound": _foreign_share(row[TYPICAL], valid).copy() if valid else None,
        "classes": {name: n for name, n in zip(classes, row[FIRST_CLASS:], strict=False) if n},
    }
    if any(row[RIGHT:LATE]):
        cc, wrong, fn, fp, tn = row[RIGHT:LATE]
        result["truth"] = {"cc": cc, "tp": cc + wrong, "fn": fn, "fp": fp, "tn": tn}
        result["quality"] = _quality(cc, cc + wrong, fn, fp, tn).copy()
    if by_time:
        result["late"], result["early"], result["untimed"] = row[LATE:UNUSED]
    return result


# The sources of a window have few records each, so the same counts come up again and again.
@lru_cache(maxsize=4096)
def _rate(hits: int, trials: int) -> Estimate:
    return _estimate(hits / trials, *wilson_interval(hits, trials))


@lru_cache(maxsize=4096)
def _foreign_share(typical: int, valid: int) -> Estimate:
    """Storey's estimate: the typical p-values tell how many natives there are."""
    low, high = wilson_interval(typical, valid)
    shares = (max(1 - share / (1 - TYPICAL_P), 0.0) for share in (typical / valid, high, low))
    return _estimate(*shares)


@lru_cache(maxsize=1024)
def _quality(cc: int, tp: int, fn: int, fp: int, tn: int) -> dict[str, float | None]:
    measures = quality_measures(cc, tp, fn, fp, tn)
    return {name: value and round(value, 6) for name, value in measures.items()}


def _estimate(value: float, low: float, high: float) -> Estimate:
    return {"value": round(value, 6), "low": round(low, 6), "high": round(high, 6)}
