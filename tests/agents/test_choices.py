import pytest
import torch

from swarm.agents import choices
from swarm.core.noise import generator


@pytest.fixture
def rows():
    rng = generator("choices")
    logits = 4 * torch.randn(7, 5, 3, 6, generator=rng)
    legal = torch.rand(logits.shape, generator=rng) < 0.6
    taken = torch.randint(6, logits.shape[:-1], generator=rng)
    return logits, legal.scatter(-1, taken[..., None], True), taken


def test_the_greedy_choice_is_torchs_and_is_legal_whatever_the_values(rows):
    values, legal, _ = rows
    expected = values.where(legal, -torch.inf).argmax(-1)
    assert torch.equal(choices.greedy(values.where(legal, torch.nan), legal), expected)
    for junk in (0, -torch.inf, torch.nan):
        first = choices.greedy(torch.full_like(values, junk), legal)
        assert torch.equal(first, legal.int().argmax(-1))


def test_log_prob_entropy_and_their_gradients_are_torchs(rows):
    logits, legal, taken = rows
    upstream = torch.randn(2, *taken.shape, generator=generator("upstream"))
    exact = torch.distributions.Categorical(logits=logits.requires_grad_().where(legal, -1e9))
    expected = torch.stack([exact.log_prob(taken), exact.entropy()])
    found = torch.stack(choices.log_prob_and_entropy(logits, legal, taken))
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad(figures, logits, upstream) for figures in (found, expected))
    torch.testing.assert_close(*gradients)
