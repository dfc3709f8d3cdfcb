"""The adapter for confluent-kafka (librdkafka)."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from streamreject.stream.batch import Batch
from streamreject_kafka import client
from streamreject_kafka.client import Fetched, Offsets, Record, failure
from streamreject_kafka.properties import ClientProperties, reveal

# It logs every retry. The connector reports each fault once.
_log = logging.getLogger("librdkafka")
_log.propagate = False
_log.addHandler(logging.NullHandler())


@contextmanager
def _translated(servers: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        cause = error.args[0]
        raise failure(servers, f"{cause.name()}: {cause.str()}") from None


def _config(servers: str, properties: ClientProperties) -> dict[str, Any]:
    config = {
        "bootstrap.servers": servers,
        "client.id": properties.client_id,
        "security.protocol": properties.security_protocol,
        "sasl.mechanism": properties.sasl_mechanism,
        "sasl.username": properties.sasl_username,
        "sasl.password": reveal(properties.sasl_password),
        "ssl.ca.location": properties.ssl_ca_location,
        "ssl.certificate.location": properties.ssl_certificate_location,
        "ssl.key.location": properties.ssl_key_location or properties.ssl_certificate_location,
        "ssl.key.password": reveal(properties.ssl_key_password),
        "ssl.endpoint.identification.algorithm": "https" if properties.checks_hostname else "none",
        "allow.auto.create.topics": False,
        "socket.nagle.disable": True,
        "reconnect.backoff.max.ms": client.RECONNECT_BACKOFF_MS,
        "logger": _log,
    }
    return {name: value for name, value in config.items() if value is not None}


def _located(topic: str, offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(topic, partition, offset) for partition, offset in offsets.items()]


def _sound(answers: list[TopicPartition]) -> list[TopicPartition]:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return answers


class Consumer:
    def __init__(
        self, servers: str, properties: ClientProperties, topic: str, group: str | None
    ) -> None:
        self._servers, self._topic = servers, topic
        self._assignment = 0
        self._positions: Offsets = {}
        options = {
            "group.id": group or "streamreject.read",  # required, even if never joined
            "client.rack": properties.client_rack,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
            "enable.partition.eof": True,
            "session.timeout.ms": properties.session_timeout_ms,
            "heartbeat.interval.ms": min(1000, properties.session_timeout_ms // 3),
            "topic.metadata.refresh.interval.ms": 30_000,  # how soon a new partition is noticed
            "fetch.max.bytes": client.FETCH_BYTES,
            "max.partition.fetch.bytes": client.PARTITION_FETCH_BYTES,
            "queued.max.messages.kbytes": client.FETCH_BYTES >> 10,
            "queued.min.messages": 2 * client.MAX_MESSAGES,
            "fetch.queue.backoff.ms": 5,
        }
        with _translated(servers):
            self._consumer = confluent_kafka.Consumer(_config(servers, properties) | options)

    def subscribe(self, before_revoking: Callable[[], None]) -> None:
        def on_revoke(*_: object) -> None:
            before_revoking()
            self._forget()

        self._consumer.subscribe([self._topic], on_assign=self._forget, on_revoke=on_revoke)

    def _forget(self, *_: object) -> None:
        self._positions.clear()
        self._assignment += 1

    def start_at(self, offsets: Offsets) -> None:
        self._consumer.assign(_located(self._topic, offsets))

    def poll(self, seconds: float) -> Fetched:
        with _translated(self._servers):
            first = self._consumer.poll(seconds)  # consume() would wait for a whole batch
            assignment, membership = self._assignment, self._consumer.consumer_group_metadata()
            rest = self._consumer.consume(client.MAX_MESSAGES - 1, 0)
            events = rest if first is None else [first, *rest]
            if assignment != self._assignment and (events or self._positions):
                raise failure(self._servers, "the group was rebalanced in the middle of a batch")
            batch = self._batch(events)
            return Fetched(batch, dict(self._positions), self._lag(), membership, self._assignment)

    def _batch(self, events: list[Any]) -> Batch:
        messages = events
        if errors := [event for event in events if event.error() is not None]:
            messages = [event for event in events if event.error() is None]
        partitions: list[Any] = list(map(Message.partition, messages))
        offsets: list[Any] = list(map(Message.offset, messages))
        for partition, last in dict(zip(partitions, offsets, strict=True)).items():
            self._positions[partition] = last + 1
        for event in errors:
            if event.error().code() != KafkaError._PARTITION_EOF:
                raise KafkaException(event.error())
            # The end lies past any transaction markers, and aborted or compacted messages.
            position = self._positions.get(event.partition(), 0)
            self._positions[event.partition()] = max(position, event.offset())
        places = {partition: f"{self._topic}:{partition}" for partition in self._positions}
        return Batch(
            values=list(map(Message.value, messages)),
            offsets=offsets,
            places=[places[partition] for partition in partitions],
            timestamps=[ms if ms >= 0 else None for _, ms in map(Message.timestamp, messages)],
            keys=list(map(Message.key, messages)),
            headers=list(map(Message.headers, messages)),  # type: ignore[arg-type]
        )

    def _lag(self) -> Offsets:
        lag = {}
        for partition, position in self._positions.items():
            where = TopicPartition(self._topic, partition)
            _, end = self._consumer.get_watermark_offsets(where, cached=True)
            lag[partition] = max(0, end - position)
        return lag

    def committed(self, partitions: Sequence[int]) -> Offsets:
        wanted = [TopicPartition(self._topic, partition) for partition in partitions]
        with _translated(self._servers):
            found = _sound(self._consumer.committed(wanted, client.CONNECT_SECONDS))
        return {answer.partition: answer.offset for answer in found if answer.offset >= 0}

    def commit(self, offsets: Offsets) -> None:
        with _translated(self._servers):
            wanted = _located(self._topic, offsets)
            _sound(self._consumer.commit(offsets=wanted, asynchronous=False))

    def close(self) -> None:
        with _translated(self._servers):
            self._consumer.close()


class Producer:
    def __init__(
        self,
        servers: str,
        properties: ClientProperties,
        max_bytes: Mapping[str, int],
        transactional_id: str | None,
    ) -> None:
        self._servers = servers
        self._seconds = properties.transaction_timeout_ms / 1000
        self._errors: list[KafkaError] = []
        limits = max_bytes.values() or [client.DEFAULT_MAX_BYTES]
        errors = self._errors  # the callback must not keep `self` alive
        options: dict[str, Any] = {
            "enable.idempotence": True,
            "message.timeout.ms": properties.transaction_timeout_ms,
            "compression.type": properties.compression_type,
            "batch.size": min(limits),
            "message.max.bytes": min(max(1000, *limits), 10**9),
            "queue.buffering.max.messages": 0,  # no limit: every batch is flushed
            "linger.ms": 100,  # never waited out, for the same reason
            "retry.backoff.ms": client.PRODUCER_RETRY_MS,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: errors.append(error),
        }
        if transactional_id:
            options["transactional.id"] = transactional_id
            options["transaction.timeout.ms"] = properties.transaction_timeout_ms
        with _translated(servers):
            self._producer = confluent_kafka.Producer(_config(servers, properties) | options)
            for topic in max_bytes:  # or the first message would wait for a periodic refresh
                self._producer.list_topics(topic, client.CONNECT_SECONDS)
            if transactional_id:
                self._producer.init_transactions(2 * client.CONNECT_SECONDS)

    def begin(self) -> None:
        with _translated(self._servers):
            self._producer.begin_transaction()

    def send(self, topic: str, partition: int, records: Sequence[Record]) -> None:
        produce: Any = self._producer.produce
        with _translated(self._servers):
            for key, value, headers, timestamp in records:
                # By position, since keywords are slow. The two Nones are delivery callbacks.
                produce(topic, value, key, partition, None, None, timestamp or 0, headers)

    def flush(self) -> None:
        with _translated(self._servers):
            self._producer.flush()
            if self._errors:
                raise KafkaException(self._errors[0])

    def commit(self, topic: str, offsets: Offsets, membership: object) -> None:
        with _translated(self._servers):
            wanted = _located(topic, offsets)
            self._producer.send_offsets_to_transaction(wanted, membership, self._seconds)
            self._producer.commit_transaction(self._seconds)

    def close(self) -> None:
        with _translated(self._servers):
            self._producer.purge(blocking=False)
            self._producer.poll(0)
        del self._producer  # which stops its threads, once no abandoned call is using it


open_consumer, open_producer = Consumer, Producer
