import math
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from swarm.core.env import TeamSpec
from swarm.core.noise import Noise, generator
from swarm.learners.common.action_transforms import GumbelSoftmax
from swarm.learners.common.critics import teammates
from swarm.learners.common.distributions import Categorical, SquashedGaussian
from swarm.learners.common.exploration import boltzmann, draw, epsilon_greedy
from swarm.learners.losses import lambda_returns, ppo_clip_loss

SPEC = TeamSpec("team", ("a", "b", "b"), (1, 2, 2), (3, 3, 3), 4, 5)
WORLDS = 20_000
RNG = Noise(torch.arange(WORLDS), torch.zeros(WORLDS, dtype=torch.int64))
LOGITS = torch.tensor([0.0, 50, math.log(3)]).expand(WORLDS, 1, 3)
LEGAL = torch.tensor([True, False, True]).expand(WORLDS, 1, 3)


def returns(td_lambda, discount=(0.5, 0.5, 0.5), truncated=(False, False, False)):
    reward, next_value = torch.tensor([1.0, 2, 4]), torch.tensor([10.0, 20, 40])
    return lambda_returns(
        reward, torch.tensor(discount), next_value, torch.tensor(truncated), td_lambda
    )


def shares(choices):
    return (choices.flatten().bincount(minlength=3) / WORLDS).tolist()


def test_td_lambda_by_hand():
    # 4 + 40 / 2 = 24; 2 + (15 + 6) / 2 = 12.5; 1 + (7.5 + 3.125) / 2 = 6.3125
    assert returns(0.25).tolist() == [6.3125, 12.5, 24]


def test_td_lambda_reduces_to_one_step_and_to_whole_returns():
    assert returns(0).tolist() == [6, 12, 24]
    assert returns(1).tolist() == [8, 14, 24]


def test_an_ending_stops_a_return_and_a_time_limit_only_its_lookahead():
    assert returns(1, discount=(0.5, 0, 0.5)).tolist() == [2, 2, 24]
    assert returns(1, truncated=(False, True, False)).tolist() == [7, 12, 24]


def test_gae_by_hand():
    # With the values 3, 10, 20 the TD errors are 3, 2, 4, and gamma x lambda is 1/8.
    advantages = returns(0.25) - torch.tensor([3, 10, 20])
    assert advantages.tolist() == [3 + 2 / 8 + 4 / 64, 2 + 4 / 8, 4]


def test_exploration_keeps_to_legal_choices_in_the_right_shares():
    for choices, expected in [
        (Categorical().sample(None, LOGITS, LEGAL, RNG), [0.25, 0, 0.75]),
        (draw(epsilon_greedy(LOGITS, LEGAL, 0.2), RNG), [0.1, 0, 0.9]),
        (draw(boltzmann(LOGITS, LEGAL, 0.5), RNG), [0.1, 0, 0.9]),
        (
            GumbelSoftmax(SPEC).explore(LOGITS, SimpleNamespace(legal=LEGAL), 0.5, RNG),
            [0.375, 0, 0.625],
        ),
        (GumbelSoftmax(SPEC).rsample(LOGITS, LEGAL, generator())[0].argmax(-1), [0.25, 0, 0.75]),
    ]:
        assert shares(choices) == pytest.approx(expected, abs=0.01) and shares(choices)[1] == 0


def test_categorical_log_prob_and_entropy_by_hand():
    log_prob, entropy = Categorical().log_prob_and_entropy(
        None, LOGITS[:1], LEGAL[:1], torch.tensor([[2]])
    )
    assert log_prob.item() == pytest.approx(math.log(0.75))
    assert entropy.item() == pytest.approx(-0.25 * math.log(0.25) - 0.75 * math.log(0.75))


def test_squashed_ratios_are_those_of_torch_and_ignore_padding():
    def ours_and_torchs(mean, std):
        squashed, normal = SquashedGaussian(SPEC, std), torch.distributions.Normal(mean, std)
        theirs = torch.distributions.TransformedDistribution(
            normal, torch.distributions.TanhTransform()
        )
        real = torch.tensor([[1, 0], [1, 1], [1, 1]])
        ours, _ = squashed.log_prob_and_entropy(
            squashed.initial(), mean, None, squashed.unsquash(action)
        )
        return torch.stack([ours, (theirs.log_prob(action) * real).sum(-1)])

    action, old, new = torch.randn(3, 3, 2, generator=generator()).tanh()
    assert_close(*(ours_and_torchs(new, 0.5) - ours_and_torchs(old, 0.8)))


def test_teammates_are_everyone_else():
    assert teammates(torch.tensor([[1], [2], [3]])).tolist() == [[2, 3], [3, 1], [1, 2]]
    assert teammates(torch.ones(4, 1, 5)).shape == (4, 1, 0)


@pytest.mark.parametrize(
    ("ratio", "advantage", "loss", "gradient"),
    [
        (1.1, 2, -2.2, -2.2),
        (1.5, 2, -2.4, 0),  # a good action is already likely enough
        (0.5, 2, -1.0, -1.0),
        (0.5, -2, 1.6, 0),  # a bad one is already unlikely enough
        (1.5, -2, 3.0, 3.0),
    ],
)
def test_ppos_clip_by_hand(ratio, advantage, loss, gradient):
    log_prob = torch.tensor(math.log(0.4 * ratio), requires_grad=True)
    found = ppo_clip_loss(log_prob, torch.tensor(math.log(0.4)), torch.tensor(advantage), clip=0.2)
    found.backward()
    assert (found.item(), log_prob.grad.item()) == pytest.approx((loss, gradient))


@pytest.mark.parametrize("name", ["ippo", "mappo", "commnet"])
def test_the_clip_holds_a_policy_near_the_one_that_played(trial, name):
    def report(clip):
        options = {"rollout_length": 1, "worlds": 512, "epochs": 40, "minibatches": 1}
        return trial("climbing", name, clip=clip, hidden=(16,), **options).train(1).report

    tight, loose = report(0.1), report(10)
    assert tight["approx_kl"] < 0.05 and loose["approx_kl"] > 0.5
    assert tight["clip_fraction"] > 0.2 and loose["clip_fraction"] == 0
