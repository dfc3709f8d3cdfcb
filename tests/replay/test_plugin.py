"""The pytest plugin, as a user's project meets it."""

import shutil
import subprocess
import sys

import pytest

THREE_LINES = """
def test_a_day(streamreject_replay):
    streamreject_replay.check("day.rec", model="digits.srm", expected="day.jsonl")
"""


def test_a_replay_test_is_written_passes_and_then_catches_a_change(
    recording, model_path, model_without_sevens, tmp_path
):
    def run_pytest(*flags):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    (folder := tmp_path / "tests").mkdir()
    (folder / "test_day.py").write_text(THREE_LINES)
    shutil.copy(recording, folder / "day.rec")
    shutil.copy(model_path, folder / "digits.srm")
    assert run_pytest("--streamreject-refresh").returncode == 0
    assert '"type":"alert"' in (folder / "day.jsonl").read_text()
    assert run_pytest().returncode == 0

    shutil.copy(model_without_sevens, folder / "digits.srm")
    failed = run_pytest()
    assert failed.returncode == 1
    assert "accepted as 7 -> rejected as foreign" in failed.stdout


def test_a_missing_file_fails_and_names_the_cure(streamreject_replay, recording, model, tmp_path):
    with pytest.raises(pytest.fail.Exception, match="--streamreject-refresh"):
        streamreject_replay.check(recording, model, tmp_path / "none.jsonl")


def test_a_changed_alert_fails(streamreject_replay, cli, recording, model_path, tmp_path):
    out, metrics, both = (tmp_path / name for name in ("out", "metrics", "both"))
    cli("replay", recording, "--model", model_path, "-o", out, "--metrics", metrics)
    both.write_text(out.read_text() + metrics.read_text())
    streamreject_replay.check(recording, model_path, both)
    both.write_text(both.read_text().replace('"firing"', '"resolved"'))
    with pytest.raises(pytest.fail.Exception, match="foreign_rise firing: absent -> at"):
        streamreject_replay.check(recording, model_path, both)


def test_loading_the_plugin_imports_nothing_heavy():
    script = (
        "import sys, streamreject.pytest_plugin; print({'numpy', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
