"""VDN's and QMIX's mixers, and a user's own."""

import statistics

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from swarm import UsageError
from swarm.backend.accelerate import plain_torch
from swarm.core.noise import generator
from swarm.experiments import evaluate, train
from swarm.learners import QMixer, VDNMixer
from swarm.learners.common.mixers import FlatMixer
from swarm.learners.marl.qmix import PooledQMixer


def test_the_mixers_by_hand():
    q, state, mixer = torch.tensor([[3.0, 6, 0]]), torch.ones(1, 5), QMixer(3, 5, width=1)
    with torch.no_grad():
        mixer.hyper_out.weight.zero_()
        mixer.hyper_out.bias.copy_(torch.tensor([-3.0, 0, 100, -1, -4, -5]))  # W1, b1, w2, b2
    assert mixer(q, state).item() == pytest.approx(3 * ((2 * 3 + 1 * 6) / 3 - 1) - 5)
    assert VDNMixer()(q, state).item() == 9


def test_no_agents_value_lowers_the_teams_by_rising():
    rng = generator("mixer")
    mixer = FlatMixer(QMixer(3, 5), rng)
    weights = torch.randn(len(mixer.initial_weights), generator=rng)
    q = (5 * torch.randn(500, 3, 1, generator=rng)).requires_grad_()
    mixer(weights, q, torch.randn(500, 5, generator=rng)).sum().backward()
    assert q.grad.min() >= 0 and q.grad.median() > 0


@pytest.mark.parametrize(("skip", "gradient"), [(True, 1 / 3), (False, 0)])
def test_only_a_skip_connection_passes_a_gradient_to_very_negative_values(skip, gradient):
    for mixer, state in (QMixer(3, 6, skip=skip), 0.0), (PooledQMixer(1, skip=skip), 1.0):
        for parameter in mixer.parameters():
            nn.init.zeros_(parameter)
        q = torch.full((1, 3), -50.0, requires_grad=True)
        mixer(q, torch.full((1, 6), state)).backward()
        assert_close(q.grad, torch.full((1, 3), float(gradient)))


def test_flat_weights_give_what_the_module_does():
    rng, module = generator("mixer"), QMixer(3, 5)
    mixer = FlatMixer(module, rng)
    q, state = torch.randn(7, 8, generator=rng).split([3, 5], -1)
    with plain_torch():
        assert_close(mixer(mixer.initial_weights, q[..., None], state).flatten(), module(q, state))


def test_a_changed_qmixer_is_not_replaced_by_the_kernel():
    class Doubled(QMixer):
        def forward(self, q, state):
            return 2 * super().forward(q, state)

    stock, doubled = (FlatMixer(kind(3, 5), generator("same")) for kind in (QMixer, Doubled))
    inputs = stock.initial_weights, torch.ones(4, 3, 1), torch.ones(4, 5)
    assert_close(doubled(*inputs), 2 * stock(*inputs))


def test_a_mixer_that_gives_no_team_value_is_named():
    class Unmixed(nn.Module):
        def forward(self, q, state):
            return q

    with pytest.raises(UsageError, match=r"Unmixed .* \[4\], not \[4, 3\]"):
        FlatMixer(Unmixed(), generator())(torch.empty(0), torch.ones(4, 3, 1), torch.ones(4, 5))


@pytest.mark.slow
@pytest.mark.parametrize("skip", [True, False])
def test_qmix_needs_its_skip_connection_where_rewards_are_negative(tmp_path, skip):
    options = {"scenario.level": "medium", "learner.mixer_skip": skip, "episodes": 32}
    runs = [
        train(
            "predator_prey",
            "qmix",
            steps="1M",
            seed=seed,
            out=tmp_path / f"{seed}",
            options=options,
        )
        for seed in range(3)
    ]
    score = statistics.median(evaluate(run)["score"] for run in runs)
    assert score > 0.7 if skip else score < 0.2
