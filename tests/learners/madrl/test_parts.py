import math
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from swarm.core.env import TeamSpec
from swarm.core.noise import Noise, generator
from swarm.learners.madrl.parts.critics import teammates
from swarm.learners.madrl.parts.distributions import Categorical, Squashed
from swarm.learners.madrl.parts.exploration import boltzmann, draw, epsilon_greedy
from swarm.learners.madrl.parts.mixers import Monotonic, Sum
from swarm.learners.madrl.parts.monotonic import mix
from swarm.learners.madrl.parts.relaxations import GumbelSoftmax
from swarm.learners.madrl.parts.returns import lambda_returns

SPEC = TeamSpec("team", ("a", "b", "b"), (1, 2, 2), (3, 3, 3), 4, 5)
WORLDS = 20_000
LUCK = Noise(torch.arange(WORLDS), torch.zeros(WORLDS, dtype=torch.int64))
LOGITS = torch.tensor([0.0, 50, math.log(3)]).expand(WORLDS, 1, 3)
LEGAL = torch.tensor([True, False, True]).expand(WORLDS, 1, 3)


def returns(trace, discount=(0.5, 0.5, 0.5), cut=(False, False, False)):
    reward, following = torch.tensor([1.0, 2, 4]), torch.tensor([10.0, 20, 40])
    return lambda_returns(reward, torch.tensor(discount), following, torch.tensor(cut), trace)


def shares(choices):
    return (choices.flatten().bincount(minlength=3) / WORLDS).tolist()


def test_td_lambda_by_hand():
    # 4 + 40 / 2 = 24; 2 + (15 + 6) / 2 = 12.5; 1 + (7.5 + 3.125) / 2 = 6.3125
    assert returns(0.25).tolist() == [6.3125, 12.5, 24]


def test_td_lambda_reduces_to_one_step_and_to_whole_returns():
    assert returns(0).tolist() == [6, 12, 24]
    assert returns(1).tolist() == [8, 14, 24]


def test_an_ending_stops_a_return_and_a_time_limit_only_its_trace():
    assert returns(1, discount=(0.5, 0, 0.5)).tolist() == [2, 2, 24]
    assert returns(1, cut=(False, True, False)).tolist() == [7, 12, 24]


def test_gae_by_hand():
    # With the values 3, 10, 20 the TD errors are 3, 2, 4, and gamma x lambda is 1/8.
    advantages = returns(0.25) - torch.tensor([3, 10, 20])
    assert advantages.tolist() == [3 + 2 / 8 + 4 / 64, 2 + 4 / 8, 4]


def test_the_mixers_by_hand():
    view = SimpleNamespace(alive=torch.tensor([[True, True, False]]), state=torch.ones(1, 5))
    values, mixer = torch.tensor([[[3.0], [6], [torch.nan]]]), Monotonic(SPEC, width=1)
    weights = torch.zeros_like(mixer.initial(generator()))
    weights[-6:] = torch.tensor([-3.0, 0, 100, -1, -4, -5])  # W1, b1, w2, b2, whatever the state
    assert mixer(weights, values, view).item() == 3 * ((2 * 3 + 1 * 6) / 3 - 1) - 5
    assert Sum()(torch.empty(0), values, view).item() == 9


def test_the_mixing_kernels_are_the_formula_and_its_gradient():
    luck = generator("mix")
    terms = torch.randn(2, 5, 3 * 4 + 4 + 4 + 1, generator=luck, requires_grad=True)
    values = torch.randn(2, 5, 3, 2, generator=luck, requires_grad=True)
    first, first_bias, second, second_bias = terms[..., None, :].split([12, 4, 4, 1], -1)
    hidden = torch.nn.functional.elu(
        values.mT @ (1 + first).abs().view(2, 5, 3, 4) / 3 + first_bias
    )
    expected = ((hidden * (1 + second).abs()).mean(-1, keepdim=True) + second_bias).mT
    found, upstream = mix(terms, values), torch.randn(expected.shape, generator=luck)
    torch.testing.assert_close(found, expected)
    slopes = (torch.autograd.grad(total, (terms, values), upstream) for total in (found, expected))
    torch.testing.assert_close(*slopes)


def test_no_agents_value_lowers_the_teams_by_rising():
    mixer, luck = Monotonic(SPEC), generator("mixer")
    weights = torch.randn(len(mixer.initial(luck)), generator=luck)
    values = (5 * torch.randn(500, 3, 1, generator=luck)).requires_grad_()
    view = SimpleNamespace(
        alive=values[..., 0].isfinite(), state=torch.randn(500, 5, generator=luck)
    )
    mixer(weights, values, view).sum().backward()
    assert values.grad.min() >= 0 and values.grad.median() > 0


def test_exploration_keeps_to_legal_choices_in_the_right_shares():
    for choices, expected in [
        (Categorical().sample(None, LOGITS, LEGAL, LUCK), [0.25, 0, 0.75]),
        (draw(epsilon_greedy(LOGITS, LEGAL, 0.2), LUCK), [0.1, 0, 0.9]),
        (draw(boltzmann(LOGITS, LEGAL, 0.5), LUCK), [0.1, 0, 0.9]),
        (
            GumbelSoftmax(SPEC).explore(LOGITS, SimpleNamespace(legal=LEGAL), 0.5, LUCK),
            [0.375, 0, 0.625],
        ),
        (GumbelSoftmax(SPEC).resample(LOGITS, LEGAL, generator())[0].argmax(-1), [0.25, 0, 0.75]),
    ]:
        assert shares(choices) == pytest.approx(expected, abs=0.01) and shares(choices)[1] == 0


def test_categorical_likelihood_and_entropy_by_hand():
    likelihood, entropy = Categorical().judge(None, LOGITS[:1], LEGAL[:1], torch.tensor([[2]]))
    assert likelihood.item() == pytest.approx(math.log(0.75))
    assert entropy.item() == pytest.approx(-0.25 * math.log(0.25) - 0.75 * math.log(0.75))


def test_squashed_ratios_are_those_of_torch_and_ignore_padding():
    def ours_and_torchs(mean, deviation):
        squashed, normal = Squashed(SPEC, deviation), torch.distributions.Normal(mean, deviation)
        theirs = torch.distributions.TransformedDistribution(
            normal, torch.distributions.TanhTransform()
        )
        real = torch.tensor([[1, 0], [1, 1], [1, 1]])
        ours, _ = squashed.judge(squashed.initial(), mean, None, squashed.point(action))
        return torch.stack([ours, (theirs.log_prob(action) * real).sum(-1)])

    action, old, new = torch.randn(3, 3, 2, generator=generator()).tanh()
    assert_close(*(ours_and_torchs(new, 0.5) - ours_and_torchs(old, 0.8)))


def test_teammates_are_everyone_else():
    assert teammates(torch.tensor([[1], [2], [3]])).tolist() == [[2, 3], [3, 1], [1, 2]]
    assert teammates(torch.ones(4, 1, 5)).shape == (4, 1, 0)
