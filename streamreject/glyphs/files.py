"""Reading glyph images from a folder, an image file or an .npz archive."""

import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from streamreject.atomic import PathLike
from streamreject.engine.features import is_blank, label_text
from streamreject.errors import StreamRejectError
from streamreject.glyphs.grey import Images, as_array, check_size

# Raster formats only: Pillow opens some others by starting an outside program.
_FORMATS = {
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "JPEG": (".jpg", ".jpeg"),
    "JPEG2000": (".jp2",),
    "PNG": (".png",),
    "PPM": (".pbm", ".pgm", ".pnm", ".ppm"),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
}
_SUFFIXES = {suffix for suffixes in _FORMATS.values() for suffix in suffixes}


@dataclass(frozen=True)
class ImageFiles:
    """Images that are opened one at a time, so that a large folder is never all in memory."""

    paths: list[Path]

    def __len__(self) -> int:
        return len(self.paths)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return map(open_image, self.paths)


@dataclass(frozen=True)
class ImageSet:
    """Images, with an id for each and a label where there is one."""

    images: Images
    ids: list[str]
    labels: list[str | None]
    strays: list[str] = field(default_factory=list)
    """What the folder holds besides images."""


def read_images(path: PathLike) -> ImageSet:
    """Read a folder (whose subfolders name the classes), one image file, or an .npz archive."""
    path = Path(path)
    try:
        if path.is_dir():
            return _read_folder(path)
        if not path.is_file():
            raise StreamRejectError(f"{path} is not a folder or a file")
        if path.suffix.lower() == ".npz":
            return _read_archive(path)
    except OSError as error:
        raise StreamRejectError(
            f"cannot read {error.filename or path}: {error.strerror}"
        ) from error
    return ImageSet(ImageFiles([path]), [path_text(path.name)], [None])


def open_image(path: Path) -> NDArray[Any]:
    """One file's pixels, the right way up."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our limit is lower
            image = Image.open(path, formats=list(_FORMATS))
        with image:
            check_size("it", image.height, image.width)
            # A camera's JPEG may carry a preview as a second frame.
            if getattr(image, "is_animated", False) and image.format != "MPO":
                raise ValueError("it holds several pages; save one glyph a file")
            ImageOps.exif_transpose(image, in_place=True)
            pixels = as_array(image)
        if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
            raise ValueError("a pixel is not a finite number")
        return pixels
    except UnidentifiedImageError as error:
        raise StreamRejectError(f"cannot read {path}: it is not an image") from error
    except Exception as error:  # Pillow's decoders raise many types on a damaged file
        raise StreamRejectError(f"cannot read {path}: {error}") from error


def path_text(path: PathLike) -> str:
    """A path as text that can be stored, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _read_folder(folder: Path) -> ImageSet:
    paths, ids, strays = [], [], []
    for path, is_image in _walk(folder, (folder.resolve(),)):
        name = path_text(path.relative_to(folder).as_posix())
        if is_image:
            paths.append(path)
            ids.append(name)
        else:
            strays.append(name)
    if not paths:
        raise StreamRejectError(f"{folder} holds no images ({' '.join(sorted(_SUFFIXES))})")
    labels = [name.partition("/")[0] if "/" in name else None for name in ids]
    return ImageSet(ImageFiles(paths), ids, labels, strays)


def _walk(folder: Path, ancestors: tuple[Path, ...]) -> Iterator[tuple[Path, bool]]:
    """Every entry in name order, and whether it is an image. Follows links, but not in circles."""
    for name in sorted(os.listdir(folder)):
        path = folder / name
        if name.startswith("."):
            yield path, False
        elif path.is_dir() and path.resolve() not in ancestors:
            yield from _walk(path, (*ancestors, path.resolve()))
        else:
            # A broken link counts as an image, so that it is reported as unreadable.
            yield path, path.suffix.lower() in _SUFFIXES and (path.is_file() or not path.exists())


def _read_archive(path: Path) -> ImageSet:
    if not zipfile.is_zipfile(path):
        raise StreamRejectError(f"{path} is not an .npz archive")
    try:
        with np.load(path, allow_pickle=False) as archive:
            names = archive.files
            arrays = {key: np.asarray(archive[key]) for key in ("images", "labels") if key in names}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise StreamRejectError(f"cannot read {path}: {error}") from error
    if "images" not in arrays:
        raise StreamRejectError(f"{path} has no array named 'images', only {names[:10]}")
    images = arrays["images"]
    if images.ndim not in (3, 4) or images.size == 0:
        raise StreamRejectError(
            f"{path}: 'images' has shape {images.shape}, expected count by height by width"
        )
    labels = arrays.get("labels", np.full(len(images), None))
    if labels.shape != (len(images),):
        raise StreamRejectError(
            f"{path}: 'labels' has shape {labels.shape}, for {len(images)} images"
        )
    texts = [None if is_blank(label) else label_text(label) for label in labels.tolist()]
    return ImageSet(images, [str(row) for row in range(len(images))], texts)
