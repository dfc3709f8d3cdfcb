"""Asking one of river's detectors whether a rate has changed.

Importing river takes about a second, so it waits until a rate looks suspicious. The detector is
then rebuilt from the recent counts, which also means that it never has to be saved.
"""

from collections.abc import Sequence
from typing import Any

BLOCK = 50
"""Rates are judged by the count in each block of this many records. Fed single records, a
detector takes every bad line of a page for a change."""
_SCALE = 10  # so that ADWIN's bound rests on the variance of the counts, not on their range

_NAMED: dict[str, tuple[str, dict[str, Any]]] = {
    "adwin": ("ADWIN", {"delta": 1e-3, "clock": 1}),
    "page-hinkley": (
        "PageHinkley",
        {"mode": "up", "delta": 10, "threshold": 500, "min_instances": 10},
    ),
    "kswin": ("KSWIN", {"alpha": 1e-3, "window_size": 60, "stat_size": 20, "seed": 0}),
}
NAMES = tuple(_NAMED)


def check_detector(detector: Any) -> Any:
    if isinstance(detector, str):
        known = detector in _NAMED
    else:
        from river import base

        known = isinstance(detector, base.DriftDetector | base.BinaryDriftDetector)
    if not known:
        raise ValueError(f"choose {', '.join(NAMES)}, or pass an instance of a river detector")
    return detector


def sees_change(detector: Any, before: Sequence[int], since: Sequence[int]) -> bool:
    """Whether a new detector that has read the blocks `before` fires during those `since`."""
    from river import base, drift

    if isinstance(detector, str):
        name, parameters = _NAMED[detector]
        detector = getattr(drift, name)(**parameters)
    else:
        detector = detector.clone()
    binary = isinstance(detector, base.BinaryDriftDetector)
    ones_are_good = isinstance(detector, drift.binary.FHDDM)
    for index, count in enumerate([*before, *since]):
        if binary:  # spread evenly: the order within a block is not kept
            values = [(i * count % BLOCK < count) != ones_are_good for i in range(BLOCK)]
        for value in values if binary else [count * _SCALE]:
            detector.update(value)
            if detector.drift_detected and index >= len(before):
                return True
    return False
