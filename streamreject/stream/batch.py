"""Messages in bulk, as connectors hand them over and take them back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Headers = Sequence[tuple[str, bytes | None]]
BATCH_SIZE = 2000


@dataclass(frozen=True, slots=True)
class Batch:
    """Parallel sequences with one entry a message. None stands for a column of None."""

    values: Sequence[Any] = ()
    offsets: Sequence[int] = ()
    """Line numbers or Kafka offsets. Sinks ignore them."""
    places: Sequence[str] | None = None
    """`topic:partition` for Kafka; None where offsets are line numbers."""
    timestamps: Sequence[int | None] | None = None
    """Epoch milliseconds."""
    keys: Sequence[bytes | None] | None = None
    headers: Sequence[Headers | None] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def origin(self, index: int) -> int | str:
        """Where a message came from: its line number, or `topic:partition:offset`."""
        offset = self.offsets[index]
        return offset if self.places is None else f"{self.places[index]}:{offset}"
