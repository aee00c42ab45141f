from dataclasses import replace
from functools import partial

import pytest
import torch
from torch.testing import assert_close

from swarm.agents.networks.design import Design
from swarm.core.env import TeamSpec
from swarm.core.errors import UsageError
from swarm.learners.losses import dru

CONTROLS = {
    "decentralized": {},
    "centralized": {"control": "centralized"},
    "vectors": {"control": "networked", "rounds": 2},
    "bits": {"control": "networked", "channel": "bits", "bits": 4},
}
every_sharing = pytest.mark.parametrize("sharing", ["team", "role", "none"])
every_memory = pytest.mark.parametrize("memory", ["none", "gru"])
every_control = pytest.mark.parametrize("control", CONTROLS.values(), ids=CONTROLS)


def play(policy, views):
    memory, outputs = None, []
    for time in range(len(views.step)):
        output, memory = policy.outputs(views[time], memory)
        outputs.append(output)
    return torch.stack(outputs)


def moved_by(agent, policy, views):
    """Whose outputs change when one agent observes something else."""
    observation = views.observation.clone()
    observation[:, :, agent] *= -3
    changed = play(policy, replace(views, observation=observation)) != play(policy, views)
    return changed.any(dim=(0, 1, 3)).tolist()


@every_sharing
@every_memory
def test_decentralized_outputs_depend_on_own_observations_alone(
    make_policy, make_views, sharing, memory
):
    policy = make_policy(sharing=sharing, memory=memory)
    assert [moved_by(agent, policy, make_views()) for agent in range(3)] == torch.eye(3).tolist()


def test_centralized_outputs_depend_on_every_living_agent(make_policy, make_views):
    policy, views = make_policy(control="centralized"), make_views()
    assert moved_by(2, policy, views) == [True] * 3
    views.alive[..., 2] = False
    assert moved_by(2, policy, views) == [False] * 3


def in_pairs(make_policy, make_views, **options):
    """A policy for four like agents in groups of two, and views that are alike for both groups."""
    spec = TeamSpec("team", ("robot",) * 4, (2,) * 4, (4,) * 4, 6, 1)
    views, order = make_views(), [0, 1, 0, 1]
    views = replace(
        views, observation=views.observation[:, :, order], alive=views.alive[..., order]
    )
    return partial(make_policy, spec=spec, control="grouped", **options), views


@every_memory
@pytest.mark.parametrize("sharing", ["team", "none"])
def test_grouped_outputs_depend_on_the_own_group_alone(make_policy, make_views, sharing, memory):
    make, views = in_pairs(make_policy, make_views, sharing=sharing, memory=memory)
    first, second = make(0), make(1)
    assert moved_by(1, first, views) == [True, True, False, False]
    assert moved_by(2, first, views) == [False, False, True, True]
    outputs = play(first, views)
    assert torch.allclose(outputs[:, :, :2], outputs[:, :, 2:], atol=1e-6) == (sharing == "team")
    both = first.with_weights(torch.stack([first.weights, second.weights]))
    assert_close(play(both, views), torch.cat([outputs[:, :2], play(second, views[:, 2:])], 1))


def test_a_group_of_the_whole_team_is_centralized_control(make_policy, make_views):
    grouped, central = (
        make_policy(spec=replace(make_policy().network.spec, roles=("robot",) * 3), **options)
        for options in ({"control": "grouped", "group_size": 3}, {"control": "centralized"})
    )
    assert play(grouped, make_views()).equal(play(central, make_views()))


def test_shared_groups_serve_any_team_that_divides_into_them(make_policy, make_views):
    policy = in_pairs(make_policy, make_views)[0]()

    def team_of(size):
        return TeamSpec("team", ("robot",) * size, (2,) * size, (4,) * size, 6, 1)

    assert policy.for_team(team_of(10)).network.controllers == 5
    with pytest.raises(UsageError, match="5 agents of team do not divide into groups of 2"):
        policy.for_team(team_of(5))
    with pytest.raises(UsageError, match="grouped control takes sharing team or none"):
        make_policy(control="grouped", sharing="role")


@every_sharing
@pytest.mark.parametrize("channel", ["vectors", "bits"])
def test_messages_travel_only_over_radio_links(make_policy, make_views, sharing, channel):
    policy, views = make_policy(sharing=sharing, **CONTROLS[channel]), make_views()
    reach = [moved_by(agent, policy, views) for agent in range(3)]
    assert reach == [[True, False, True], [True, True, True], [False, False, True]]
    muted = replace(views, neighbours=views.neighbours[..., :0])
    assert moved_by(1, policy, muted) == [False, True, False]


@every_sharing
@every_memory
@every_control
def test_a_population_and_an_unroll_equal_plain_steps(
    make_policy, make_views, sharing, memory, control
):
    first, second = (
        make_policy(seed, sharing=sharing, memory=memory, **control) for seed in (0, 1)
    )
    views, both = make_views(), torch.stack([first.weights, second.weights])
    apart = torch.cat([play(first, views[:, :2]), play(second, views[:, 2:])], 1)
    assert_close(play(first.with_weights(both), views), apart)
    assert_close(first.network.unroll(both, views, None)[0], apart)


def test_an_unroll_forgets_where_an_episode_starts(make_policy, make_views):
    policy = make_policy(memory="gru", **CONTROLS["bits"])
    views = replace(make_views(), step=torch.tensor([7, 8, 0, 1, 2])[:, None].expand(5, 4))
    outputs, _ = policy.network.unroll(policy.weights, views, torch.ones(4, 3, 12))
    assert_close(outputs[2:], play(policy, views[2:]))
    assert not torch.allclose(outputs[:2], play(policy, views[:2]))


@pytest.mark.parametrize(("relax_bits", "crosses"), [(dru, True), (None, False)])
def test_gradients_cross_agents_through_soft_bits(make_policy, make_views, relax_bits, crosses):
    policy, views = make_policy(**CONTROLS["bits"]), make_views()
    views.observation.requires_grad_()
    outputs, _ = replace(policy.network, relax_bits=relax_bits).unroll(policy.weights, views, None)
    outputs[1, :, 0].sum().backward()
    assert views.observation.grad[0, :, 1].any() == crosses


def test_a_trained_policy_sends_hard_bits_and_hears_them_a_step_later(make_policy, make_views):
    policy, view = make_policy(**CONTROLS["bits"]), make_views()[0]
    messages = policy.messages(view, None)
    assert messages.unique().tolist() == [0, 1]
    assert torch.equal(policy.outputs(view, None)[1], 2 * messages - 1)
    assert make_policy().messages(view, None) is None


@pytest.mark.parametrize(
    ("options", "kinds"),
    [({}, 2), ({"sharing": "role"}, 2), ({"sharing": "none"}, 3), ({"ids": True}, 3)],
)
def test_who_can_act_differently_on_equal_observations(make_policy, make_views, options, kinds):
    view = replace(make_views()[0], observation=torch.ones(4, 3, 6))
    outputs, _ = make_policy(**options).outputs(view, None)
    assert len(outputs[0].round(decimals=4).unique(dim=0)) == kinds


@every_sharing
@every_control
def test_the_last_layer_is_all_that_stands_before_the_outputs(
    make_policy, make_views, sharing, control
):
    policy = make_policy(sharing=sharing, memory="gru", **control)
    last = policy.network.last_layer
    assert not play(policy.with_weights(policy.weights * ~last), make_views()).any()
    assert last.sum() == policy.network.copies * 9 * policy.network.layers.shapes[-1][1]


def test_shifting_the_first_biases_is_a_constant_input(make_policy, make_views):
    policy, views = make_policy(sharing="none"), make_views()
    first_rows = policy.weights.view(3, -1)[:, :8]  # the weights on the first feature
    shifted = policy.network.shifted(policy.weights, 2 * first_rows.flatten())
    raised = replace(views, observation=views.observation + 2 * torch.eye(6)[0])
    assert_close(play(policy.with_weights(shifted), views), play(policy, raised))


@pytest.mark.parametrize("options", [{"memory": "gru"}, {"control": "networked"}])
def test_memory_and_messages_need_a_hidden_layer(options):
    with pytest.raises(UsageError, match="hidden layer"):
        Design(hidden=(), **options)
