"""The statistics of a rate, from the counts in its latest blocks.

Evidence is a log likelihood ratio, divided by the dispersion: rejects that come in runs of ten
carry a tenth of the information. A rise is always weighed without its worst page.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamreject.monitor.detectors import BLOCK
from streamreject.monitor.records import Ints

Floats = NDArray[np.float64]

PAGE = 5
"""Blocks: a page of 200 glyphs touches at most this many."""
MIN_DISPERSION = 1.5
_SHORTEST_RISE = PAGE + 3
_SHORTEST_BASELINE = 10
_SHORTEST_CALM = 15, 70  # for independent records, and at most for those in runs
_BAD_PAGE = 80  # flagged records beyond the usual, in a page
_PRIOR_DISPERSION, _PRIOR_WEIGHT = 10, 100  # until about 20 records are flagged, assume runs


class Stretch(NamedTuple):
    """The blocks from `start` to the latest, and the evidence that their rate differs."""

    start: int
    evidence: float


NOTHING = Stretch(0, 0.0)


def rate(counts: Ints) -> float:
    return float(counts.sum()) / (len(counts) * BLOCK)


def notably_above(usual: float | Floats) -> Floats:
    """The smallest rise worth an alert: by half, and by half a point."""
    return np.maximum(1.5 * usual, usual + 0.005)


def rise(counts: Ints, earliest: int) -> Stretch:
    """The stretch most clearly above the blocks before it."""
    starts, flagged, records = _endings(counts, max(earliest, _SHORTEST_BASELINE))
    if not len(starts):
        return NOTHING
    flagged_before, records_before = counts.cumsum()[starts - 1], starts * BLOCK
    worst = np.maximum.accumulate(_page_sums(counts))[starts - PAGE]
    bad = worst - flagged_before / starts * PAGE >= _BAD_PAGE
    records_before = records_before - bad * PAGE * BLOCK
    before, now = (flagged_before - bad * worst) / records_before, flagged / records
    up = (now >= notably_above(before)).nonzero()
    ratios = _two_rates(before[up], records_before[up], now[up], records[up])
    return _best(counts, starts[up], ratios)


def contrast(before: Ints, since: Ints) -> float:
    """The evidence that two stretches differ, with every block of them counted."""
    ratio = _two_rates(rate(before), len(before) * BLOCK, rate(since), len(since) * BLOCK)
    return float(ratio) / dispersion(before, since)


def above(counts: Ints, earliest: int, limit: float) -> Stretch:
    """The stretch most clearly above a fixed rate."""
    starts, flagged, records = _endings(counts, earliest)
    now = flagged / records
    up = (now > limit).nonzero()
    return _best(counts, starts[up], records[up] * _divergence(now[up], limit))


def below(counts: Ints, limit: float, baseline: Ints) -> Stretch:
    """The stretch most clearly below a fixed rate."""
    shortest = int(np.clip(8 * dispersion(baseline, counts), *_SHORTEST_CALM))
    starts = np.arange(len(counts) - shortest + 1)
    records = (len(counts) - starts) * BLOCK
    now = counts[::-1].cumsum()[::-1][starts] / records
    ratios = records * _divergence(now, limit) * (now < limit)
    if not ratios.any():
        return NOTHING
    incident, calm = np.split(counts, [ratios.argmax()])
    # The incident's own ups and downs are no noise, but where all else is clean it is all we have.
    noise = min(dispersion(baseline, calm), dispersion(baseline, incident, calm))
    return Stretch(len(incident), float(ratios.max()) / noise)


def onset(counts: Ints, start: int, usual: float) -> int:
    """Drop the ordinary blocks that a stretch may begin with only to be long enough."""
    halfway = (usual + rate(counts[start:])) / 2 * BLOCK
    excess = (counts[start:] - halfway)[::-1].cumsum()[::-1]
    return start + int(excess.argmax())


def without_bad_page(counts: Ints, usual: float | None = None) -> Ints:
    """Drop the worst page only if it is far above the usual rate: by default, the counts' own."""
    if len(counts) <= PAGE:
        return counts
    pages = _page_sums(counts)
    start = int(pages.argmax())
    if pages[start] - (rate(counts) if usual is None else usual) * PAGE * BLOCK < _BAD_PAGE:
        return counts
    return np.concatenate([counts[:start], counts[start + PAGE :]])


def dispersion(*parts: Ints) -> float:
    """How many times the counts vary more than those of independent records would.

    It compares neighbouring pages, so that a slow change of the rate does not count as noise.
    """
    observed, expected = float(_PRIOR_DISPERSION * _PRIOR_WEIGHT), float(_PRIOR_WEIGHT)
    for part in map(without_bad_page, parts):
        if len(part) >= 2 * PAGE:
            pages = _page_sums(part)
            first, second = pages[:-PAGE], pages[PAGE:]
            both = first + second
            observed += float(((first - second) ** 2).sum()) / 2
            expected += float((both * (1 - both / (2 * PAGE * BLOCK))).sum()) / 2
    return max(observed / expected, MIN_DISPERSION)


def _endings(counts: Ints, earliest: int) -> tuple[Ints, Ints, Ints]:
    """For each start, the flagged and all records from there on, without the worst page."""
    starts = np.arange(earliest, len(counts) - _SHORTEST_RISE + 1)
    if not len(starts):
        return starts, starts, starts
    worst = np.maximum.accumulate(_page_sums(counts)[::-1])[::-1]
    flagged = counts[::-1].cumsum()[::-1][starts] - worst[starts]
    return starts, flagged, (len(counts) - starts - PAGE) * BLOCK


def _best(counts: Ints, starts: Ints, ratios: Floats) -> Stretch:
    if not len(starts):
        return NOTHING
    start = int(starts[ratios.argmax()])
    return Stretch(start, float(ratios.max()) / dispersion(counts[:start], counts[start:]))


def _page_sums(counts: Ints) -> Ints:
    totals = counts.cumsum()
    sums = totals[PAGE - 1 :].copy()
    sums[1:] -= totals[:-PAGE]
    return sums


def _two_rates(a: float | Floats, n_a: int | Ints, b: float | Floats, n_b: int | Ints) -> Floats:
    pooled = (a * n_a + b * n_b) / (n_a + n_b)
    return n_a * _divergence(a, pooled) + n_b * _divergence(b, pooled)


def _divergence(seen: float | Floats, assumed: float | Floats) -> Floats:
    """The log likelihood ratio, per record, of the rate seen against the one assumed."""
    p, q = seen * (1 - 2e-9) + 1e-9, assumed * (1 - 2e-9) + 1e-9  # neither 0 nor 1
    result: Floats = p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
    return result
