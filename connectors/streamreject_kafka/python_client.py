"""The adapter for kafka-python.

Where it reaches past the public interface, a comment says why. Those places are the reason
for the narrow version range in pyproject.toml.
"""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import kafka
from kafka.errors import KafkaError
from kafka.producer.producer_batch import ProducerBatch
from kafka.structs import OffsetAndMetadata, TopicPartition

from streamreject.stream.batch import Batch
from streamreject_kafka import client, python_network
from streamreject_kafka.calls import within
from streamreject_kafka.client import Fetched, Offsets, Record, failure
from streamreject_kafka.properties import ClientProperties, reveal
from streamreject_kafka.python_records import FetchedRecords, RecordsBuilder

# It logs every retry, hundreds a second in an outage. The connector reports each fault once.
logging.getLogger("kafka").propagate = False


@contextmanager
def translated(servers: str) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise failure(servers, str(error)) from None


class _Causes(logging.Handler):
    """Why connections failed. A failed bootstrap logs that, but raises a bare timeout."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.seen += [str(each) for each in record.args or () if isinstance(each, Exception)]


def connect(kind: Any, servers: str, properties: ClientProperties, **options: object) -> Any:
    """A connected admin client, consumer or producer."""
    networks: list[Any] = []

    def open_network(**config: object) -> Any:
        networks.append(python_network.open_network(**config))
        return networks[-1]

    causes, manager_log = _Causes(), logging.getLogger("kafka.net.manager")
    manager_log.setLevel(logging.WARNING)
    manager_log.addHandler(causes)
    try:
        return kind(
            bootstrap_servers=servers.split(","),
            client_id=properties.client_id,
            security_protocol=properties.security_protocol,
            ssl_context=properties.tls_context() if properties.uses_tls else None,
            sasl_mechanism=properties.sasl_mechanism,
            sasl_plain_username=properties.sasl_username,
            sasl_plain_password=reveal(properties.sasl_password),
            bootstrap_timeout_ms=client.CONNECT_SECONDS * 1000,
            reconnect_backoff_max_ms=client.RECONNECT_BACKOFF_MS,
            kafka_client=open_network,
            **options,
        )
    except KafkaError as error:
        for network in networks:  # or each failed attempt would leave a thread behind
            network.close()
        cause = _explain([*causes.seen, str(error)], properties)
        raise failure(servers, f"cannot connect: {cause}") from None
    finally:
        manager_log.removeHandler(causes)


def _explain(causes: list[str], properties: ClientProperties) -> str:
    protocol = f"security.protocol={properties.security_protocol}"
    advice = {
        "SaslAuthenticationFailed": "authentication failed; check the SASL username and password",
        "CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted",
    }
    if properties.sasl_mechanism:  # a refusal is lost if the broker hangs up in the same read
        advice["socket disconnected"] = (
            f"authentication failed; check the SASL username and password, and {protocol}"
        )
    for sign, meaning in advice.items():
        for cause in causes:
            if sign in cause:
                return f"{meaning} ({cause})"
    return f"check the address, and {protocol} ({causes[0]})"


def _for_commit(topic: str, offsets: Offsets) -> dict[Any, Any]:
    return {TopicPartition(topic, p): OffsetAndMetadata(at, "", -1) for p, at in offsets.items()}


class Consumer(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, servers: str, properties: ClientProperties, topic: str, group: str | None
    ) -> None:
        self._servers, self._topic = servers, topic
        self._assignment = 0
        self._consumer = connect(
            kafka.KafkaConsumer,
            servers,
            properties,
            group_id=group,
            client_rack=properties.client_rack,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            session_timeout_ms=properties.session_timeout_ms,
            heartbeat_interval_ms=min(1000, properties.session_timeout_ms // 3),
            metadata_max_age_ms=30_000,  # how soon a new partition is noticed
            max_poll_records=client.MAX_MESSAGES,
            fetch_max_bytes=client.FETCH_BYTES,
            max_partition_fetch_bytes=client.PARTITION_FETCH_BYTES,
            metrics_enabled=False,
        )
        self._consumer._fetcher.PartitionRecords = FetchedRecords  # for the compiled codec

    def subscribe(self, before_revoking: Callable[[], None]) -> None:
        self._before_revoking = before_revoking
        self._consumer.subscribe([self._topic], listener=self)
        # A member that joins before it knows the partitions can be left with none for minutes.
        with translated(self._servers):
            learn = partial(self._consumer.partitions_for_topic, self._topic)
            within(client.CONNECT_SECONDS, self._servers, learn)

    def on_partitions_revoked(self, revoked: object) -> None:
        self._before_revoking()
        # kafka-python would keep its position in a partition that comes back to it, or reuse an
        # old answer about the committed offset, although another member has read on in between.
        self._consumer._subscription.assign_from_subscribed([])
        self._consumer._coordinator._offset_fetch_futures.clear()
        # And if new partitions set off the rebalance, it would forget to see it through.
        self._consumer._coordinator.request_rejoin()
        self._assignment += 1

    def on_partitions_assigned(self, assigned: object) -> None:
        pass

    def start_at(self, offsets: Offsets) -> None:
        self._consumer.assign([TopicPartition(self._topic, partition) for partition in offsets])
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(self._topic, partition), offset)

    def poll(self, seconds: float) -> Fetched:
        with translated(self._servers):
            runs = self._consumer.poll(seconds * 1000)
        # Not position(), which asks the broker about any partition whose offset is unknown.
        states = self._consumer._subscription.assignment.items()
        known = {tp.partition: state for tp, state in states if state.is_fetchable()}
        positions = {partition: state.position.offset for partition, state in known.items()}
        if any(where.partition not in positions for where in runs):
            # As after a change of leader. The batch would have no offsets to commit.
            raise failure(self._servers, "the client lost its place in the middle of a batch")
        lag = {
            partition: max(0, state.highwater - positions[partition])
            for partition, state in known.items()
            if state.highwater is not None
        }
        membership = self._consumer.group_metadata()
        if positions and membership.generation_id < 0 and self._consumer.subscription():
            # The broker would take offsets from nobody in particular without any fencing.
            raise failure(self._servers, "this worker was dropped from its group")
        fetched = Fetched(self._batch(runs), positions, lag, membership, self._assignment)
        if fetched.has_backlog:  # a poll that had to wait does not fetch ahead by itself
            with translated(self._servers):
                self._consumer._fetcher.send_fetches()
        return fetched

    def _batch(self, runs: dict[Any, list[Any]]) -> Batch:
        places: list[str] = []
        for where, run in runs.items():
            places += [f"{self._topic}:{where.partition}"] * len(run)
        messages = list(chain.from_iterable(runs.values()))
        return Batch(
            values=[message.value for message in messages],
            offsets=[message.offset for message in messages],
            places=places,
            timestamps=[None if (ms := m.timestamp) is None or ms < 0 else ms for m in messages],
            keys=[message.key for message in messages],
            headers=[message.headers for message in messages],
        )

    def committed(self, partitions: Sequence[int]) -> Offsets:
        ask = partial(self._consumer.committed, timeout_ms=client.CONNECT_SECONDS * 1000)
        with translated(self._servers):
            found = {p: ask(TopicPartition(self._topic, p)) for p in partitions}
        return {partition: offset for partition, offset in found.items() if offset is not None}

    def commit(self, offsets: Offsets) -> None:
        with translated(self._servers):
            self._consumer.commit(_for_commit(self._topic, offsets))

    def close(self) -> None:
        with translated(self._servers):
            self._consumer.close(autocommit=False, timeout_ms=2000)


class Producer:
    def __init__(
        self,
        servers: str,
        properties: ClientProperties,
        max_bytes: Mapping[str, int],
        transactional_id: str | None,
    ) -> None:
        self._servers, self._max_bytes = servers, max_bytes
        self._pending: list[Any] = []
        codec = properties.compression_type
        self._producer = connect(
            kafka.KafkaProducer,
            servers,
            properties,
            enable_idempotence=True,
            transactional_id=transactional_id,
            transaction_timeout_ms=properties.transaction_timeout_ms,
            compression_type=None if codec == "none" else codec,
            allow_auto_create_topics=False,
            max_block_ms=2 * client.CONNECT_SECONDS * 1000,
            retry_backoff_ms=client.PRODUCER_RETRY_MS,
            metrics_enabled=False,
        )
        try:
            with translated(servers):
                for topic in max_bytes:
                    self._producer.partitions_for(topic)
                if transactional_id:
                    self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def begin(self) -> None:
        with translated(self._servers):
            self._producer.begin_transaction()

    def send(self, topic: str, partition: int, records: Sequence[Record]) -> None:
        # Whole record batches go straight to the sender's queue. KafkaProducer.send() costs
        # several times as much for each record, and refuses a header whose value is null.
        where, now = TopicPartition(topic, partition), int(time.time() * 1000)
        codec, size = self._producer.config["compression_attrs"], self._max_bytes[topic]
        transactional, start = self._producer._transaction_manager.is_transactional(), 0
        while start < len(records):
            builder = RecordsBuilder(codec, size, transactional)
            start = builder.fill(records, start, now)
            self._enqueue(ProducerBatch(where, builder))

    def _enqueue(self, batch: Any) -> None:
        transactions, queue = self._producer._transaction_manager, self._producer._accumulator
        if transactions.is_transactional():
            with translated(self._servers):
                transactions.maybe_add_partition_to_transaction(batch.topic_partition)
        with queue._tp_lock(batch.topic_partition):
            queue._incomplete.add(batch)
            queue._batches[batch.topic_partition].append(batch)
        self._pending.append(batch)

    def flush(self) -> None:
        pending, self._pending = self._pending, []
        self._producer.flush()
        for batch in pending:
            _, _, error_of_record = batch.produce_future.value
            if error_of_record:
                raise failure(self._servers, f"{batch.topic_partition.topic}: {error_of_record(0)}")

    def commit(self, topic: str, offsets: Offsets, membership: object) -> None:
        with translated(self._servers):
            self._producer.send_offsets_to_transaction(_for_commit(topic, offsets), membership)
            self.flush()
            self._producer.commit_transaction()

    def close(self) -> None:
        # close() alone would wait to send what is left of a failed transaction.
        self._producer._sender.force_close()
        self._producer._sender.join(1)
        with translated(self._servers):
            self._producer.close(timeout=0)


open_consumer, open_producer = Consumer, Producer
