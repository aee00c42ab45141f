"""The CPU kernels against torch's own operations."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from swarm.agents.networks.layers import MLP
from swarm.backend import vectors
from swarm.backend.accelerate import plain_torch
from swarm.core.noise import generator

pytestmark = pytest.mark.skipif(not vectors.SUPPORTED, reason="this CPU uses torch's operations")


def plainly(mlp):
    return plain_torch()(mlp)


def draw(widths, groups, rows):
    """Small whole numbers, so that every order of summing gives the same."""
    mlp, rng = MLP(tuple(widths)), generator(widths, groups, rows)
    shapes = (groups, mlp.size), (groups, rows, widths[0]), (groups, rows, widths[-1])
    return mlp, *(torch.randint(-1, 2, shape, generator=rng).float() for shape in shapes)


@given(
    st.lists(st.sampled_from([1, 5, 16, 17, 33, 64, 70]), min_size=2, max_size=4),
    st.integers(1, 3),
    st.sampled_from([1, 6, 7, 48, 49, 101]),
    st.sampled_from([(0,), (1,), (0, 1)]),
)
def test_outputs_and_gradients_are_torchs(widths, groups, rows, by):
    mlp, *inputs, upstream = draw(widths, groups, rows)
    assert torch.equal(mlp(*inputs), plainly(mlp)(*inputs))
    tracked = [inputs[place].requires_grad_() for place in by]
    ours, torchs = (torch.autograd.grad(f(*inputs), tracked, upstream) for f in (mlp, plainly(mlp)))
    assert all(map(torch.equal, ours, torchs))


def test_tanh_is_torchs_to_a_millionth():
    identity, x = torch.tensor([1.0, 0, 1, 0]), torch.linspace(-12, 12, 10_001)[:, None]
    x = torch.cat([x, 1e30 * x])
    assert_close(MLP((1, 1, 1), "tanh")(identity, x), x.tanh(), atol=1e-6, rtol=0)


def test_gradients_through_tanh_are_torchs():
    mlp, *inputs, upstream = draw([5, 70, 17, 3], 2, 50)
    mlp, inputs = MLP(mlp.widths, "tanh"), [(0.3 * tensor).requires_grad_() for tensor in inputs]
    ours, torchs = (torch.autograd.grad(f(*inputs), inputs, upstream) for f in (mlp, plainly(mlp)))
    assert_close(ours, torchs, atol=1e-4, rtol=1e-4)


def test_second_derivatives_are_torchs():
    mlp, weights, x, _ = draw([3, 8, 2], 1, 5)

    def curvature(function):
        loss = function(weights.requires_grad_(), x).square().sum()
        (gradient,) = torch.autograd.grad(loss, weights, create_graph=True)
        return torch.autograd.grad(gradient.sum(), weights)

    assert_close(curvature(mlp), curvature(plainly(mlp)))


def test_a_row_does_not_depend_on_its_batch_and_nan_is_not_swallowed():
    mlp = MLP((5, 20, 3))
    weights, x = mlp.initial(generator()), torch.randn(100, 5, generator=generator())
    x[7, 2] = torch.nan
    assert torch.equal(mlp(weights, x)[50:53], mlp(weights, x[50:53]))
    assert mlp(weights, x).isnan().any(1).nonzero().tolist() == [[7]]


def test_weights_of_the_wrong_size_are_refused():
    with pytest.raises(RuntimeError):
        MLP((2, 2))(torch.zeros(5), torch.zeros(1, 2))
