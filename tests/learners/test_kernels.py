"""Each accelerated function against its definition in plain torch."""

import pytest
import torch
from torch.testing import assert_close

from swarm.agents import choices
from swarm.agents.networks.embeddings import MeanEmbedding
from swarm.agents.normaliser import Normaliser, moments
from swarm.backend.accelerate import plain_torch
from swarm.core.noise import Noise, generator
from swarm.learners import QMixer, losses
from swarm.learners.common.mixers import FlatMixer
from swarm.learners.common.optimiser import Adam


def randn(*shape):
    return torch.randn(shape, generator=generator(*shape))


def assert_same(compute, **tolerances):
    fast = compute()
    with plain_torch():
        assert_close(fast, compute(), **tolerances)


def derivatives(function, *inputs):
    """A scalar function's value, its gradients, and its Hessian times a vector of ones."""
    inputs = [tensor.requires_grad_() for tensor in inputs]
    first = torch.autograd.grad(function(*inputs), inputs)
    differentiable = torch.autograd.grad(function(*inputs), inputs, create_graph=True)
    second = torch.autograd.grad(sum(gradient.sum() for gradient in differentiable), inputs)
    return function(*inputs), first, second


@pytest.mark.parametrize(("count", "skip"), [(1, False), (2, True)])
def test_the_mixer(count, skip):
    mixer, state = FlatMixer(QMixer(3, 5, width=4, skip=skip), generator("mixer")), randn(2, 6, 5)

    def loss(weights, q):
        return mixer(weights, q, state).square().mean()

    weights, q = 0.3 * randn(len(mixer.initial_weights)), randn(2, 6, 3, count)
    assert_same(lambda: derivatives(loss, weights, q), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("groups", "width"), [((), 32), ((2, 3), 21)])
def test_the_mean_embedding(groups, width):
    embedding, slots = MeanEmbedding((8, 4), width), randn(*groups, 30, 8, 4)
    slots[..., 0] = slots[..., 0] > randn(*groups, 30, 1)  # from empty sets to full ones
    slots[..., 1:][slots[..., 0] == 0] = torch.nan

    def loss(weights):
        return embedding(weights, slots.flatten(-2)).square().sum()

    weights = randn(*groups, embedding.layers.size)
    assert_same(lambda: derivatives(loss, weights), atol=1e-3, rtol=1e-4)


def test_the_choices():
    logits, taken = 3 * randn(50, 3, 6), randn(50, 3, 6, 1).argmax(-2)
    legal = (randn(50, 3, 6, 2)[..., 0] > 0).scatter(-1, taken, True)
    rng = Noise(torch.arange(50), torch.zeros(50, dtype=torch.int64))

    def loss(logits):
        log_prob, entropy = choices.log_prob_and_entropy(logits, legal, taken[..., 0])
        return (log_prob.exp() * (1 + entropy) * logits[..., 0]).sum()

    assert_same(lambda: (choices.greedy(logits, legal), choices.sample(logits, legal, rng)))
    assert_same(lambda: derivatives(loss, logits), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("clip", [0.2, 3])
def test_ppos_clip(clip):
    old_log_prob, advantage = randn(2, 200)

    def loss(log_prob):
        return losses.ppo_clip_loss(log_prob, old_log_prob, advantage, clip=clip).sum()

    assert_same(lambda: derivatives(loss, old_log_prob + randn(200)), atol=1e-4, rtol=1e-5)


def test_the_normaliser():
    values, counted = 3 + 10 * randn(300, 2, 4), randn(300, 2) > 0
    values[5, 1, 2], values[6, 0, 0], counted[5:7] = torch.nan, 1e4, True
    assert_same(lambda: moments(values, counted))
    assert_same(lambda: Normaliser(moments(values, counted))(10 * values), equal_nan=True)


@pytest.mark.parametrize("max_grad_norm", [0.5, torch.inf])
def test_adam_is_torchs(max_grad_norm):
    def ours():
        weights, adam = randn(20), Adam(randn(20), lr=0.1)
        for gradient in randn(5, 20):
            weights = adam.step(weights, gradient, max_grad_norm)
        return weights

    expected = randn(20).requires_grad_()
    optimiser = torch.optim.Adam([expected], lr=0.1)
    for expected.grad in randn(5, 20):
        torch.nn.utils.clip_grad_norm_(expected, max_grad_norm)
        optimiser.step()
    assert_same(ours)
    assert_close(ours(), expected.detach())
