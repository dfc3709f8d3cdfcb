"""Telling ink from paper, from one image alone."""

import numpy as np

from streamreject.engine.jit import fast_jit
from streamreject.engine.part import Bools, Floats32

_PAPER_TOLERANCE = 0.2  # share of the contrast by which paper may vary and still count as clean
_FAINTEST, _PLAIN = 0.02, 0.3  # contrasts, as shares of the brighter tone
_LEAST_SEPARATION = 3.75  # of the tones, in deviations; noise alone gives 2.7, and shading 3.5
_CLEAR_BORDER = 0.9


@fast_jit
def find_ink(grey: Floats32, polarity: int) -> Floats32:
    """How much ink each pixel holds, from 0 to 1, inside a frame of one clean pixel.

    `polarity` is 1 for light ink, -1 for dark ink, and 0 to find out.
    """
    height, width = grey.shape
    ink = np.zeros((height + 2, width + 2), np.float32)
    dark, light, deviation = _two_tones(grey.ravel())
    # A faint mark is ink only if it stands clear of the paper's own noise.
    scale = max(light, -dark)
    if light - dark <= min(max(_LEAST_SEPARATION * deviation, _FAINTEST * scale), _PLAIN * scale):
        return ink
    if polarity == 0:
        polarity = 1 if _ink_is_light(grey, (dark + light) / 2) else -1
    paper, full = (dark, light) if polarity > 0 else (light, dark)
    start = np.float32(paper + _PAPER_TOLERANCE * (full - paper))
    gain = np.float32(1 / (full - start))
    for y in range(height):
        for x in range(width):
            ink[y + 1, x + 1] = min(max((grey[y, x] - start) * gain, np.float32(0)), np.float32(1))
    return ink


@fast_jit
def _two_tones(pixels: Floats32) -> tuple[float, float, float]:
    """Two-means clustering: the darker tone, the lighter one, and the deviation about them."""
    total = squares = cubes = 0.0
    for i in range(len(pixels)):
        total += pixels[i]
    mean = total / len(pixels)
    for i in range(len(pixels)):
        squares += (pixels[i] - mean) ** 2
        cubes += (pixels[i] - mean) ** 3
    # Start midway between the two tones that would give these moments, however scarce the ink.
    middle = mean + cubes / (2 * squares) if squares > 0 else mean
    for _ in range(2):
        n_light = light_total = 0.0
        for i in range(len(pixels)):
            n_light += 1.0 if pixels[i] > middle else 0.0
            light_total += np.float64(pixels[i]) if pixels[i] > middle else 0.0
        if n_light == 0 or n_light == len(pixels):
            return mean, mean, 0.0
        dark, light = (total - light_total) / (len(pixels) - n_light), light_total / n_light
        middle = (dark + light) / 2
    residual = squares - n_light * (light - mean) * (light - dark)
    return dark, light, np.sqrt(max(residual, 0.0) / len(pixels))


@fast_jit
def _ink_is_light(grey: Floats32, middle: float) -> bool:
    height, width = grey.shape
    on_border = 0
    for x in range(width):
        on_border += int(grey[0, x] > middle) + int(grey[-1, x] > middle)
    for y in range(height):
        on_border += int(grey[y, 0] > middle) + int(grey[y, -1] > middle)
    border_share = on_border / (2 * (height + width))
    if max(border_share, 1 - border_share) >= _CLEAR_BORDER:
        return bool(border_share < 0.5)
    # In a tight crop, ink may hold most of the border, but it cuts the paper into pieces.
    is_light = grey > middle
    light_pieces, dark_pieces = _count_pieces(is_light), _count_pieces(~is_light)
    shares = border_share + is_light.mean() - 1
    return bool(shares + np.log(light_pieces / dark_pieces) < 0)


@fast_jit
def _count_pieces(mask: Bools) -> int:
    """The number of regions, joined across corners too. Clears a copy by flood fill."""
    height, width = mask.shape
    left = mask.copy()
    stack = np.empty(mask.size, np.int32)
    pieces = 0
    for seed in range(mask.size):
        if not left.flat[seed]:
            continue
        pieces += 1
        left.flat[seed] = False
        stack[0], depth = seed, 1
        while depth:
            depth -= 1
            row, column = divmod(stack[depth], width)
            for y in range(max(row - 1, 0), min(row + 2, height)):
                for x in range(max(column - 1, 0), min(column + 2, width)):
                    if left[y, x]:
                        left[y, x] = False
                        stack[depth] = y * width + x
                        depth += 1
    return pieces
