"""`record`, and `replay` without a model: the bytes that went in come out."""

import gzip
import json
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path

import pytest

from streamreject.replay import pacing, playback, recording
from streamreject.replay.recording import Message

ODD_MESSAGES = [
    Message(b"\x00\xff\n\r", 7, "glyphs:0", 1_798_761_600_000, b"\xfe", [("a", b"\n")], None),
    Message(None, 9, "glyphs:0", 0, b"", [("a", None), ("a", b""), ("ಕ", b"1")], None),
    Message(b"", 2**40, "glyphs:1", None, None, [], None),
]


def test_a_file_comes_back_byte_for_byte(cli, tmp_path):
    content = b'\n{"features": [1.50]} \r\n\n\n\xff\x00 broken\nnull\n'
    (tmp_path / "in.jsonl").write_bytes(content)
    assert cli("record", tmp_path / "in.jsonl", "-o", tmp_path / "r").exit_code == 0
    assert cli("replay", tmp_path / "r", "-o", tmp_path / "out", "--batch-size", 2).exit_code == 0
    assert (tmp_path / "out").read_bytes() == content


def test_keys_headers_timestamps_and_nulls_are_kept(tmp_path):
    recording.write(tmp_path / "r", ODD_MESSAGES)
    assert list(recording.read(tmp_path / "r")) == ODD_MESSAGES


def test_a_recording_of_version_1_still_loads():
    assert list(recording.read(Path(__file__).parent / "version1.rec")) == ODD_MESSAGES


def test_limit_stops_the_recording(cli, tmp_path):
    cli("record", "-", "-o", tmp_path / "r", "--limit", 2, input=b"1\n2\n3\n")
    assert cli("replay", tmp_path / "r").stdout == "1\n2\n"


@pytest.mark.parametrize("count", [1000, 700_000])
def test_what_a_failing_source_gave_is_kept(cli, tmp_path, count):
    content = b"".join(b"%d\n" % number for number in range(count))
    cut = gzip.compress(content, 1)[:-20]
    (tmp_path / "in.jsonl.gz").write_bytes(cut)
    result = cli("record", tmp_path / "in.jsonl.gz", "-o", tmp_path / "r")
    kept = [message.value for message in recording.read(tmp_path / "r")]
    assert result.exit_code == 1
    assert f"the {len(kept):,} messages before that are in" in result.stderr
    assert kept == zlib.decompressobj(wbits=31).decompress(cut).split(b"\n")[:-1]


def test_every_truncation_is_named(cli, tmp_path):
    recording.write(tmp_path / "whole", ODD_MESSAGES)
    whole = (tmp_path / "whole").read_bytes()
    for size in range(len(whole)):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(ValueError, match="cut is truncated"):
            list(recording.read(tmp_path / "cut"))


def test_the_sound_part_of_a_truncated_recording_is_played(cli, tmp_path):
    cli("record", "-", "-o", tmp_path / "r", input=b"1\n" * 2500)
    (tmp_path / "r").write_bytes((tmp_path / "r").read_bytes()[:-10])
    result = cli("replay", tmp_path / "r", "--batch-size", 300)
    assert (result.exit_code, result.stdout) == (1, "1\n" * 2000)
    assert "truncated after 2,000 messages" in result.stderr


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:60] + bytes([data[60] ^ 1]) + data[61:], "damaged"),
        (lambda data: data + data, "damaged"),
        (lambda data: data.replace(b"recording 1", b"recording 2"), "newer format version 2"),
        (lambda data: b'{"features": []}\n', "not a recording"),
    ],
)
def test_an_unusable_recording_is_refused(cli, tmp_path, spoil, cause):
    recording.write(tmp_path / "r", ODD_MESSAGES)
    (tmp_path / "r").write_bytes(spoil((tmp_path / "r").read_bytes()))
    result = cli("replay", tmp_path / "r")
    assert result.exit_code == 1
    assert cause in result.stderr


def test_nothing_is_overwritten_by_mistake(cli, tmp_path):
    kept, missing = tmp_path / "kept", tmp_path / "missing"
    kept.write_bytes(b"1\n")
    for arguments in [("record", kept), ("record", missing), ("replay", kept), ("replay", missing)]:
        assert cli(*arguments, "-o", kept).exit_code == 1
        assert kept.read_bytes() == b"1\n"


class Clock:
    """Stands in for the time module, so that the test takes no time."""

    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


def stamped(times, field):
    for line, moment in enumerate(times):
        value = json.dumps({"features": [0], "ts": moment if field == "ts" else None}).encode()
        message = Message(value, line, None, None, None, None, None)
        yield message if field == "ts" else message._replace(**{field: moment})


@pytest.mark.parametrize("field", ["timestamp", "ts", "arrived"])
def test_the_original_pace_survives_disorder_and_an_absurd_time(tmp_path, monkeypatch, field):
    monkeypatch.setattr(pacing, "time", clock := Clock())
    recording.write(tmp_path / "r", stamped([0, 1000, 500, 3000, 10**13, 4000, 6000], field))
    played = [(clock.now, len(batch)) for batch in playback.batches(tmp_path / "r", speed=2)]
    assert played == [(0, 1), (0.5, 2), (1.5, 1), (31.5, 2), (32.5, 1)]


def test_flat_out_never_sleeps(cli, tmp_path, monkeypatch):
    recording.write(tmp_path / "r", stamped([0, 50_000], "timestamp"))
    monkeypatch.delattr(time, "sleep")
    assert cli("replay", tmp_path / "r").stdout.count("\n") == 2


def test_ctrl_c_ends_the_recording_of_a_live_pipe_and_keeps_it(tmp_path):
    command = [sys.executable, "-m", "streamreject", "record", "-", "-o", tmp_path / "r"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as recorder:
        recorder.stdin.write(b"1\n" * 100_000)  # more than a pipe holds, so reading has begun
        recorder.stdin.flush()
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(60) == 0
    first, *_ = recording.read(tmp_path / "r")
    assert (first.value, first.arrived is None) == (b"1", False)
