"""The recording file: a header line with the format version, then frames, then an empty frame.

A frame is its length and a checksummed Zstandard block. The block holds one line of JSON that
describes the messages, followed by their values exactly as they came.
"""

import re
import struct
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Annotated, BinaryIO, NamedTuple

import zstandard
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from streamreject.atomic import PathLike, replacing
from streamreject.errors import StreamRejectError
from streamreject.stream.batch import BATCH_SIZE, Batch, Headers

FORMAT_VERSION = 1
_HEADER = b"streamreject recording "
_LENGTH = struct.Struct("<I")
_GROUP_BYTES = 4 * 2**20
_LARGEST_FRAME = 2**30


class Message(NamedTuple):
    value: bytes | None
    offset: int
    place: str | None
    timestamp: int | None
    key: bytes | None
    headers: Headers | None
    arrived: int | None
    """Milliseconds since recording began, if the source was a pipe."""


# A message's entry has the size of its value in place of the value.
_Int = Annotated[int, Field(ge=-(2**63), lt=2**63)]
_Headers = Sequence[tuple[str, bytes | None]]
_Entry = tuple[
    _Int | None, _Int, str | None, _Int | None, bytes | None, _Headers | None, _Int | None
]
_ENTRIES = TypeAdapter(
    list[_Entry], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
)


def messages_of(batches: Iterable[Batch], live: bool) -> Iterator[Message]:
    began = time.monotonic()
    for batch in batches:
        arrived = round((time.monotonic() - began) * 1000) if live else None
        optional = (batch.places, batch.timestamps, batch.keys, batch.headers)
        columns = (repeat(None) if column is None else column for column in optional)
        rows = zip(batch.values, batch.offsets, *columns, repeat(arrived), strict=False)
        yield from map(Message._make, rows)


def batch_of(messages: Sequence[Message]) -> Batch:
    values, offsets, *optional, _ = zip(*messages, strict=True)
    columns = (None if column.count(None) == len(column) else list(column) for column in optional)
    return Batch(values, offsets, *columns)


def grouped(messages: Iterable[Message], size: int = BATCH_SIZE) -> Iterator[list[Message]]:
    """Groups of up to `size` messages and a few megabytes, even if the source then fails."""
    group: list[Message] = []
    weight = 0
    try:
        for message in messages:
            group.append(message)
            weight += len(message.value or b"")
            if len(group) == size or weight >= _GROUP_BYTES:
                yield group
                group, weight = [], 0
    except StreamRejectError:
        if group:
            yield group
        raise
    if group:
        yield group


def write(path: PathLike, messages: Iterable[Message]) -> int:
    """Write a recording, which appears once it is whole. Returns the number of messages.

    If the source fails, what it gave is kept: a live stream cannot be recorded again.
    """
    compressor, written = zstandard.ZstdCompressor(level=1, write_checksum=True), 0
    failure = None
    with replacing(path) as file:
        file.write(b"%s%d\n" % (_HEADER, FORMAT_VERSION))
        try:
            for group in grouped(messages):
                frame = compressor.compress(_packed(group))
                file.write(_LENGTH.pack(len(frame)) + frame)
                written += len(group)
        except StreamRejectError as error:
            if not written:
                raise
            failure = error
        file.write(_LENGTH.pack(0))
    if failure:
        raise StreamRejectError(f"{failure}; the {written:,} messages before that are in {path}")
    return written


def read(path: PathLike) -> Iterator[Message]:
    """The messages in order. A cut or damaged file raises after those that are sound."""
    with open(path, "rb") as file:
        _check_header(path, file.readline(len(_HEADER) + 10))
        sound = 0
        try:
            while frame := _exactly(file, _LENGTH.unpack(_exactly(file, _LENGTH.size))[0]):
                messages = _unpacked(frame)
                yield from messages
                sound += len(messages)
            if file.read(1):
                raise ValueError("bytes after the end")
        except EOFError:
            raise StreamRejectError(f"{path} is truncated after {sound:,} messages") from None
        except (zstandard.ZstdError, ValidationError, ValueError) as error:
            raise StreamRejectError(f"{path} is damaged after {sound:,} messages") from error


def _check_header(path: PathLike, line: bytes) -> None:
    header = re.fullmatch(_HEADER + rb"(\d+)\n", line)
    if not header:
        if (_HEADER + b"1").startswith(line):
            raise StreamRejectError(f"{path} is truncated: it has only {len(line)} bytes")
        raise StreamRejectError(f"{path} is not a recording; `streamreject record` makes one")
    if int(header[1]) > FORMAT_VERSION:
        raise StreamRejectError(
            f"{path} has the newer format version {int(header[1])}, and this release reads up "
            f"to {FORMAT_VERSION}: upgrade streamreject"
        )


def _exactly(file: BinaryIO, size: int) -> bytes:
    if size > _LARGEST_FRAME:
        raise ValueError("an oversize frame")
    data = file.read(size)
    if len(data) < size:
        raise EOFError
    return data


def _packed(messages: Sequence[Message]) -> bytes:
    entries = [(None if m.value is None else len(m.value), *m[1:]) for m in messages]
    return b"".join([_ENTRIES.dump_json(entries), b"\n", *(m.value or b"" for m in messages)])


def _unpacked(frame: bytes) -> list[Message]:
    if not 0 < zstandard.frame_content_size(frame) <= _LARGEST_FRAME:
        raise ValueError("an oversize frame")
    block = zstandard.decompress(frame)
    at = block.index(b"\n") + 1
    messages = []
    for size, *rest in _ENTRIES.validate_json(block[:at]):
        messages.append(Message._make((None if size is None else block[at : at + size], *rest)))
        at += size or 0
    if at != len(block):
        raise ValueError("the sizes do not add up")
    return messages
