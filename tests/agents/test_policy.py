from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from swarm.agents import load_policy
from swarm.agents.files import save_policy
from swarm.agents.normaliser import Normaliser, moments
from swarm.core.errors import UsageError


def test_the_normaliser_standardises_what_was_counted_and_clips():
    values = torch.tensor([[1.0, 7], [5, 7], [torch.nan, 1e9]])
    blank = Normaliser.blank(2)
    seen = blank.including(moments(values[:1], torch.tensor([True])))
    seen = seen.including(moments(values[1:], torch.tensor([True, False])))
    assert seen(torch.tensor([[4.0, 7], [-100, 8]])).tolist() == [[0.5, 0], [-5, 5]]
    assert torch.equal(blank(values[:2]), values[:2])


def test_a_policy_that_does_not_normalise_stays_so(make_policy):
    seen = moments(torch.ones(2, 6), torch.tensor([True, True]))
    assert not make_policy(normalise=False).having_seen(seen).normaliser.moments.any()
    assert make_policy().having_seen(seen).normaliser.moments.all()


def test_choices_are_legal_and_commands_in_bounds(make_policy, make_views):
    view = make_views(worlds=200)[0]
    legal = torch.rand(200, 3, 5, generator=torch.Generator().manual_seed(0)) < 0.3
    view = replace(view, observation=100 * view.observation, legal=legal | (torch.arange(5) == 2))
    choices, _ = make_policy(actions="discrete").act(view, None, None)
    assert view.legal.gather(-1, choices[..., None]).all()
    assert make_policy().act(view, None, None)[0].abs().max() <= 1


def test_a_policy_file_gives_back_the_same_policy(make_policy, make_views, tmp_path):
    view = make_views()[0]
    policy = make_policy(memory="gru", control="networked", channel="bits", sharing="role")
    policy = policy.having_seen(moments(view.observation, view.alive))
    save_policy(policy, tmp_path)
    loaded = load_policy(tmp_path / "team.safetensors")
    assert loaded.network == policy.network
    assert_close(loaded.act(view, None, None), policy.act(view, None, None), rtol=0, atol=0)


def test_what_is_no_policy_is_refused_by_name(tmp_path):
    (tmp_path / "notes.safetensors").write_text("hello")
    with pytest.raises(UsageError, match=r"notes\.safetensors is damaged"):
        load_policy(tmp_path / "notes.safetensors")
    with pytest.raises(UsageError, match="holds no policy"):
        load_policy(tmp_path)


@pytest.mark.parametrize("tied", [{"sharing": "none"}, {"ids": True}, {"control": "centralized"}])
def test_only_shared_weights_fit_a_larger_team(make_policy, tied):
    spec = make_policy().network.spec
    larger = replace(
        spec, roles=spec.roles * 2, commands=spec.commands * 2, choices=spec.choices * 2
    )
    assert make_policy(control="networked").for_team(larger).network.spec.agents == 6
    with pytest.raises(UsageError, match=r"exactly 3 agents.*exactly 6 agents"):
        make_policy(**tied).for_team(larger)
