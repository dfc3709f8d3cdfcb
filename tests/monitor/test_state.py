"""Batch sizes and restarts change no event, and what the monitor keeps is bounded."""

from pathlib import Path

import numpy as np
import pytest

from streamreject import MonitorSettings, StreamRejectError
from streamreject.monitor import Monitor
from streamreject.monitor.records import part_of
from tests.support.tallies import batches, events_of, rejects, tally

SHAPES = [{}, {"window": "900", "slide": "300"}, {"window": "60s", "slide": "20s"}]


def eventful(length):
    """Incidents of both kinds, more sources than the cap, and times out of order."""
    rng = np.random.default_rng(0)
    fifth = length // 5
    position = np.arange(length)
    return tally(
        rejects(rng, (fifth, 0.05), (fifth, 0.3), (3 * fifth, 0.04)),
        invalid=rejects(rng, (2 * fifth, 0.001), (fifth, 0.2), (2 * fifth, 0)),
        source=rng.integers(-1, 3, length) + position // fifth,
        time=position * 100 - (rng.exponential(4000, length)).astype(int),
        truth=rng.integers(-2, 10, length),
        places=("glyphs:0", "glyphs:1"),
        place=position % 2,
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_events_are_the_same_at_any_batch_size(shape):
    stream = eventful(7500)
    whole = events_of(stream, batch=7500, max_sources=4, **shape)
    assert sum(event["type"] == "alert" for event in whole) == 4
    for size in (1, 7, 2000):
        assert events_of(stream, batch=size, max_sources=4, **shape) == whole


@pytest.mark.parametrize(("length", "size"), [(7500, 37), (160_000, 4999)])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_restored_monitor_goes_on_as_if_never_stopped(shape, length, size):
    stream, settings = eventful(length), MonitorSettings(max_sources=4, **shape)
    monitor, events = Monitor(settings), []
    for batch in batches(stream, size):
        events += monitor.fold(batch)
        firing = monitor.firing()
        monitor = Monitor.restore(monitor.state(), settings)
        assert monitor.firing() == firing
    assert events + monitor.finish() == events_of(stream, batch=length, max_sources=4, **shape)


def test_changing_the_window_across_a_restart_loses_no_record():
    stream, monitor = eventful(2500), Monitor()
    events = monitor.fold(part_of(stream, 0, 1290)) + monitor.fold(part_of(stream, 1290, 1300))
    settings = MonitorSettings(window="30s")
    monitor = Monitor.restore(Monitor.restore(monitor.state(), settings).state(), settings)
    events += monitor.fold(part_of(stream, 1300, 2500)) + monitor.finish()
    assert sum(event["count"] for event in events if event["type"] == "window") == 2500


def test_a_state_of_version_1_still_loads():
    """It was saved at position 5,210, during an incident, with ten records not yet folded."""
    monitor = Monitor.restore((Path(__file__).parent / "version1.state").read_bytes())
    (firing,) = monitor.firing()
    events = monitor.fold(tally(np.zeros(2790, bool), first_line=5211))
    assert [e["count"] for e in events if e["type"] == "window"] == [1000] * 3
    assert [(e["id"], e["state"]) for e in events if "id" in e] == [(firing["id"], "resolved")]


def test_an_unusable_state_is_refused():
    state = Monitor().state()
    for data, cause in [
        (b"", "not a saved monitor state"),
        (state[:-9], "damaged"),
        (state[:-20] + bytes(20), "damaged"),
        (state.replace(b"state 1", b"state 2"), "newer"),
    ]:
        with pytest.raises(StreamRejectError, match=cause):
            Monitor.restore(data)


def test_a_new_source_on_every_record_does_not_grow_the_state():
    rng, monitor, sizes = np.random.default_rng(0), Monitor(), []
    for start in range(0, 400_000, 2000):
        names = tuple(map(str, range(start, start + 2000)))
        flags = rejects(rng, (2000, 0.3))
        monitor.fold(tally(flags, source=np.arange(2000), sources=names, first_line=start))
        if start % 200_000 == 198_000:
            sizes.append(len(monitor.state()))
    assert sizes[1] < 1.1 * sizes[0]


def test_the_state_fits_one_kafka_message_at_the_default_caps():
    rng, n = np.random.default_rng(0), 1_000_000
    names = tuple(rng.bytes(512).hex() for _ in range(100))
    monitor = Monitor()
    monitor.fold(
        tally(
            rejects(rng, (n, 0.4)),
            invalid=rejects(rng, (n, 0.3)),
            source=rng.integers(0, 100, n),
            sources=names,
            time=rng.integers(0, 2**50, n),
            offset=rng.integers(0, 2**50, n),
        )
    )
    assert len(monitor.state()) < 900_000
