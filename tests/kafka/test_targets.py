"""Delivery guarantees, groups, and targets that are not topics beside the input."""

import json
from contextlib import closing

import pytest

from streamreject.errors import StreamRejectError
from streamreject.serve.endpoints import open_sink, read
from streamreject.serve.settings import Connection
from streamreject.stream.batch import Batch
from tests.kafka.harness import Topics, records
from tests.support.broker import Broker


@pytest.fixture(scope="module")
def other_broker(broker):
    with Broker() as running:
        yield running


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_at_least_once_on_request(topics, drain, digits):
    topics.feed(records(digits.X_test, 1500))
    assert "delivery is at-least-once" in drain("--delivery", "at-least-once").stderr
    assert topics.audit(1500) == {}
    assert [m.offset() for m in topics.messages() if m.partition() == 0] == list(range(500))


def test_a_file_is_appended_to_from_the_committed_offset(
    cli, model_path, topics, client, digits, tmp_path
):
    output, metrics = tmp_path / "outcomes.jsonl", tmp_path / "metrics.jsonl"
    run = "run", model_path, topics.broker.url(topics.input), "--client", client, "--until-end"
    for start in (0, 100):
        topics.feed(records(digits.X_test, 100, start))
        result = cli(*run, "-o", output, "--metrics", metrics)
        assert "delivery is at-least-once" in result.stderr
    assert sorted(outcome["id"] for outcome in lines(output)) == list(range(200))
    assert [window["count"] for window in lines(metrics)] == [100, 100]

    refused = cli(*run, "-o", output, "--delivery", "exactly-once")
    assert refused.exit_code == 1
    assert "exactly-once needs a topic" in refused.stderr


def test_nothing_is_committed_if_the_file_cannot_be_written(
    cli, model_path, topics, client, digits
):
    topics.feed(records(digits.X_test, 100), partition=0)
    source = topics.broker.url(topics.input)
    flags = "--client", client, "--until-end", "--group", topics.group
    result = cli("run", model_path, source, "-o", "/dev/full", *flags)
    assert result.exit_code == 1
    assert topics.committed() == 0


def test_a_side_target_may_be_a_file(topics, drain, digits, tmp_path):
    topics.feed(records(digits.foreign, 100))
    log = drain("--rejected", tmp_path / "rejected.jsonl").stderr
    assert "exactly-once, but at-least-once outside the input's cluster: --rejected" in log
    rejected = {outcome["id"] for outcome in topics.read() if outcome["status"] == "rejected"}
    assert {line["id"] for line in lines(tmp_path / "rejected.jsonl")} == rejected != set()


def test_output_in_another_cluster(cli, model_path, topics, other_broker, client, digits):
    elsewhere = Topics(other_broker)
    topics.feed(records(digits.foreign, 1500), key=b"k")
    source, output = topics.broker.url(topics.input), other_broker.url(elsewhere.output)
    flags = "--client", client, "--until-end", "--create-topics"
    result = cli("run", model_path, source, "-o", output, *flags)
    assert "at-least-once: the output is outside the input's cluster" in result.stderr
    assert elsewhere.audit(1500) == {}
    assert {message.key() for message in elsewhere.messages()} == {b"k"}


def test_a_file_can_feed_a_topic(cli, model_path, topics, client, digits):
    flags = "-o", topics.broker.url(topics.output), "--client", client, "--create-topics"
    result = cli("run", model_path, "-", *flags, input=b"\n".join(records(digits.foreign, 1500)))
    assert result.exit_code == 0, result.stderr
    assert topics.audit(1500) == {}


def test_reading_without_a_group_keeps_every_field(topics, client):
    topics.feed([b"a", None, b"c"], partition=1, key=b"k", headers=[("h", None)], timestamp=5)
    connection = Connection(client=client, until_end=True)
    for _ in range(2):  # nothing is committed, so it starts from the beginning each time
        [batch] = filter(None, read(topics.broker.url(topics.input), connection))
        assert (batch.values, batch.offsets) == ([b"a", None, b"c"], [0, 1, 2])
        assert batch.origin(2) == f"{topics.input}:1:2"
        assert (batch.keys[0], batch.headers[0], batch.timestamps[0]) == (b"k", [("h", None)], 5)


def test_a_verbatim_copy_that_is_too_large_is_refused(topics, client):
    topics.create(topics.output, config={"max.message.bytes": "2000"})
    sink = open_sink(topics.broker.url(topics.output), Connection(client=client), verbatim=True)
    with closing(sink), pytest.raises(StreamRejectError, match="message 7 is too large"):
        sink.write(Batch([b"x" * 5000], [7]))


def test_a_trial_run_leaves_production_its_messages(topics, drain, digits):
    topics.feed(records(digits.X_test, 90))
    drain("-o", topics.broker.url(f"{topics.output}.trial"))
    assert len(topics.read(".trial")) == 90
    assert topics.committed() == 0
    drain()
    assert topics.audit(90) == {}


def test_a_wrong_model_commits_nothing_and_says_why(topics, drain, digits):
    topics.feed(records(digits.X_test[:, :24], 30), partition=0)
    for _ in range(2):  # a restart must not get past the guard
        cause = drain(expect=1).stderr.splitlines()[-1]
        assert "wrong model?" in cause
        assert "expected 64 values, got 24" in cause
    assert topics.committed() == 0
    assert topics.read() == topics.read(".invalid") == []


def test_messages_with_no_features_are_not_drained_either(topics, drain):
    topics.feed([b'{"vector": [1, 2]}'] * 5)
    assert "features: missing" in drain(expect=1).stderr.splitlines()[-1]
    assert topics.committed() == 0


def test_misfits_are_plain_invalid_once_the_group_has_worked(topics, drain, digits):
    topics.feed(records(digits.X_test, 3))
    drain()
    topics.feed(records(digits.X_test[:, :24], 30, start=3))
    assert "all 30 records were invalid" in drain(expect=1).stderr
    assert len(topics.read(".invalid")) == 30
    assert topics.committed() == 33
