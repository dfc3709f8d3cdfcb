"""What the connector needs from a Kafka client library. Two adapters provide it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from streamreject.errors import StreamRejectError
from streamreject.stream.batch import Batch, Headers
from streamreject_kafka.properties import ClientProperties

# Key, value, headers, and a timestamp or None for the time of writing.
Record = tuple[bytes | None, bytes | None, Headers, int | None]
Offsets = dict[int, int]  # by partition

# A batch is whatever has arrived, up to these bounds. Large ones spread the cost of a commit.
MAX_MESSAGES = 10_000
FETCH_BYTES = 16 << 20
PARTITION_FETCH_BYTES = 8 << 20

DEFAULT_MAX_BYTES = 1 << 20  # of a record batch, where a topic does not say

POLL_SECONDS = 0.2
CONNECT_SECONDS = 8.0
RECONNECT_BACKOFF_MS = 1000
# The broker refuses a transaction for the few milliseconds in which it finishes the last one.
PRODUCER_RETRY_MS = 2


class Fault(StreamRejectError):
    """A failure that may pass: a broker that is away, or a group that has moved on."""


@dataclass(frozen=True, slots=True)
class Fetched:
    batch: Batch
    positions: Offsets
    """The offset after this batch, for each partition in it and any other where it is known."""
    lag: Offsets
    membership: object
    """Who read the batch. The broker refuses its offsets if the group has since moved on."""
    assignment: int
    """Changes with every rebalance, after which reading resumes from the committed offsets."""

    @property
    def has_backlog(self) -> bool:
        """Whether so much more is waiting that throughput matters more than delay."""
        return 2 * sum(self.lag.values()) > len(self.batch) > 0


class Consumer(Protocol):
    """Reads committed messages of one topic: as a member of a group, or from given offsets."""

    def subscribe(self, before_revoking: Callable[[], None]) -> None:
        """Join the group. A rebalance calls `before_revoking`, on any thread, and waits for it."""

    def start_at(self, offsets: Offsets) -> None: ...

    def poll(self, seconds: float) -> Fetched:
        """Wait for one message at most, and return all that has arrived."""

    def committed(self, partitions: Sequence[int]) -> Offsets:
        """The group's offsets where it has any, once no open transaction could change them."""

    def commit(self, offsets: Offsets) -> None: ...

    def close(self) -> None: ...


class Producer(Protocol):
    def begin(self) -> None: ...

    def send(self, topic: str, partition: int, records: Sequence[Record]) -> None: ...

    def flush(self) -> None:
        """Wait until all is written, and raise if anything was not."""

    def commit(self, topic: str, offsets: Offsets, membership: object) -> None:
        """Commit the transaction, together with these offsets of the input."""

    def close(self) -> None: ...


class Client(Protocol):
    """An adapter module. `max_bytes` gives the largest record batch that each topic takes."""

    def open_consumer(
        self, servers: str, properties: ClientProperties, topic: str, group: str | None
    ) -> Consumer: ...

    def open_producer(
        self,
        servers: str,
        properties: ClientProperties,
        max_bytes: Mapping[str, int],
        transactional_id: str | None,
    ) -> Producer: ...


def failure(servers: str, cause: str) -> StreamRejectError:
    """A client's error as ours. Only a missing permission is sure not to pass."""
    cause = " ".join(cause.split())
    if "authoriz" in cause.lower():
        return StreamRejectError(f"Kafka at {servers} denied access; check the ACLs: {cause}")
    return Fault(f"Kafka at {servers}: {cause}")
