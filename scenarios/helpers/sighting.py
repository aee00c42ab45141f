"""Range and bearing inside a kernel, for scenarios that build a whole observation in one launch.

Tensors and `swarm.sensors.neighbours.nearest` give the same numbers, in three times as long.
"""

import math

import numpy as np

from swarm.backend.kernel import ONE, ZERO, Array, device, f32, i64
from swarm.physics.shapes import cos_sin

Frame = tuple[float, float, float, float]  # x, y, and the heading's cosine and sine
# A key is a squared distance above a body's index, so that min and max rank without branching.
SCALE, INDEX_BITS, NOBODY = f32(2**26), 14, 2**62


@device
def frame_of(pose: Array, i: int) -> Frame:
    """`pose` is one world's, as are all the arrays here."""
    cos, sin = cos_sin(pose[i, 2])
    return pose[i, 0], pose[i, 1], cos, sin


@device
def turned(frame: Frame, x: float, y: float) -> tuple[float, float]:
    """A world vector as (ahead, left)."""
    return frame[2] * x + frame[3] * y, frame[2] * y - frame[3] * x


@device
def sight(
    pose: Array, active: Array, i: int, frame: Frame, start: int, stop: int, k: int, out: Array
) -> int:
    """Write (range, cos, sin) of body i's `k` <= 3 nearest in start:stop; return the nearest."""
    first = second = third = NOBODY
    for j in range(np.uint64(start), np.uint64(stop)):  # unsigned indices need no wrapping
        dx, dy = pose[j, 0] - frame[0], pose[j, 1] - frame[1]
        key = int((dx * dx + dy * dy) * SCALE) << INDEX_BITS | i64(j)
        key = key if active[j] & (i64(j) != i) else NOBODY
        third = min(third, max(second, key))
        first, second = min(first, key), min(second, max(first, key))
    _write(pose, frame, first, out, 0)
    if k > 1:
        _write(pose, frame, second, out, 3)
    if k > 2:
        _write(pose, frame, third, out, 6)
    return first % 2**INDEX_BITS


@device
def _write(pose: Array, frame: Frame, key: int, out: Array, column: int) -> None:
    j = np.uint64(key % 2**INDEX_BITS)
    ahead, left = turned(frame, pose[j, 0] - frame[0], pose[j, 1] - frame[1])
    gap = math.sqrt(ahead * ahead + left * left) if key != NOBODY else ZERO
    scale = ONE / gap if gap > 0 else ZERO
    out[column], out[column + 1], out[column + 2] = gap, ahead * scale, left * scale
