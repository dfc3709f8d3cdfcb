"""A batch in brief: all that monitoring needs, in a few bytes a glyph."""

import json
from dataclasses import dataclass, fields

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from streamreject.errors import StreamRejectError

FORMAT_VERSION = 1
NO_TIME = np.iinfo(np.int64).min
NO_SOURCE = -1
NO_TRUTH = -1
FOREIGN_TRUTH = -2


class NotATally(StreamRejectError):
    """Bytes that no release of streamreject wrote as a tally."""


@dataclass(frozen=True, slots=True)
class Tally:
    """The arrays have one entry a glyph, in stream order. An invalid message counts as one."""

    model: str
    classes: tuple[str, ...]
    native_loss: float
    sources: tuple[str, ...]
    places: tuple[str, ...]
    """`topic:partition` for Kafka; the empty string where offsets are line numbers."""
    status: NDArray[np.uint8]
    """ACCEPTED, FOREIGN, AMBIGUOUS or INVALID, as in `engine.calibration`."""
    nearest: NDArray[np.int32]
    """Indexes `classes`; -1 if invalid."""
    p_native: NDArray[np.float32]
    """NaN if invalid."""
    source: NDArray[np.int32]
    """Indexes `sources`, or NO_SOURCE."""
    time: NDArray[np.int64]
    """Epoch milliseconds: the record's `ts`, else its message's timestamp, else NO_TIME."""
    truth: NDArray[np.int32]
    """Indexes `classes`, or NO_TRUTH or FOREIGN_TRUTH."""
    place: NDArray[np.int32]
    """Indexes `places`."""
    offset: NDArray[np.int64]
    """The line or offset of the glyph's message."""

    def __len__(self) -> int:
        return len(self.status)

    def to_bytes(self) -> bytes:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        header = {name: value for name, value in values.items() if name not in arrays}
        text = json.dumps({"version": FORMAT_VERSION} | header).encode()
        return safetensors.numpy.save(
            {name: np.ascontiguousarray(array) for name, array in arrays.items()}
            | {"header": np.frombuffer(text, np.uint8)}
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "Tally":
        try:
            arrays = safetensors.numpy.load(data)
            header = json.loads(arrays.pop("header").tobytes())
            if (version := header.pop("version")) <= FORMAT_VERSION:
                for name in ("classes", "sources", "places"):
                    header[name] = tuple(header[name])
                return cls(**header | arrays)
        except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
            raise NotATally(f"not a readable tally: {error}") from error
        raise StreamRejectError(
            f"a tally's format version {version} is newer; upgrade streamreject"
        )
