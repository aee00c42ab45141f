"""`scenario.min_robots`: teams whose size changes from episode to episode."""

import pytest
import torch
from torch.testing import assert_close

from swarm import UsageError, episode_seeds
from swarm.experiments import evaluate
from swarm.scenarios import make, points, robots

SCENARIOS = robots.SCENARIOS | points.SCENARIOS


def test_each_size_in_the_range_is_as_likely_and_a_restart_draws_anew():
    env = make("aggregation", 2000, robots=7, min_robots=3, horizon=1)
    before = env.reset()["robots"].alive.sum(1)
    assert_close(before.bincount()[3:] / 2000, torch.full((5,), 0.2), atol=0.03, rtol=0)
    step = env.step({"robots": torch.zeros(2000, 7, 3)})
    assert step.reached["robots"].alive.sum(1).equal(before)
    assert (step.views["robots"].alive.sum(1) != before).float().mean() > 0.7


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_absent_stay_out_and_are_paid_their_teammates_mean(name):
    env = make(name, 16, min_robots=2, **{SCENARIOS[name].size_option: 6})
    team = env.stage.teams[0]
    present = env.reset(episode_seeds(16, 0), restart=False)[team].alive
    assert not present.all()
    for _ in range(3):
        step = env.step(
            {n: torch.ones(16, s.agents, max(s.commands)) for n, s in env.teams.items()}
        )
        assert step.views[team].alive.equal(present)
        rewards = step.rewards[team]
        assert_close(rewards.mean(1), (rewards * present).sum(1) / present.sum(1))


@pytest.mark.parametrize(
    ("name", "size", "fewest"),
    [
        ("aggregation", 10, 5),
        ("foraging", 4, 2),
        ("transport", 5, 3),
        ("trap", 3, 1),
        ("path_formation", 20, 10),
    ],
)
def test_scripted_teams_still_succeed(name, size, fewest):
    options = {"scenario": {"robots": size, "min_robots": fewest}}
    assert evaluate(name, "scripted", episodes=32, options=options)["success"] > 0.85


def test_shaping_pays_nothing_for_standing_still():
    env = make("aggregation", 8, min_robots=4, arena=5)
    assert not env.step({"robots": torch.zeros(8, 10, 3)}).rewards["robots"].any()


def test_both_engines_draw_the_same_team_and_scouts_always_play():
    envs = (make("transport", 8, engine=e, scouts=2, min_robots=1) for e in ("batched", "pymunk"))
    one, other = (env.step({"robots": torch.zeros(8, 6, 2)}).views["robots"].alive for env in envs)
    assert one.equal(other) and one[:, 4:].all() and not one.all()


def test_a_range_past_the_team_is_refused():
    with pytest.raises(UsageError, match="min_robots is 11, but there are only 10"):
        make("aggregation", min_robots=11)
