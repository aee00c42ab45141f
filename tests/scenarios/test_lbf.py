"""The batched `lbf` against the lbforaging package."""

import gymnasium
import lbforaging  # noqa: F401  # it registers its tasks
import numpy as np
import pytest
import torch

from swarm.core.noise import Noise
from swarm.experiments import evaluate, train
from swarm.scenarios import make
from swarm.scenarios.catalog import named_policies

PAIRS = {
    "Foraging-8x8-2p-2f-coop-v3": {},
    "Foraging-2s-8x8-2p-2f-coop-v3": {"sight": 2},
    "Foraging-2s-10x10-5p-4f-v3": {"sight": 2, "size": 10, "agents": 5, "food": 4, "coop": False},
    "Foraging-5x5-4p-3f-v3": {"size": 5, "agents": 4, "food": 3, "coop": False},
}


def copy_start(extras, theirs):
    theirs.field[:] = 0
    for (row, column), level in zip(extras["food_cells"][0], extras["food_levels"][0], strict=True):
        theirs.field[row, column] += int(level)
    for index, player in enumerate(theirs.players):
        player.position = tuple(extras["agent_cells"][0, index].tolist())
        player.level = int(extras["agent_levels"][0, index])
    theirs._food_spawned = theirs.field.sum()
    theirs._gen_valid_moves()


@pytest.mark.parametrize("name", PAIRS)
def test_every_step_matches_lbforaging(name):
    ours, theirs = make("lbf", common_reward="none", **PAIRS[name]), gymnasium.make(name).unwrapped
    scripted, rng, paid = named_policies(ours, "agents")["scripted"], np.random.default_rng(0), 0
    for episode in range(8):
        view, over = ours.reset(torch.tensor([episode]), restart=False)["agents"], False
        theirs.reset(seed=0)
        copy_start(ours.world.extras, theirs)
        assert view.observation[0].tolist() == np.array(theirs._make_gym_obs()).tolist()
        while not over:
            choice = scripted.act(view, None, Noise(view.seed, view.step))[0][0].numpy()
            choice = np.where(
                rng.random(len(choice)) < 0.4, rng.integers(6, size=len(choice)), choice
            )
            step = ours.step({"agents": torch.tensor(choice)[None]})
            observations, rewards, over, _, _ = theirs.step(choice.tolist())
            view, paid = step.reached["agents"], paid + sum(rewards)
            assert view.observation[0].tolist() == np.array(observations).tolist()
            assert step.rewards["agents"][0].tolist() == pytest.approx(rewards)
            assert bool(step.terminated | step.truncated) == over
    assert paid > 2


@pytest.mark.parametrize("name", PAIRS)
def test_episodes_start_as_they_do_in_lbforaging(name):
    """Each number of the first observations has the same mean, within four standard errors."""
    ours = make("lbf", 4000, **PAIRS[name]).reset()["agents"].observation.numpy()
    env = gymnasium.make(name).unwrapped
    theirs = np.array([env.reset(seed=seed)[0] for seed in range(150 if "5x5" in name else 600)])
    error = ours.std(0) * np.sqrt(1 / len(ours) + 1 / len(theirs))
    assert (abs(ours.mean(0) - theirs.mean(0)) <= 4 * error + 1e-6).all()


def test_the_common_reward_of_a_cleared_grid_is_one():
    result = evaluate("lbf", "scripted", episodes=200)
    assert result["success"] > 0.95 and result["success"] <= result["return"] <= 1
    assert evaluate("lbf", "random", episodes=200)["return"] < 0.02


@pytest.mark.slow
@pytest.mark.parametrize(("lr", "learns"), [(6e-3, True), (1e-9, False)])
def test_a_team_trained_here_scores_on_lbforaging(tmp_path, lr, learns):
    run = train("lbf", "mappo", steps="1M", out=tmp_path / "run", options={"learner.lr": lr})
    original = "gym:lbforaging:Foraging-8x8-2p-2f-coop-v3"
    result = evaluate(original, run, episodes=200, options={"scenario.common_reward": "sum"})
    assert (result["return"] > 0.9) == learns
