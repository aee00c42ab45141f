from dataclasses import replace

import pytest
import torch

from swarm.core.errors import UsageError
from swarm.scenarios import make

HOME = torch.tensor([0.1, 0.0])


def drag(robots, **options):
    """How far the first item moves when `robots` robots grip it and drive east."""
    env = make("foraging", robots=2, **options)
    world = env.world.put("food", torch.tensor([-0.5, 0.6]))
    reach = 0.055 + env.stage.bodies[2].radius + 0.005
    env.world = world.put("robots", torch.tensor([[reach - 0.5, 0.6], [-reach - 0.5, 0.6]]))
    command = torch.tensor([[[1.0] * 3, [1.0] * 3 if robots == 2 else [0.0, 0.0, -1.0]]])
    for _ in range(10):
        env.step({"robots": command})
    return env.world.position("food")[0, 0, 0].item() + 0.5


def test_a_heavy_item_needs_two_robots():
    assert drag(1, food=1) > 0.3
    assert drag(1, food=0, heavy=1) < 0.005
    assert drag(2, food=0, heavy=1) > 0.1


def test_poison_in_the_nest_costs_and_spoils_success():
    env = make("foraging", food=1, poison=1, reward="sparse")
    clean = env.world.put("food", HOME)
    outcome = env.scenario.resolve(clean, clean)
    assert outcome.metrics["success"] and outcome.terminated
    assert outcome.rewards["robots"].tolist() == [[1] * 4]
    spoilt = clean.put("poison", -HOME)
    outcome = env.scenario.resolve(spoilt, spoilt)
    assert not outcome.metrics["success"]
    assert outcome.rewards["robots"].tolist() == [[-1] * 4]


def test_respawned_food_grows_away_from_the_nest_and_the_episode_goes_on(play):
    env = make("foraging", 32, food=1, respawn=True)
    world = env.world.put("food", HOME)
    outcome = env.scenario.resolve(world, world)
    assert not outcome.terminated.any()
    assert outcome.world.present("food").all()
    assert outcome.world.position("food").norm(dim=-1).min() > 0.4
    assert play("foraging", episodes=16, respawn=True).metrics["delivered"].mean() > 9


def test_robots_that_hold_one_item_share_one_trip():
    env = make("foraging")
    world = env.world.put("food", torch.cat([HOME[None], env.world.position("food")[0, 1:]]))
    grip = world.grip.clone()
    grip[0, :2] = env.stage.span("food").start
    after = env.scenario.resolve(world, replace(world, grip=grip)).world
    assert after.extras["trips"].tolist() == [[0.5, 0.5, 0, 0]]
    assert (after.grip == -1).all()


@pytest.mark.parametrize("options", [{"food": 0}, {"robots": 1, "heavy": 1}])
def test_a_task_that_cannot_be_done_is_refused(options):
    with pytest.raises(UsageError, match=r"scenario\.heavy"):
        make("foraging", **options)
