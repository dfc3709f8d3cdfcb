"""The main job in a few seconds, on the handwritten digits that scikit-learn bundles."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from streamreject.atomic import replacing
from streamreject.engine.part import Floats
from streamreject.learn.training import train
from streamreject.monitor.events import Alert, Event, Window
from streamreject.report import metrics_page
from streamreject.stream.iterators import process
from streamreject.stream.result import Message, encode

_LENGTH = 20_000
_FOREIGN_SHARE = ([4_000, 7_000, 8_000, 8_500], [0.0, 0.3, 0.3, 0.0])  # by position
_SOURCES = ("scanner-1", "scanner-2")  # only the last one goes wrong
_INK = 16
_BAR_WIDTH = 80  # at 100%


def run_demo(folder: Path) -> None:
    console = Console(highlight=False, soft_wrap=True)
    folder.mkdir(parents=True, exist_ok=True)
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.4, stratify=y, random_state=0
    )
    console.print(f"Training on {len(X_train):,} clean digits, and on nothing else.")
    model = train(X_train, y_train, folds=5)
    console.print(
        f"Streaming {_LENGTH:,} glyphs drawn from {len(X_test)} held-out digits. Crossed-out and "
        f"rotated ones\ncreep in from {_SOURCES[-1]}, then stop.\n"
    )
    console.print("        records  accepted  rejected  truly foreign", style="bold")
    events: list[Event] = []

    def show(event: Event) -> None:
        events.append(event)
        console.print(_window_line(event) if event["type"] == "window" else _alert_line(event))

    records = list(_records(X_test, y_test))
    outcomes = list(process(model, records, batch_size=500, on_metrics=show))
    console.print(_summary(records, outcomes))

    model.save(folder / "digits.srm")
    _write_lines(folder / "records.jsonl", records)
    _write_lines(folder / "metrics.jsonl", events)
    with replacing(folder / "report.html") as file:
        file.write(metrics_page(events).encode())
    console.print(f"Report: {folder / 'report.html'}", markup=False)
    console.print(
        f"Next:   streamreject run {folder / 'digits.srm'} {folder / 'records.jsonl'}", markup=False
    )


def _records(X: Floats, y: Any) -> Iterator[Message]:
    random = np.random.default_rng(0)
    cross = _INK * np.maximum(np.eye(8), np.eye(8)[::-1])
    for position, row in enumerate(random.integers(len(X), size=_LENGTH)):
        image, truth = X[row].reshape(8, 8), str(y[row])
        source = _SOURCES[position % len(_SOURCES)]
        share = np.interp(position, *_FOREIGN_SHARE) * len(_SOURCES)
        if source == _SOURCES[-1] and random.random() < share:
            if random.random() < 0.5:
                image, truth = np.maximum(image, cross), "crossed out"
            else:
                image, truth = np.rot90(image, random.choice([-1, 1])), "rotated"
        features = image.ravel().tolist()
        yield {"id": f"g{position}", "features": features, "source": source, "truth": truth}


def _window_line(window: Window) -> str:
    count, truth = window["count"], window["truth"]
    rejected = 1 - window["accepted"] / count
    return (
        f"{window['position'] - count + 1:>7,}-{window['position']:<7,} {1 - rejected:>9.1%} "
        f"{rejected:>9.1%} {(truth['fp'] + truth['tn']) / count:>14.1%}  "
        f"[yellow]{'#' * round(_BAR_WIDTH * rejected)}"
    )


def _alert_line(alert: Alert) -> str:
    colour = "red" if alert["state"] == "firing" else "green"
    before = "" if alert["rate_before"] is None else f", {alert['rate_before']:.1%} before"
    now = "gone quiet" if alert["rate_now"] is None else f"{alert['rate_now']:.1%} now"
    return (
        f"[bold {colour}]ALERT {alert['kind']} {alert['state']}[/] at record {alert['position']:,}"
        f" on {alert['source'] or 'the stream'}: {now}{before}"
    )


def _summary(records: list[Message], outcomes: Iterable[Message]) -> str:
    tally: Counter[str] = Counter()
    for record, outcome in zip(records, outcomes, strict=True):
        kind = "digits" if record["truth"].isdigit() else "foreign"
        tally[kind] += 1
        tally[f"{kind} accepted"] += outcome["status"] == "accepted"
        tally["right"] += outcome["label"] == record["truth"]
    return (
        f"\nDigits: {tally['digits accepted'] / tally['digits']:.1%} accepted, and "
        f"{tally['right'] / tally['digits accepted']:.1%} of those labelled right.\n"
        f"Foreign glyphs: {tally['foreign accepted']:,} of {tally['foreign']:,} got a label. "
        "A plain classifier labels them all.\n"
    )


def _write_lines(path: Path, messages: Iterable[object]) -> None:
    with replacing(path) as file:
        file.writelines(encode(message) + b"\n" for message in messages)
