import math

import pytest

from swarm import Body, Camera, Drive, Rays
from swarm.core.errors import UsageError

DRIVES = [Drive("differential", 1, 0.1), Drive("holonomic", 1), Drive("flyer", 1, turn_rate=1)]


@pytest.mark.parametrize("drive", DRIVES)
def test_nine_different_motions_start_with_none(drive):
    assert len(set(drive.motions)) == 9 and not any(drive.motions[0])
    assert max(abs(command) for motion in drive.motions for command in motion) == 1
    controls = Body("robot", 0.1, drive=drive, signal="led", gripper=True).controls
    assert (controls.size, len(controls.motions)) == (len(drive.motions[0]) + 2, 36)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Drive("diferential", 1, 0.1), "did you mean 'differential'"),
        (lambda: Drive("differential", 1), "axle of a differential drive"),
        (lambda: Drive("flyer", 1), "turn_rate"),
        (lambda: Drive("holonomic", math.nan), "speed"),
        (lambda: Drive("holonomic", 1, force=0), "force"),
        (lambda: Body("load", 1, mass=0), "mass of a load"),
        (lambda: Body("load", -1), "negative"),
        (lambda: Body("load", corners=((-1, -1), (0, 1), (1, -1))), "anticlockwise"),
        (lambda: Body("load", corners=((1, 1), (2, 1), (1, 2))), "around"),
        (lambda: Body("load", corners=((-1, -1), (0, -0.1), (1, -1), (0, 1))), "convex"),
        (lambda: Rays((0,), 0), "reach"),
        (lambda: Camera(0, 1), "sectors"),
    ],
)
def test_impossible_parts_are_refused(make, cause):
    with pytest.raises(UsageError, match=cause):
        make()
