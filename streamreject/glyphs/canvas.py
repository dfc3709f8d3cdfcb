"""Redrawing ink on a fixed canvas, so that position, size, slant and pen drop out."""

from typing import NamedTuple

import numpy as np

from streamreject.engine.jit import fast_jit
from streamreject.engine.part import Floats32

SIDE = 24
_SPAN = 4.4  # the canvas's side, in standard deviations of the ink
_MAX_SLANT = 1.0  # 45 degrees; a flatter stroke is another glyph, not a slanted one
_REACH = 4.0  # deviations from the centre, past which ink is dust


class Pose(NamedTuple):
    """Where the ink lies, from its moments."""

    mass: float
    x: float
    y: float
    slant: float
    """Pixels to the right for each pixel down."""
    width: float
    """The standard deviation across, once the slant is taken out."""
    height: float


@fast_jit
def find_pose(ink: Floats32) -> Pose:
    """Moments are steadier than a bounding box, but far dust sways them, so it is left out."""
    top, bottom, left, right = 0, ink.shape[0], 0, ink.shape[1]
    while True:
        pose = _pose_within(ink, top, bottom, left, right)
        reach = _REACH * max(pose.height, pose.width + abs(pose.slant) * pose.height) + 1
        before = (top, bottom, left, right)
        top, bottom = max(top, int(pose.y - reach)), min(bottom, int(pose.y + reach) + 1)
        left, right = max(left, int(pose.x - reach)), min(right, int(pose.x + reach) + 1)
        if pose.mass == 0 or before == (top, bottom, left, right):
            return pose


@fast_jit
def _pose_within(ink: Floats32, top: int, bottom: int, left: int, right: int) -> Pose:
    mass = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
    for y in range(top, bottom):
        row = ink[y, left:right]
        row_mass = row_x = 0.0
        for x in range(len(row)):
            row_mass += row[x]
            row_x += np.float64(row[x]) * x
            sum_xx += np.float64(row[x]) * x * x
        mass += row_mass
        sum_x += row_x
        sum_y += row_mass * y
        sum_xy += row_x * y
        sum_yy += row_mass * y * y
    if mass == 0:
        return Pose(0.0, 0.0, 0.0, 0.0, 1.0, 1.0)
    mean_x, mean_y = sum_x / mass, sum_y / mass
    xx = sum_xx / mass - mean_x**2 + 1 / 12  # a pixel is a square, not a point
    yy = sum_yy / mass - mean_y**2 + 1 / 12
    xy = sum_xy / mass - mean_x * mean_y
    slant = min(max(xy / yy, -_MAX_SLANT), _MAX_SLANT)
    upright_xx = xx - 2 * slant * xy + slant**2 * yy
    return Pose(mass, left + mean_x, mean_y, slant, np.sqrt(upright_xx), np.sqrt(yy))


@fast_jit
def redraw(ink: Floats32, pose: Pose, canvas: Floats32) -> None:
    """Fill `canvas`, of SIDE by SIDE pixels inside a clean frame, with the upright glyph."""
    # The shorter side is stretched only part of the way, so that a 1 stays narrower than a 0.
    longer = max(pose.width, pose.height)
    step_x = np.sqrt(longer * pose.width) * _SPAN / SIDE
    step_y = np.sqrt(longer * pose.height) * _SPAN / SIDE
    # A large glyph is sampled several times for each pixel, or thin strokes would slip through.
    across, down = max(int(step_x + 0.5), 1), max(int(step_y + 0.5), 1)
    canvas[:] = 0
    samples = np.empty(SIDE * across, np.float32)
    for i in range(SIDE):
        samples[:] = 0
        for k in range(down):
            dy = (i + (k + 0.5) / down - SIDE / 2) * step_y
            first_x = pose.x + pose.slant * dy + (0.5 / across - SIDE / 2) * step_x
            _add_line(ink, pose.y + dy, first_x, step_x / across, samples)
        for k in range(across):
            for j in range(SIDE):
                canvas[i + 1, j + 1] += samples[j * across + k]
    _restore_contrast(canvas.ravel())


@fast_jit
def _add_line(ink: Floats32, y: float, first_x: float, step: float, samples: Floats32) -> None:
    """Add evenly spaced bilinear samples along a horizontal line."""
    if not 0 < y < ink.shape[0] - 1:
        return
    above, below = ink[int(y)], ink[int(y) + 1]
    fy = np.float32(y - int(y))
    for j in range(len(samples)):
        x = first_x + j * step
        if 0 < x < len(above) - 1:
            left = np.uint64(x)  # unsigned, which spares Numba's test for a negative index
            right = left + np.uint64(1)
            on_left = above[left] + fy * (below[left] - above[left])
            on_right = above[right] + fy * (below[right] - above[right])
            samples[j] += on_left + np.float32(x - left) * (on_right - on_left)


@fast_jit
def _restore_contrast(pixels: Floats32) -> None:
    """Shrinking turns a hairline grey. Make it solid again, with edges as strong as a pen's."""
    mass = squares = np.float32(0)
    for i in range(len(pixels)):
        mass += pixels[i]
        squares += pixels[i] * pixels[i]
    if squares > 0:
        gain = mass / squares  # one over the tone of the average drop of ink
        for i in range(len(pixels)):
            pixels[i] = min(pixels[i] * gain, np.float32(1))
