"""Watching one rate, block by block: is it up, and is it back?"""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from streamreject.monitor import evidence
from streamreject.monitor.detectors import BLOCK, sees_change
from streamreject.monitor.records import Ints
from streamreject.monitor.stored import Octets

HISTORY = 1000
"""Blocks remembered."""
# The evidence needed. Each further unit divides the false alarms by about three.
_TO_RISE, _TO_PASS_CEILING = 7.0, 7.0  # without the worst page
_TO_ASK_DETECTOR, _TO_RESOLVE = 13.5, 6.0  # with every block
# Weighing the evidence costs about as much as a thousand blocks, so a running sum of the excess
# says when it is worth it. Both figures are multiples of the dispersion.
_EXCESS_TO_LOOK, _EXCESS_AFTER_LOOK = 6.0, 4.5
_BLOCKS_TO_LOOK = 500  # and now and then in any case


class Rise(NamedTuple):
    trigger: Literal["detector", "ceiling"]
    blocks: int
    """How many of the latest blocks it covers."""
    flagged: int
    before: float | None
    normal_below: float
    """The rate under which the incident will be over."""

    @property
    def now(self) -> float:
        return self.flagged / (self.blocks * BLOCK)


@dataclass(slots=True)
class Watch:
    history: Octets = field(default_factory=bytearray)
    """The flagged records in each block. During an incident, since its onset."""
    baseline: Octets = field(default_factory=bytearray)
    """During an incident, the history before it."""
    normal_below: float | None = None
    """None unless an incident is open."""
    floor: float = 0.0
    """Up to this rate, a rise belongs to an incident that is already open elsewhere."""
    fresh: int = 0
    """How many of the latest blocks a new incident may cover."""
    flagged: int = 0
    """The sum of `history`."""
    bad_page: float = 0.0
    """How much of that sum is owed to one bad page."""
    excess: float = 0.0
    dispersion: float = evidence.MIN_DISPERSION
    since_look: int = 0

    def add(self, count: int, ceiling: float) -> bool:
        """Take a block, and say whether it is time to call `risen` or `recovered`."""
        history = self.history
        history.append(count)
        self.flagged += count
        if len(history) > HISTORY:
            self.flagged -= history[0]
            del history[0]
        if self.normal_below is None:
            usual = (self.flagged - self.bad_page) / len(history)
            limit = 1.25 * usual / BLOCK + 0.0025  # halfway to the smallest rise that fires
            if self.floor or limit > ceiling:
                limit = max(ceiling, self.floor)
            excess = self.excess + count - limit * BLOCK
        else:
            excess = self.excess + min(self.normal_below, ceiling) * BLOCK - count
        self.excess = excess if excess > 0 else 0.0
        self.fresh += 1
        self.since_look += 1
        return excess > _EXCESS_TO_LOOK * self.dispersion or self.since_look > _BLOCKS_TO_LOOK

    def risen(self, ceiling: float, detector: Any) -> Rise | None:
        counts = self._look()
        earliest, limit = max(len(counts) - self.fresh, 0), max(ceiling, self.floor)
        rise = evidence.NOTHING if self.floor else evidence.rise(counts, earliest)
        high = evidence.above(counts, earliest, limit)
        if high.evidence >= _TO_PASS_CEILING or (
            self.fresh >= HISTORY and evidence.rate(evidence.without_bad_page(counts)) > limit
        ):
            # A creep passes the ceiling long after it began.
            start = rise.start if rise.evidence >= _TO_RISE else high.start
            return self._rise("ceiling", counts, start, ceiling)
        if rise.evidence >= _TO_RISE:
            before = evidence.without_bad_page(counts[: rise.start])
            since = evidence.without_bad_page(counts[rise.start :], evidence.rate(before))
            clear = evidence.contrast(before, since) >= _TO_ASK_DETECTOR
            if clear and sees_change(detector, before.tolist(), since.tolist()):
                return self._rise("detector", counts, rise.start, ceiling)
        return None

    def recovered(self, ceiling: float) -> float | None:
        """The rate now, if the incident is over; the watch then starts again."""
        counts = self._look()
        limit = min(self.normal_below or 1.0, ceiling)
        calm = evidence.below(counts, limit, _counts(self.baseline))
        if calm.evidence >= _TO_RESOLVE:
            counts = counts[calm.start :]
        elif not (len(counts) == HISTORY and evidence.rate(counts) < limit < ceiling):
            return None  # otherwise all that is remembered is calm, if only just
        self.close(len(counts))
        return evidence.rate(counts)

    def open(self, rise: Rise) -> None:
        self.baseline, self.normal_below = self.history[: -rise.blocks], rise.normal_below
        self._remember(self.history[-rise.blocks :])

    def close(self, calm: int) -> None:
        """Forget the incident, but for its `calm` latest blocks."""
        self._remember(self.baseline + self.history[len(self.history) - calm :])
        self.baseline, self.normal_below = bytearray(), None
        self.start_afresh()

    def tolerate(self, rise: Rise) -> None:
        """Leave a rise to another incident, and watch for one on top of it."""
        self._remember(self.history[: -rise.blocks])
        self.floor, self.fresh = float(evidence.notably_above(rise.now)), 0

    def start_afresh(self) -> None:
        """What has been seen so far belongs to an incident that is over."""
        self.floor, self.fresh = 0.0, 0

    def forget(self) -> None:
        """The old rate says nothing about the new model, so only the ceiling remains."""
        self._remember(bytearray())
        self.baseline, self.normal_below = bytearray(), self.normal_below and 1.0
        self.start_afresh()

    def latest_rate(self, blocks: int) -> float:
        return evidence.rate(_counts(self.history[-blocks:] or bytearray(1)))

    def _look(self) -> Ints:
        counts = _counts(self.history)
        usual = evidence.rate(evidence.without_bad_page(counts)) * BLOCK
        self.bad_page = self.flagged - usual * len(counts)
        self.dispersion = evidence.MIN_DISPERSION
        if self.normal_below is None:
            # A step in the history inflates the dispersion, and must not put off the next look.
            # Where flags are rare, each says more.
            most = min(evidence.MIN_DISPERSION + 4 * usual, 10.0)
            self.dispersion = min(evidence.dispersion(counts), most)
        self.excess = min(self.excess, _EXCESS_AFTER_LOOK * self.dispersion)
        self.since_look = 0
        return counts

    def _remember(self, history: bytearray) -> None:
        self.history, self.excess, self.bad_page = history[-HISTORY:], 0.0, 0.0
        self.flagged = sum(self.history)

    @staticmethod
    def _rise(
        trigger: Literal["detector", "ceiling"], counts: Ints, start: int, ceiling: float
    ) -> Rise:
        earlier = evidence.without_bad_page(counts[:start])
        before = evidence.rate(earlier) if start >= evidence.PAGE else None
        start = evidence.onset(counts, start, min(before or 0.0, ceiling))
        now, normal_below = evidence.rate(counts[start:]), 1.0
        if before is not None:
            # A short baseline may have been lucky, and the incident would then never end.
            records = len(earlier) * BLOCK
            doubt = math.sqrt(evidence.dispersion(earlier) * (before + 1 / records) / records)
            near = max(float(evidence.notably_above(before)), before + min(now / 10, 0.03))
            normal_below = min(near, (before + now) / 2) + 2 * doubt
        return Rise(trigger, len(counts) - start, int(counts[start:].sum()), before, normal_below)


def _counts(history: bytearray) -> Ints:
    return np.array(history, np.int64)
