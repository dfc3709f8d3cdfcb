"""Making sure that a consumer only moves forward.

Both clients go back by themselves when they doubt their position. librdkafka 2.16 can even take
an offset that a dead worker's transaction holds up for no offset, and start at the beginning.
A transaction cannot tell such messages from new ones, and would repeat their outcomes.
"""

from collections.abc import Callable, Sequence
from typing import NoReturn

from streamreject_kafka.client import Fetched, Offsets, failure


class Headway:
    """`starts_of` says where reading should begin, in partitions that have just turned up."""

    def __init__(
        self, servers: str, topic: str, starts_of: Callable[[Sequence[int]], Offsets]
    ) -> None:
        self._servers, self._topic, self._starts_of = servers, topic, starts_of
        self._next: dict[str, int] = {}

    def check(self, fetched: Fetched) -> None:
        """Raise if anything here was read before."""
        expected, batch = self._next, fetched.batch
        places = {partition: f"{self._topic}:{partition}" for partition in fetched.positions}
        if new := [partition for partition, place in places.items() if place not in expected]:
            starts = self._starts_of(new)
            expected |= {places[partition]: starts.get(partition, 0) for partition in new}
        for place, offset in zip(batch.places or (), batch.offsets, strict=True):
            if offset < expected.get(place, 0):
                self._refuse(place, offset)
            expected[place] = offset + 1
        for partition, position in fetched.positions.items():
            if position < expected[places[partition]]:
                self._refuse(places[partition], position)
            expected[places[partition]] = position

    def _refuse(self, place: str, offset: int) -> NoReturn:
        cause = f"the client went back in {place}, from offset {self._next[place]} to {offset}"
        raise failure(self._servers, cause)
