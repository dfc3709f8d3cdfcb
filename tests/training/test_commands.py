import json

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.neighbors import KNeighborsClassifier

import streamreject


@pytest.fixture(autouse=True)
def tables(digits, tmp_path, monkeypatch):
    """Three digits in train.csv and test.npz, and the same turned in turned.npz."""
    monkeypatch.chdir(tmp_path)
    train, test = digits.y_train < 3, digits.y_test < 3
    frame = pd.DataFrame(digits.X_train[train]).add_prefix("x")
    frame.assign(label=digits.y_train[train]).to_csv("train.csv", index=False)
    np.savez("test.npz", X=digits.X_test[test], y=digits.y_test[test])
    np.savez("turned.npz", X=digits.foreign[test])


@pytest.fixture
def run(cli):
    def succeeding(command):
        result = cli(*command.split())
        assert result.exit_code == 0, result.stderr
        return result

    return succeeding


def facts(run, path="m.srm"):
    return json.loads(run(f"inspect {path} --json").stdout)


def test_train_shows_progress_and_says_what_the_loss_means(run):
    result = run("train train.csv -o m.srm")
    assert "of 20" in result.stderr
    assert "about 22% of clean 8-glyph fields" in result.stdout
    assert streamreject.load("m.srm").id in result.stdout
    assert run("inspect m.srm").stdout == result.stdout


def test_max_error_is_said_not_to_cover_foreign_patterns(run):
    assert "nothing of foreign patterns" in run("train train.csv -o m.srm --max-error 0.05").stdout


def test_too_few_rows_give_a_plain_warning(run):
    result = run("train train.csv -o m.srm --architecture centroid --folds 2 --native-loss 0.0001")
    assert "warning: a native loss of 0.01% needs 9,999 calibration rows" in result.stderr


@pytest.mark.parametrize(
    ("flags", "parameters"),
    [
        ("local --subclasses 2 --C 3.5 --gamma 0.01", {"subclasses": 2, "C": 3.5, "gamma": 0.01}),
        ("global --base forest --trees 5 --jobs 1", {"base": "forest", "trees": 5}),
        ("global --tune --holdout 0.3", {"tune": True, "holdout": 0.3}),
        ("embedded --tree [[0,2],1] --thin-to 1", {"tree": [[0, 2], 1], "thin_to": 1}),
        ("clusters --clusters 4 --seed 9", {"clusters": 4, "random_state": 9}),
        ("one-class --one-model --nu 0.1", {"one_per_class": False, "nu": 0.1}),
        ("one-class --sharpness 1.5 --uncalibrated", {"sharpness": 1.5, "native_loss": None}),
        ("chow --reject-cost 0.1 --error-cost 1=4", {"reject_cost": 0.1, "error_costs": [1, 4, 1]}),
        ("kernel-pair --error-limit 0.02", {"error_limit": 0.02}),
        ("centroid --ambiguity parzen --per-class", {"ambiguity": "parzen", "per_class": True}),
    ],
)
def test_flags_train_the_same_model_as_parameters(run, digits, flags, parameters):
    run(f"train train.csv -o m.srm --folds 2 --architecture {flags}")
    rows = digits.y_train < 3
    expected = streamreject.train(
        digits.X_train[rows], digits.y_train[rows], flags.split()[0], folds=2, **parameters
    )
    assert streamreject.load("m.srm").id == expected.id


def test_costs_go_to_the_rule_behind_a_rejector(run):
    shares = []
    for cost in (0.4, 0.0001):
        run(f"train train.csv -o m.srm --folds 2 --ambiguity chow --C 5 --reject-cost {cost}")
        shares.append(facts(run)["ambiguous_share"])
    assert shares[0] < shares[1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--base forest", "--base does not apply to the auto architecture"),
        ("--architecture local --clusters 4", "--clusters does not apply to the local"),
        ("--architecture local --one-model", "--one-model does not apply"),
        ("--architecture local --trees 9", "--trees does not apply"),
        ("--architecture local --base forest --C 1", "--C does not apply"),
        ("--architecture local --tune --gamma 1", "--gamma does not apply with --tune"),
        ("--architecture chow --ambiguity parzen", "--ambiguity does not apply"),
        ("--reject-cost 0.1", "--reject-cost does not apply"),
        ("--max-correlation 0.5", "without --select"),
        ("--ambiguity local", "--ambiguity takes chow"),
        ("--architecture chow --error-cost 7=2", "for a class"),
        ("--architecture chow --error-cost 1=much", "not a number"),
        ("--architecture embedded --tree [[0,1]", "--tree: expected nested JSON"),
        ("--architecture local --base tree", "expected svm, forest or a .skops file"),
        ("--architecture local --base test.npz", "not an estimator saved by skops"),
        ("--architecture local --no-labels", "needs labels"),
        ("--architecture best", "unknown architecture"),
        ("--uncalibrated", "no uncalibrated rule"),
        ("--uncalibrated --native-loss 0.1", "--uncalibrated goes with neither"),
        ("--native-loss 3", "such as 0.03"),
        ("--max-error 0.001", "it would take about 3,505"),
        ("--group page", "no column 'page'"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_the_old_model(cli, tmp_path, flags, cause):
    (tmp_path / "m.srm").write_bytes(b"the old model")
    result = cli("train", "train.csv", "-o", "m.srm", *flags.split())
    assert result.exit_code == 1
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1
    assert (tmp_path / "m.srm").read_bytes() == b"the old model"


@pytest.mark.parametrize(
    ("output", "cause"),
    [("missing/m.srm", "no folder"), (".", "is a folder"), ("train.csv", "overwrite the input")],
)
def test_a_bad_output_fails_before_the_tables_are_read(cli, output, cause):
    result = cli("train", "absent.csv", "train.csv", "-o", output)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_training_without_labels_is_never_an_accident(cli, run):
    assert "--no-labels" in cli("train", "turned.npz", "-o", "m.srm").stderr
    run("train turned.npz -o m.srm --architecture clusters --clusters 3 --folds 2")
    assert facts(run)["classes"] == ["native"]
    run("train train.csv -o m.srm --no-labels --folds 5")
    result = json.loads(run("evaluate m.srm test.npz --foreign turned.npz --json").stdout)
    assert result["classes"] == ["native"]
    assert result["native_loss"] < 0.1
    assert result["mean_leak"] < 0.2


def test_a_writer_column_groups_the_folds(run):
    frame = pd.read_csv("train.csv")
    for column in ("writer", "page"):
        frame.assign(**{column: frame.index // 20}).to_csv(f"{column}.csv", index=False)
    ids = []
    for arguments in ("train.csv", "writer.csv", "page.csv --group page"):
        run(f"train {arguments} -o m.srm --architecture centroid --folds 2")
        ids.append(facts(run)["id"])
    assert ids[0] != ids[1] == ids[2]


def test_selected_features_are_listed_and_records_keep_their_width(run):
    run("train train.csv -o m.srm --folds 2 --select 1 --max-correlation 0.8")
    assert len(facts(run)["selected_features"]) == 1
    assert len(facts(run)["feature_names"]) == 64


def test_an_own_estimator_loads_only_with_its_unusual_types_named(cli, run):
    fitted = KNeighborsClassifier(algorithm="kd_tree").fit(*np.load("test.npz").values())
    skops.io.dump(fitted, "own.skops")
    command = "train train.csv -o m.srm --architecture centroid --folds 2 --base own.skops"
    refusal = cli(*command.split()).stderr
    trust = refusal[refusal.index("--trust") :]
    assert "KDTree" in trust
    run(f"{command} {trust}")
    assert cli("inspect", "m.srm").exit_code == 1
    assert "KNeighborsClassifier" in run(f"inspect m.srm {trust}").stdout


def test_calibrate_with_and_without_a_table(cli, run):
    run("train train.csv -o m.srm --architecture centroid --folds 2")
    run("calibrate m.srm -o a.srm --native-loss 0.1")
    assert (
        "needs held-out rows"
        in cli(*["calibrate", "a.srm", "-o", "b.srm"], "--max-error=.05").stderr
    )
    run("calibrate a.srm test.npz -o b.srm --max-error 0.05")
    run("calibrate b.srm -o c.srm --no-max-error")
    found = [facts(run, f"{name}.srm") for name in "mabc"]
    assert [(each["native_loss"], each["max_error"], each["held_out"]) for each in found] == [
        (0.03, None, False),
        (0.1, None, False),
        (0.1, 0.05, True),
        (0.1, None, True),
    ]


def test_evaluate_prints_the_measures_and_writes_a_report(run, tmp_path):
    run("train train.csv -o m.srm --architecture centroid --folds 2")
    command = "evaluate m.srm test.npz --foreign turned.npz"
    leak = json.loads(run(f"{command} --json").stdout)["foreign_sets"][0]["leak"]
    text = run(f"{command} --report page.html").stdout
    assert ["leak", f"{leak:.2%}"] in [line.split() for line in text.splitlines()]
    assert "strict native sensitivity" in text
    assert "turned" in (tmp_path / "page.html").read_text()
    assert "the leak is unknown" in run("evaluate m.srm test.npz").stderr


def test_evaluate_estimates_the_leak_from_images(cli, run, digits, model_path):
    for name, X, y in (
        ("fit", digits.X_train, digits.y_train),
        ("new", digits.X_test, digits.y_test),
    ):
        images = np.kron(X[:300].reshape(-1, 8, 8) * 15, np.ones((3, 3))).astype(np.uint8)
        np.savez(f"{name}.npz", images=images, labels=y[:300])
    run("features fit.npz -o fit.csv")
    run("train fit.csv -o m.srm --folds 2")
    result = json.loads(run("evaluate m.srm new.npz --json").stdout)
    assert result["native_loss"] < 0.1
    assert [(each["name"], each["synthetic"]) for each in result["foreign_sets"]] == [
        ("crossed out", True),
        ("turned", True),
    ]
    assert result["mean_leak"] < 0.3
    assert (
        "not trained on the output of `features`" in cli("evaluate", model_path, "new.npz").stderr
    )
