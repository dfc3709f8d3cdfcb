"""Synthetic streams for the monitor, shared by its tests and its benchmark."""

from dataclasses import replace

import numpy as np

from streamreject.engine.calibration import ACCEPTED, FOREIGN, INVALID
from streamreject.monitor import Monitor
from streamreject.monitor.records import part_of
from streamreject.monitor.settings import MonitorSettings
from streamreject.monitor.tally import NO_SOURCE, NO_TIME, NO_TRUTH, Tally

CLASSES = tuple("0123456789")


def rejects(rng, *stages, run=1):
    """Flags for stages of (records, rate). Rejects come in runs, which start anywhere."""
    rates = np.concatenate([np.broadcast_to(rate, records) for records, rate in stages])
    shift = rng.integers(run)
    at = np.minimum(np.arange(0, len(rates) + run, run), len(rates) - 1)
    return np.repeat(rng.random(len(at)) < rates[at], run)[shift : shift + len(rates)]


def interleaved(rng, flags_by_source, turn=1):
    """Deal out equally long sources, `turn` records at a time. Returns the flags and sources."""
    n_sources, length = len(flags_by_source), len(flags_by_source[0])
    source = np.repeat(rng.permutation(np.repeat(np.arange(n_sources), length // turn)), turn)
    flags = np.empty(len(source), bool)
    flags[source.argsort(kind="stable")] = np.concatenate(flags_by_source)
    return flags, source


def tally(foreign, *, invalid=None, source=None, time=None, first_line=1, **others):
    """A tally of one message a line. Source k is called "scanner-k"."""
    n = len(foreign)
    status = np.where(foreign, FOREIGN, ACCEPTED)
    invalid = np.zeros(n, bool) if invalid is None else invalid
    source = np.full(n, NO_SOURCE) if source is None else np.asarray(source)
    plain = Tally(
        model="model-a",
        classes=CLASSES,
        native_loss=0.03,
        sources=tuple(f"scanner-{k}" for k in range(source.max(initial=-1) + 1)),
        places=("",),
        status=np.where(invalid, INVALID, status).astype(np.uint8),
        nearest=np.where(invalid, -1, np.arange(n) % len(CLASSES)).astype(np.int32),
        p_native=np.where(invalid, np.nan, np.where(foreign, 0.01, 0.5)).astype(np.float32),
        source=source.astype(np.int32),
        time=np.full(n, NO_TIME) if time is None else np.asarray(time, np.int64),
        truth=np.full(n, NO_TRUTH, np.int32),
        place=np.zeros(n, np.int32),
        offset=np.arange(first_line, first_line + n),
    )
    return replace(plain, **others)


def batches(whole, size):
    return (part_of(whole, start, start + size) for start in range(0, len(whole), size))


def events_of(*tallies, batch=2000, **settings):
    monitor = Monitor(MonitorSettings(**settings))
    folded = [monitor.fold(part) for whole in tallies for part in batches(whole, batch)]
    return [event for events in [*folded, monitor.finish()] for event in events]


def alerts_of(*tallies, **settings):
    events = events_of(*tallies, **{"window": 10**9, "batch": 10_000} | settings)
    return [event for event in events if event["type"] == "alert"]
