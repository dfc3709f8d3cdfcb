"""The Kafka rows of the speed table, and latency. Every side is exactly-once."""

import json
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from scoring import Row
from streams import ONE_THREAD, OURS, PEER_LOOPS

CLIENTS = ("kafka-python", "confluent")
PARTITIONS = 2
RECORDS = 300_000
PEER_RECORDS = 100_000
QUIX_RECORDS = 30_000
PATIENCE_SECONDS = 120


class Bench:
    def __init__(self, setup, broker):
        self._setup, self._broker = setup, broker
        self._config = {"bootstrap.servers": broker.address, "socket.nagle.disable": True}
        self._config["log_level"] = 0  # the clients outlive the broker
        self._admin = AdminClient(self._config)
        # Send at once, but in one request at a time: thousands a second would queue up in the
        # broker, and that queue would be most of every side's latency.
        self._producer = Producer(self._config | {"linger.ms": 0, "max.in.flight": 1})

    def ours(self, name, client, source, target, *flags):
        urls = self._broker.url(source), "-o", self._broker.url(target)
        return [
            *OURS,
            self._setup.paths[name],
            *urls,
            "--create-topics",
            "--client",
            client,
            *flags,
        ]

    def peer(self, loop, source, target, python=sys.executable):
        files = Path(python).absolute(), PEER_LOOPS, loop, self._setup.peer_path
        return [*files, self._broker.address, source, target]

    def topic(self, messages=()):
        name = f"bench-{secrets.token_hex(4)}"
        config = {"message.timestamp.type": "LogAppendTime"}
        self._admin.create_topics([NewTopic(name, PARTITIONS, config=config)])[name].result()
        for index, message in enumerate(messages):
            self._producer.produce(name, message, partition=index % PARTITIONS)
            if index % 1000 == 0:
                self._producer.flush()
        self._producer.flush()
        return name

    def drain(self, command, source, glyphs, name="local SVM", glyphs_per_message=1):
        """Microseconds a glyph on a backlog, by the broker's clock, once the worker has started."""
        target, count = self.topic(), glyphs // glyphs_per_message
        with self._running(command(source, target), target) as (worker, reader):
            ends = [TopicPartition(target, partition) for partition in range(PARTITIONS)]
            # Reading along would take a core from the worker and the broker.
            written = 0
            while written < count:
                _require_alive(worker)
                time.sleep(0.5)
                written = sum(reader.get_watermark_offsets(end)[1] for end in ends)
            messages = []
            while len(messages) < count:
                messages += reader.consume(count - len(messages), 0.2)
                _require_alive(worker)
        self._setup.check([json.loads(message.value()) for message in messages], glyphs, name)
        times = np.sort([message.timestamp()[1] for message in messages])[count // 10 :]
        # A slope, because outcomes come in bursts, and a span would leave out one burst's work.
        slope, _ = np.polyfit(np.arange(len(times)), times - times[0], 1)
        return slope * 1e3 / glyphs_per_message

    def latencies(self, command, rate, seconds=12):
        """Milliseconds from sending a record to reading its committed outcome."""
        source, target = self.topic(), self.topic()
        records = list(self._setup.records(rate * seconds))
        sent, arrived = np.zeros(len(records)), np.zeros(len(records))
        with self._running(command(source, target), target) as (worker, reader):
            for partition in range(PARTITIONS):  # wait until it serves every partition
                self._producer.produce(source, records[0], partition=partition)
                while reader.poll(1) is None:
                    _require_alive(worker)
            start, count, received = time.perf_counter(), 0, 0
            while received < len(records):
                while count < min(len(records), (time.perf_counter() - start) * rate):
                    sent[count] = time.perf_counter()
                    self._producer.produce(source, records[count], partition=count % PARTITIONS)
                    count += 1
                first = reader.poll(0.001)  # consume() would wait out its time, and round up to it
                for message in [first, *reader.consume(10_000, 0)] if first else ():
                    arrived[int(json.loads(message.value())["id"])] = time.perf_counter()
                    received += 1
                self._producer.poll(0)
                _require_alive(worker)
        return (arrived - sent)[2 * rate :] * 1e3  # the first two seconds warm up

    @contextmanager
    def _running(self, command, target):
        reader = Consumer(self._config | {"group.id": "bench", "isolation.level": "read_committed"})
        reader.assign([TopicPartition(target, partition, 0) for partition in range(PARTITIONS)])
        with (self._setup.folder / "worker.log").open("wb") as log:
            worker = subprocess.Popen(command, env=ONE_THREAD, stderr=log, cwd=self._setup.folder)
        worker.deadline, worker.log = time.monotonic() + PATIENCE_SECONDS, Path(log.name)
        try:
            yield worker, reader
        finally:
            worker.terminate()
            worker.wait()
            reader.close()


def _require_alive(worker):
    if worker.poll() is not None or time.monotonic() > worker.deadline:
        raise SystemExit(f"the worker ended or stalled:\n{worker.log.read_text()}")


def _alternate(sides, runs):
    """Each side's median. One run first warms up the broker's JVM."""
    next(iter(sides.values()))()
    times = np.array([[side() for side in sides.values()] for _ in range(runs)])
    return dict(zip(sides, np.median(times, axis=0), strict=True))


def record_rows(bench, setup, runs, quix_python):
    sizes = (RECORDS, PEER_RECORDS, QUIX_RECORDS)
    topics = {size: bench.topic(setup.records(size)) for size in sizes}

    def side(command, size=RECORDS, name="local SVM"):
        return partial(bench.drain, command, topics[size], size, name)

    sides = {
        (client, name): side(partial(bench.ours, name, client), name=name)
        for client in CLIENTS
        for name in setup.models
    }
    sides["loop"] = side(partial(bench.peer, "confluent"), PEER_RECORDS)
    sides["quix"] = side(partial(bench.peer, "quix", python=quix_python), QUIX_RECORDS)
    times = _alternate(sides, runs)
    for client, target in zip(CLIENTS, (2, 4), strict=True):
        ours, path = [times[client, name] for name in setup.models], f"Kafka, {client}"
        yield from setup.rows(path, "the loop on confluent-kafka", ours, times["loop"], target)
        yield from setup.rows(path, "Quix Streams", ours, times["quix"], 6)


def page_rows(bench, setup, runs):
    def side(command, size, name="local SVM"):
        return partial(bench.drain, command, bench.topic(setup.pages(size)), size, name, 200)

    sides = {
        name: side(partial(bench.ours, name, CLIENTS[0]), RECORDS, name) for name in setup.models
    }
    sides["loop"] = side(partial(bench.peer, "confluent"), PEER_RECORDS)
    *ours, theirs = _alternate(sides, runs).values()
    path = "Kafka, pages of 200, kafka-python"
    yield from setup.rows(path, "the loop on confluent-kafka", ours, theirs, 5)


def worker_rows(bench, setup, runs):
    size = 2 * RECORDS
    source = bench.topic(setup.records(size))
    for client in CLIENTS:

        def side(workers, client=client):
            def command(*topics):
                return bench.ours("`auto`", client, *topics, "--workers", str(workers))

            return partial(bench.drain, command, source, size, "`auto`")

        times = _alternate({workers: side(workers) for workers in (2, 1)}, runs)
        yield Row(f"Kafka, {client}, `--workers 2`", "one worker", times[2], times[1], None)


def latency_lines(bench, runs):
    sides = {client: partial(bench.ours, "`auto`", client) for client in CLIENTS}
    sides["peer loop"] = partial(bench.peer, "confluent")
    yield "| records a second | " + " | ".join(f"{side}, p50 / p99 ms" for side in sides) + " |"
    yield "|---" * (len(sides) + 1) + "|"
    for rate in (100, 5000):
        rounds = [[bench.latencies(side, rate) for side in sides.values()] for _ in range(runs)]
        pooled = (np.percentile(np.concatenate(own), [50, 99]) for own in zip(*rounds, strict=True))
        yield f"| {rate:,} | " + " | ".join(f"{p50:.1f} / {p99:.0f}" for p50, p99 in pooled) + " |"
