from dataclasses import dataclass, replace

import pytest
import torch

from swarm import Arena, Body, Outcome, Scenario, Stage, UsageError
from swarm.core.batch import concatenate
from swarm.core.noise import episode_seeds, next_seeds
from swarm.rollout.match import Match
from swarm.simulation.simulation import Simulation


@dataclass(frozen=True)
class Walk(Scenario):
    """Paid its command plus a number fixed by the seed. It ends at x = 3, or after 5 steps."""

    horizon: int = 5

    def stage(self):
        return Stage((Body("walker", team="team"),))

    def spawn(self, world):
        return world.put("team", torch.zeros(2)).remember(draw=world.noise.uniform("draw", 1))

    def move(self, world):
        return world.put("team", world.position("team") + world.command)

    def observe(self, world):
        return {"team": world.position("team")}

    def resolve(self, before, after):
        reward = after.command[..., 0] + after.extras["draw"]
        return Outcome(after, {"team": reward}, after.position("team")[:, 0, 0] >= 3)


@dataclass(frozen=True)
class Steady:
    """Walks at the speed of its one weight, and counts its steps in its memory."""

    weights: torch.Tensor

    def with_weights(self, weights):
        return replace(self, weights=weights)

    def act(self, view, memory, rng):
        speeds = self.weights.flatten().repeat_interleave(len(view.seed) // self.weights.numel())
        action = speeds[:, None, None].expand(-1, 1, 2)
        return action, torch.ones_like(action) + (0 if memory is None else memory)


def arena():
    return Arena(Match(lambda: Simulation(Walk()), "team", {}), seed=0)


def test_a_time_limit_truncates_and_keeps_the_view_it_reached():
    steps = arena().collect(Steady(torch.tensor([0.5])), steps=6, worlds=1).steps[:, 0]
    assert steps.truncated.tolist() == [False] * 4 + [True, False]
    assert not steps.terminated.any()
    assert steps.reached.observation[4, 0, 0] == 2.5
    assert steps.view.observation[5, 0, 0] == 0
    assert steps.view.seed[5] != steps.view.seed[4]


def test_an_ending_terminates_and_wipes_the_memory():
    walk, policy = arena(), Steady(torch.ones(1))
    steps = walk.collect(policy, steps=4, worlds=2).steps[:, 0]
    assert steps.terminated.tolist() == [False, False, True, False]
    assert not steps.truncated.any()
    assert walk.collect(policy, steps=1, worlds=2).memory.unique().tolist() == [1]
    assert walk.steps == 10


def test_candidates_share_seeds_and_only_real_steps_count():
    walk, seeds = arena(), episode_seeds(400, "test")  # so many that each pair is a shard
    population = torch.tensor([[0.0], [1.0], [0.5], [0.0], [-1.0]])
    returns = walk.play(Steady(population[0]), population, seeds).returns[..., 0]
    draw = returns[0] / 5
    expected = torch.stack([5 * draw, 3 * draw + 3, 5 * draw + 2.5, 5 * draw, 5 * draw - 5])
    torch.testing.assert_close(returns, expected)
    assert draw.std() > 0.2
    assert walk.steps == 400 * (5 + 3 + 5 + 5 + 5)


def test_a_restored_arena_goes_on_as_the_original():
    original, restored, policy = arena(), arena(), Steady(torch.tensor([0.7]))
    original.collect(policy, steps=3, worlds=4)
    restored.load_state_dict(original.state_dict())
    ours, theirs = (walk.collect(policy, steps=9, worlds=4) for walk in (original, restored))
    assert torch.equal(ours.steps.reward, theirs.steps.reward)
    assert torch.equal(ours.memory, theirs.memory)


def test_a_used_env_equals_a_fresh_one_and_leaves_old_results_alone():
    def episode(env):
        env.reset(torch.tensor([7, 8]))
        return [env.step({"team": torch.full((2, 1, 2), 0.9)}).reached["team"] for _ in range(6)]

    used = Simulation(Walk(), worlds=3)
    first = episode(used)
    kept = concatenate(first).observation
    assert torch.equal(concatenate(episode(used)).seed, concatenate(first).seed)
    assert torch.equal(concatenate(first).observation, kept)
    assert torch.equal(concatenate(episode(Simulation(Walk()))).observation, kept)


def test_worlds_that_end_at_different_times_each_start_their_own_next_episode():
    env = Simulation(Walk(), worlds=3)
    seeds, speeds = env.reset()["team"].seed, torch.tensor([1.0, 0.8, 0.0])  # 3, 4 and 5 steps
    for _ in range(20):
        step = env.step({"team": speeds[:, None, None].expand(3, 1, 2)})
        ended, view = step.terminated | step.truncated, step.views["team"]
        seeds = next_seeds(seeds).where(ended, seeds)
        fresh = Simulation(Walk()).reset(seeds)["team"]
        assert torch.equal(view.seed, seeds)
        assert torch.equal(view.world.extras["draw"], fresh.world.extras["draw"])
        assert torch.equal(view.state[ended], fresh.state[ended])
        assert torch.equal(view.observation[~ended], step.reached["team"].observation[~ended])
        assert torch.equal(view.step == 0, ended)


@pytest.mark.parametrize("worlds", [0, -1, 2.5, 10**9])
def test_an_absurd_number_of_worlds_is_refused(worlds):
    with pytest.raises(UsageError, match="worlds must be from 1 to 10,000,000"):
        Simulation(Walk(), worlds=worlds)


@pytest.mark.parametrize(
    "actions",
    [
        {},
        {"team": torch.zeros(2, 1, 3)},
        {"team": torch.zeros(2, 1)},
        {"team": torch.tensor([[0], [9]])},
        {"team": torch.tensor([[0], [-1]])},
    ],
)
def test_wrong_actions_name_the_team(actions):
    with pytest.raises(UsageError, match="team"):
        Simulation(Walk(), worlds=2).step(actions)


def test_a_nan_action_names_its_team_and_agent():
    with pytest.raises(UsageError, match="agent 0 of team"):
        Simulation(Walk()).step({"team": torch.tensor([[[0, torch.nan]]])})
