"""Scenarios in the hands of other libraries."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

from swarm import UsageError
from swarm.core.noise import episode_seeds
from swarm.rollout.match import Match
from swarm.scenarios import make, vector_env
from swarm.scenarios.catalog import SCENARIOS, Task, named_policies

EXAMPLES = Path(__file__).parents[2] / "examples" / "elsewhere"


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_scenario_is_a_vector_env(name):
    env = vector_env(name, 3, horizon=4)
    observations, _ = env.reset(seed=0)
    env.action_space.seed(0)
    ended = np.zeros(env.num_envs, bool)
    for _ in range(4):
        assert env.observation_space.contains(observations)
        observations, rewards, terminated, truncated, _ = env.step(env.action_space.sample())
        assert rewards.shape == terminated.shape == truncated.shape == (3 * env.agents,)
        ended |= terminated | truncated
    assert ended.all()


def test_its_rows_are_the_agents_of_the_batch_and_an_ending_keeps_its_observation():
    env, batch = vector_env("spread", 4, horizon=2), make("spread", 4, seed=5, horizon=2)
    observations, _ = env.reset(seed=5)
    assert observations.tolist() == batch.reset()["agents"].observation.flatten(0, 1).tolist()
    for _ in range(2):
        actions = env.action_space.sample()
        observations, rewards, _, truncated, info = env.step(actions)
        step = batch.step({"agents": torch.tensor(actions).view(4, 3, -1)})
        assert rewards.tolist() == step.rewards["agents"].flatten().tolist()
    assert truncated.all() and info["_final_obs"].all()
    assert info["final_obs"].tolist() == step.reached["agents"].observation.flatten(0, 1).tolist()
    assert observations.tolist() == step.views["agents"].observation.flatten(0, 1).tolist()
    assert info["final_info"]["covered"][::3].tolist() == step.metrics["covered"].tolist()
    assert env.reset()[0].tolist() != env.reset(seed=5)[0].tolist()


def test_gymnasiums_wrappers_report_the_returns_that_we_do_against_a_scripted_team():
    class Still:
        def act(self, view, memory, rng):
            return torch.zeros(4, 3, 2), None

    task = Task("predator_prey", {"horizon": 6})
    match = Match(task, "predators", {"prey": named_policies(task(), "prey")["scripted"]})
    expected = match.play(Still(), episode_seeds(4, 1, "worlds")).returns.flatten().tolist()
    env = DictInfoToList(RecordEpisodeStatistics(vector_env("predator_prey", 4, horizon=6)))
    env.reset(seed=1)
    infos = [env.step(np.zeros((12, 2), np.float32))[-1] for _ in range(6)][-1]
    assert [info["episode"]["r"] for info in infos] == pytest.approx(expected, abs=1e-5)


def test_a_choice_that_an_agent_lacks_is_masked_and_becomes_its_first():
    envs = [vector_env("speaker_listener", continuous_actions=False) for _ in range(2)]
    masks = [env.reset(seed=0)[1]["action_mask"].tolist() for env in envs]
    assert masks[0] == [[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]]
    assert (envs[0].step([4, 2])[0] == envs[1].step([0, 2])[0]).all()
    for actions, cause in (([5, 0], "Discrete"), ([0], "shape"), ([0.5, 0], "Discrete")):
        with pytest.raises(UsageError, match=cause):
            envs[0].step(actions)


def test_stable_baselines_runs_through_supersuit():
    before, after = runpy.run_path(str(EXAMPLES / "with_sb3.py"))["main"](steps=1)
    assert -30 < before < -18 and after != before  # a random team gets about -27


@pytest.mark.slow
def test_stable_baselines_learns():
    before, after = runpy.run_path(str(EXAMPLES / "with_sb3.py"))["main"]()
    assert before < -21 and after > -19


def test_torchrl_wraps_a_scenario():
    rollout = runpy.run_path(str(EXAMPLES / "with_torchrl.py"))["main"](steps=5)
    assert rollout["next", "predator", "reward"].shape == (5, 3, 1)
    assert rollout["prey", "observation"].std(0).any()
