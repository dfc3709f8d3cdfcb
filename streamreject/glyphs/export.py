"""From image files to a table of features, accounting for every file."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from streamreject.atomic import refuse_overwrite
from streamreject.engine.part import Bools
from streamreject.errors import StreamRejectError
from streamreject.glyphs.distortions import cross_out, rotate
from streamreject.glyphs.extraction import extract_features
from streamreject.glyphs.files import ImageFiles, open_image, path_text, read_images
from streamreject.glyphs.grey import Ink
from streamreject.tables import Table, check_writable, is_collected, write_table

log = logging.getLogger(__name__)

_DISTORTIONS = {"cross-out": cross_out, "rotate": rotate}
_DECIMALS = 5  # far below the features' spread, and less than half the text
_MOST_NAMED = 20


def export_features(
    source: Path, output: Path, *, ink: Ink, distort: str | None, seed: int, skip_unreadable: bool
) -> None:
    """Write a row for each image. A distorted glyph is foreign, so it has no label and no file."""
    check_writable(output)
    if output.is_file() and is_collected(output):
        raise StreamRejectError(f"{output} came from `collect`; choose another name or remove it")
    found = read_images(source)
    images = found.images
    paths = images.paths if isinstance(images, ImageFiles) else []
    refuse_overwrite([output], [source, *paths])
    _warn("skipped, as hidden or not an image", found.strays)

    kept = np.ones(len(found.ids), bool)
    if paths:
        images = _opened(paths, kept, skip_unreadable)
    if distort:
        images, ink = _DISTORTIONS[distort](images, seed, ink), "light"
    X = extract_features(images, ink).astype(np.float64)
    X.round(_DECIMALS, out=X)
    if len(X) == 0:
        raise StreamRejectError(f"none of the images in {source} can be read")

    ids, labels = (np.array(column, object)[kept] for column in (found.ids, found.labels))
    strays = _stray_blanks(np.asarray(~X.any(axis=1)), labels)
    _warn("blank, so all features are 0 and there is no label", ids[strays].tolist())
    labels[strays] = None
    classes = set() if distort else set(labels) - {None}
    extra = {}
    if paths and not distort:
        files = (path for path, is_kept in zip(paths, kept, strict=True) if is_kept)
        extra["meta"] = [{"image": path_text(path.absolute())} for path in files]
    write_table(output, Table(X, labels=labels if classes else None, ids=ids), extra)
    log.info("wrote %s: glyphs %d, classes %d, features %d", output, len(X), len(classes), len(X.T))


def _stray_blanks(blank: Bools, labels: NDArray[np.object_]) -> Bools:
    """A model must not learn a blank as a native, unless its class is one of blanks."""
    strays = blank.copy()
    for label in set(labels[blank]) - {None}:
        members = labels == label
        strays[members] &= blank[members].mean() <= 0.5
    return strays


def _opened(paths: list[Path], kept: Bools, skip_unreadable: bool) -> Iterator[Any]:
    """The pixels of each file. Clears the entry of `kept` for a file that is skipped."""
    console = Console(stderr=True)
    shown = track(
        paths, "reading", console=console, transient=True, disable=not console.is_terminal
    )
    for index, path in enumerate(shown):
        try:
            yield open_image(path)
        except StreamRejectError as error:
            if not skip_unreadable:
                raise StreamRejectError(
                    f"{error} (--skip-unreadable goes on without it)"
                ) from error
            log.warning("%s", error)
            kept[index] = False


def _warn(problem: str, names: Sequence[str]) -> None:
    if names:
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        log.warning("%s: %s%s", problem, ", ".join(map(repr, names[:_MOST_NAMED])), more)
