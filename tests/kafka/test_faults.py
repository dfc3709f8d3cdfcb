"""Workers that die, freeze, scale and lose their broker. soak.py is the long version."""

import signal
from contextlib import closing

import pytest

from tests.kafka.harness import CLIENTS, Topics, records, wait_until
from tests.kafka.soak import Chaos, Trial, is_flat, memory_growth

BRISK = "session.timeout.ms=6000\ntransaction.timeout.ms=4000"


@pytest.fixture
def trial(topics, model_path, client, digits, tmp_path):
    return Trial(topics, model_path, client, digits.X_test.astype(int), tmp_path)


def test_every_input_has_one_outcome_through_chaos(trial):
    assert Chaos(trial).run(20_000, kills=1, restarts=1) == {}


def test_death_mid_write_loses_records_only_if_the_commit_comes_first(
    broker, spawn, model_path, client, properties, digits
):
    sound, broken = Topics(broker), Topics(broker)
    flags = "--create-topics", "--until-end", *properties(BRISK)
    doomed = []
    for topics, faults in ((sound, []), (broken, ["commit-first"])):
        topics.feed(records(digits.foreign, 600))
        arguments = topics.run_arguments(model_path, client, *flags)
        doomed.append(spawn(arguments, *faults, "die-mid-write"))
    assert [worker.wait() for worker in doomed] == [-signal.SIGKILL] * 2

    heirs = [spawn(topics.run_arguments(model_path, client, *flags)) for topics in (sound, broken)]
    assert [worker.wait() for worker in heirs] == [0, 0]
    assert sound.audit(600) == {}
    assert broken.audit(600)["lost"] > 0


def test_a_woken_zombie_cannot_commit_its_batch(topics, start, properties, digits):
    # Its transaction outlives its session, so only the group's fencing can stop it.
    config = properties("session.timeout.ms=6000\ntransaction.timeout.ms=600000")
    topics.feed(records(digits.foreign, 600))
    zombie = start(*config, faults=["freeze-mid-write"])
    zombie.wait_for_log("interrupted mid-write")
    heir = start("--until-end", *config)
    topics.wait_for(600)
    zombie.wake()
    zombie.wait_for_log("will resume from its last commit")
    assert heir.wait() == 0
    zombie.stop()
    assert topics.audit(600) == {}


def test_a_failed_commit_drops_the_batch_scored_behind_it(topics, start, digits):
    topics.feed(records(digits.X_test.astype(int), 60_000))
    worker = start("--until-end", faults=["fail-second-write"])
    assert worker.wait() == 0
    assert "failed on purpose" in worker.log
    assert " 60000 records:" in worker.log
    assert topics.audit(60_000) == {}


@pytest.mark.parametrize("fault", ["rewind-at-start", "rewind-later"])
def test_a_client_that_goes_back_repeats_nothing(topics, drain, start, digits, fault):
    topics.feed(records(digits.X_test, 30))
    drain()
    topics.feed(records(digits.X_test, 30, start=30))
    worker = start(faults=[fault])
    worker.wait_for_log("the client went back")
    topics.wait_for(60)
    worker.stop()
    drain()
    assert topics.audit(60) == {}


@pytest.mark.parametrize("client", ["kafka-python"])
@pytest.mark.parametrize(
    ("fault", "sign"), [("doubt-position", "in doubt"), ("miss-coordinator", "coordinator missed")]
)
def test_a_change_of_leader_or_coordinator_loses_nothing(topics, start, digits, fault, sign):
    topics.feed(records(digits.X_test, 30))
    worker = start("--until-end", faults=[fault])
    assert worker.wait() == 0
    assert sign in worker.log
    assert topics.audit(30) == {}


def test_rebalances_while_offsets_are_held_up_repeat_nothing(topics, drain, start, digits):
    topics.feed(records(digits.X_test, 30))
    drain()
    with topics.offsets_held_up():
        worker = start()
        for _ in range(3):
            wait_until(lambda: topics.members() == 1, "the worker is alone in its group")
            with closing(topics.consumer()) as visitor:
                visitor.subscribe([topics.input])
                wait_until(lambda: visitor.poll(0) or visitor.assignment(), "the visitor is in")
        wait_until(lambda: topics.members() == 1, "the worker is alone in its group")
    topics.feed(records(digits.X_test, 30, start=30))
    topics.wait_for(60)
    worker.stop()
    drain()
    assert topics.audit(60) == {}


def test_a_topic_cut_back_below_the_offsets_is_read_from_its_start(topics, start, digits):
    topics.feed(records(digits.X_test, 30))
    topics.commit(1000)
    worker = start()
    wait_until(lambda: topics.committed() == 30, "the group has started again")
    worker.stop()
    assert sorted(outcome["id"] for outcome in topics.read()) == list(range(30))


def test_a_stuck_client_is_replaced(topics, spawn, model_path, properties, digits):
    topics.feed(records(digits.X_test, 30))
    flags = "--create-topics", "--until-end", *properties(BRISK)
    worker = spawn(topics.run_arguments(model_path, "kafka-python", *flags), "deaf")
    assert worker.wait() == 0
    assert "but none arrive" in worker.log
    assert topics.audit(30) == {}


def test_an_outage_ends_in_recovery_or_in_an_exit(broker, spawn, model_path, properties, digits):
    """All in one outage, since it takes long: each worker loses the broker in mid-commit."""
    fates = {"recovers": "", "gives up": "delivery.timeout.ms=1000", "is stopped": ""}
    runs = {}
    for client in CLIENTS:
        for fate, settings in fates.items():
            topics = Topics(broker)
            topics.feed(records(digits.foreign, 600))
            flags = "--create-topics", "--until-end", *properties(settings)
            arguments = topics.run_arguments(model_path, client, *flags)
            runs[client, fate] = topics, spawn(arguments, "freeze-mid-write")
    for _, worker in runs.values():
        worker.wait_for_log("interrupted mid-write")

    broker.stop()
    try:
        for (_, fate), (_, worker) in runs.items():
            worker.wake()
            if fate == "is stopped":
                worker.process.terminate()
        for client in CLIENTS:
            # Had it needed more than 25 s, its own deadline would have ended it with status 1.
            assert runs[client, "is stopped"][1].wait() == 0
            _, worker = runs[client, "gives up"]
            assert worker.wait() == 1
            assert "gave up after 1 s" in worker.log.splitlines()[-1]
    finally:
        broker.start()
    for client in CLIENTS:
        topics, worker = runs[client, "recovers"]
        assert worker.wait() == 0
        assert topics.audit(600) == {}
    assert not any("Traceback" in worker.log for _, worker in runs.values())


def test_memory_is_flat(trial):
    peaks = memory_growth(trial, backlog=200_000, seconds=1)
    assert is_flat(peaks), peaks
