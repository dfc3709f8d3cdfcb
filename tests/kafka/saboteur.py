"""`python -m tests.kafka.saboteur FAULT[,FAULT] run ...`: a worker with faults put in on purpose.

commit-first      commits the offsets before it writes the outcomes: the bug that audits must catch
die-mid-write     is killed while it writes its first batch
freeze-mid-write  stops itself with its first batch written, but not committed
fail-second-write has a fault in its second batch, while it is scoring the third
deaf              its first consumer never joins the group, like a client that is stuck
"""

import signal
import sys
from itertools import count

from streamreject.cli.app import main
from streamreject_kafka import link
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


FAULTS = {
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
