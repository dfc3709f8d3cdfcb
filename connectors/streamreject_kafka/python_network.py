"""kafka-python's network client, adjusted.

Each response is read straight into one buffer. Left alone, the client reads 4 kB at a time and
copies a fetch five times before decoding it.
"""

import io
import ssl
import time
from types import MethodType
from typing import Any

from kafka.errors import KafkaConnectionError, KafkaError
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

_NOTHING_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


def open_network(**config: object) -> Any:
    selector = NetworkSelector(**config)
    return _Client(selector, _Manager(selector, **config))


class _Client(KafkaNetClient):  # type: ignore[misc]
    def await_ready(self, node_id: object, **options: object) -> bool:
        # The producer retries a transaction's request after False, but drops it after an error.
        try:
            return bool(super().await_ready(node_id, **options))
        except KafkaConnectionError:
            return False


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    async def _build_transport(self, *arguments: object, **options: object) -> Any:
        transport = await super()._build_transport(*arguments, **options)
        transport._read_from_sock = MethodType(_read_responses, transport)
        return transport


async def _read_responses(transport: Any) -> None:
    connection = transport.get_protocol()
    parser = connection.parser
    parser.receive_bytes = lambda frame: [parser._process_response(frame)]
    header = memoryview(bytearray(4))
    try:
        while not transport.is_closing():
            await _fill(transport, header)
            size = int.from_bytes(header, signed=True)
            parser._validate_frame_size(size)
            frame = _Frame(bytes(size))
            await _fill(transport, frame.getbuffer())
            connection.data_received(frame)
    except OSError as error:
        transport.abort(KafkaConnectionError(error))
    except KafkaError as error:
        transport.abort(error)


async def _fill(transport: Any, space: memoryview) -> None:
    while space:
        try:
            count = transport._sock.recv_into(space)
        except _NOTHING_YET:
            await transport._net.wait_read(transport._sock)
            continue
        if not count:
            raise KafkaConnectionError("socket disconnected")
        space = space[count:]
        transport.last_read = time.monotonic()


class _Frame(io.BytesIO):
    """A response, whose body the decoder reads without a copy."""

    def read(self, size: int | None = None, /) -> Any:
        return self.getbuffer()[self.tell() :] if size is None else super().read(size)
