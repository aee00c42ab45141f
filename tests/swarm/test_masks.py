"""A mask allows exactly the actions that Gymnasium's `sample` draws under it."""

import numpy as np
import pytest
from gymnasium import spaces

from swarm import UsageError
from swarm.bridges.spaces import Actions

TWO, THREE = spaces.Discrete(2), spaces.Discrete(3, start=1)
TANK = spaces.Dict({"move": TWO, "fire": THREE})


def bits(*values):
    return np.array(values, np.int8)


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (THREE, bits(0, 1, 1)),
        (TANK, {"move": bits(0, 1), "fire": bits(1, 0, 1)}),
        (TANK, {"fire": bits(1, 0, 1), "move": bits(0, 1)}),
        (TANK, {"move": None, "fire": bits(0, 0, 1)}),
        (spaces.Dict([("move", TWO), ("fire", TWO)]), {"fire": bits(1, 0), "move": bits(0, 1)}),
        (spaces.Tuple([TWO, TANK]), (None, {"move": bits(1, 0), "fire": bits(0, 1, 1)})),
        (spaces.MultiDiscrete([2, 3]), (bits(0, 1), bits(1, 1, 0))),
        (spaces.MultiDiscrete([[2], [3]]), ((bits(0, 1),), (bits(1, 1, 0),))),
        (spaces.MultiBinary(3), bits(0, 1, 2)),
        (spaces.MultiBinary([2, 2]), bits([2, 1], [0, 2])),
        (spaces.Tuple([spaces.MultiBinary(2), TWO]), (bits(1, 2), bits(1, 0))),
    ],
)
def test_the_legal_choices_are_those_that_gymnasium_samples(space, mask):
    def flat(action):
        return tuple(spaces.flatten(space, action))

    space.seed(0)
    sampled = {flat(space.sample(mask)) for _ in range(200)}
    codec = Actions(space, "tank")
    assert {flat(codec.from_choice(c)) for c in np.flatnonzero(codec.legal(mask))} == sampled
    commands = np.random.default_rng(0).uniform(-1, 1, (200, codec.commands))
    assert {flat(codec.from_commands(row, mask)) for row in commands} == sampled


@pytest.mark.parametrize("of_the_box", [{"aim": None}, {}])
def test_a_box_beside_discrete_parts_needs_no_mask(of_the_box):
    codec = Actions(spaces.Dict(aim=spaces.Box(-1, 1, (1,)), fire=TWO), "tank")
    action = codec.from_commands(np.array([0.5, 1, -1]), of_the_box | {"fire": bits(0, 1)})
    assert (action["aim"].item(), action["fire"]) == (0.5, 1)


@pytest.mark.parametrize(
    ("space", "mask", "cause"),
    [
        (TANK, {"move": bits(0, 1), "shoot": bits(1, 0, 1)}, "the key 'shoot'"),
        (TANK, {"move": bits(1, 0, 1), "fire": bits(0, 1)}, "2 entries, but Discrete.3"),
        (spaces.MultiBinary(2), np.array([True, False]), "2 entries, but MultiBinary.2. needs 4"),
    ],
)
def test_a_mask_that_does_not_fit_is_named(space, mask, cause):
    with pytest.raises(UsageError, match=f"tank's action mask has {cause}"):
        Actions(space, "tank").legal(mask)
