"""Three brokers, whose roles move. soak.py is the long version."""

import pytest

from streamreject_kafka.cluster import Cluster
from streamreject_kafka.properties import read_properties
from tests.kafka.harness import CLIENTS, Topics, records
from tests.support.replicas import Replicas


@pytest.fixture(scope="module")
def replicas(java):
    with Replicas() as running:
        yield running


def test_a_group_is_found_after_its_coordinator_has_moved(replicas):
    topics = Topics(replicas)
    topics.commit(5)
    with Cluster(replicas.address, read_properties(None)) as cluster:
        assert cluster.progress(topics.input, topics.group) == {0: 5, 1: 5, 2: 5}
        topics.move_leaders("__consumer_offsets")
        assert cluster.progress(topics.input, topics.group) == {0: 5, 1: 5, 2: 5}


def test_workers_carry_on_while_one_broker_is_down(replicas, spawn, model_path, digits):
    """Both clients in one crash, since it takes long."""
    runs = []
    for client in CLIENTS:
        topics = Topics(replicas)
        topics.feed(records(digits.foreign, 600))
        arguments = topics.run_arguments(model_path, client, "--create-topics")
        runs.append((topics, arguments, spawn(arguments)))
    for topics, _, _ in runs:
        topics.wait_for(600)

    replicas.stop()
    for topics, _, _ in runs:
        topics.feed(records(digits.foreign, 600, start=600))
    for topics, _, worker in runs:
        topics.wait_for(1200)
        worker.stop()
    closers = [spawn([*arguments, "--until-end"]) for _, arguments, _ in runs]
    assert [worker.wait() for worker in closers] == [0, 0]
    assert [topics.audit(1200) for topics, _, _ in runs] == [{}, {}]
