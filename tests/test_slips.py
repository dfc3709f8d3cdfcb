"""A hurried user's mistakes get one helpful line, and never a wrong result."""

import json

import numpy as np
import pandas as pd
import pytest

import streamreject
from streamreject.tables import Table, write_table

WIDER = {f"x{index}": 1.0 for index in range(70)}


@pytest.fixture
def folder(tmp_path, monkeypatch, cli, model, digits):
    monkeypatch.chdir(tmp_path)
    model.save("m.srm")
    table = Table(digits.X_train[:300], labels=digits.y_train[:300].astype(str).astype(object))
    write_table(tmp_path / "train.csv", table)
    write_table(tmp_path / "other.csv", table)
    write_table(tmp_path / "wide.csv", Table(np.c_[table.X, table.X], labels=table.labels))
    pd.read_csv("train.csv").assign(checked=1).to_csv("noted.csv", index=False)
    (tmp_path / "odd.jsonl").write_text(json.dumps([99] * 64))
    (tmp_path / "short.jsonl").write_text("[1, 2]")
    (tmp_path / "array.json").write_text(json.dumps([{"features": [0] * 64}]))
    (tmp_path / "indented.json").write_text(json.dumps([{"features": [0] * 64}], indent=2))
    (tmp_path / "images").mkdir()
    np.savez("images.npz", images=np.eye(8)[None])
    cli("record", "short.jsonl", "-o", "short.rec")
    cli("run", "m.srm", "odd.jsonl", "--rejected", "rejected.jsonl")
    cli("collect", "rejected.jsonl", "-o", "collected.csv")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train train.csv noted.csv -o new.srm", "extra feature 'checked'"),
        ("train images -o new.srm", "`streamreject features`"),
        ("train train.csv -o other.csv", "is no model"),
        ("run m.srm wide.csv", "more than the model's 64 values"),
        ("calibrate m.srm wide.csv -o new.srm", "more than the model's 64 values"),
        ("run m.srm array.json", "a JSON array of records"),
        ("run m.srm indented.json", "a JSON array of records"),
        ("run m.srm images", "`features`"),
        ("run m.srm short.rec", "`replay`"),
        ("run m.srm odd.jsonl -o short.rec", "is a recording"),
        ("run m.srm odd.jsonl -o kafka:/127.0.0.1:1/labels", "kafka://host:port/topic"),
        ("record odd.jsonl -o m.srm", "is a model"),
        ("features images.npz -o collected.csv", "came from `collect`"),
        ("replay short.rec --model m.srm", "all 1 records were invalid"),
        ("report odd.jsonl -o m.srm", "is a model"),
        ("report rejected.jsonl -o r.html", "no field 'type'"),
    ],
)
def test_a_slip_is_named_and_changes_no_file(cli, folder, command, cause):
    def contents():
        return {path: path.read_bytes() for path in folder.glob("*.*")}

    before, result = contents(), cli(*command.split())
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]
    assert contents() == before


def test_a_wider_vector_is_not_cut_down_to_an_unnamed_model(model):
    outcomes = streamreject.process(model, [WIDER, {"features": WIDER}])
    assert ["there is also 'x64'" in outcome.error for outcome in outcomes] == [True, True]
    with pytest.raises(streamreject.StreamRejectError, match="there is also 'x64'"):
        model.decide(pd.DataFrame([WIDER]))


def test_doubtful_labels_are_pointed_out(cli, folder):
    table = pd.read_csv("train.csv", dtype={"label": str})
    table.assign(label="digits").to_csv("one.csv", index=False)
    table.loc[0, "label"] = "garbge"
    table.to_csv("typo.csv", index=False)
    warnings = cli("train", "typo.csv", "collected.csv", "-o", "m.srm", "--folds", 2).stderr
    assert "typos? garbge" in warnings
    assert "collected.csv: no row is labelled" in warnings
    assert "has one class" in cli("train", "one.csv", "-o", "m.srm", "--folds", 2).stderr
