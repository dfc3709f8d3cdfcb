"""Can the alerts be trusted? Seeded streams, default settings, and river's detectors used plainly.

PYTHONPATH=. python benchmarks/alerts.py DATA [quiet rises sources share memory]
"""

import argparse
import resource
from pathlib import Path

import numpy as np
from river import drift

import streamreject
from streamreject.monitor import Monitor
from tests.support.tallies import alerts_of, interleaved, rejects, tally

RUNS = (1, 10)
BEFORE = 20_000
FOREIGN_SETS = ("crossed", "rotated", "latin", "kannada")


def ours(flags):
    return [alert["position"] for alert in alerts_of(tally(flags)) if alert["state"] == "firing"]


def plainly(detector_class):
    """river's defaults, fed a 1 for each rejected record and a 0 for each other."""

    def alarms(flags):
        detector, positions = detector_class(), []
        for position, flag in enumerate(flags.astype(int).tolist(), 1):
            detector.update(flag)
            if detector.drift_detected:
                positions.append(position)
        return positions

    return alarms


METHODS = {
    "streamreject": ours,
    "ADWIN": plainly(drift.ADWIN),
    "PageHinkley": plainly(drift.PageHinkley),
}


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def streams(count, run, *stages):
    return [rejects(np.random.default_rng([seed, run]), *stages, run=run) for seed in range(count)]


def quiet(_):
    row("no alarm is wanted", "rejects in runs of", *METHODS)
    for run in RUNS:
        (steady,) = streams(1, run, (5_000_000, 0.05))
        row("alarms in 5 million steady records", run, *(len(m(steady)) for m in METHODS.values()))
        for name, count, change in (
            ("a fall to 1%", 100, [(20_000, 0.01)]),
            ("one bad page", 1000, [(200, 1), (2000, 0.05)]),
        ):
            cases = streams(count, run, (BEFORE, 0.05), *change)
            alarmed = (
                sum(max(m(flags), default=0) > BEFORE for flags in cases) for m in METHODS.values()
            )
            row(f"{name}: streams with an alarm, of {count:,}", run, *alarmed)


def rises(_):
    row("caught of 100: median and worst delay", "rejects in runs of", *METHODS)
    ramp = (50_000, np.linspace(0.05, 0.15, 50_000))
    for name, before, change in (
        ("a step to 15%", BEFORE, (20_000, 0.15)),
        ("the same after only 5,000 records", 5000, (20_000, 0.15)),
        ("a ramp to 15% over 50,000", BEFORE, ramp),
    ):
        for run in RUNS:
            cases = streams(100, run, (before, 0.05), change)
            cells = []
            for method in METHODS.values():
                later = ([at - before for at in method(flags) if at > before] for flags in cases)
                cells.append(summary([delays[0] for delays in later if delays]))
            row(name, run, *cells)


def summary(delays):
    return f"{len(delays)}: {np.median(delays):,.0f}, {max(delays):,}" if delays else "0"


def sources(_):
    row("runs of", "alerts in 5 million", "named of 100: median and worst delay", "within 1,000")
    for run in RUNS:
        rng = np.random.default_rng(run)

        def twenty(length, first, rng=rng, run=run):
            others = [rejects(rng, (length, 0.05), run=run) for _ in range(19)]
            flags, source = interleaved(rng, [rejects(rng, *first, run=run), *others], run)
            return source, alerts_of(tally(flags, source=source))

        _, false_alerts = twenty(250_000, [(250_000, 0.05)])
        delays = []
        for _ in range(100):
            source, alerts = twenty(5000, [(2000, 0.05), (3000, 0.4)])
            if naming := [a for a in alerts if next(iter(a["sources"])) == "scanner-0"]:
                delays.append(int((source[: naming[0]["position"]] == 0).sum()) - 2000)
        row(run, len(false_alerts), summary(delays), sum(delay <= 1000 for delay in delays))


def share(data):
    train, test, *others = (
        np.load(data / f"vectors/{name}.npz") for name in ("train", "test", *FOREIGN_SETS)
    )
    model = streamreject.train(train["X"], train["y"])
    native, foreign = test["X"], np.concatenate([other["X"] for other in others])
    rng, errors = np.random.default_rng(0), []
    row("true foreign share", "estimated", "reject rate", "mean absolute error, points")
    for true in (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3):
        windows, n_foreign = [], round(5000 * true)
        for _ in range(20):
            X = np.r_[rng.choice(native, 5000 - n_foreign), rng.choice(foreign, n_foreign)]
            events, settings = [], streamreject.MonitorSettings(window=5000)
            list(
                streamreject.process(
                    model, rng.permutation(X), on_metrics=events.append, monitor=settings
                )
            )
            windows += [event for event in events if event["type"] == "window"]
        estimates = np.array([window["foreign_share_lower_bound"]["value"] for window in windows])
        rejected = np.mean([window["rates"]["foreign"]["value"] for window in windows])
        errors.append(100 * np.abs(estimates - true).mean())
        row(f"{true:.0%}", f"{estimates.mean():.1%}", f"{rejected:.1%}", f"{errors[-1]:.1f}")
    row("all", "", "", f"{np.mean(errors):.1f}")


def memory(_):
    row("records, each from a new source", "peak memory, MB", "saved state, KB")
    rng, monitor = np.random.default_rng(0), Monitor()
    for start in range(0, 10_000_000, 2000):
        names = tuple(f"source-{number}" for number in range(start, start + 2000))
        flags = rejects(rng, (2000, 0.05))
        monitor.fold(tally(flags, source=np.arange(2000), sources=names, first_line=start + 1))
        if (seen := start + 2000) in (1_000_000, 5_000_000, 10_000_000):
            size = len(monitor.state())
            row(
                f"{seen:,}",
                resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
                size // 1000,
            )


# Memory comes first, since it reads the peak of the whole process.
PARTS = {part.__name__: part for part in (memory, quiet, rises, sources, share)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the folder that holds vectors/; only share reads it"
    )
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        print(f"\n{name}")
        PARTS[name](arguments.data)
