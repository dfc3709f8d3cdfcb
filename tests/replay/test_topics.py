"""`record` and `replay` on the real broker."""

import json
from collections import Counter

import pytest

from tests.kafka.harness import CLIENTS, Topics

NOON = 1_798_804_800_000


def contents(topics):
    fields = ("value", "key", "headers", "timestamp")
    found = topics.messages(topic=topics.input)
    return [tuple(getattr(message, name)() for name in fields) for message in found]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_topic_comes_back_with_its_keys_headers_and_timestamps(cli, broker, client, tmp_path):
    original, copy = Topics(broker, partitions=1), Topics(broker, partitions=1)
    original.feed([b"\xff\n\x00"], key=b"\xfe", headers=[("a", b"1"), ("a", b"")], timestamp=NOON)
    original.feed([None, b""], key=b"k", timestamp=NOON + 5)
    original.feed([b"{}", None], headers=[("null", None)], timestamp=NOON - 5)
    path, flags = tmp_path / "r", ("--client", client)
    assert cli("record", broker.url(original.input), "-o", path, *flags).exit_code == 0
    assert cli("replay", path, "-o", broker.url(copy.input), *flags).exit_code == 0
    assert len(contents(original)) == 5
    assert contents(copy) == contents(original)


def test_a_recording_gives_the_outcomes_that_the_topic_gave(
    cli, broker, model_path, lines, tmp_path
):
    topics, path, live = Topics(broker), tmp_path / "r", tmp_path / "live.jsonl"
    topics.feed(lines)
    source = broker.url(topics.input)
    assert (
        cli("run", model_path, source, "-o", live, "--until-end", "--create-topics").exit_code == 0
    )
    assert cli("record", source, "-o", path).exit_code == 0
    result = cli("replay", path, "--model", model_path, "--against", live)
    assert (result.exit_code, result.stdout) == (0, "no difference in 1,504 records\n")

    flags = "--model", model_path, "-o", broker.url(topics.output), "--create-topics"
    assert cli("replay", path, *flags).exit_code == 0
    expected = Counter(json.loads(line)["id"] for line in live.read_text().splitlines())
    assert Counter(outcome["id"] for outcome in topics.read()) == expected
    assert sum(window["count"] for window in topics.events("window")) == 1504
