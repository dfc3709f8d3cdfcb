"""Numbered lines of UTF-8 text."""

import io
import re
from collections.abc import Iterator
from typing import BinaryIO

NOT_UTF8 = 'this is not UTF-8 text; save the file as UTF-8 (in Excel, "CSV UTF-8")'
_UNDECODED = re.compile("[\0\udc80-\udcff]")


def numbered_lines(file: BinaryIO) -> Iterator[tuple[int, str]]:
    """Yield the lines that hold something. Bytes that are not UTF-8 are left for `is_text`."""
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
    for number, line in enumerate(text, start=1):
        if not line.isspace():
            yield number, line.removesuffix("\n")


def is_text(line: str) -> bool:
    return "\0" not in line if line.isascii() else not _UNDECODED.search(line)
