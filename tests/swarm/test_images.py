"""Images and stacked frames in outside observations."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from swarm.bridges.observations import Observations
from swarm.scenarios import make


def test_a_large_picture_is_shrunk_and_keeps_its_places_and_colours():
    picture = np.zeros((128, 256, 3), np.uint8)
    picture[:64, 128:, 2] = 255  # blue, at the top right
    codec = Observations(spaces.Box(0, 255, picture.shape, np.uint8), "a")
    assert codec.layout.shapes == {"image": (3, 32, 64)}
    image = codec.flatten(picture).reshape(3, 32, 64)
    assert (image[2, :15, 33:] == 1).all() and image.sum() == pytest.approx(16 * 32, rel=0.01)


@pytest.mark.parametrize(
    ("shape", "image"), [((7, 7, 3), (3, 7, 7)), ((3, 5, 5), (3, 5, 5)), ((6, 20), (1, 3, 10))]
)
def test_a_small_array_is_an_image_only_on_request(shape, image):
    space, numbers = spaces.Box(0, 999, shape), np.arange(np.prod(shape)).reshape(shape)
    assert Observations(space, "a").flatten(numbers).tolist() == numbers.ravel().tolist()
    assert Observations(space, "a", image_size=10).layout.shapes == {"image": image}


def test_frames_stack_within_each_part_from_the_oldest_on():
    space = spaces.Dict(camera=spaces.Box(0, 9, (1, 2)), speed=spaces.Box(0, 9, (1,)))
    codec = Observations(space, "a", image_size=8, frames=3)
    assert codec.layout.shapes == {"image": (3, 1, 2), "observation": (3,)}
    first = codec.flatten({"camera": [[1, 2]], "speed": [3]})
    assert first.tolist() == [1, 2, 1, 2, 1, 2, 3, 3, 3]
    second = codec.flatten({"camera": [[4, 5]], "speed": [6]}, first)
    assert second.tolist() == [1, 2, 1, 2, 4, 5, 3, 3, 6]


def test_no_frame_outlives_its_episode():
    env = make("gym:CartPole-v1", frame_stack=2, step_limit=2)
    start = env.reset()["agents"].observation[0, 0]
    first, last = (env.step({"agents": torch.ones(1, 1, dtype=torch.long)}) for _ in range(2))
    moved, fresh = (step.views["agents"].observation[0, 0] for step in (first, last))
    assert moved[:4].equal(start[4:]) and not moved[4:].equal(start[4:])
    assert last.reached["agents"].observation[0, 0, :4].equal(moved[4:])
    assert fresh[:4].equal(fresh[4:])
