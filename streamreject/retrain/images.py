"""The image that a record's `meta` names. Records are untrusted, so only inside one folder."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from streamreject.errors import StreamRejectError
from streamreject.glyphs.files import open_image

_THUMBNAIL = (128, 128)


def thumbnail(meta: object, folder: Path) -> bytes | None:
    """A small PNG of the first image that `meta` names: itself, its `image`, or another value."""
    names = [meta.get("image"), *meta.values()] if isinstance(meta, dict) else [meta]
    for name in names:
        if isinstance(name, str) and (path := _inside(folder, name)):
            try:
                pixels = open_image(path)
            except StreamRejectError:
                continue
            if pixels.dtype != np.uint8:
                levels = pixels.astype(np.float64)
                pixels = (255 * (levels - levels.min()) / (np.ptp(levels) or 1)).astype(np.uint8)
            image = Image.fromarray(pixels)
            image.thumbnail(_THUMBNAIL)
            image.save(png := io.BytesIO(), "PNG")
            return png.getvalue()
    return None


def _inside(folder: Path, name: str) -> Path | None:
    try:
        path = (folder / name).resolve()  # follows links, so none can lead out unseen
        return path if path.is_relative_to(folder.resolve()) and path.is_file() else None
    except (OSError, ValueError, RuntimeError):  # too long, a NUL, a loop of links
        return None
