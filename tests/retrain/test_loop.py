"""From a model that lacks a class, by way of an alert and `collect`, to one that has it."""

import csv
import html
import json
import re

import numpy as np
import pytest

import streamreject
from streamreject.tables import GARBAGE, Table, read_table, write_table

ODD_LABELS = ["NA", "null", "007", '"', ",", "=", "-", "ಕ", "$x$", "<b>"]


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(line, exit_code=0):
        result = cli(*line.split())
        assert result.exit_code == exit_code, result.stderr
        return result.stdout

    return command


def write_records(path, X, **columns):
    with open(path, "w") as file:
        for row, features in enumerate(X.tolist()):
            fields = {name: column[row] for name, column in columns.items()}
            print(json.dumps({"id": row, "features": features} | fields), file=file)


def read_lines(path):
    with open(path, encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def fill_in(path, label_of):
    with open(path, encoding="utf-8-sig", newline="") as file:
        rows = [row | {"label": label_of(int(row["id"]))} for row in csv.DictReader(file)]
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def test_a_missing_class_is_noticed_collected_and_learnt(run, digits):
    known = digits.y_train != 4
    write_table("natives.csv", Table(digits.X_train[known], labels=digits.y_train[known]))
    run("train natives.csv -o old.srm")

    # Familiar digits, then fours among them, with a little noise that is no glyph.
    rng = np.random.default_rng(0)
    familiar = digits.X_test[digits.y_test != 4], digits.y_test[digits.y_test != 4].astype(str)
    fours = digits.X_train[~known], np.full((~known).sum(), "4")
    noise = rng.integers(0, 17, (8, 64)), np.full(8, GARBAGE)
    X, truth = map(np.concatenate, zip(familiar, fours, noise, strict=True))
    calm = rng.integers(len(familiar[0]), size=3000)
    order = np.concatenate([calm, rng.permutation(len(X)), rng.permutation(len(X))])
    X, truth = X[order], truth[order]
    write_records("stream.jsonl", X)
    run("record stream.jsonl -o stream.rec")
    run("run old.srm stream.jsonl -o old.jsonl --rejected rejected.jsonl --metrics metrics.jsonl")
    (alert,) = [event for event in read_lines("metrics.jsonl") if event["type"] == "alert"]
    assert (alert["kind"], alert["state"]) == ("foreign_rise", "firing")
    assert alert["position"] > len(calm)

    run(f"collect rejected.jsonl -o new.csv --alert {alert['id']} --size 80")
    fill_in("new.csv", lambda row: truth[row] if row % 10 else "")
    assert {"4", GARBAGE, None} <= set(read_table("new.csv").labels)
    run("train natives.csv new.csv -o new.srm")

    old, new = streamreject.load("old.srm"), streamreject.load("new.srm")
    assert set(new.classes) == {*old.classes, "4"}
    unseen = digits.X_test[digits.y_test == 4]
    assert old.decide(unseen).accepted.mean() < 0.2
    assert (new.decide(unseen).labels == "4").mean() > 0.8
    assert not new.decide(noise[0]).accepted.any()

    difference = run("replay stream.rec --model new.srm --against old.srm -o new.jsonl", 1)
    labels = np.array([outcome["label"] for outcome in read_lines("new.jsonl")])
    assert (labels[truth == "4"] == "4").mean() > 0.8
    assert re.search(r"foreign.*4", difference)
    run("replay stream.rec --model old.srm --against old.srm")


def glyphs_on(page):
    with open(page, encoding="utf-8") as file:
        found = re.findall(r'<span class="glyph">([^<]*)</span>', file.read())
    return set(map(html.unescape, found))


def test_odd_labels_survive_training_outcomes_reports_and_collect(run, digits):
    labels = np.array(ODD_LABELS, object)
    write_table("train.csv", Table(digits.X_train, labels=labels[digits.y_train]))
    write_table("test.csv", Table(digits.X_test, labels=labels[digits.y_test]))
    run("train train.csv -o odd.srm")
    assert set(streamreject.load("odd.srm").classes) == set(ODD_LABELS)

    X = np.concatenate([digits.X_test, digits.foreign])
    truth = np.tile(labels[digits.y_test], 2)
    write_records("in.jsonl", X, truth=truth, source=truth)
    run("run odd.srm in.jsonl -o out.jsonl --rejected rejected.jsonl --metrics metrics.jsonl")
    natives = read_lines("out.jsonl")[: len(digits.X_test)]
    right = [each["label"] for each in natives if each["label"] == truth[each["id"]]]
    assert set(right) == set(ODD_LABELS)
    assert len(right) > 0.9 * len(natives)

    run("report metrics.jsonl -o run.html")
    run("evaluate odd.srm test.csv --report evaluation.html")
    assert glyphs_on("run.html") >= set(ODD_LABELS)
    assert glyphs_on("evaluation.html") == set(ODD_LABELS)

    run("collect rejected.jsonl -o collected.csv")
    collected = read_table("collected.csv", label="truth")
    assert collected.labels.tolist() == [truth[int(row)] for row in collected.ids]
    assert set(collected.labels) == set(ODD_LABELS)
    with open("collected.csv", encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert not any(cell.startswith(("=", "-", "007")) for cell in cells)
