import math

import pytest
import torch

from swarm.physics.geometry import direction, in_frame
from swarm.scenarios import make
from swarm.sensors.neighbours import nearest


def success(episodes):
    return episodes.metrics["success"].mean()


def test_only_teamwork_catches_the_prey(play):
    assert success(play("predator_prey", episodes=300)) >= 0.9
    assert success(play("predator_prey", "chase", 300)) <= 0.5
    assert success(play("predator_prey", "random", 300)) <= 0.1
    assert success(play("predator_prey", predators=1)) <= 0.1


def test_one_chaser_reaches_chen_and_gaos_prey(play):
    assert success(play("predator_prey", predators=1, evasion="chen-gao", horizon=200)) >= 0.9


def test_the_scripted_prey_outlives_a_random_one(play):
    fleeing, random = (play("predator_prey", p, team="prey") for p in ("scripted", "random"))
    assert fleeing.steps.float().mean() > 1.5 * random.steps.float().mean()
    assert torch.equal(fleeing.metrics["success"].bool(), fleeing.returns[:, 0] > 0)


def test_the_danger_map_is_chen_and_gaos():
    env = make("predator_prey", 4, obstacles=1)
    points = 1.8 * env.world.noise.uniform("points", 50, 2) - 0.9
    near = torch.cdist(points, env.world.position("predators"))
    rim = (torch.cdist(points, env.world.position("obstacle")) - 0.12).clamp_min(0)
    walls = torch.cat([1 - points, 1 + points, rim], -1)
    expected = (0.1 / (2 * math.pi * 0.25**2) * (-(near**2) / (2 * 0.25**2)).exp()).sum(-1)
    expected += (1 / (2 * math.pi * 0.2) * (-(walls**2) / (2 * 0.2**2)).exp()).sum(-1)
    torch.testing.assert_close(env.scenario.field(env.world, points), expected, rtol=0, atol=5e-5)


@pytest.mark.parametrize("options", [{"predators": 6, "prey": 3}, {"predators": 1, "prey": 2}])
def test_observations_agree_with_the_sensors(options):
    env = make("predator_prey", 16, obstacles=3, **options)
    world = env.world.remove("prey", torch.arange(options["prey"]) == 0)
    seen, heading = env.scenario.observe(world), world.heading("predators")

    def readings(team, kind, k):
        return nearest(world, team, kind, k).reading.flatten(2)

    its_heading = world.heading("prey").gather(1, nearest(world, "predators", "prey").index[..., 0])
    expected = [
        readings("predators", "prey", 1),
        readings("predators", "predators", 2),
        direction(its_heading - heading),
        in_frame(-world.position("predators"), heading),
        readings("predators", "obstacle", 2),
    ]
    torch.testing.assert_close(seen["predators"], torch.cat(expected, -1))
    torch.testing.assert_close(seen["prey"][:, 1:, :9], readings("prey", "predators", 3)[:, 1:])


def test_a_caught_prey_leaves_and_the_last_one_ends_the_episode():
    env = make("predator_prey", prey=2, reward="sparse")
    world = env.world.put("predators", torch.tensor([[0.0, 0.0], [0.5, 0.5], [-0.5, 0.5]]))
    world = world.put("prey", torch.tensor([[0.11, 0.0], [0.0, -0.5]]))
    first = env.scenario.resolve(world, world)
    assert first.world.present("prey").tolist() == [[False, True]]
    assert first.rewards["predators"].tolist() == [[10, 10, 10]]
    assert first.rewards["prey"].tolist() == [[-10, 0]]
    assert not first.terminated
    world = first.world.put("predators", torch.tensor([[0.0, -0.39], [0.5, 0.5], [0.11, 0.1]]))
    second = env.scenario.resolve(world, world)
    assert second.terminated
    assert second.rewards["predators"].tolist() == [[10, 10, 10]]
    assert second.metrics["caught"] == 2


def test_chen_and_gaos_inputs_and_fitness():
    env = make("predator_prey", predators=2, inputs="chen-gao", reward="chen-gao", horizon=2)
    world = env.world.put("predators", torch.tensor([[0.0, 0.0], [0.0, 0.3]]))
    env.world = world.put("prey", torch.tensor([0.4, 0.0]))
    expected = [[1 / 2.4, 0.4, 0.0], [-1 / 2.4, 0.5, -math.atan2(3, 4)]]
    torch.testing.assert_close(env.views()["predators"].observation[0], torch.tensor(expected))
    still = {"predators": torch.zeros(1, 2, 2), "prey": torch.zeros(1, 1, 2)}
    assert not env.step(still).rewards["predators"].any()
    fitness = env.step(still).rewards["predators"]
    assert fitness[0].tolist() == pytest.approx([(1 / 0.4 + 1 / 0.5) / 2 + 0.3] * 2)
