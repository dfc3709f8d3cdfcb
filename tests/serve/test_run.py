"""`streamreject run` on files and pipes."""

import base64
import gzip
import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from pydantic import TypeAdapter

import streamreject
from streamreject import limits
from streamreject.stream.schemas import MESSAGE_FORMS

PROGRAM = [sys.executable, "-m", "streamreject"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def parsed(text):
    return [json.loads(line) for line in text.splitlines()]


def line(x, **fields):
    return json.dumps({"features": x.tolist()} | fields).encode() + b"\n"


@pytest.fixture
def records(digits, tmp_path):
    path = tmp_path / "records.jsonl"
    path.write_bytes(b"".join(map(line, np.r_[digits.X_test[:200], digits.foreign[:50]])))
    return path


@pytest.mark.parametrize(
    ("name", "cause"), [("rejects.csv", "JSON Lines"), ("absent/rejects.jsonl", "no folder")]
)
def test_a_bad_target_leaves_the_others_whole(cli, model_path, records, tmp_path, name, cause):
    (output := tmp_path / "out.jsonl").write_text("yesterday")
    result = cli("run", model_path, records, "-o", output, "--rejected", tmp_path / name)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert output.read_text() == "yesterday"


def test_every_target_gets_its_messages(cli, model, model_path, digits, records, tmp_path):
    meta = {"big": 10**30, "text": "ಕ\n", "nested": [None, 0.1]}
    with records.open("ab") as file:
        file.write(b"\xff broken\n" + line(np.full(64, 99), meta=meta, source="s", truth="7"))
    targets = {name: tmp_path / name for name in ("output", "rejected", "invalid", "metrics")}
    flags = [f"--{name}={path}" for name, path in targets.items()]
    assert cli("run", model_path, records, *flags, "--window", "100").exit_code == 0
    outcomes, rejected, invalid, metrics = (parsed(path.read_text()) for path in targets.values())

    expected = model.decide(np.r_[digits.X_test[:200], digits.foreign[:50]]).labels.tolist()
    assert [outcome["label"] for outcome in outcomes[:250]] == expected
    assert outcomes[-1]["meta"] == meta
    assert [r["origin"] for r in rejected] == [
        o["id"] for o in outcomes if o["status"] == "rejected"
    ]
    assert rejected[-1].items() >= {"meta": meta, "source": "s", "features": [99] * 64}.items()
    assert [base64.b64decode(letter["original_base64"]) for letter in invalid] == [b"\xff broken"]
    assert [event["count"] for event in metrics if event["type"] == "window"] == [100, 100, 52]
    for form, messages in {"outcome": outcomes, "rejected": rejected, "invalid": invalid}.items():
        TypeAdapter(list[MESSAGE_FORMS[form]]).validate_python(messages, extra="forbid")


def test_files_as_users_save_them_give_the_same_outcomes(cli, model_path, records, tmp_path):
    clean = cli("run", model_path, records).stdout
    data = records.read_bytes()
    forms = {
        "windows.jsonl": b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") + b"\r\n \r\n",
        "unended.jsonl": data[:-1],
        "packed.jsonl.gz": gzip.compress(data),
    }
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
        assert cli("run", model_path, tmp_path / name).stdout == clean
    assert cli("run", model_path, "-", input=data).stdout == clean


def test_a_table_is_a_source_too(cli, model, model_path, digits, tmp_path):
    header = ",".join(model.feature_names)
    np.savetxt(tmp_path / "t.csv", digits.X_test, delimiter=",", header=header, comments="")
    with (tmp_path / "t.csv").open("a") as file:
        file.write("1,oops" + ",0" * 62 + "\n")
    result = cli("run", model_path, tmp_path / "t.csv", "--invalid", tmp_path / "invalid")
    *outcomes, bad = parsed(result.stdout)
    assert [o["label"] for o in outcomes] == model.decide(digits.X_test).labels.tolist()
    assert "oops" in bad["error"]


def test_settings_come_from_flags_then_the_environment_then_a_file(
    cli, model_path, records, tmp_path
):
    config, metrics = tmp_path / "run.toml", tmp_path / "metrics"
    config.write_text(
        f"model = '{model_path}'\nsource = '{records}'\nmetrics = '{metrics}'\nwindow = 50\n"
    )

    def first_window(*flags, **env):
        assert cli("run", "--config", config, *flags, env=env).exit_code == 0
        return parsed(metrics.read_text())[0]["count"]

    assert first_window() == 50
    assert first_window(STREAMREJECT_WINDOW="60") == 60
    assert first_window("--window", "70", STREAMREJECT_WINDOW="60") == 70
    config.write_text("windw = 5\n")
    assert "'windw'" in cli("run", "--config", config).stderr


def test_an_output_never_overwrites_an_input(cli, model_path, records, tmp_path):
    before = records.read_bytes()
    os.link(records, tmp_path / "link")
    for target in (records, tmp_path / "link", model_path):
        result = cli("run", model_path, records, "--rejected", target)
        assert result.exit_code == 1
        assert "overwrite" in result.stderr
    assert "no such file" in cli("run", model_path, tmp_path / "typo", "-o", records).stderr
    with records.open("rb") as stdin:
        command = [*PROGRAM, "run", model_path, "-", "-o", records]
        assert subprocess.run(command, stdin=stdin, capture_output=True).returncode == 1
    assert records.read_bytes() == before


def test_a_run_with_only_invalid_records_fails(cli, model_path):
    result = cli("run", model_path, "-", "--log-format", "json", input=b"[1]\n[2]\n")
    assert result.exit_code == 1
    assert len(parsed(result.stdout)) == 2
    assert "line 1: features: expected 64 values, got 1" in parsed(result.stderr)[-1]["message"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--workers", "2"], "--workers needs Kafka"),
        (["--group", "g"], "only to a Kafka source"),
        (["--field", "features"], "OURS=YOURS"),
        (["--window", "soon"], "window"),
        (["-o", "ftp://127.0.0.1/x"], "no connector"),
    ],
)
def test_a_mistake_gets_one_line(cli, model_path, records, flags, cause):
    result = cli("run", model_path, records, *flags)
    assert result.exit_code == 1
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_ends_cleanly(model_path, records):
    with open("/dev/full", "wb") as full:
        ended = subprocess.run([*PROGRAM, "run", model_path, records], stdout=full, stderr=-1)
    assert ended.returncode == 1
    assert ended.stderr.decode().endswith("standard output: no space left on device\n")


def test_a_closed_pipe_ends_quietly(model_path, records):
    with subprocess.Popen([*PROGRAM, "run", model_path, records], **PIPES) as worker:
        worker.stdout.close()
        assert worker.stderr.read() == b""
    assert worker.returncode == 141


def test_an_endless_line_is_refused_under_a_memory_cap(model_path, digits):
    with subprocess.Popen([*PROGRAM, "run", model_path, "-"], bufsize=0, **PIPES) as worker:
        worker.stdin.write(line(digits.X_test[0]))
        worker.stdout.readline()
        if hasattr(resource, "prlimit"):
            pages = int(Path(f"/proc/{worker.pid}/statm").read_text().split()[0])
            cap = pages * resource.getpagesize() + 12 * limits.MESSAGE_BYTES
            resource.prlimit(worker.pid, resource.RLIMIT_AS, (cap, cap))
        for _ in range(24):
            worker.stdin.write(b"7" * limits.MESSAGE_BYTES)
        output, _ = worker.communicate(b"\n" + line(digits.X_test[0]))
    refused, scored = parsed(output)
    assert "over the limit" in refused["error"]
    assert (scored["id"], "p_native" in scored) == (3, True)


def test_a_slow_pipe_is_answered_at_once_and_picks_up_a_new_model(model, digits, tmp_path):
    path = tmp_path / "live.srm"
    model.save(path)
    with subprocess.Popen([*PROGRAM, "run", path, "-"], bufsize=0, **PIPES) as worker:

        def serving():
            worker.stdin.write(line(digits.X_test[0]))
            return json.loads(worker.stdout.readline())["model"]

        def await_log(text):
            assert any(text in entry.decode() for entry in worker.stderr)

        assert serving() == model.id
        path.write_bytes(b"junk")
        await_log("keeps serving")
        streamreject.train(digits.X_train[:300, :32], digits.y_train[:300]).save(path)
        await_log("has other features")
        assert serving() == model.id

        newer = streamreject.train(digits.X_train[:300], digits.y_train[:300])
        newer.save(path)
        await_log(f"{newer.id} replaces")
        assert serving() == newer.id

        worker.send_signal(signal.SIGTERM)
        assert worker.wait(60) == 0


def test_an_idle_pipe_closes_its_time_window(model_path, digits):
    command = [*PROGRAM, "run", model_path, "-", "-o", os.devnull, "--metrics", "-"]
    flags = ["--window", "1s", "--lateness", "1s"]
    with subprocess.Popen([*command, *flags], bufsize=0, **PIPES) as worker:
        worker.stdin.write(line(digits.X_test[0], ts=int(time.time() * 1000)))
        assert json.loads(worker.stdout.readline())["count"] == 1


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "streamreject", *arguments]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {entry.rpartition("|")[2].strip() for entry in trace.splitlines()}


def test_help_imports_no_numeric_library():
    modules = imported_by("--help")
    assert "typer" in modules
    assert not modules & {"numpy", "numba", "scipy", "sklearn", "river", "pyarrow"}


def test_run_does_not_import_scikit_learn(model_path, records):
    modules = imported_by("run", model_path, records)
    assert "numba" in modules
    assert "sklearn" not in modules


def test_run_works_with_nowhere_to_cache_compiled_code(model_path, records):
    # Numba is left with one place for its cache, which not even root can write to.
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": f"{os.devnull}/cache",
    }
    command = [*PROGRAM, "run", model_path, records]
    ended = subprocess.run(command, env=os.environ | nowhere, capture_output=True, check=True)
    assert len(parsed(ended.stdout)) == 250
