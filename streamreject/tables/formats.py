"""From a file's name to its format, and from the file to chunks of rows."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, cast

from streamreject.atomic import PathLike
from streamreject.errors import StreamRejectError
from streamreject.tables.table import Chunk, Request

FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".npz": "npz",
}
_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".npy", ".pkl", ".rds", ".zip", ".bz2", ".xz", ".srm"}


def is_gzip_name(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".gz", ".gzip")


def format_of(path: PathLike) -> str | None:
    name = Path(Path(path).stem if is_gzip_name(path) else path)
    return FORMATS.get(name.suffix.lower())


def is_table(path: PathLike) -> bool:
    """Whether a source of records is a table, as opposed to JSON messages, one on each line."""
    return "://" not in str(path) and format_of(path) not in (None, "jsonl")


def locate(path: PathLike, line: int) -> str:
    return f"{path}: {'row' if format_of(path) in ('parquet', 'npz') else 'line'} {line}"


def read_chunks(path: PathLike, request: Request) -> Iterator[Chunk]:
    """Read a table piece by piece. What is wrong with the file as a whole raises, and names it."""
    try:
        reader = _reader(path)
        with open(path, "rb") as raw:
            zipped = raw.peek(2).startswith(b"\x1f\x8b")
            file = cast(BinaryIO, gzip.GzipFile(fileobj=raw)) if zipped else raw
            for chunk in reader(file, request):
                chunk.flag_non_finite()
                yield chunk
    except (StreamRejectError, OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).splitlines())
        raise StreamRejectError(f"{path}: {cause}") from None


def _reader(path: PathLike) -> Callable[[BinaryIO, Request], Iterator[Chunk]]:
    if Path(path).is_dir():
        raise StreamRejectError("is a folder; `streamreject features` makes a table of its images")
    if (suffix := Path(path).suffix.lower()) in _OTHER_FORMATS:
        raise StreamRejectError(
            f"a {suffix} file is not read as a table; save it as CSV, JSON Lines, Parquet or .npz"
        )
    # Imported here so that Arrow is loaded only for a file that needs it.
    match format_of(path):
        case "npz":
            from streamreject.tables.npz import read_npz

            return read_npz
        case "jsonl":
            from streamreject.tables.jsonl import read_jsonl

            return read_jsonl
        case "parquet":
            from streamreject.tables.parquet import read_parquet

            return read_parquet
        case _:
            from streamreject.tables.delimited import read_delimited

            return read_delimited
