"""Features: how much of a glyph's outline faces each way, in each part of the canvas."""

import numpy as np

from streamreject.engine.jit import fast_jit
from streamreject.engine.part import Floats32
from streamreject.glyphs.canvas import SIDE, find_pose, redraw
from streamreject.glyphs.grey import Images, Ink, grey_stacks
from streamreject.glyphs.ink import find_ink

# Stored models depend on these numbers, and on those of the normalisation.
_DIRECTIONS = 12
_GRID = 4
N_FEATURES = _GRID * _DIRECTIONS * _GRID + 2

_CELL = 0.82 * SIDE / _GRID  # the canvas's rim is mostly empty, so the grid keeps inside it
_CELL_CENTRES = (SIDE - 1) / 2 + (np.arange(_GRID) - (_GRID - 1) / 2) * _CELL
_POOLING = np.exp(-0.5 * ((np.arange(SIDE) - _CELL_CENTRES[:, None]) / (0.42 * _CELL)) ** 2)
_POOLING[_POOLING < 0.01] = 0
_POOLING = (_POOLING / _POOLING.sum(axis=1, keepdims=True)).astype(np.float32)
_ANGLES = 2 * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
_COSINES, _SINES = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
_COTANGENT = np.float32(1 / np.tan(_ANGLES[1]))
_POSE_WEIGHT = 0.5  # gives slant and aspect about the spread of the other features


def extract_features(images: Images, ink: Ink = "auto") -> Floats32:
    """One row of N_FEATURES for each image, computed from that image alone; zeros for a blank."""
    blocks = [_describe(stack, polarity) for stack, polarity in grey_stacks(images, ink)]
    return np.concatenate(blocks) if blocks else np.empty((0, N_FEATURES), np.float32)


@fast_jit
def _describe(stack: Floats32, polarity: int) -> Floats32:
    features = np.zeros((len(stack), N_FEATURES), np.float32)
    canvas = np.empty((SIDE + 2, SIDE + 2), np.float32)
    for i in range(len(stack)):
        ink = find_ink(stack[i], polarity)
        pose = find_pose(ink)
        if pose.mass > 0:
            redraw(ink, pose, canvas)
            _pool(_edges_by_direction(canvas), features[i])
            features[i, -2] = _POSE_WEIGHT * pose.slant
            features[i, -1] = _POSE_WEIGHT * np.log(pose.width / pose.height)
    return features


@fast_jit
def _edges_by_direction(canvas: Floats32) -> Floats32:
    """Split each Sobel gradient between the two directions on either side of it."""
    edges = np.empty((SIDE, _DIRECTIONS * SIDE), np.float32)
    gx, gy = np.empty(SIDE, np.float32), np.empty(SIDE, np.float32)
    two = np.float32(2)
    for y in range(SIDE):
        up, here, down = canvas[y], canvas[y + 1], canvas[y + 2]
        for x in range(SIDE):
            falling, rising = down[x + 2] - up[x], up[x + 2] - down[x]
            gx[x] = falling + rising + two * (here[x + 2] - here[x])
            gy[x] = falling - rising + two * (down[x + 1] - up[x + 1])
        for d in range(_DIRECTIONS):
            cosine, sine = _COSINES[d], _SINES[d]
            for x in range(SIDE):
                # The parallelogram rule, in a form with no angle to compute and no branch.
                along, aside = gx[x] * cosine + gy[x] * sine, gy[x] * cosine - gx[x] * sine
                edges[y, d * SIDE + x] = max(along - _COTANGENT * abs(aside), np.float32(0))
    return edges


@fast_jit
def _pool(edges: Floats32, out: Floats32) -> None:
    """Average under a Gaussian at each cell. The square root makes the spread near normal.

    The vector is not scaled to unit length: too much outline is what gives a scribble away.
    """
    # Flat indices with constant strides are what lets these loops vectorise.
    length = _DIRECTIONS * SIDE
    flat, band = edges.ravel(), np.empty(length, np.float32)
    for row in range(_GRID):
        band[:] = 0
        for y in range(SIDE):
            weight = _POOLING[row, y]
            if weight > 0:
                for i in range(length):
                    band[i] += weight * flat[y * length + i]
        for d in range(_DIRECTIONS):
            for column in range(_GRID):
                total = np.float32(0)
                for x in range(SIDE):
                    total += _POOLING[column, x] * band[d * SIDE + x]
                out[(row * _DIRECTIONS + d) * _GRID + column] = np.sqrt(total)
