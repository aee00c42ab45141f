"""Novelty search, and the trap that it is for."""

import pytest
import torch

from swarm.learners.es.ns_es import RewardWeight, novelty


def test_novelty_is_the_mean_distance_to_the_nearest():
    archive = torch.tensor([[0.0, 0.0], [3.0, 4.0], [6.0, 8.0], [90.0, 0.0]])
    behaviours = torch.tensor([[0.0, 0.0], [9.0, 12.0]])
    assert novelty(behaviours, archive, nearest=2).tolist() == [2.5, 7.5]
    assert novelty(behaviours, archive[:1], nearest=10).tolist() == [0, 15]


def test_the_rewards_weight_falls_in_a_stall_and_rises_on_a_new_best():
    reward_weight, weights = RewardWeight(1.0, shift=0.25, patience=2), []
    for new_best in [True, False, False, False, False, False, True, False]:
        reward_weight.update(new_best)
        weights.append(reward_weight.weight)
    assert weights == [1, 1, 0.75, 0.75, 0.5, 0.5, 0.75, 0.75]


@pytest.mark.parametrize(("name", "weight"), [("ns-es", 0), ("nsr-es", 0.5), ("nsra-es", 1)])
def test_each_generation_adds_a_behaviour(training, name, weight):
    run = training("trap", name, {"scenario.horizon": 5}, population=8).improve(3)
    assert run.learner.archive.shape == (4, 3)  # the centroid and the spread
    assert run.side.report["reward_weight"] == weight


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "escapes"),
    [
        ("nsra-es", {}, True),
        ("openai-es", {}, False),
        ("openai-es", {"episodes": 1, "normalise": False, "sigma": 0.3, "lr": 0.1}, False),
    ],
)
def test_only_novelty_escapes_the_trap(training, name, options, escapes):
    """`openai-es` runs with its own defaults, and with those of `nsra-es`."""
    runs = (training("trap", name, seed=seed, **options).train(6e6) for seed in range(5))
    successes = [run.figures()["success"] for run in runs]
    print(name, options, successes)
    escaped = sum(success > 0.5 for success in successes)
    assert escaped > len(successes) / 2 if escapes else escaped == 0
