"""Tallies and the monitor's state as Kafka messages, however large they grow."""

from dataclasses import replace

import numpy as np

from streamreject.errors import StreamRejectError
from streamreject.monitor.records import part_of
from streamreject.monitor.tally import NO_SOURCE, Tally
from streamreject.stream.batch import Batch
from streamreject_kafka.access import Access
from streamreject_kafka.cluster import Cluster
from streamreject_kafka.reader import read_range

_FIRST_KEY = b"0"
_KEY_BYTES = 10


def tally_messages(tally: Tally, room: int) -> list[bytes]:
    """The tally in as few whole tallies as fit, in order."""
    data = tally.to_bytes()
    if len(data) <= room:
        return [data]
    if len(tally) == 1:
        raise StreamRejectError(f"a tally takes {len(data)} bytes: raise its max.message.bytes")
    middle = len(tally) // 2
    halves = part_of(tally, 0, middle), part_of(tally, middle, len(tally))
    return [message for half in halves for message in tally_messages(_pruned(half), room)]


def _pruned(tally: Tally) -> Tally:
    """Without the names of sources that it does not use, which can be the bulk of a tally."""
    named = tally.source != NO_SOURCE
    used = np.unique(tally.source[named])
    source = np.where(named, np.searchsorted(used, tally.source), NO_SOURCE).astype(np.int32)
    return replace(tally, sources=tuple(tally.sources[index] for index in used), source=source)


def state_messages(state: bytes, room: int) -> Batch:
    """Pieces keyed 0, 1, ..., so that compaction keeps the whole of the latest state."""
    step = room - _KEY_BYTES
    pieces = [state[start : start + step] for start in range(0, len(state), step)]
    return Batch(pieces, keys=[b"%d" % index for index in range(len(pieces))])


def latest_state(access: Access, cluster: Cluster, topic: str, group: str) -> bytes | None:
    """The last state that was committed, once any transaction still open has ended."""
    first, end = cluster.starts(topic)[0], cluster.ends(topic, "read_uncommitted")[0]
    start, span = end, 4
    while start > first:  # look back ever further, past markers and aborted writes
        start, span = max(first, end - span), span * 8
        pieces: list[bytes] = []
        for batch in read_range(access, topic, {0: start}, {0: end}, group):
            for key, value in zip(batch.keys or (), batch.values, strict=True):
                if key == _FIRST_KEY:
                    pieces = [value or b""]
                elif pieces:
                    pieces.append(value or b"")
        if pieces:
            return b"".join(pieces)
    return None
