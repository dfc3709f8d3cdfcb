"""Alerts on seeded streams. benchmarks/alerts.py runs the same cases at full size."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from river import drift

from tests.support.tallies import alerts_of, interleaved, rejects, tally

RUNS = pytest.mark.parametrize("run", [1, 10])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def states(alerts):
    return [(alert["state"], alert["source"]) for alert in alerts]


ONE_INCIDENT = [("firing", None), ("resolved", None)]


@RUNS
def test_a_steady_stream_of_twenty_sources_is_quiet(rng, run):
    flags, source = interleaved(
        rng, [rejects(rng, (25_000, 0.05), run=run) for _ in range(20)], run
    )
    assert alerts_of(tally(flags, source=source)) == []


@RUNS
def test_a_fall_is_quiet(rng, run):
    assert alerts_of(tally(rejects(rng, (20_000, 0.05), (40_000, 0.01), run=run))) == []


@RUNS
@pytest.mark.parametrize("before", [0, 330, 2020, 20_025])
def test_one_bad_page_is_quiet(rng, run, before):
    flags = rejects(rng, (before, 0.05), (200, 1), (10_000, 0.05), run=run)
    assert alerts_of(tally(flags, source=np.zeros(len(flags), int))) == []


@pytest.mark.parametrize(("run", "median"), [(1, 800), (10, 2500)])
def test_a_step_is_caught_soon_and_resolves_once(rng, run, median):
    delays = []
    for _ in range(15):
        flags = rejects(rng, (20_000, 0.05), (15_000, 0.15), (60_000, 0.05), run=run)
        alerts = alerts_of(tally(flags))
        assert states(alerts) == ONE_INCIDENT
        assert alerts[0]["position"] > 20_000 and alerts[1]["position"] > 35_000
        delays.append(alerts[0]["position"] - 20_000)
    assert np.median(delays) <= median


@RUNS
def test_a_ramp_is_caught_before_it_ends(rng, run):
    flags = rejects(rng, (20_000, 0.05), (50_000, np.linspace(0.05, 0.15, 50_000)), run=run)
    assert states(alerts_of(tally(flags))) == [("firing", None)]


def test_a_bad_page_hides_no_later_rise(rng):
    flags = rejects(rng, (5000, 0.03), (200, 1), (1000, 0.03), (3000, 0.08))
    (alert,) = alerts_of(tally(flags))
    assert alert["position"] > 6200
    assert alert["rate_before"] == pytest.approx(0.03, abs=0.01)


def test_an_alert_says_what_happened_and_where(rng):
    usual = rejects(rng, (30_000, 0.05))
    extra = rejects(rng, (10_000, 0), (10_000, 0.3), (10_000, 0))
    position = np.arange(30_000)
    stream = tally(
        usual | extra,
        source=np.where(extra, 2, position % 3),
        time=position * 10,
        nearest=np.where(extra, 7, position % 10),
        places=("glyphs:0", "glyphs:1"),
        place=position % 2,
        offset=position // 2,
    )
    firing, resolved = alerts_of(stream)
    assert (firing["kind"], firing["id"]) == ("foreign_rise", resolved["id"])
    assert firing["onset"] == pytest.approx(10_000, abs=100)
    assert firing["onset_time"] == (firing["onset"] - 1) * 10
    assert firing["rate_before"] == pytest.approx(0.05, abs=0.01)
    assert firing["rate_now"] == pytest.approx(0.335, abs=0.07)
    assert resolved["rate_now"] == pytest.approx(0.05, abs=0.02)
    for alert in (firing, resolved):
        assert (next(iter(alert["sources"])), next(iter(alert["classes"]))) == ("scanner-2", "7")
        assert [r["place"] for r in alert["ranges"]] == ["glyphs:0", "glyphs:1"]
        for r in alert["ranges"]:
            assert r["first"] == pytest.approx(5000, abs=60)
            assert r["last"] == pytest.approx(alert["position"] / 2, abs=100)


def test_a_partial_recovery_does_not_resolve(rng):
    flags = rejects(rng, (10_000, 0.02), (5000, 0.3), (60_000, 0.06), (10_000, 0.02))
    alerts = alerts_of(tally(flags))
    assert states(alerts) == ONE_INCIDENT
    assert alerts[1]["position"] > 75_000


def test_a_second_incident_has_its_own_alerts(rng):
    alerts = alerts_of(tally(rejects(rng, *[(6000, 0.05), (3000, 0.2)] * 2, (6000, 0.05))))
    assert states(alerts) == ONE_INCIDENT * 2
    assert len({alert["id"] for alert in alerts}) == 2


@RUNS
def test_a_rate_that_is_high_from_the_start_fires_and_resolves(rng, run):
    firing, resolved = alerts_of(tally(rejects(rng, (5000, 0.3), (20_000, 0.05), run=run)))
    assert (firing["trigger"], firing["rate_before"], firing["ceiling"]) == ("ceiling", None, 0.09)
    assert firing["position"] <= 2000 < 5000 < resolved["position"]


@pytest.mark.parametrize("rate", [0.095, 0.11])
def test_a_rate_just_above_the_ceiling_fires_once(rng, rate):
    assert states(alerts_of(tally(rejects(rng, (400_000, rate))))) == [("firing", None)]


def test_the_ceiling_follows_the_model_unless_it_is_set(rng):
    stream = tally(rejects(rng, (20_000, 0.15)))
    assert alerts_of(replace(stream, native_loss=0.1)) == alerts_of(stream, ceiling=0.2) == []
    assert len(alerts_of(replace(stream, native_loss=0.1), ceiling=0.1)) == 1


def test_a_new_model_alerts_only_if_it_rejects_more_than_it_should(rng):
    old = tally(rejects(rng, (10_000, 0.03)))
    new = tally(rejects(rng, (10_000, 0.08)), model="model-b")
    assert alerts_of(old, replace(new, native_loss=0.08)) == []
    assert [alert["model"] for alert in alerts_of(old, new)] == ["model-b"]


def test_a_better_model_resolves_the_incident(rng):
    old = tally(rejects(rng, (5000, 0.03), (5000, 0.3)))
    new = tally(
        rejects(rng, (10_000, 0.05)), model="b", native_loss=0.05, classes=(*"abcdefghijk",)
    )
    assert states(alerts_of(old, new)) == ONE_INCIDENT


@RUNS
def test_one_bad_source_in_twenty_is_named_once(rng, run):
    sources = [rejects(rng, (24_000, 0.05), run=run) for _ in range(20)]
    sources[13] = rejects(rng, (3000, 0.05), (3000, 0.4), (18_000, 0.05), run=run)
    flags, source = interleaved(rng, sources, run)
    alerts = alerts_of(tally(flags, source=source))
    assert states(alerts) == [("firing", "scanner-13"), ("resolved", "scanner-13")]
    assert 3000 < (source[: alerts[0]["position"]] == 13).sum() <= 4000


@pytest.mark.parametrize(("n_sources", "n_bad"), [(1, 1), (3, 2), (20, 20), (20, 8)])
def test_sources_that_go_bad_together_are_one_incident(rng, n_sources, n_bad):
    rates = [0.35] * n_bad + [0.05] * (n_sources - n_bad)
    sources = [rejects(rng, (3000, 0.05), (3000, rate), (6000, 0.05)) for rate in rates]
    flags, source = interleaved(rng, sources)
    assert states(alerts_of(tally(flags, source=source))) == ONE_INCIDENT


def test_switching_off_a_bad_source_resolves_its_incident(rng):
    source = np.r_[np.arange(30_000) % 20, np.arange(70_000) % 19]
    flags = rng.random(len(source)) < np.where(source == 19, 0.4, 0.05)
    alerts = alerts_of(tally(flags, source=source))
    assert states(alerts) == [("firing", "scanner-19"), ("resolved", "scanner-19")]
    assert alerts[1]["rate_now"] is None


def test_an_open_incident_hides_no_other_source(rng):
    for others, first in ((0.05, "scanner-0"), (0.12, None)):
        sources = [rejects(rng, (12_000, others)) for _ in range(20)]
        sources[0] = rejects(rng, (1000, others), (11_000, 0.4 if first else others))
        sources[1] = rejects(rng, (10_000, others), (2000, 0.5))
        flags, source = interleaved(rng, sources)
        alerts = alerts_of(tally(flags, source=source))
        assert states(alerts) == [("firing", first), ("firing", "scanner-1")]


@pytest.mark.parametrize(
    "stages", [[(5000, 0), (5000, 0.02)], [(2000, 1)], [(5000, 0), (5000, 0.6)]]
)
def test_invalid_records_have_an_alert_of_their_own(rng, stages):
    invalid = rejects(rng, *stages, (8000, 0))
    alerts = alerts_of(tally(rejects(rng, (len(invalid), 0.05)), invalid=invalid))
    assert states(alerts) == ONE_INCIDENT
    assert {alert["kind"] for alert in alerts} == {"invalid_rise"}


@pytest.mark.parametrize(
    "detector", ["page-hinkley", "kswin", drift.ADWIN(delta=0.01), drift.binary.FHDDM(500, 0.3)]
)
def test_another_detector_sees_a_rise(rng, detector):
    (alert,) = alerts_of(
        tally(rejects(rng, (5000, 0.05), (5000, 0.2))), detector=detector, ceiling=1
    )
    assert alert["trigger"] == "detector" and alert["position"] > 5000


def test_the_detector_decides(rng):
    stream = tally(rejects(rng, (5000, 0.02), (5000, 0.07)))
    assert len(alerts_of(stream)) == 1
    assert alerts_of(stream, detector=drift.NoDrift()) == []


def test_a_quiet_stream_imports_neither_river_nor_scikit_learn():
    script = (
        "import sys, numpy\n"
        "from tests.support.tallies import events_of, rejects, tally\n"
        "events_of(tally(rejects(numpy.random.default_rng(0), (20_000, 0.05))))\n"
        "print({'river', 'sklearn'} & set(sys.modules))\n"
        "import river.drift\n"
        "print('sklearn' in sys.modules)"
    )
    root = __file__.rsplit("tests", 1)[0]
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=root)
    assert done.stdout.split() == ["set()", "False"], done.stderr
