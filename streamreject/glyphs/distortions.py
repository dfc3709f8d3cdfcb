"""Foreign glyphs made from native ones, for measuring leak when no real ones are at hand.

Each distortion returns 8-bit images of light ink on black, with a margin.
"""

from collections.abc import Iterator

import numpy as np

from streamreject.engine.part import Bytes, Floats32
from streamreject.glyphs.canvas import Pose, find_pose
from streamreject.glyphs.grey import Images, Ink, check_size, grey_stacks
from streamreject.glyphs.ink import find_ink

_WOBBLE = np.radians(10)  # how far a hand's stroke strays from the diagonal


def cross_out(images: Images, seed: int = 0, ink: Ink = "auto") -> Iterator[Bytes]:
    """Strike each glyph through with an X of about its own size and pen width."""
    random = np.random.default_rng(seed)
    for glyph in _inks(images, ink):
        pose = find_pose(glyph)
        yield _as_image(_crossed(glyph, pose, random) if pose.mass > 0 else glyph)


def rotate(images: Images, seed: int = 0, ink: Ink = "auto") -> Iterator[Bytes]:
    """Turn each glyph by a right angle, to the left or the right at random."""
    random = np.random.default_rng(seed)
    for glyph in _inks(images, ink):
        yield _as_image(np.rot90(glyph, 1 if random.random() < 0.5 else -1))


def _inks(images: Images, ink: Ink) -> Iterator[Floats32]:
    for stack, polarity in grey_stacks(images, ink):
        for grey in stack:
            yield find_ink(grey, polarity)


def _as_image(glyph: Floats32) -> Bytes:
    return np.asarray(np.rint(255 * glyph), np.uint8)


def _crossed(glyph: Floats32, pose: Pose, random: np.random.Generator) -> Floats32:
    outline = np.hypot(*np.gradient(glyph)).sum()
    pen = 2 * pose.mass / max(outline, 1)  # a stroke's area is its width times half its outline
    size = max(pose.width, pose.height)
    room = 2.5 * size + pen
    above, aside = (
        int(max(room - min(centre, extent - 1 - centre), 0)) + 1
        for centre, extent in zip((pose.y, pose.x), glyph.shape, strict=True)
    )
    check_size("a crossed-out image", len(glyph) + 2 * above, glyph.shape[1] + 2 * aside)
    crossed = np.pad(glyph, [(above, above), (aside, aside)])
    rows, columns = np.ogrid[: len(crossed), : crossed.shape[1]]
    for diagonal in (np.pi / 4, -np.pi / 4):
        angle = diagonal + random.uniform(-_WOBBLE, _WOBBLE)
        x = columns - (pose.x + aside + size * random.uniform(-0.2, 0.2))
        y = rows - (pose.y + above + size * random.uniform(-0.2, 0.2))
        past_end = np.abs(x * np.cos(angle) + y * np.sin(angle)) - size * random.uniform(1.5, 2)
        distance = np.hypot(np.maximum(past_end, 0), y * np.cos(angle) - x * np.sin(angle))
        np.maximum(crossed, np.clip(pen / 2 + 0.5 - distance, 0, 1), out=crossed)
    return crossed
