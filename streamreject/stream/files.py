"""Files and pipes of JSON Lines, as sources and as targets."""

import gzip
import io
import os
import select
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any

from streamreject import limits
from streamreject.errors import StreamRejectError
from streamreject.stream.batch import Batch

STANDARD_STREAM = "-"
_CHUNK_BYTES = 2**22  # a few thousand usual records, which spreads the fixed cost of a batch
_BATCH_LINES = 10_000  # a chunk of very short lines is still a batch of modest size
_IDLE_SECONDS = 0.2


def open_lines(path: str) -> AbstractContextManager[Any]:
    if path == STANDARD_STREAM:
        return nullcontext(sys.stdin.buffer)
    return gzip.open(path) if path.lower().endswith(".gz") else open(path, "rb")


def read_lines(stream: Any, stop: threading.Event) -> Iterator[Batch]:
    """Yield whatever lines have arrived, numbered from 1, and an empty batch while a pipe idles.

    Blank lines are not messages. A line past the size limit is cut just after the limit.
    """
    live = not stream.seekable() or stream.isatty()
    chunks = iter(partial(_arrived, stream), b"") if live else _stored_chunks(stream)
    number, pending = 1, b""
    while not stop.is_set():
        chunk = next(chunks, b"")
        if chunk is None:
            yield Batch()
            continue
        if not chunk:
            break
        lines = [line[:-1] for line in io.BytesIO(chunk)]  # twice as quick as split()
        if rest := chunk[chunk.rfind(b"\n") + 1 :]:
            lines.pop()
        if lines:
            lines[0] = pending + lines[0]
            pending = b""
            yield from _numbered(lines, number)
            number += len(lines)
        if len(pending) <= limits.MESSAGE_BYTES:
            pending += rest
    else:
        if not live:
            raise StreamRejectError(f"stopped early: no outcomes from line {number:,} on")
    yield from _numbered([pending], number)


def _stored_chunks(file: Any) -> Iterator[bytes]:
    """Gather each chunk piece by piece, since `read` drops what came before a cut in gzip data."""
    parts: list[bytes] = []
    room = _CHUNK_BYTES
    try:
        while part := file.read1(room):
            parts.append(part)
            room -= len(part)
            if not room:
                yield b"".join(parts)
                parts, room = [], _CHUNK_BYTES
    except (EOFError, zlib.error) as error:
        if parts and isinstance(error, EOFError):  # unlike garbled data, a cut leaves them sound
            yield b"".join(parts)
        raise StreamRejectError(f"{file.name} is damaged: {error}") from error
    yield b"".join(parts)


def _arrived(pipe: Any) -> bytes | None:
    """All that a pipe holds now: None if it stays silent, and no bytes at its end."""
    if os.name == "nt":  # select() takes only sockets there
        return bytes(pipe.read1(_CHUNK_BYTES))
    if not select.select([pipe], [], [], _IDLE_SECONDS)[0]:
        return None
    parts = [pipe.read1(_CHUNK_BYTES)]
    size = len(parts[0])
    while parts[-1] and size < _CHUNK_BYTES and select.select([pipe], [], [], 0)[0]:
        parts.append(pipe.read1(_CHUNK_BYTES))
        size += len(parts[-1])
    return b"".join(parts)


def _numbered(lines: list[bytes], first: int) -> Iterator[Batch]:
    kept = [index for index, line in enumerate(lines) if line and not line.isspace()]
    for start in range(0, len(kept), _BATCH_LINES):
        indices = kept[start : start + _BATCH_LINES]
        yield Batch([lines[index] for index in indices], [first + index for index in indices])


class FileSink:
    """Writes each message as a line.

    With `append`, the file carries on from an earlier run and `flush` reaches the disk, because
    the source is about to forget what was written.
    """

    def __init__(self, path: str, append: bool = False) -> None:
        self._name = "standard output" if path == STANDARD_STREAM else path
        self._owned = path != STANDARD_STREAM
        self._compress = path.lower().endswith(".gz")
        mode = "ab" if append else "wb"
        self._file = open(path, mode) if self._owned else sys.stdout.buffer  # noqa: SIM115
        self._durable = append and self._owned and os.path.isfile(path)
        if self._durable and not self._compress and _ends_mid_line(path):
            self._file.write(b"\n")

    def write(self, batch: Batch) -> None:
        if len(batch):
            data = b"\n".join([*(value or b"null" for value in batch.values), b""])
            try:
                self._file.write(gzip.compress(data, 1) if self._compress else data)
                self._file.flush()
            except OSError as error:
                error.filename = self._name
                raise

    def flush(self) -> None:
        if self._durable:
            os.fsync(self._file.fileno())

    def close(self) -> None:
        if self._owned:
            with suppress(OSError):  # every write was flushed, so a failure is already reported
                self._file.close()


def _ends_mid_line(path: str) -> bool:
    with open(path, "rb") as file:
        file.seek(max(os.path.getsize(path) - 1, 0))
        return file.read(1) not in (b"", b"\n")
