"""Windows by count: their figures, their sources, and the quality measures."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError
from scipy.stats import binomtest

from streamreject import MonitorSettings
from streamreject.engine.calibration import ACCEPTED, AMBIGUOUS, FOREIGN, INVALID
from streamreject.monitor import Monitor
from streamreject.monitor.events import Event
from streamreject.monitor.quality import quality_measures
from streamreject.monitor.tally import FOREIGN_TRUTH, NO_TRUTH
from tests.support.tallies import events_of, rejects, tally

STATUSES = ("accepted", "foreign", "ambiguous", "invalid")


def calm(n, **columns):
    return tally(np.zeros(n, bool), **columns)


def test_tumbling_windows_add_up_and_the_last_is_partial():
    rng = np.random.default_rng(0)
    foreign, invalid = rng.random(2500) < 0.05, rng.random(2500) < 0.01
    windows = events_of(tally(foreign, invalid=invalid), batch=333)
    assert [(w["start"], w["end"], w["partial"]) for w in windows] == [
        (0, 1000, False),
        (1000, 2000, False),
        (2000, 2500, True),
    ]
    for w in windows:
        inside = slice(w["start"], w["end"])
        assert w["foreign"] == (foreign & ~invalid)[inside].sum()
        assert w["invalid"] == invalid[inside].sum()
        assert sum(w[status] for status in STATUSES) == w["count"]
        assert sum(w["classes"].values()) == w["accepted"]
        low, high = binomtest(w["foreign"], w["count"]).proportion_ci(method="wilson")
        expected = {"value": w["foreign"] / w["count"], "low": low, "high": high}
        assert w["rates"]["foreign"] == pytest.approx(expected, abs=1e-6)


def test_sliding_windows_count_the_latest_records():
    foreign = np.random.default_rng(1).random(1030) < 0.05
    windows = events_of(tally(foreign), window=400, slide=100)
    assert [w["end"] for w in windows] == [*range(100, 1001, 100), 1030]
    assert [w["count"] for w in windows] == [100, 200, 300, *[400] * 7, 330]
    assert all(w["foreign"] == foreign[w["start"] : w["end"]].sum() for w in windows)


def test_a_window_is_emitted_with_its_last_record_and_a_partial_one_once():
    monitor = Monitor(MonitorSettings(window=3))
    assert [len(monitor.fold(calm(1))) for _ in range(4)] == [0, 0, 1, 0]
    assert [w["count"] for w in monitor.finish() + monitor.finish()] == [1]
    assert [w["count"] for w in monitor.fold(calm(5))] == [2, 3]


def test_sources_past_the_cap_are_pooled():
    source = np.array([3, -1, 0, 1, 2] * 20)
    (window,) = events_of(tally(source == 0, source=source), max_sources=2)
    assert {name: s["foreign"] for name, s in window["sources"].items()} == {
        "scanner-3": 0,
        "scanner-0": 20,
    }
    assert (window["other_sources"]["count"], window["count"]) == (40, 100)


def test_a_source_that_went_quiet_makes_room():
    source = np.r_[np.arange(5), np.full(60_000, 5)]
    first, *_, last = events_of(calm(len(source), source=source), max_sources=5)
    assert "scanner-5" not in first["sources"]
    assert list(last["sources"]) == ["scanner-5"]


def test_truth_gives_the_papers_measures():
    rows = [  # status, truth, how many; the nearest class is always 0
        (ACCEPTED, 0, 60),
        (ACCEPTED, 1, 10),
        (FOREIGN, 0, 7),
        (AMBIGUOUS, 1, 3),
        (ACCEPTED, FOREIGN_TRUTH, 5),
        (FOREIGN, FOREIGN_TRUTH, 15),
        (ACCEPTED, NO_TRUTH, 9),
        (INVALID, 0, 2),
    ]
    status, truth, n = np.array(rows).T
    columns = {"status": status.repeat(n).astype(np.uint8), "truth": truth.repeat(n)}
    columns["invalid"] = columns["status"] == INVALID
    (window,) = events_of(calm(n.sum(), nearest=np.zeros(n.sum(), np.int32), **columns))
    assert window["truth"] == {"cc": 60, "tp": 70, "fn": 10, "fp": 5, "tn": 15}
    assert window["quality"] == pytest.approx(
        {
            "accuracy": 85 / 100,
            "strict_accuracy": 75 / 100,
            "fine_accuracy": 60 / 70,
            "native_precision": 70 / 75,
            "native_sensitivity": 70 / 80,
            "strict_native_sensitivity": 60 / 80,
            "native_f_measure": 2 / (75 / 70 + 80 / 70),
            "foreign_precision": 15 / 25,
            "foreign_sensitivity": 15 / 20,
            "foreign_f_measure": 2 / (25 / 15 + 20 / 15),
        },
        abs=1e-6,
    )
    assert "quality" not in events_of(calm(10))[0]


def test_balanced_measures_weigh_foreign_patterns_like_natives():
    assert quality_measures(60, 70, 10, 5, 15, balance=True) == quality_measures(60, 70, 10, 20, 60)
    assert quality_measures(6, 7, 1, 0, 0, balance=True)["foreign_sensitivity"] is None


@pytest.mark.parametrize("share", [0, 0.1, 0.3])
def test_the_foreign_share_sees_leaked_patterns_and_ignores_lost_natives(share):
    rng = np.random.default_rng(2)
    n = 400_000
    p = rng.random(n) * np.where(rng.random(n) < share, 0.1, 1)  # most foreign patterns leak
    events = events_of(tally(p < 0.03, p_native=p.astype(np.float32)), window=2000)
    estimates = [e["foreign_share_lower_bound"] for e in events if e["type"] == "window"]
    assert np.mean([e["value"] for e in estimates]) == pytest.approx(share, abs=0.007)
    assert np.mean([e["low"] <= share <= e["high"] for e in estimates]) >= 0.9


def test_a_window_spans_models_with_other_classes():
    letters = replace(calm(30), model="model-b", classes=("a", "0", *"bcdefghi"))
    (window,) = events_of(calm(20), letters, batch=1)
    assert (window["model"], window["count"]) == ("model-b", 50)
    assert (window["classes"]["0"], window["classes"]["1"], window["classes"]["a"]) == (5, 2, 3)


def test_events_are_plain_json_and_fit_their_schemas():
    rng = np.random.default_rng(3)
    foreign = rejects(rng, (3000, 0.05), (2000, 0.4), (5000, 0.05))
    n = len(foreign)
    stream = tally(
        foreign, source=rng.integers(-1, 4, n), time=np.arange(n), truth=np.zeros(n, int)
    )
    for window in ("1000", "1s"):
        events = events_of(stream, window=window, max_sources=3)
        assert {event.get("state") for event in events} == {None, "firing", "resolved"}
        assert json.loads(json.dumps(events, allow_nan=False)) == events
        TypeAdapter(list[Event]).validate_python(events, strict=True, extra="forbid")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"window": "soon"}, "a count"),
        ({"window": "0"}, "longer than zero"),
        ({"window": "-5"}, "a count"),
        ({"window": "9" * 30}, "too long"),
        ({"slide": "300"}, "no multiple"),
        ({"slide": "1"}, "at most 100 slides"),
        ({"window": "60s", "slide": "10"}, "must be a duration"),
        ({"lateness": "5s"}, "needs a window in time"),
        ({"ceiling": 9}, "less than or equal to 1"),
        ({"detector": "ddm"}, "adwin, page-hinkley"),
    ],
)
def test_unusable_settings_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        MonitorSettings(**settings)
