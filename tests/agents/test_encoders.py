"""Layouts, and the encoders that read them."""

from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from swarm import Layout, UsageError, generator
from swarm.agents.networks.design import Design
from swarm.agents.networks.embeddings import AttentionEmbedding, ConvEmbedding, MeanEmbedding
from swarm.agents.networks.factory import make_network
from swarm.agents.normaliser import Normaliser, moments
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import TeamSpec, View
from swarm.learners import MAPPO
from swarm.learners.common.critics import Critic

ENCODERS = ["mean", "attention", "graph", "cnn"]
RING = torch.tensor([[1, 3, -1], [0, 2, -1], [-1, -1, -1], [2, 0, 1]])


def randn(*shape):
    return torch.randn(shape, generator=generator(*shape))


def spec_of(slots=5, agents=4):
    layout = Layout({"own": (2,), "mates": (slots, 4), "map": (2, 6, 5), "food": (3, 3)})
    return TeamSpec("t", ("a",) * agents, (2,) * agents, (3,) * agents, layout.size, 1, (), layout)


def view_of(spec, worlds=6):
    """About half the slots are filled, and the first agent's sets are empty."""
    observation, clock = (
        randn(worlds, spec.agents, spec.observation_size),
        torch.zeros(worlds).long(),
    )
    for name in spec.layout.sets:
        slots = spec.layout.split(observation)[name]
        slots[..., 0] = slots[..., 0] > 0
        slots[:, 0, :, 0] = 0
    observation = spec.layout.without_junk(3 * observation + 1 * (observation != 0))
    alive = torch.ones(worlds, spec.agents, dtype=torch.bool)
    return View(
        observation, clock[:, None], alive, spec.legal, RING.expand(worlds, -1, -1), clock, clock
    )


def policy_of(spec, **design):
    network = make_network(spec, Design((8,), actions="continuous", embedding=10, **design))
    view = view_of(spec)
    normaliser = Normaliser.for_observations(spec).including(moments(view.observation, view.alive))
    return NeuralPolicy(network, 0.3 * randn(network.size), normaliser)


def shuffled(view, layout):
    observation = view.observation.clone()
    for name in layout.sets:
        slots = layout.split(observation)[name]
        slots[:] = slots[:, :, torch.randperm(slots.shape[2], generator=generator(1)).roll(1)]
    assert not observation.equal(view.observation)
    return replace(view, observation=observation, neighbours=view.neighbours.flip(-1))


def littered(view, layout, junk):
    observation = view.observation.clone()
    for name in layout.sets:
        slots = layout.split(observation)[name]
        slots[..., 1:][slots[..., 0] == 0] = junk
    return replace(view, observation=observation)


def actor(spec, encoder):
    policy = policy_of(spec, encoder=encoder)
    return lambda view: policy.outputs(view, None)[0]


def critic(spec, encoder):
    policy = policy_of(spec, encoder=encoder)
    pooled = Critic(policy.network, MAPPO(pooling="mean"), spec.layout)
    weights = 0.3 * randn(sum(pooled.sizes))
    return lambda view: pooled(weights, policy.normaliser(view.observation), view)


@pytest.mark.parametrize("role", [actor, critic])
@pytest.mark.parametrize("encoder", [*ENCODERS, "none"])
def test_neither_the_order_of_a_set_nor_junk_in_its_empty_slots_matters(encoder, role):
    spec = spec_of()
    function, view = role(spec, encoder), view_of(spec)
    changes = shuffled(view, spec.layout), *(littered(view, spec.layout, x) for x in (9, torch.nan))
    for changed in changes:
        assert function(changed).allclose(function(view), atol=1e-4) == (encoder != "none")
    moved = view.observation.clone()
    spec.layout.split(moved)["mates"][..., 1:] += 1
    assert not function(replace(view, observation=moved)).allclose(function(view), atol=1e-4)


def test_a_sets_members_share_their_statistics_and_junk_is_not_counted():
    spec = spec_of()
    layout, view = spec.layout, view_of(spec, 50)
    seen = layout.without_junk(littered(view, layout, torch.nan).observation)
    normaliser = Normaliser.for_observations(spec).including(moments(seen, view.alive))
    standard = normaliser(view.observation)
    features, mask = layout.members(standard, "mates")
    assert mask.equal(layout.members(view.observation, "mates")[1])
    assert_close(features[mask].mean(0), torch.zeros(3), atol=1e-5, rtol=0)
    assert_close(features[mask].std(0, correction=0), torch.ones(3))
    means = layout.split(normaliser.mean_and_inv_std[0])["map"]
    assert [len(channel.unique()) for channel in means] == [1, 1]


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_policy_acts_alike_when_its_sets_get_more_slots(encoder):
    small, large = spec_of(5), spec_of(9)
    policy, view = policy_of(small, encoder=encoder), view_of(small)
    parts = small.layout.split(view.observation)
    parts["mates"] = nn.functional.pad(parts["mates"], (0, 0, 4, 0))
    wider = replace(view, observation=torch.cat([part.flatten(2) for part in parts.values()], -1))
    assert_close(policy.for_team(large).outputs(wider, None)[0], policy.outputs(view, None)[0])


def test_concatenated_slots_and_other_features_do_not_fit():
    with pytest.raises(UsageError, match="it has 91 inputs"):
        policy_of(spec_of(5)).for_team(spec_of(9))
    other = Layout({"own": (2,), "mates": (4, 5), "map": (2, 6, 5), "food": (3, 3)})
    with pytest.raises(UsageError, match=r"any x 4.*needs.*any x 5"):
        policy_of(spec_of(), encoder="mean").for_team(replace(spec_of(), layout=other))


@pytest.mark.parametrize(
    "design", [{}, {"sharing": "none"}, {"control": "centralized", "memory": "gru"}]
)
@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_population_acts_as_its_candidates_do_alone(encoder, design):
    policy, view = policy_of(spec_of(), encoder=encoder, **design), view_of(spec_of())
    candidates = 0.3 * randn(3, policy.network.size)
    view = replace(view, legal=view.legal.expand(6, -1, -1))
    together = policy.with_weights(candidates).outputs(view, None)[0]
    for index, weights in enumerate(candidates):
        worlds = slice(2 * index, 2 * index + 2)
        alone = policy.with_weights(weights).outputs(view[worlds], None)[0]
        assert_close(together[worlds], alone, atol=1e-4, rtol=1e-4)


def test_the_embeddings_are_their_equations():
    members, mask = randn(4, 3), torch.tensor([True, False, True, True])
    x, context = torch.cat([mask[:, None], members], 1).view(1, -1), randn(1, 2)
    attention = AttentionEmbedding((4, 4), 5, 2)
    weights = randn(attention.layers.size)
    (w, b), (w_q, b_q) = attention.layers.unpack(weights)
    e = (members[mask] @ w + b).relu()
    assert_close(MeanEmbedding((4, 4), 5)(weights[:20], x)[0], e.mean(0))
    query = torch.cat([context, e.mean(0, keepdim=True)], 1) @ w_q + b_q
    expected = nn.functional.scaled_dot_product_attention(query[None], e[None], e[None])[0]
    assert_close(attention(weights, torch.cat([x, context], 1)), expected)

    conv, images = ConvEmbedding((2, 7, 6), 5), randn(3, 2, 7, 6)
    weights = randn(conv.layers.size)
    (filters, bias), (w, b) = conv.layers.unpack(weights)
    maps = nn.functional.conv2d(images, filters.T.reshape(16, 2, 3, 3), bias, 2, 1).relu()
    assert_close(conv(weights, images.flatten(1)), (maps.flatten(1) @ w + b).relu())


@pytest.mark.parametrize("hops", [1, 2])
def test_a_graphs_messages_travel_one_link_for_each_hop(hops):
    policy, view = policy_of(spec_of(), encoder="graph", hops=hops), view_of(spec_of())
    chain = torch.tensor([[-1], [0], [1], [2]]).expand(6, -1, -1)
    view, moved = replace(view, neighbours=chain), view.observation.clone()
    moved[:, 0, :2] += 3
    change = (
        policy.outputs(replace(view, observation=moved), None)[0] - policy.outputs(view, None)[0]
    )
    assert change.abs().sum((0, 2)).nonzero().flatten().tolist() == list(range(hops + 1))


def test_a_graph_ignores_the_junk_of_the_dead():
    policy, view = policy_of(spec_of(), encoder="graph"), view_of(spec_of())
    alive, junk = view.alive & (torch.arange(4) > 0), view.observation.clone()
    view = replace(view, alive=alive, neighbours=view.neighbours.where(view.neighbours > 0, -1))
    junk[:, 0] = torch.nan
    assert_close(policy.outputs(replace(view, observation=junk), None), policy.outputs(view, None))


@pytest.mark.parametrize(("encoder", "cure"), [("mean", "Neighbours"), ("cnn", "TopDown")])
def test_an_encoder_with_nothing_to_read_is_refused(encoder, cure):
    with pytest.raises(UsageError, match=cure):
        policy_of(replace(spec_of(), layout=Layout()), encoder=encoder)


@pytest.mark.parametrize("shape", [3, (), (0,), (2, 1), (1, 2, 3, 4), (2.5,)])
def test_a_shape_that_means_nothing_is_refused(shape):
    with pytest.raises(UsageError, match="'mates'"):
        Layout({"mates": shape})
