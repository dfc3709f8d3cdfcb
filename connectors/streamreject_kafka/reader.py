"""Reading a topic without joining a group."""

import time
from collections.abc import Iterator

from streamreject.stream.batch import Batch
from streamreject_kafka.access import Access
from streamreject_kafka.client import POLL_SECONDS, Offsets, failure
from streamreject_kafka.headway import Headway


def read_range(
    access: Access, topic: str, starts: Offsets, ends: Offsets | None, group: str | None = None
) -> Iterator[Batch]:
    """Committed messages until `ends` is reached or passed, and empty batches while idle.

    `group` is only a name that the ACLs know; nothing is committed to it.
    """
    consumer = access.client.open_consumer(access.servers, access.properties, topic, group)
    try:
        consumer.start_at(starts)
        headway = Headway(access.servers, topic, lambda _: starts)
        positions, moved = starts, time.monotonic()
        while ends is None or any(positions[partition] < end for partition, end in ends.items()):
            fetched = consumer.poll(POLL_SECONDS)
            headway.check(fetched)
            yield fetched.batch
            if positions != (positions := positions | fetched.positions):
                moved = time.monotonic()
            elif ends and time.monotonic() - moved > access.properties.delivery_timeout_ms / 1000:
                raise failure(access.servers, f"gave up waiting for the rest of {topic}")
    finally:
        access.release(consumer.close)
