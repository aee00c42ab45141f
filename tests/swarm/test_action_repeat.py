"""`scenario.action_repeat` against as many single steps."""

import pytest
import torch
from torch.testing import assert_close

from swarm import Arena, episode_seeds, generator
from swarm.backend.accelerate import plain_torch
from swarm.core.policy import Random
from swarm.experiments import train
from swarm.experiments.runs.folder import Run
from swarm.rollout.match import Match
from swarm.scenarios import make, robots
from swarm.scenarios.catalog import Task


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        *((name, "batched") for name in robots.SCENARIOS),
        ("epuck_xor", "batched"),
        ("epuck_xor", "pymunk"),
    ],
)
@pytest.mark.parametrize("discrete", [False, True])
def test_a_held_action_is_that_action_taken_again(name, engine, discrete):
    held, single = (make(name, 3, engine=engine, horizon=7, action_repeat=k) for k in (3, 1))
    for env in (held, single):
        env.reset(restart=False)
    rng = generator(0)
    for steps in (3, 3, 1):  # the last is cut by the horizon
        actions = {
            team: torch.randint(spec.choices[0], (3, spec.agents), generator=rng)
            if discrete
            else 2 * torch.rand(3, spec.agents, spec.commands[0], generator=rng) - 1
            for team, spec in held.teams.items()
        }
        whole, parts = held.step(actions), [single.step(actions) for _ in range(steps)]
        assert_close(whole.rewards, {t: sum(part.rewards[t] for part in parts) for t in actions})
        assert_close(held.world.pose, single.world.pose)
        assert_close(whole.metrics, parts[-1].metrics)
        assert whole.truncated.equal(parts[-1].truncated)
    assert whole.truncated.all()


@pytest.mark.parametrize("engine", ["batched", "pymunk"])
def test_a_world_whose_episode_ends_takes_no_more_of_the_steps(engine):
    env = make("trap", 2, engine=engine, robots=1, action_repeat=5, reward="sparse")
    env.world = env.world.put("robots", torch.tensor([[[0.6, 0.0]], [[-0.8, 0.8]]]))
    step = env.step({"robots": torch.zeros(2, 1, 2)})
    assert step.reached["robots"].step.tolist() == [1, 5]
    assert step.terminated.tolist() == [True, False] and step.rewards["robots"].tolist() == [
        [1],
        [0],
    ]


@pytest.mark.parametrize("name", ["transport", "epuck_xor"])
def test_both_kinds_of_rollout_count_control_steps(name):
    def played():
        match = Match(Task(name, {"horizon": 10, "action_repeat": 4}), "robots", {})
        arena, policy = Arena(match, 0), Random(match.env.teams["robots"])
        rewards = arena.collect(policy, steps=4, worlds=2).steps.reward
        whole, cut = (match.play(policy, episode_seeds(2, 0), horizon=h) for h in (None, 5))
        assert (arena.steps, whole.steps.tolist(), cut.steps.tolist()) == (28, [10, 10], [8, 8])
        return rewards, whole.returns, cut.returns

    with plain_torch():
        expected = played()
    assert_close(played(), expected)


def test_a_budget_counts_control_steps(tmp_path):
    options = {"scenario.action_repeat": 5, "learner.worlds": 4, "episodes": 2}
    run = train("trap", "ippo", steps=1000, out=tmp_path / "run", options=options, progress=False)
    assert 1000 <= Run.open(run).metrics()[-1]["steps"] < 1000 + 4 * 16 * 5
    assert len(Run.open(run).metrics()) == 1 + 4  # the start, and each of its few updates
