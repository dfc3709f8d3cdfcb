"""Questions about topics and groups. kafka-python asks them, whichever client moves the data."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self

import kafka
from kafka import errors
from kafka.admin import ConfigResource, OffsetSpec
from kafka.structs import TopicPartition

from streamreject.errors import StreamRejectError
from streamreject_kafka.calls import within
from streamreject_kafka.client import (
    CONNECT_SECONDS,
    DEFAULT_MAX_BYTES,
    Fault,
    Offsets,
    failure,
)
from streamreject_kafka.properties import ClientProperties
from streamreject_kafka.python_client import connect, translated

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.1


class Topic(NamedTuple):
    name: str
    partitions: int
    max_bytes: int


class Cluster:
    def __init__(self, servers: str, properties: ClientProperties) -> None:
        self.servers = servers
        self._admin = connect(kafka.KafkaAdminClient, servers, properties)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with suppress(Fault):
            self._ask(self._admin.close)

    def id(self) -> str:
        return str(self._ask(self._admin.describe_cluster)["cluster_id"])

    def partitions(self, topic: str) -> int:
        """How many partitions the topic has: 0 if it does not exist."""
        [found] = self._ask(self._admin.describe_topics, [topic])
        error = errors.for_code(found["error_code"])
        if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
            raise failure(self.servers, f"topic {topic}: {error.__name__}")
        return len(found["partitions"])

    def require(self, topic: str, advice: str = "") -> int:
        if partitions := self.partitions(topic):
            return partitions
        raise StreamRejectError(f"Kafka at {self.servers} has no topic {topic}{advice}")

    def describe(self, topic: str) -> Topic:
        partitions = self.require(topic, "; create it, or pass --create-topics")
        resource = ConfigResource("TOPIC", topic, ["max.message.bytes"])
        configs = self._ask(self._admin.describe_configs, [resource], config_filter="all")
        if limit := configs["topic"][topic].get("max.message.bytes"):
            return Topic(topic, partitions, int(limit["value"]))
        log.warning("cannot read max.message.bytes of %s (DescribeConfigs); assuming 1 MiB", topic)
        return Topic(topic, partitions, DEFAULT_MAX_BYTES)

    def create(self, topic: str, partitions: int, configs: Mapping[str, str]) -> None:
        """Create the topic unless it exists, with the cluster's default replication."""
        if self.partitions(topic):
            return
        wanted = {topic: {"num_partitions": partitions, "configs": configs}}
        [answer] = self._ask(self._admin.create_topics, wanted, raise_errors=False)["topics"]
        error = errors.for_code(answer["error_code"])
        if error is errors.NoError:
            log.info("created topic %s", topic)
        elif error is not errors.TopicAlreadyExistsError:  # another worker may be first
            raise failure(self.servers, f"cannot create {topic}: {answer['error_message']}")
        self._ask(self._admin.wait_for_topics, [topic])

    def ends(self, topic: str, isolation: str) -> Offsets:
        """With "read_committed", a partition ends where its first open transaction starts."""
        return self._offsets(topic, OffsetSpec.LATEST, isolation)

    def starts(self, topic: str) -> Offsets:
        return self._offsets(topic, OffsetSpec.EARLIEST, "read_uncommitted")

    def progress(self, topic: str, group: str) -> Offsets:
        """Where the group would resume in each partition."""
        committed = self._ask(self._admin.list_group_offsets, group)[group]
        progress = self.starts(topic)
        for where, stored in committed.items():
            if where.topic == topic and where.partition in progress:
                progress[where.partition] = max(progress[where.partition], stored.offset)
        return progress

    def _offsets(self, topic: str, which: object, isolation: str) -> Offsets:
        wanted = {TopicPartition(topic, index): which for index in range(self.require(topic))}
        found = self._ask(self._admin.list_partition_offsets, wanted, isolation)
        return {where.partition: answer.offset for where, answer in found.items()}

    def _ask(self, method: Callable[..., Any], *arguments: object, **options: object) -> Any:
        deadline = time.monotonic() + CONNECT_SECONDS - 1

        def until_answered() -> Any:
            # A new or restarted broker says "not yet" until it has a coordinator and leaders,
            # and the others name a dead one for some seconds.
            while time.monotonic() < deadline:
                try:
                    return method(*arguments, **options)
                except (errors.RetriableError, errors.UnknownBrokerIdError):
                    # Or the client would go on asking a broker that has handed the group on.
                    self._admin._manager.cluster._coordinators.clear()
                    time.sleep(_RETRY_SECONDS)
            return method(*arguments, **options)

        with translated(self.servers):
            return within(CONNECT_SECONDS, self.servers, until_answered)
