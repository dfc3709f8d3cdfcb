"""The model file: a magic line, a format version, a SHA-256, then safetensors.

The safetensors payload holds every array, and a JSON manifest of the parts that own them.
Nothing in it is code.
"""

import hashlib
import importlib
import json
import os
import pkgutil
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ValidationError

from streamreject import engine, limits
from streamreject.atomic import PathLike, replacing
from streamreject.engine.part import KINDS, Part
from streamreject.errors import StreamRejectError, first_problem

FORMAT_VERSION = 1
_MAGIC = b"streamreject model\n"
_HEADER = struct.Struct(f"<{len(_MAGIC)}sIQ32s")  # magic, version, payload size, payload hash

_Arrays = dict[str, NDArray[Any]]


def content_hash(part: Part) -> str:
    return hashlib.sha256(_payload(part)).hexdigest()


def write(part: Part, path: PathLike) -> None:
    payload = _payload(part)
    _refuse_oversize(path, _HEADER.size + len(payload))
    digest = hashlib.sha256(payload).digest()
    with replacing(path) as file:
        file.write(_HEADER.pack(_MAGIC, FORMAT_VERSION, len(payload), digest))
        file.write(payload)


def read(path: PathLike, context: Mapping[str, Any]) -> tuple[object, str]:
    """The validated part in a file, and its content hash. Validators receive `context`."""
    payload, digest = _verified_payload(path)
    for module in pkgutil.iter_modules(engine.__path__):  # importing a part registers its kind
        importlib.import_module(f"{engine.__name__}.{module.name}")
    try:
        arrays = safetensors.numpy.load(payload)
        manifest = json.loads(arrays["manifest"].tobytes())
        return _assemble(manifest, arrays, context), digest
    except ValidationError as error:
        raise StreamRejectError(f"{path} is not a usable model: {first_problem(error)}") from error
    except (
        safetensors.SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        RecursionError,
    ) as error:
        raise StreamRejectError(f"{path} is not a usable model: {error}") from error


def _verified_payload(path: PathLike) -> tuple[bytes, str]:
    with open(path, "rb") as file:
        header = file.read(_HEADER.size)
        if not _MAGIC.startswith(header[: len(_MAGIC)]):
            raise StreamRejectError(f"{path} is not a streamreject model file")
        if len(header) < _HEADER.size:
            raise StreamRejectError(f"{path} is truncated: it has only {len(header)} bytes")
        _, version, size, digest = _HEADER.unpack(header)
        if version > FORMAT_VERSION:
            raise StreamRejectError(
                f"{path} has the newer format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}: upgrade streamreject"
            )
        stored = os.fstat(file.fileno()).st_size
        _refuse_oversize(path, stored)
        if stored < _HEADER.size + size:
            raise StreamRejectError(
                f"{path} is truncated: it has {stored:,} of {_HEADER.size + size:,} bytes"
            )
        payload = file.read()
    if version < 1 or len(payload) != size or hashlib.sha256(payload).digest() != digest:
        raise StreamRejectError(
            f"{path} is damaged or was altered: its content hash does not match"
        )
    return payload, digest.hex()


def _refuse_oversize(path: PathLike, size: int) -> None:
    if size > limits.MODEL_FILE_BYTES:
        raise StreamRejectError(
            f"{path}: {size:,} bytes is over the model file limit of {limits.MODEL_FILE_BYTES:,}"
        )


def _payload(part: Part) -> bytes:
    arrays: _Arrays = {}
    manifest = json.dumps(_describe(part, arrays), sort_keys=True).encode()
    return safetensors.numpy.save(arrays | {"manifest": np.frombuffer(manifest, np.uint8)})


def _describe(value: Any, arrays: _Arrays) -> Any:
    """The manifest entry for a value. Its arrays go into `arrays`."""
    if isinstance(value, Part):
        fields = {name: _describe(field, arrays) for name, field in value.stored_fields().items()}
        return {"kind": value.kind, "fields": fields}
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = value
        return {"array": name}
    if isinstance(value, tuple | list):
        return [_describe(item, arrays) for item in value]
    return {"json": value} if isinstance(value, dict) else value


def _assemble(entry: Any, arrays: _Arrays, context: Mapping[str, Any]) -> Any:
    match entry:
        case {"kind": str(kind), "fields": dict(fields)}:
            if kind not in KINDS:
                raise ValueError(
                    f"it has a part of the unknown kind {kind!r}; upgrade streamreject"
                )
            values = {name: _assemble(field, arrays, context) for name, field in fields.items()}
            return KINDS[kind].model_validate(values, context=context)
        case {"array": name}:
            return arrays[name]
        case {"json": value}:
            return value
        case list():
            return [_assemble(item, arrays, context) for item in entry]
    return entry
