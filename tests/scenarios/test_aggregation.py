import math

import pytest
import torch

from swarm.scenarios import make
from swarm.scenarios.robots.aggregation import RADIUS

GAUCI = {"inputs": "line-of-sight", "robots": 20, "arena": 3.16, "dt": 0.1, "horizon": 3000}


def test_the_robots_have_the_published_inputs_and_outputs():
    sound, sight = (
        make("aggregation", inputs=i).teams["robots"] for i in ("sound", "line-of-sight")
    )
    assert (sound.observation_size, sound.commands[0]) == (8 + 4, 2 + 1)
    assert (sight.observation_size, sight.commands[0]) == (1, 2)


def test_metrics_of_a_row_and_a_straggler():
    env = make("aggregation", robots=4)
    world = env.world.put("robots", torch.tensor([[-0.28, 0], [-0.14, 0], [0.0, 0], [0.42, 0]]))
    metrics = env.scenario.resolve(world, world).metrics
    assert metrics["largest_cluster"] == 0.75
    assert not metrics["success"]
    expected = (0.28**2 + 0.14**2 + 0.42**2) / (4 * RADIUS**2)
    assert metrics["dispersion"].item() == pytest.approx(expected)


def test_the_scripted_robots_need_their_speakers(play):
    assert play("aggregation", hearing=0.05).metrics["success"].mean() <= 0.1


def test_alone_gaucis_robot_backs_round_the_published_circle():
    env = make("aggregation", 32, **GAUCI | {"robots": 2})
    env.world = env.world.put("robots", torch.tensor([[0.0, 0.0], [1.0, 1.0]]))
    blinded = env.scenario.policies("robots")["blinded"]
    for _ in range(round(math.pi / 0.753 / 0.1)):
        env.step({"robots": blinded.act(env.views()["robots"], None, None)[0]})
    x, y = env.world.position("robots")[:, 0].mean(0).tolist()
    assert math.hypot(x, y) == pytest.approx(2 * 0.1445, rel=0.02)


@pytest.mark.parametrize("engine", ["batched", pytest.param("pymunk", marks=pytest.mark.slow)])
def test_gaucis_controller_aggregates_unless_it_is_blinded(play, engine):
    seeing, blind = (
        play("aggregation", p, 10, engine=engine, **GAUCI) for p in ("gauci", "blinded")
    )
    assert seeing.metrics["largest_cluster"].mean() >= 0.9
    assert blind.metrics["largest_cluster"].mean() <= 0.3
