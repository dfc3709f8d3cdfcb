"""`python -m tests.kafka.saboteur FAULT[,FAULT] run ...`: a worker with faults put in on purpose.

commit-first      commits the offsets before it writes the outcomes: the bug that audits must catch
die-mid-write     is killed while it writes its first batch
freeze-mid-write  stops itself with its first batch written, but not committed
fail-second-write has a fault in its second batch, while it is scoring the third
deaf              its first consumer never joins the group, like a client that is stuck
rewind-at-start   its first consumer starts at offset 0, whatever the group has committed
rewind-later      its first consumer goes back to offset 0 after its first batch
doubt-position    kafka-python doubts its position as it hands over the monitor's first tallies
miss-coordinator  kafka-python's producer fails once to reach its coordinator
"""

import signal
import sys
from itertools import count

import confluent_kafka
import kafka
from kafka.net.compat import KafkaNetClient

from streamreject.cli.app import main
from streamreject_kafka import confluent_client, link
from streamreject_kafka.client import Fault
from streamreject_kafka.link import Link
from streamreject_kafka.python_client import Consumer
from streamreject_kafka.writer import Writer


def commit_first():
    commit = Link.start_commit

    def offsets_then_outputs(self, fetched, outputs):
        if "output" in outputs:
            commit(self, fetched, {})
        return commit(self, fetched, outputs)

    Link.start_commit = offsets_then_outputs


def interrupt_first_write(number):
    send = Writer.send

    def send_then_signal(writer, outputs, *options):
        send(writer, outputs, *options)
        if any(topic.endswith(".out") for topic, _ in outputs):
            Writer.send = send
            writer.producer.flush()
            print("interrupted mid-write", file=sys.stderr, flush=True)
            signal.raise_signal(number)

    Writer.send = send_then_signal


def fail_second_write():
    send, writes = Writer.send, count(1)

    def send_then_fail(writer, outputs, *options):
        send(writer, outputs, *options)
        if any(topic.endswith(".out") for topic, _ in outputs) and next(writes) == 2:
            writer.producer.flush()
            raise Fault("failed on purpose")

    Writer.send = send_then_fail


def deafen_first_consumer():
    subscribe = Consumer.subscribe

    def ignore(*_):
        Consumer.subscribe = subscribe

    Consumer.subscribe = ignore
    link.STALL_SECONDS = 0


def rewind_at_start():
    """On assignment, before any fetch: a batch thrown away would still count as read."""
    assigned, forget = Consumer.on_partitions_assigned, confluent_client.Consumer._forget

    def seek_to_zero(self, partitions):
        assigned(self, partitions)
        if partitions and self._topic.endswith(".in"):
            Consumer.on_partitions_assigned = assigned
            for partition in partitions:
                self._consumer.seek(partition, 0)

    def assign_at_zero(self, own=None, partitions=()):
        forget(self)
        if partitions and self._topic.endswith(".in"):
            confluent_client.Consumer._forget = forget
            for partition in partitions:
                partition.offset = 0
            own.assign(partitions)

    Consumer.on_partitions_assigned = seek_to_zero
    confluent_client.Consumer._forget = assign_at_zero


def rewind_later():
    def sabotage(adapter, seek):
        poll = adapter.poll

        def poll_then_seek(self, seconds):
            fetched = poll(self, seconds)
            if fetched.batch and self._topic.endswith(".in"):
                adapter.poll = poll
                for partition in fetched.positions:
                    seek(self._consumer, self._topic, partition)
            return fetched

        adapter.poll = poll_then_seek

    sabotage(Consumer, lambda own, *where: own.seek(kafka.TopicPartition(*where), 0))
    sabotage(
        confluent_client.Consumer,
        lambda own, *where: own.seek(confluent_kafka.TopicPartition(*where, 0)),
    )


def doubt_position():
    """As it does when a deposed leader's refusal arrives just behind the new leader's messages."""
    poll = kafka.KafkaConsumer.poll

    def poll_then_doubt(self, *options):
        runs = poll(self, *options)
        for partition in runs:
            if partition.topic.endswith(".tallies"):
                kafka.KafkaConsumer.poll = poll
                self._subscription.request_position_validation(partition)
                print("in doubt", file=sys.stderr, flush=True)
        return runs

    kafka.KafkaConsumer.poll = poll_then_doubt


def miss_coordinator():
    await_ready = KafkaNetClient.await_ready

    def refuse_once(self, node, **options):
        if not str(node).startswith("coordinator"):
            return await_ready(self, node, **options)
        KafkaNetClient.await_ready = await_ready
        print("coordinator missed", file=sys.stderr, flush=True)
        raise kafka.errors.KafkaConnectionError("refused on purpose")

    KafkaNetClient.await_ready = refuse_once


FAULTS = {
    "miss-coordinator": miss_coordinator,
    "doubt-position": doubt_position,
    "rewind-at-start": rewind_at_start,
    "rewind-later": rewind_later,
    "deaf": deafen_first_consumer,
    "fail-second-write": fail_second_write,
    "commit-first": commit_first,
    "die-mid-write": lambda: interrupt_first_write(signal.SIGKILL),
    "freeze-mid-write": lambda: interrupt_first_write(signal.SIGSTOP),
}

if __name__ == "__main__":
    for fault in sys.argv.pop(1).split(","):
        FAULTS[fault]()
    main()
