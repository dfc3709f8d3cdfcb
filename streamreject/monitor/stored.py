"""The field types that let the monitor's dataclasses be saved as JSON."""

import base64
from typing import Annotated

import numpy as np
import zstandard
from pydantic import PlainSerializer, PlainValidator

from streamreject.monitor.records import Ints


def _pack_table(table: Ints) -> tuple[int, str]:
    columns = table.T.astype("<i8").tobytes()  # a column compresses better than a row
    return table.shape[1], base64.b64encode(zstandard.compress(columns, 1)).decode()


def _unpack_table(packed: tuple[int, str]) -> Ints:
    width, text = packed
    columns = np.frombuffer(zstandard.decompress(base64.b64decode(text)), "<i8")
    return columns.reshape(width, -1).T.astype(np.int64, order="C")


Table = Annotated[Ints, PlainValidator(_unpack_table), PlainSerializer(_pack_table)]
Octets = Annotated[
    bytearray,
    PlainValidator(lambda text: bytearray(base64.b64decode(text))),
    PlainSerializer(lambda octets: base64.b64encode(octets).decode()),
]
