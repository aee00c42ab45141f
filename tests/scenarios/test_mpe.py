"""The batched MPE tasks against the mpe2 package."""

import importlib
from dataclasses import replace

import numpy as np
import pytest
import torch

from swarm import UsageError
from swarm.core.noise import episode_seeds
from swarm.rollout.match import Match
from swarm.scenarios import make
from swarm.scenarios.catalog import Task, named_policies

PAIRS = [
    ("spread", {}, "simple_spread_v4", {}),
    ("spread", {"agents": 5, "local_ratio": 0.2}, "simple_spread_v4", {"N": 5, "local_ratio": 0.2}),
    ("speaker_listener", {}, "simple_speaker_listener_v4", {}),
    ("tag", {}, "simple_tag_v4", {}),
    (
        "tag",
        {"adversaries": 5, "agents": 3, "obstacles": 0},
        "simple_tag_v4",
        {"num_adversaries": 5, "num_good": 3, "num_obstacles": 0},
    ),
]


def copy_state(ours, theirs):
    """Put mpe2's bodies exactly where ours are."""
    world, other = ours.world, theirs.unwrapped.world
    for index, entity in enumerate(other.entities):
        entity.state.p_pos = world.pose[0, index, :2].double().numpy()
        entity.state.p_vel = world.velocity[0, index, :2].double().numpy()
    if "goal" in world.extras:
        other.agents[0].goal_b = other.landmarks[int(world.extras["goal"])]


def assert_same_observations(views, theirs):
    rows = [row for view in views.values() for row in view.observation[0]]
    for agent, row in zip(theirs.possible_agents, rows, strict=True):
        expected = theirs.aec_env.observe(agent)
        np.testing.assert_allclose(row[: len(expected)], expected, atol=1e-4)
        assert not row[len(expected) :].any()


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize(("name", "options", "module", "their_options"), PAIRS)
def test_every_step_matches_mpe2(name, options, module, their_options, continuous):
    ours, rng = make(name, **options), np.random.default_rng(0)
    module = importlib.import_module(f"mpe2.{module}")
    theirs = module.parallel_env(continuous_actions=continuous, **their_options)
    for episode, crowding in enumerate([0.25, 1.0, 1.5]):  # many contacts; as usual; off the field
        theirs.reset(seed=0)
        ours.reset(torch.tensor([episode]))
        ours.world = replace(ours.world, pose=crowding * ours.world.pose)
        copy_state(ours, theirs)
        assert_same_observations(ours.views(), theirs)
        while theirs.agents:
            copy_state(ours, theirs)
            actions, flat = {}, []
            for team, spec in ours.teams.items():
                if continuous:
                    drawn = rng.uniform(-1, 1, (spec.agents, 5)).astype(np.float32)
                    flat += [(row[:n] + 1) / 2 for row, n in zip(drawn, spec.commands, strict=True)]
                else:
                    drawn = rng.integers(spec.choices)
                    flat += drawn.tolist()
                actions[team] = torch.from_numpy(drawn)[None]
            step = ours.step(actions)
            _, rewards, *_ = theirs.step(dict(zip(theirs.agents, flat, strict=True)))
            assert_same_observations(step.reached, theirs)
            ours_rewards = torch.cat(list(step.rewards.values()), 1)[0]
            np.testing.assert_allclose(ours_rewards, list(rewards.values()), atol=1e-4)
            assert step.truncated.item() == (not theirs.agents)
            assert not step.terminated.item()


def play(name, policy, team=None, against="scripted"):
    env = make(name)
    team = team or next(iter(env.teams))
    others = {other: named_policies(env, other)[against] for other in env.teams if other != team}
    policy = named_policies(env, team)[policy]
    episodes = Match(Task(name), team, others).play(policy, episode_seeds(2000, "test"))
    return episodes.returns.mean().item(), episodes.metrics["success"].mean().item()


@pytest.mark.parametrize(
    ("name", "policy", "low", "high"),
    [
        ("spread", "random", -28, -24),
        ("spread", "scripted", -8, -5),
        ("speaker_listener", "random", -42, -34),
        ("speaker_listener", "deaf", -17, -14),
        ("speaker_listener", "scripted", -8, -5),
    ],
)
def test_returns_are_the_known_ones(name, policy, low, high):
    mean, success = play(name, policy)
    assert low < mean < high
    assert success > 0.8 if policy == "scripted" else success < 0.1


@pytest.mark.parametrize("team", ["adversary", "agent"])
def test_scripted_tag_players_beat_random_ones(team):
    scripted, random = play("tag", "scripted", team), play("tag", "random", team)
    assert scripted[0] > random[0] + 5
    assert scripted[1] > random[1] + 0.2


def test_coincident_agents_stay_finite():
    env = make("spread")
    env.world = env.world.put("agents", torch.zeros(2))
    step = env.step({"agents": torch.tensor([[1, 2, 0]])})
    assert step.views["agents"].observation.isfinite().all()
    assert step.views["agents"].state.isfinite().all()


def test_they_take_no_engine():
    with pytest.raises(UsageError, match="no engine"):
        make("spread", engine="pymunk")
