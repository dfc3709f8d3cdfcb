"""What goes into a topic, and what comes out."""

import base64
import json
import time
from collections import defaultdict

import pytest

from tests.kafka.harness import Topics, records, wait_until


def test_rising_foreign_share_gives_outcomes_windows_and_one_alert(topics, drain, model, digits):
    topics.feed(records(digits.X_test, 3000))
    drain()
    assert topics.events("alert") == []
    topics.feed(records(digits.foreign, 1500, start=3000))
    log = drain().stderr

    assert "delivery is exactly-once" in log
    assert topics.audit(4500) == {}
    outcomes = sorted(topics.read(), key=lambda outcome: outcome["id"])[: len(digits.X_test)]
    assert [outcome["label"] for outcome in outcomes] == list(model.decide(digits.X_test).labels)
    [alert] = topics.events("alert")
    assert (alert["kind"], alert["state"]) == ("foreign_rise", "firing")
    assert alert["position"] > 3000

    # The incident outlives the worker: it is not raised again, and a later worker resolves it.
    topics.feed(records(digits.foreign, 1500, start=4500))
    drain()
    topics.feed(records(digits.X_test, 9000, start=6000))
    drain()
    alerts = [(each["id"], each["state"]) for each in topics.events("alert")]
    assert alerts == [(alert["id"], "firing"), (alert["id"], "resolved")]
    assert topics.audit(15_000) == {}


def test_keys_headers_order_and_timestamp_are_kept(topics, drain, digits):
    topics.create(topics.output, partitions=2)  # fewer than the input has
    headers = [("trace", b"abc"), ("empty", None), ("trace", b"again")]
    topics.feed(records(digits.foreign, 300), key=b"page-7", headers=headers, timestamp=1234)
    drain()

    for suffix in ("", ".rejected"):
        messages = list(topics.messages(suffix))
        assert len(messages) > 200
        by_input_partition = defaultdict(list)
        for message in messages:
            assert message.key() == b"page-7"
            assert message.headers() == [*headers, ("streamreject.timestamp", b"1234")]
            assert message.timestamp()[1] > 1_700_000_000_000
            id = json.loads(message.value())["id"]
            by_input_partition[id % 3].append((message.partition(), id))
        for run in by_input_partition.values():
            assert len({partition for partition, _ in run}) == 1
            assert run == sorted(run)


def test_bad_messages_each_get_one_invalid_outcome(topics, drain, digits):
    good = list(records(digits.X_test, 7))
    bad = {
        b"{not json": "JSON",
        b'{"features":[1,2,3]}': "expected 64 values",
        b'{"features":[NaN' + b",0" * 63 + b"]}": "NaN",
        None: "null",
        b'{"id":"\xff\xfe"}': "UTF-8",
        b"": "",
    }
    pairs = zip(good, bad, strict=False)
    topics.feed([*(value for pair in pairs for value in pair), good[-1]], partition=0)
    drain()

    outcomes = topics.read()
    assert [outcome["id"] for outcome in outcomes[::2]] == list(range(7))
    assert all(outcome["status"] != "invalid" for outcome in outcomes[::2])
    letters = topics.read(".invalid")
    for index, (value, cause) in enumerate(bad.items()):
        outcome, letter = outcomes[2 * index + 1], letters[index]
        assert outcome["status"] == "invalid"
        assert cause in outcome["error"]
        assert letter["origin"] == f"{topics.input}:0:{2 * index + 1}"
        assert letter["original_base64"] == (
            value if value is None else base64.b64encode(value).decode()
        )
    assert len(letters) == len(bad)


def test_transactional_input_drains_without_what_was_aborted(topics, drain, digits):
    producer = topics.producer(transactional_id=topics.prefix)
    producer.init_transactions()
    for start, end in ((0, producer.commit_transaction), (9000, producer.abort_transaction)):
        producer.begin_transaction()
        topics.feed(records(digits.X_test, 50, start), producer)
        end()
    producer.begin_transaction()  # still open when the worker runs
    topics.feed(records(digits.X_test, 50, start=50), producer)
    drain()
    assert topics.audit(50) == {}

    producer.commit_transaction()
    wait_until(lambda: drain() and len(topics.read()) == 100, "the commit has reached readers")
    assert topics.audit(100) == {}


def test_a_commit_is_read_after_an_abort_by_the_same_producer(topics, drain, digits):
    producer = topics.producer(transactional_id=topics.prefix)
    producer.init_transactions()
    for start in (9000, 0, 9000, 50):
        producer.begin_transaction()
        topics.feed(records(digits.X_test, 50, start), producer)
        producer.abort_transaction() if start == 9000 else producer.commit_transaction()
    wait_until(lambda: drain() and len(topics.read()) >= 100, "the commits have reached readers")
    assert topics.audit(100) == {}


class TestCompactedInput:
    @pytest.fixture
    def topics(self, broker):
        eager = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
        return Topics(broker, partitions=1, config={"cleanup.policy": "compact"} | eager)

    def test_drains_over_the_gaps(self, topics, drain, digits):
        values, now = list(records(digits.X_test, 7)), int(time.time() * 1000)
        values[5] = None
        for index, (key, value) in enumerate(zip("abbbccd", values, strict=True)):
            topics.feed([value], key=key, timestamp=now + 10 * index)  # each rolls a new segment

        def offsets():
            return [message.offset() for message in topics.messages(topic=topics.input)]

        wait_until(lambda: offsets() == [0, 3, 5, 6], "the input is compacted")
        drain()
        assert [outcome["id"] for outcome in topics.read()] == [0, 3, f"{topics.input}:0:5", 6]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_codecs_are_read_and_written(topics, drain, properties, digits, codec):
    topics.feed(records(digits.X_test, 300), topics.producer(compression_type=codec))
    drain(*properties(f"compression.type={codec}"))
    assert topics.audit(300) == {}


def test_too_large_becomes_a_small_error_that_points_at_the_input(topics, drain, digits):
    for suffix in ("", ".invalid", ".rejected", ".tallies", ".state"):
        topics.create(topics.output + suffix, config={"max.message.bytes": "2000"})
    wordy = json.dumps({"features": digits.foreign[0].tolist(), "meta": "m" * 5000}).encode()
    topics.feed([wordy, b"?" * 5000], partition=0, key=b"k")
    topics.feed(records(digits.X_test, 1), partition=0, key=b"k" * 5000)
    topics.feed(records(digits.X_test, 500, start=3), partition=0)
    drain()

    outcomes = topics.read()
    assert [outcome["id"] for outcome in outcomes[3:]] == list(range(3, 503))
    stand_ins = [outcomes[0], topics.read(".invalid")[0], outcomes[2]]
    for offset, outcome in enumerate(stand_ins):
        assert (outcome["status"], outcome["origin"]) == ("invalid", f"{topics.input}:0:{offset}")
        assert "too large" in outcome["error"]
        assert outcome["model"] == outcomes[-1]["model"]
    assert [message.key() for message in topics.messages()][:3] == [b"k", b"k", None]
    drain()  # reads back a state that had to be cut up
    assert sum(window["count"] for window in topics.events("window")) == 503


def test_a_page_comes_back_whole_and_windows_count_its_glyphs(topics, drain, digits):
    topics.feed([json.dumps({"id": "p", "glyphs": digits.X_test[:200].tolist()}).encode()])
    drain()
    [page] = topics.read()
    assert len(page["glyphs"]) == 200
    assert [window["count"] for window in topics.events("window")] == [200]


def test_an_empty_topic_ends_at_once(topics, drain):
    drain()
    assert topics.read() == topics.read(".metrics") == []
