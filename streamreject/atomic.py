"""Writing files without losing what was there."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from streamreject.errors import StreamRejectError

PathLike = str | os.PathLike[str]
_SUFFIXES = {"model": ".srm", "recording": ".rec"}


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on disk."""
    if Path(path).exists() and not Path(path).is_file():
        with open(path, "wb") as device:  # a device or a pipe must not be renamed over
            yield device
        return
    target = Path(path).resolve()
    _require_folder(path)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def refuse_overwrite(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Refuse an output that is one of the inputs, under whatever name or link."""
    named = ("/dev/stdin" if path == "-" else path for path in inputs)  # a file, if redirected
    existing = [path for path in named if path and os.path.isfile(path)]
    for output in outputs:
        if output and os.path.isfile(output):
            for path in existing:
                if os.path.samefile(output, path):
                    raise StreamRejectError(f"the output {output} would overwrite the input {path}")


def kind_of(path: PathLike) -> str | None:
    """Whether a file is a "model" or a "recording", by its first bytes."""
    if not os.path.isfile(path):  # a look would drain a pipe
        return None
    with open(path, "rb") as file:
        found = re.match(rb"streamreject (model|recording)", file.read(32))
    return found[1].decode() if found else None


def refuse_other_kind(path: Path, kind: str | None = None) -> None:
    """A slip in `-o` must not write over a model or a recording, nor write one over a table."""
    if not path.is_file() or not path.stat().st_size or (found := kind_of(path)) == kind:
        return
    if found or path.suffix != _SUFFIXES[str(kind)]:
        what = f"a {found}" if found else f"already there, and is no {kind}"
        raise StreamRejectError(f"{path} is {what}; choose another name or remove it")


def check_output(path: Path, inputs: Iterable[PathLike | None], kind: str | None = None) -> None:
    """Refuse a file that `replacing` cannot or must not write, before any work is spent on it."""
    if str(path) == "-" or ":/" in str(path)[2:]:  # Path has made one slash of a URL's two
        raise StreamRejectError("this output is a file; give its name, not - or a URL")
    refuse_overwrite([path], inputs)
    refuse_other_kind(path, kind)
    if path.is_dir():
        raise StreamRejectError(f"cannot write {path}: it is a folder")
    _require_folder(path)
    is_device = path.exists() and not path.is_file()
    if not os.access(path if is_device else path.resolve().parent, os.W_OK):
        raise StreamRejectError(f"cannot write {path}: permission denied")


def _require_folder(path: PathLike) -> None:
    if not (folder := Path(path).resolve().parent).is_dir():
        raise StreamRejectError(f"cannot write {path}: there is no folder {folder}")
