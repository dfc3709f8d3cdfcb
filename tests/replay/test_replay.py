"""`replay` through a model, and against another or a file of outcomes."""

import json

import pytest


def parsed(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def decisions(outcomes):
    glyphs = [glyph for outcome in outcomes for glyph in outcome.get("glyphs", [outcome])]
    return [{name: glyph.get(name) for name in ("id", "status", "label")} for glyph in glyphs]


@pytest.mark.parametrize("window", ["500", "30s"])
def test_any_batch_size_gives_what_run_gave(
    cli, model_path, lines, recording, tmp_path, monkeypatch, window
):
    def outcomes_and_events(*command, input=None):
        flags = ["-o", tmp_path / "out", "--metrics", tmp_path / "metrics", "--window", window]
        assert cli(*command, *flags, input=input).exit_code == 0
        return decisions(parsed(tmp_path / "out")), parsed(tmp_path / "metrics")

    expected = outcomes_and_events("run", model_path, "-", input=b"\n".join(lines))
    assert {event["type"] for event in expected[1]} == {"window", "alert"}
    monkeypatch.setattr("streamreject.serve.local.time", None)  # the wall clock must stay unread
    for size in (1, 7, 5000):
        replayed = outcomes_and_events(
            "replay", recording, "--model", model_path, "--batch-size", size
        )
        assert replayed == expected


def test_a_model_equals_itself_and_its_own_outcomes_in_any_order(
    cli, model_path, recording, tmp_path
):
    outcomes = cli("replay", recording, "--model", model_path).stdout.splitlines()
    (tmp_path / "expected").write_text("\n".join(reversed(outcomes)))
    for against in (model_path, tmp_path / "expected"):
        result = cli("replay", recording, "--model", model_path, "--against", against)
        assert (result.exit_code, result.stdout) == (0, "no difference in 1,504 records\n")


def test_two_models_differ(cli, model_path, model_without_sevens, recording, tmp_path):
    flags = ["--model", model_path, "--against", model_without_sevens, "-o", tmp_path / "out"]
    result = cli("replay", recording, *flags)
    assert result.exit_code == 1
    assert result.stdout.splitlines()[1].endswith("rejected as foreign -> accepted as 7")
    assert "windows that differ" in result.stdout
    assert len(parsed(tmp_path / "out")) == 1502


def test_changed_missing_and_extra_outcomes_are_shown(cli, model_path, recording, tmp_path):
    cli("replay", recording, "--model", model_path, "-o", tmp_path / "out")
    *outcomes, page, _ = parsed(tmp_path / "out")
    page["glyphs"][1] |= {"status": "accepted", "label": "Z"}
    outcomes += [page, {"id": "gone\x1b[2J", "status": "invalid"}]
    (tmp_path / "out").write_text("\n".join(map(json.dumps, outcomes)))
    result = cli("replay", recording, "--model", model_path, "--against", tmp_path / "out")
    assert result.exit_code == 1
    assert result.stdout.startswith("3 of 1,505 records changed")
    for line in ("p1/g1: accepted as Z -> ", "1502: absent -> invalid", "[2J': invalid -> absent"):
        assert line in result.stdout
    assert "\x1b" not in result.stdout


def test_mistakes_get_one_line(cli, model_path, recording, tmp_path):
    (tmp_path / "notes").write_text("[1, 2]\n")
    for flags, cause in [
        (["--against", model_path], "--against needs --model"),
        (["--speed", 0], "above 0"),
        (["--model", model_path, "--against", tmp_path / "notes"], "line 1 is not an outcome"),
        (["--model", model_path, "--against", tmp_path / "none"], "no such file"),
        (["--model", model_path, "--metrics", model_path], "would overwrite"),
    ]:
        result = cli("replay", recording, *flags)
        assert (result.exit_code, result.stdout) == (1, "")
        assert cause in result.stderr and result.stderr.count("\n") == 1
