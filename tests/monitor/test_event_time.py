"""Windows by event time, on streams whose times are late, absurd or missing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamreject import MonitorSettings
from streamreject.monitor import Monitor
from streamreject.monitor.tally import NO_TIME
from tests.support.tallies import events_of, tally

NOON = 1_798_804_800_000
MINUTE, HOUR, YEAR = 60_000, 3_600_000, 365 * 86_400_000


def at(times, **columns):
    return tally(np.zeros(len(times), bool), time=times, **columns)


def each_second(minutes):
    return NOON + 1000 * np.arange(60 * minutes)


def minutes_and_counts(windows):
    return [((w["start"] - NOON) // MINUTE, w["count"]) for w in windows]


def test_records_out_of_order_within_the_lateness_find_their_window():
    times = each_second(5) + np.random.default_rng(0).integers(0, 5000, 300)
    windows = events_of(at(times), window="60s")
    assert [w["count"] for w in windows] == np.bincount((times - NOON) // MINUTE).tolist()
    assert [w["partial"] for w in windows][:4] == [False] * 4
    assert not any(w["late"] for w in windows)


def test_sliding_windows_overlap():
    windows = events_of(at(each_second(3)), window="2m", slide="1m")
    assert minutes_and_counts(windows) == [(-1, 60), (0, 120), (1, 120)]


def test_a_late_record_is_counted_in_the_current_window():
    windows = events_of(at(np.insert(each_second(3), 150, NOON)), window="60s")
    assert [(w["count"], w["late"]) for w in windows] == [(60, 0), (60, 0), (61, 1)]


@pytest.mark.parametrize("where", [0, 1, 90, 170])
@pytest.mark.parametrize("glyphs", [1, 200])
def test_one_absurd_time_closes_no_window(where, glyphs):
    times = np.insert(each_second(3), where, [NOON + 70 * YEAR] * glyphs)
    lines = np.insert(np.arange(180) * 2 + 2, where, [where * 2 + 1] * glyphs)
    windows = events_of(at(times, offset=lines), window="60s", batch=64)
    assert [(w["start"], w["count"] - w["early"], w["late"]) for w in windows] == [
        (NOON + minute * MINUTE, 60, 0) for minute in range(3)
    ]
    assert sum(w["early"] for w in windows) == glyphs


def test_the_clock_comes_back_after_a_burst_of_absurd_times():
    times = np.insert(each_second(30), 60, NOON + YEAR + np.arange(20))
    windows = events_of(at(times), window="60s")
    assert sum(w["count"] for w in windows) == len(times)
    assert minutes_and_counts(windows[-10:]) == [(minute, 60) for minute in range(20, 30)]


def test_a_sparse_stream_gets_a_window_for_each_record_and_none_for_the_gaps():
    windows = events_of(at(NOON + 24 * HOUR * np.arange(12)), window="60s")
    assert minutes_and_counts(windows) == [(1440 * day, 1) for day in range(12)]


def test_records_without_a_time_are_counted():
    times = np.insert(each_second(2), [0, 100], NO_TIME)
    assert [(w["count"], w["untimed"]) for w in events_of(at(times), window="60s")] == [(61, 1)] * 2
    (window,) = events_of(at([NO_TIME] * 3), window="60s")
    assert (window["start"], window["untimed"]) == (None, 3)


def test_an_idle_stream_closes_its_window_and_a_paused_backfill_resumes():
    monitor = Monitor(MonitorSettings(window="60s"))
    today = NOON + 3 * YEAR
    assert monitor.fold(at(each_second(1)[:40])) == []
    assert monitor.tick(today) + monitor.tick(today + 20_000) == []
    (window,) = monitor.tick(today + 30_000)
    assert (window["count"], window["partial"]) == (40, False)
    assert monitor.tick(today + HOUR) == []
    later = monitor.fold(at(each_second(3)[60:], first_line=41)) + monitor.finish()
    assert [(w["count"], w["late"]) for w in later] == [(60, 0), (60, 0)]


def test_open_windows_stay_few_when_times_are_noise():
    times = each_second(200) // 100
    noisy = np.arange(0, len(times), 2)
    times[noisy] += np.arange(len(noisy)) * 500 + 10_000
    monitor = Monitor(MonitorSettings(window="1s"))
    emitted = monitor.fold(at(times))
    rest = monitor.finish()
    assert len(rest) <= 130
    assert sum(w["count"] for w in emitted + rest) == len(times)


STEPS = st.sampled_from([0, 0, 300, 300, 700, 2500, -400, -3000, 2 * HOUR, -2 * HOUR])
ODD = st.sampled_from([None] * 8 + [NO_TIME, 0, 2**53, NOON + YEAR])


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.tuples(STEPS, ODD), min_size=1, max_size=60), st.sampled_from(["1s", "3s"]))
def test_any_times_give_the_same_windows_at_any_batch_size(records, window):
    steps, odd = zip(*records, strict=True)
    times = [t if o is None else o for t, o in zip(NOON + np.cumsum(steps), odd, strict=True)]
    stream = at(times, source=np.arange(len(times)) % 3)
    whole, *others = (events_of(stream, window=window, slide="1s", batch=n) for n in (99, 1, 7))
    assert others == [whole, whole]
    if window == "1s":
        assert sum(w["count"] for w in whole) == len(times)
