"""Workers that keep running: scale-out, live traffic and model swaps."""

import json
import shutil
from itertools import groupby

import pytest

import streamreject
from tests.kafka.harness import records, wait_until


@pytest.fixture(scope="module")
def second_model(digits):
    return streamreject.train(digits.X_train[:400], digits.y_train[:400])


def test_three_workers_give_one_set_of_windows_and_one_alert(topics, start, digits):
    fleet = start("--workers", 3, "--log-format", "json")
    wait_until(lambda: topics.members() == 3, "three workers share the input")
    topics.feed(records(digits.X_test, 3000))
    topics.wait_for(3000)
    topics.feed(records(digits.foreign, 3000, start=3000))
    wait_until(lambda: len(topics.events("window")) == 6, "every window is out")
    fleet.stop()

    assert topics.audit(6000) == {}
    assert [alert["state"] for alert in topics.events("alert")] == ["firing"]
    logs = [json.loads(line) for line in fleet.log.splitlines()]
    assert sum(entry["message"].startswith("2000 records") for entry in logs) == 3


def test_a_stray_message_among_the_tallies_stops_nothing(topics, drain, digits):
    drain()
    producer = topics.producer()
    producer.produce(f"{topics.output}.tallies", b"hello")
    producer.flush()
    topics.feed(records(digits.X_test, 30))
    drain()
    assert topics.audit(30) == {}


def test_a_lone_record_is_not_held_back_and_its_time_window_closes(topics, start, digits):
    worker = start("--window", "1s")
    topics.feed(records(digits.X_test, 1))
    topics.wait_for(1)
    wait_until(lambda: topics.events("window"), "the window closes with no more traffic")
    worker.stop()
    assert topics.audit(1) == {}


def test_a_model_swapped_under_load_loses_nothing(
    topics, start, drain, model, second_model, model_path, digits, tmp_path
):
    path, fed = shutil.copy(model_path, tmp_path), 0
    worker = start(model=path)

    def flows_until_logged(text):
        nonlocal fed
        topics.feed(records(digits.X_test, 300, fed))
        fed += 300
        return text in worker.log and topics.committed() > 0

    wait_until(lambda: flows_until_logged("reading"), "the worker is under way")
    topics.wait_for(fed)
    with open(path, "wb") as file:
        file.write(b"not a model")
    wait_until(lambda: flows_until_logged("keeps serving"), "the bad file is refused")
    second_model.save(path)
    wait_until(lambda: flows_until_logged("replaces"), "the new model is in")
    flows_until_logged("")
    topics.wait_for(fed)
    worker.stop()
    drain(model=path)

    assert topics.audit(fed) == {}
    outcomes = [json.loads(m.value()) for m in topics.messages() if m.partition() == 0]
    assert [id for id, _ in groupby(o["model"] for o in outcomes)] == [model.id, second_model.id]
    expected = {
        each.id: each.decide(digits.X_test[:300]).p_native for each in (model, second_model)
    }
    for outcome in outcomes:
        p_native = expected[outcome["model"]][outcome["id"] % 300]
        assert outcome["p_native"] == pytest.approx(p_native, abs=0.005)
