"""Images of any type and depth as stacks of grey levels."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from streamreject.engine.part import Floats32
from streamreject.errors import StreamRejectError

Ink = Literal["auto", "dark", "light"]
Images = Iterable[Any]
"""Pillow images, or arrays of height by width, with or without a last axis of 1 to 4 channels."""

MAX_PIXELS = 25_000_000
POLARITIES = {"auto": 0, "dark": -1, "light": 1}
_STACK_PIXELS = 2**17  # converted at a time, so that they stay in the cache
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_ARRAY_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L")


def grey_stacks(images: Images, ink: Ink) -> Iterator[tuple[Floats32, int]]:
    """Yield the images in order, in stacks of one size, each with its polarity."""
    if ink not in POLARITIES:
        raise StreamRejectError(f"ink must be auto, dark or light, not {ink!r}")
    if isinstance(images, str | Image.Image) or not isinstance(images, Iterable):
        raise StreamRejectError("expected a list or an array of images")
    if isinstance(images, np.ndarray) and images.ndim == 3 and images.size:
        step = max(1, _STACK_PIXELS // images[0].size)
        for start in range(0, len(images), step):
            yield _checked(images[start : start + step], start), POLARITIES[ink]
        return
    for index, image in enumerate(images):
        pixels = as_array(image)
        if pixels.ndim != 2 and not (pixels.ndim == 3 and pixels.shape[2] <= 4):
            raise StreamRejectError(
                f"image {index} has shape {pixels.shape}, "
                "expected height by width, with at most 4 channels"
            )
        stack = _checked(pixels[None], index)
        if stack.ndim == 3:
            yield stack, POLARITIES[ink]
        else:
            grey, polarity = _merge_channels(stack[0], POLARITIES[ink])
            yield np.ascontiguousarray(grey[None]), polarity


def as_array(image: Any) -> NDArray[Any]:
    if isinstance(image, Image.Image):
        # A palette's indices are not tones, and a transparent colour is not a channel yet.
        keyed = "transparency" in image.info and image.mode in ("1", "L", "RGB")
        if keyed or image.mode not in _ARRAY_MODES:
            image = image.convert("RGBA")
    return np.asarray(image)


def check_size(name: str, height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise StreamRejectError(
            f"{name} has {width} by {height} pixels; the limit is {MAX_PIXELS:,} pixels"
        )


def _checked(stack: NDArray[Any], first: int) -> Floats32:
    if stack.dtype.kind not in "buif":
        raise StreamRejectError(f"image {first} holds {stack.dtype} values, expected numbers")
    if stack.size == 0:
        raise StreamRejectError(f"image {first} has no pixels")
    check_size(f"image {first}", *stack.shape[1:3])
    if stack.dtype.kind == "f":
        # Written so that NaN fails too; larger levels would overflow once squared and summed.
        usable = (np.abs(stack) < np.float32(1e12)).reshape(len(stack), -1).all(axis=1)
        if not usable.all():
            raise StreamRejectError(
                f"image {first + usable.argmin()} has a pixel that is not a number below 1e12"
            )
    return np.array(stack, np.float32, order="C")


def _merge_channels(pixels: Floats32, polarity: int) -> tuple[Floats32, int]:
    channels = pixels.shape[2]
    grey = pixels[..., :3] @ _LUMA if channels >= 3 else pixels[..., 0]
    alpha = pixels[..., -1]
    if channels in (1, 3) or alpha.min() == alpha.max():
        return grey, polarity
    opacity = (alpha - alpha.min()) / np.ptp(alpha)
    visible = grey[opacity > 0.5]
    if 2 * visible.size < grey.size or np.ptp(visible) < alpha.max() / 4:
        return opacity, POLARITIES["light"]  # strokes on a clear ground, whatever their colour
    return opacity * grey + (1 - opacity) * np.median(visible), polarity  # a cut-out of paper
