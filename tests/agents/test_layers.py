import torch
from torch.testing import assert_close

from swarm.agents.networks.layers import MLP, gru, mean_message, tanh, team_affine


def randn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def test_a_perceptron_by_hand():
    weights = torch.tensor([1.0, -1, 2, 1, 0.5, -10, 3, 100, 0.25])
    # The hidden units are relu(1 + 4 + 0.5) = 5.5 and relu(-1 + 2 - 10) = 0.
    assert MLP((2, 2, 1))(weights, torch.tensor([[1.0, 2.0]])).item() == 16.75


def test_a_stack_of_weights_equals_each_alone():
    mlp = MLP((3, 5, 2), "tanh")
    weights, x = randn(4, mlp.size), randn(7, 3)
    assert_close(mlp(weights, x), torch.stack([mlp(one, x) for one in weights]))


def test_each_candidate_has_its_worlds_and_each_agent_its_matrix():
    x, matrix, bias = randn(5, 6, 3, 4), randn(2, 3, 4, 7), randn(2, 3, 7)
    y = team_affine(x, matrix, bias)
    for world, agent in [(0, 0), (2, 1), (3, 2), (5, 0)]:
        own = world // 3, agent
        assert_close(y[:, world, agent], x[:, world, agent] @ matrix[own] + bias[own])


def test_tanh_is_tanh():
    x = torch.linspace(-60, 60, 4001)
    assert_close(tanh(x), x.tanh())


def test_the_gru_is_torchs():
    x, state, inward, onward = randn(5, 3), randn(5, 4), randn(12, 3), randn(12, 4)
    first, second = randn(2, 12)
    expected = torch.gru_cell(x, state, inward, onward, first, second)
    assert_close(gru(x @ inward.T + first, state @ onward.T + second, state), expected)


def test_an_agent_hears_the_mean_of_its_neighbours_in_its_own_world():
    said = torch.tensor([[1.0, 2, 4], [10, 20, 40]])[..., None]
    neighbours = torch.tensor([[[1, 2], [-1, -1], [-1, 0]], [[-1, 2], [0, 2], [-1, -1]]])
    assert mean_message(said, neighbours)[..., 0].tolist() == [[3, 0, 1], [40, 25, 0]]
    assert not mean_message(said, neighbours[..., :0]).any()
