import math

import pytest
import torch

from swarm.scenarios import make


def duel(gap, defender_heading, attacker_heading, x=0.0):
    """One flyer a side, the attacker `gap` to the east."""
    env = make("combat", defenders=1, attackers=1, reward="sparse")
    world = env.world.put("defenders", torch.tensor([x, 0.0]), defender_heading)
    world = world.put("attackers", torch.tensor([x + gap, 0.0]), attacker_heading)
    return env.scenario.resolve(world, world)


@pytest.mark.parametrize(
    ("gap", "headings", "flying"),
    [
        (0.5, (0, math.pi), [True, True]),
        (0.4, (0, math.pi), [True, False]),
        (0.2, (0, math.pi), [False, False]),
        (0.2, (math.pi, math.pi), [False, True]),
        (0.2, (0.5, 0), [True, True]),
    ],
)
def test_a_flyer_knocks_out_an_enemy_in_range_and_ahead(gap, headings, flying):
    assert duel(gap, *headings).world.active[0, :2].tolist() == flying


def test_an_attacker_on_the_base_wins():
    outcome = duel(1.0, math.pi, 0.0, x=-2.3)
    assert outcome.terminated and outcome.metrics["attackers.success"]
    assert not outcome.metrics["success"]
    assert outcome.rewards["attackers"] == 5 == -outcome.rewards["defenders"]


def test_the_scripted_attackers_beat_random_ones_to_the_base(play):
    scripted, random = (
        play("combat", policy, team="attackers", defenders=1) for policy in ("scripted", "random")
    )
    assert scripted.metrics["success"].mean() >= 0.5  # the interceptor is the better script
    assert random.metrics["success"].mean() <= 0.1
