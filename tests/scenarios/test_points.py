"""Rendezvous and pursuit-evasion, against their definitions."""

import math

import pytest
import torch
from torch.testing import assert_close

from swarm import generator
from swarm.experiments import evaluate, train
from swarm.scenarios import make


def placed(name, places, evader=None, **options):
    env = make(name, robots=len(places), **options)
    world = env.world.put(env.stage.teams[0], torch.tensor(places))
    env.world = world.put("evader", evader) if evader else world
    return env


def test_a_unicycle_has_the_papers_speeds_and_meets_walls_or_wraps():
    for torus, x in ((False, 50.0), (True, -49.5)):
        env = placed("rendezvous", [[0.0, 0.0], [49.5, 0.0]], torus=torus)
        env.step({"agents": torch.tensor([[[-0.5, 1.0], [1.0, 0.0]]])})
        assert_close(env.world.pose[0], torch.tensor([[-0.5, 0, 0.1 * math.pi], [x, 0, 0]]))


@pytest.mark.parametrize("reach", [40.0, 141.43])
def test_the_reward_of_rendezvous(reach):
    env, commands = make("rendezvous", reach=reach), torch.rand(1, 20, 2, generator=generator(0))
    step = env.step({"agents": commands})
    gaps = torch.pdist(env.world.position("agents")[0])
    expected = -gaps.clamp_max(reach).mean() / reach - 0.001 * commands.square().mean()
    assert_close(step.rewards["agents"][0], expected.expand(20))
    assert_close(step.metrics["distance"][0], gaps.mean())


def test_the_radio_reaches_round_the_torus():
    env = placed(
        "rendezvous", [[-48.0, 0.0], [48.0, 0.0], [-38.0, 0.0], [0.0, 45.0]], torus=True, reach=12
    )
    heard = env.scenario.neighbours(env.world, "agents")[0, :, :2]
    assert heard.tolist() == [[1, 2], [0, -1], [0, -1], [-1, -1]]


@pytest.mark.parametrize(
    ("pursuers", "course"),
    [
        ([[-25.0, 0.0], [30.0, 30.0]], (0.0, 0.0)),  # it sees none
        ([[-10.0, 0.0], [30.0, 30.0]], (1.0, 0.0)),
        # The shared edge runs from (-5, 6) to (-5, -50), and its middle is at (5, -22) from p.
        ([[-10.0, 0.0], [0.0, 12.0]], (5 / math.hypot(5, 22), -22 / math.hypot(5, 22))),
    ],
)
def test_the_evader_runs_for_the_open_side_of_its_cell(pursuers, course):
    env = placed("pursuit_evasion", pursuers, evader=(0.0, 0.0))
    step = env.step({"pursuers": torch.zeros(1, 2, 2)})
    place = env.world.position("evader")[0, 0]
    assert_close(place, 2 * torch.tensor(course))
    gap = (torch.tensor(pursuers) - place).norm(dim=1).min()
    assert_close(step.rewards["pursuers"][0, 0], -gap.clamp_max(20) / 20)


def test_a_capture_ends_the_episode():
    env = placed("pursuit_evasion", [[-1.5, 0.0], [2.5, 0.0]], evader=(0.0, 0.0))
    step = env.step({"pursuers": torch.zeros(1, 2, 2)})
    assert step.terminated.item() and step.metrics["success"].item() == 1


def test_the_classical_controllers_work():
    assert evaluate("rendezvous", "scripted", episodes=8)["distance"] < 0.5
    assert evaluate("rendezvous", "random", episodes=8)["distance"] > 40
    scripted, chase, random = (
        evaluate("pursuit_evasion", name, episodes=64, options={"scenario.robots": 20})
        for name in ("scripted", "chase", "random")
    )
    assert scripted["success"] > 0.3 > 0.1 > random["success"]
    assert scripted["return"] > chase["return"] > random["return"]


@pytest.mark.slow
def test_a_mean_embedding_trained_with_20_agents_gathers_100():
    """Concatenated neighbours cannot even be tried with 100. The control sees nobody."""
    learner = {
        "encoder": "mean",
        "population": 64,
        "episodes": 1,
        "first_horizon": 128,
        "doubling": 1000,
    }
    options = {"learner": learner, "episodes": 2, "scenario.horizon": 128}
    run = train("rendezvous", "openai-es", steps="400k", options=options, progress=False)

    def score(episodes, **scenario):
        scenario = {"horizon": 1024} | scenario
        return evaluate(run, episodes=episodes, options={"scenario": scenario})["score"]

    assert score(16) >= 0.9
    assert score(2, robots=100) >= 0.8
    deaf = train(
        "rendezvous",
        "openai-es",
        steps="400k",
        options=options | {"scenario.reach": 1e-3},
        progress=False,
    )
    assert evaluate(deaf, episodes=16)["distance"] > 20
