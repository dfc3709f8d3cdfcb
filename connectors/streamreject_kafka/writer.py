"""Writing batches to topics."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing

from streamreject.stream.batch import Batch
from streamreject_kafka.access import Access
from streamreject_kafka.calls import Call, Caller
from streamreject_kafka.records import runs


class Writer:
    """A producer that knows its topics. It connects at once, and is closed with `stack`."""

    def __init__(
        self,
        stack: ExitStack,
        access: Access,
        topics: Iterable[str],
        transactional_id: str | None = None,
    ) -> None:
        self.cluster = stack.enter_context(access.cluster())
        self.topics = {name: self.cluster.describe(name) for name in topics}
        max_bytes = {name: topic.max_bytes for name, topic in self.topics.items()}
        self.producer = access.client.open_producer(
            access.servers, access.properties, max_bytes, transactional_id
        )
        stack.callback(access.release, self.producer.close)
        self._caller = stack.enter_context(closing(Caller(access.servers)))
        self._write_seconds = access.properties.transaction_timeout_ms / 1000 + 2

    def start(self, write: Callable[[], None]) -> Call:
        """Give a write a little longer than the broker would keep its transaction open."""
        return self._caller.start(self._write_seconds, write)

    def send(self, outputs: Iterable[tuple[str, Batch]], verbatim: bool = False) -> None:
        for topic, batch in outputs:
            for partition, records in runs(batch, self.topics[topic], verbatim):
                self.producer.send(topic, partition, records)


class TopicSink:
    """A topic outside any transaction. After a failed write, the next one connects anew."""

    def __init__(self, access: Access, topic: str, verbatim: bool = False) -> None:
        self._access, self._topic, self._verbatim = access, topic, verbatim
        self._stack = ExitStack()
        self._writer: Writer | None = None

    def write(self, batch: Batch) -> None:
        try:
            writer = self._writer = self._writer or Writer(self._stack, self._access, [self._topic])
            writer.send([(self._topic, batch)], self._verbatim)
            writer.start(writer.producer.flush).result()
        except BaseException:
            self.close()
            raise

    def flush(self) -> None:
        """Every write has already waited for the broker."""

    def close(self) -> None:
        self._writer = None
        self._stack.close()
