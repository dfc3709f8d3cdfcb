"""Topics, workers and an audit, for the tests and the soak.

Reading and writing use confluent-kafka directly, and so share no code with the connector.
"""

import json
import logging
import signal
import subprocess
import sys
import time
import uuid
from collections import Counter
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import confluent_kafka as kafka
from confluent_kafka.admin import AdminClient, NewTopic
from kafka import KafkaAdminClient, TopicPartition
from kafka.errors import KafkaError

logging.getLogger("kafka").propagate = False

CLIENTS = ("kafka-python", "confluent")
PATIENCE = 240  # seconds; reached only by a test that is failing
ROOT = Path(__file__).parents[2]
QUIET = {"log_level": 0, "reconnect.backoff.max.ms": 500}


def wait_until(condition, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.1)
    return result


def records(X, count, start=0):
    """Messages with the ids start, start + 1, ..., that go round the rows of X."""
    rows = [json.dumps(row, separators=(",", ":")).encode() for row in X[:count].tolist()]
    ids = range(start, start + count)
    return (b'{"id":%d,"features":%s}' % (id, rows[id % len(rows)]) for id in ids)


@cache
def _group_admin(broker):
    """Not librdkafka's, which has crashed when asked about a group with no coordinator yet."""
    admin = KafkaAdminClient(bootstrap_servers=broker.address, reconnect_backoff_max_ms=500)
    return broker.clients.enter_context(closing(admin))


class Topics:
    """A fresh input topic, and the names of what a run makes from it."""

    def __init__(self, broker, partitions=3, config=None):
        self.broker, self.partitions = broker, partitions
        self.prefix = f"t{uuid.uuid4().hex[:8]}"
        self.input, self.output = f"{self.prefix}.in", f"{self.prefix}.out"
        self.group = f"streamreject.{self.input}.to.{self.output}"
        self._config = {"bootstrap.servers": broker.address} | QUIET
        self.admin = AdminClient(self._config)
        self._producer = self.producer()
        self.create(self.input, partitions, config)

    def create(self, topic, partitions=1, config=None):
        wanted = NewTopic(topic, partitions, config=config or {})
        self.admin.create_topics([wanted])[topic].result()
        wait_until(lambda: self._partitions_of(topic), f"{topic} exists")

    def run_arguments(self, model_path, client, *more, listener="PLAINTEXT"):
        source, output = (self.broker.url(topic, listener) for topic in (self.input, self.output))
        return ["run", model_path, source, "-o", output, "--client", client, *more]

    def producer(self, **config):
        settings = {name.replace("_", "."): value for name, value in config.items()}
        return kafka.Producer(self._config | {"enable.idempotence": True} | settings)

    def consumer(self):
        """One in the workers' group."""
        return kafka.Consumer(self._config | {"group.id": self.group, "enable.auto.commit": False})

    def feed(self, values, producer=None, **fields):
        """Write the values to the input's partitions in turn, and wait for the broker."""
        producer, errors = producer or self._producer, []
        for index, value in enumerate(values):
            producer.produce(
                self.input,
                value,
                on_delivery=lambda error, _: error and errors.append(error),
                **{"partition": index % self.partitions} | fields,
            )
            if index % 20_000 == 19_999:
                producer.flush()
        assert producer.flush(PATIENCE) == 0
        assert not errors, errors[0]

    def messages(self, suffix="", topic=None):
        """Every committed message of the output topic, one named after it, or another."""
        topic = topic or self.output + suffix
        reading = {"group.id": "audit", "enable.partition.eof": True, "enable.auto.commit": False}
        reading |= {"isolation.level": "read_committed", "fetch.wait.max.ms": 10}
        reading |= {"fetch.queue.backoff.ms": 10}
        with closing(kafka.Consumer(self._config | reading)) as consumer:
            unread = set(self._partitions_of(topic))
            consumer.assign(
                [kafka.TopicPartition(topic, p, kafka.OFFSET_BEGINNING) for p in unread]
            )
            while unread:
                message = consumer.poll(PATIENCE)
                if not message.error():
                    yield message
                else:
                    assert message.error().code() == kafka.KafkaError._PARTITION_EOF
                    unread.discard(message.partition())

    def read(self, suffix=""):
        return [json.loads(message.value()) for message in self.messages(suffix)]

    def events(self, kind):
        return [event for event in self.read(".metrics") if event["type"] == kind]

    def committed(self):
        """The sum of the group's offsets: the messages done, where the input has no gaps."""
        with self._asking() as admin:
            offsets = admin.list_group_offsets(self.group)[self.group]
            return sum(max(0, stored.offset) for stored in offsets.values())
        return 0

    def commit(self, offset):
        """Move the group to this offset in every partition."""
        with closing(self.consumer()) as consumer:
            consumer.commit(offsets=self._everywhere(offset), asynchronous=False)

    @contextmanager
    def offsets_held_up(self):
        """Keep a transaction open on the group's offsets, as a worker that died would."""
        producer = self.producer(transactional_id=self.prefix, transaction_timeout_ms=600_000)
        producer.init_transactions()
        producer.begin_transaction()
        with closing(self.consumer()) as consumer:
            group = consumer.consumer_group_metadata()
        producer.send_offsets_to_transaction(self._everywhere(0), group)
        yield
        producer.abort_transaction()

    def move_leaders(self, topic):
        """Prefer another replica of each partition, and wait for the brokers to follow."""

        def partitions():
            return self.admin.list_topics(topic, PATIENCE).topics[topic].partitions.values()

        orders = {p.id: sorted(p.replicas, key=lambda node: node == p.leader) for p in partitions()}
        wanted = {TopicPartition(topic, index): order for index, order in orders.items()}
        _group_admin(self.broker).alter_partition_reassignments(wanted)
        wait_until(lambda: all(p.leader == orders[p.id][0] for p in partitions()), "leaders move")

    def wait_for(self, count):
        wait_until(lambda: self.committed() >= count, f"{count} messages are committed")

    def members(self):
        """How many workers share the input, once they have agreed on it."""
        with self._asking() as admin:
            group = admin.describe_groups([self.group])[self.group]
            if group["group_state"] == "Stable":
                return len(group["members"])
        return 0

    def audit(self, count):
        """What is wrong with the outputs of `records(X, count)`. Empty if each came once."""
        seen, statuses, last, disorder = Counter(), Counter(), {}, 0
        for message in self.messages():
            outcome = json.loads(message.value())
            seen[outcome["id"]] += 1
            statuses[outcome.get("reason", outcome["status"])] += 1
            disorder += outcome["id"] < last.get(message.partition(), -1)
            last[message.partition()] = outcome["id"]
        windows = self.events("window")
        problems = {
            "lost": sum(id not in seen for id in range(count)),
            "repeated": seen.total() - len(seen),
            "out of order": disorder,
            "rejected topic is off by": sum(1 for _ in self.messages(".rejected"))
            - (statuses["foreign"] + statuses["ambiguous"]),
            "windows' count is off by": sum(window["count"] for window in windows) - seen.total(),
        }
        for name in ("accepted", "foreign", "ambiguous", "invalid"):
            total = sum(window[name] for window in windows)
            problems[f"windows' {name} is off by"] = total - statuses[name]
        return {name: amount for name, amount in problems.items() if amount}

    @contextmanager
    def _asking(self):
        """Swallows errors, since a broker that has just started is not ready to say."""
        admin = _group_admin(self.broker)
        admin._manager.cluster._coordinators.clear()  # it would never look for a new one
        with suppress(KafkaError):
            yield admin

    def _everywhere(self, offset):
        return [kafka.TopicPartition(self.input, p, offset) for p in range(self.partitions)]

    def _partitions_of(self, topic):
        return list(self.admin.list_topics(topic, PATIENCE).topics[topic].partitions)


class Worker:
    """`streamreject run` in a process of its own, with the faults of saboteur.py if asked."""

    def __init__(self, arguments, folder, faults=()):
        self._log = Path(folder, f"worker-{uuid.uuid4().hex[:8]}.log")
        program = ["tests.kafka.saboteur", ",".join(faults)] if faults else ["streamreject"]
        with self._log.open("wb") as log:
            command = [sys.executable, "-m", *program, *map(str, arguments)]
            self.process = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log)

    @property
    def log(self):
        return self._log.read_text()

    def wait_for_log(self, text):
        def has_logged():
            running = self.process.poll() is None
            assert running or text in self.log, self.log
            return text in self.log

        wait_until(has_logged, f"the worker logs {text!r}")

    def wait(self):
        return self.process.wait(PATIENCE)

    def stop(self):
        self.process.terminate()
        assert self.wait() == 0, self.log

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def wake(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()
