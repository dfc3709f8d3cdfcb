"""Read, write and commit as a member of a group, through any fault.

Every fault has one cure: drop the clients, make new ones, and read on from the committed offsets.
The new producer has the same transactional id, so it aborts whatever the old one left open.
"""

import logging
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from streamreject.errors import StreamRejectError
from streamreject.serve.pipeline import Sink
from streamreject.stream.batch import Batch
from streamreject_kafka.access import Access
from streamreject_kafka.calls import Call
from streamreject_kafka.client import POLL_SECONDS, Consumer, Fault, Fetched, Offsets, failure
from streamreject_kafka.cluster import Cluster
from streamreject_kafka.headway import Headway
from streamreject_kafka.writer import Writer

log = logging.getLogger(__name__)

PING_SECONDS = 5.0
STALL_SECONDS = 20.0  # beyond the time that taking over from a dead worker may need
RETRY_SECONDS = 0.5


@dataclass(frozen=True)
class Route:
    """What a link reads and where it writes."""

    access: Access
    topic: str
    group: str
    targets: Mapping[str, str | Sink]
    """A topic in the same cluster, which shares the transaction, or else a sink, which cannot."""
    transactional: bool


@dataclass(frozen=True, eq=False)
class Session:
    """One set of clients, good until the first fault."""

    consumer: Consumer
    writer: Writer


@dataclass(frozen=True)
class _Commit:
    """One that has been started, and not yet heard of."""

    call: Call
    positions: Offsets
    done: Future[None]


class Link:
    """Use it inside `recovering()`. Outside, a fault is an error like any other."""

    def __init__(self, route: Route) -> None:
        self.route = route
        # Each worker has an id of its own. The group does the fencing, so none need be assigned.
        self._transactional_id = (
            f"{route.group}.{uuid.uuid4().hex}" if route.transactional else None
        )
        self._stack = ExitStack()
        self._session: Session | None = None
        self._under_way: _Commit | None = None
        self._headway: tuple[int, Headway] | None = None  # with the assignment that it is for
        self._committed: Offsets = {}
        self._progress: Offsets = {}
        self._last_answer = self._stalled_since = time.monotonic()
        self._failing_since: float | None = None

    @property
    def connected(self) -> bool:
        return self._session is not None

    def session(self) -> Session:
        if self._session is None:
            route, access = self.route, self.route.access
            topics = [target for target in route.targets.values() if isinstance(target, str)]
            writer = Writer(self._stack, access, topics, self._transactional_id)
            consumer = access.client.open_consumer(
                access.servers, access.properties, route.topic, route.group
            )
            self._stack.callback(access.release, consumer.close)
            consumer.subscribe(self._let_commit_end)
            self._session, self._last_answer = Session(consumer, writer), time.monotonic()
        return self._session

    def cluster(self) -> Cluster:
        return self.session().writer.cluster

    def poll(self) -> Fetched:
        session = self.session()
        # The clients keep quiet about a broker that goes away while there is nothing to write.
        if time.monotonic() - self._last_answer > PING_SECONDS:
            self._check_progress()
            self._answered()
        fetched = session.consumer.poll(POLL_SECONDS)
        self._headway_in(fetched.assignment).check(fetched)
        return fetched

    def has_moved(self, fetched: Fetched) -> bool:
        """Whether there are offsets to commit. Transaction markers move them with no message."""
        return bool(fetched.positions) and fetched.positions != self._committed

    def commit(self, fetched: Fetched, outputs: Mapping[str, Batch]) -> None:
        self.start_commit(fetched, outputs)
        self.settle()

    def start_commit(self, fetched: Fetched, outputs: Mapping[str, Batch]) -> Future[None]:
        """Write each target's batch, and only then the offsets, once the last commit is through.

        `settle` resolves the future, unless the commit fails.
        """
        self.settle()
        for_topics = []
        for name, batch in outputs.items():
            target = self.route.targets[name]
            if isinstance(target, str):
                for_topics.append((target, batch))
            elif batch:
                target.write(batch)
                target.flush()
        session = self.session()
        call = session.writer.start(partial(self._commit, session, fetched, for_topics))
        self._under_way = _Commit(call, fetched.positions, Future())
        return self._under_way.done

    def settle(self) -> None:
        """Wait for the commit that is under way, if any, and raise if it failed."""
        commit, self._under_way = self._under_way, None
        if commit:
            commit.call.result()
            self._committed = commit.positions
            self._answered()
            commit.done.set_result(None)

    def has_reached(self, ends: Offsets) -> bool:
        """Whether the whole group has committed up to these offsets."""
        progress = self.cluster().progress(self.route.topic, self.route.group)
        return all(progress[partition] >= end for partition, end in ends.items())

    def close(self) -> None:
        """Let go of the partitions. The next poll starts from the committed offsets."""
        with suppress(StreamRejectError):  # its batch will be read again
            self.settle()
        self._session, self._headway, self._committed, self._progress = None, None, {}, {}
        self._stack.close()

    @contextmanager
    def recovering(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except Fault as fault:
            self.close()
            patience = self.route.access.properties.delivery_timeout_ms / 1000
            if self._failing_since is None:
                self._failing_since = time.monotonic()
            elif time.monotonic() - self._failing_since > patience:
                raise StreamRejectError(f"gave up after {patience:.0f} s: {fault}") from None
            log.warning("%s; group %s will resume from its last commit", fault, self.route.group)
            time.sleep(max(0, started + RETRY_SECONDS - time.monotonic()))

    def _commit(
        self, session: Session, fetched: Fetched, outputs: Sequence[tuple[str, Batch]]
    ) -> None:
        producer = session.writer.producer
        if self.route.transactional:
            producer.begin()
            session.writer.send(outputs)
            producer.commit(self.route.topic, fetched.positions, fetched.membership)
        else:
            session.writer.send(outputs)
            producer.flush()
            session.consumer.commit(fetched.positions)

    def _headway_in(self, assignment: int) -> Headway:
        if self._headway is None or self._headway[0] != assignment:
            headway = Headway(self.route.access.servers, self.route.topic, self._resume_points)
            self._headway = assignment, headway
        return self._headway[1]

    def _resume_points(self, partitions: Sequence[int]) -> Offsets:
        """The group's offsets, except where the topic has been cut back below them."""
        committed = self.session().consumer.committed(partitions)
        ends = self.cluster().ends(self.route.topic, "read_uncommitted") if committed else {}
        return {p: offset for p, offset in committed.items() if offset <= ends.get(p, offset)}

    def _let_commit_end(self) -> None:
        """Before a rebalance, after which the group would refuse it. `settle` reports on it."""
        if commit := self._under_way:
            with suppress(Exception):
                commit.call.result()

    def _check_progress(self) -> None:
        """Raise if messages have long been waiting untouched, as when a client is stuck."""
        route, cluster = self.route, self.cluster()
        progress = cluster.progress(route.topic, route.group)
        ends = cluster.ends(route.topic, "read_committed")
        if progress != self._progress or all(progress.get(p, 0) >= ends[p] for p in ends):
            self._progress, self._stalled_since = progress, time.monotonic()
        properties = route.access.properties
        takeover = (properties.session_timeout_ms + properties.transaction_timeout_ms) / 1000
        if time.monotonic() - self._stalled_since > takeover + STALL_SECONDS:
            raise failure(route.access.servers, f"messages wait in {route.topic}, but none arrive")

    def _answered(self) -> None:
        if self._failing_since is not None:
            log.info("group %s has recovered", self.route.group)
        self._last_answer, self._failing_since = time.monotonic(), None
