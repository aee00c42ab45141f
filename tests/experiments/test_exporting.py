from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from swarm.agents import load_policy
from swarm.agents.export.onnx import export
from swarm.agents.files import save_policy
from swarm.agents.networks.design import Design
from swarm.agents.networks.team import TeamNetwork
from swarm.agents.normaliser import Normaliser, moments
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import TeamSpec, View
from swarm.core.errors import UsageError
from swarm.core.noise import Noise
from swarm.experiments import train

ALIKE = TeamSpec("team", ("robot",) * 4, (2,) * 4, (5,) * 4, 6, 1)
MIXED = TeamSpec("team", ("scout", "scout", "carrier"), (2, 2, 3), (4, 4, 5), 6, 1)
KINDS = {
    "feed-forward": (ALIKE, {"actions": "discrete"}),
    "networked gru": (ALIKE, {"control": "networked", "memory": "gru", "rounds": 2}),
    "centralized": (MIXED, {"control": "centralized", "memory": "gru", "actions": "discrete"}),
    "grouped": (ALIKE, {"control": "grouped", "memory": "gru"}),
    "bits by role": (MIXED, {"control": "networked", "channel": "bits", "sharing": "role"}),
}


def policy_of(spec, **design):
    rng = torch.Generator().manual_seed(0)
    network = TeamNetwork(spec, Design(**{"hidden": (8,), "actions": "continuous"} | design))
    seen = 3 + 2 * torch.randn(50, 6, generator=rng)
    normaliser = Normaliser(moments(seen, torch.ones(50, dtype=torch.bool)))
    return NeuralPolicy(network, 0.5 * torch.randn(network.size, generator=rng), normaliser)


def views(spec, worlds, links):
    rng, rows = torch.Generator().manual_seed(1), (worlds, spec.agents)
    for _ in range(6):
        legal = spec.legal & (torch.rand(*rows, 5, generator=rng) < 0.7)
        yield View(
            observation=3 + 6 * torch.randn(*rows, 6, generator=rng),
            state=torch.zeros(worlds, 1),
            alive=torch.rand(rows, generator=rng) < 0.8,
            legal=legal | (torch.arange(5) == 1),
            neighbours=torch.randint(-1, spec.agents, (*rows, links), generator=rng),
            seed=torch.arange(worlds),
            step=torch.arange(worlds),
        )


def resized(spec, agents):
    return replace(spec, roles=("robot",) * agents, commands=(2,) * agents, choices=(5,) * agents)


@pytest.mark.parametrize("kind", KINDS)
def test_onnxruntime_and_predict_act_as_the_policy_does(kind):
    spec, design = KINDS[kind]
    stored = policy_of(spec, **design)
    save_policy(stored, Path())
    model = export("team.safetensors")
    assert b"site-packages" not in model.read_bytes()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    fits_any_size = spec is ALIKE and kind != "grouped"
    teams = [spec, resized(spec, 1), resized(spec, 9)] if fits_any_size else [spec, spec]
    for team, worlds, links in zip(teams, (1, 7, 3), (1, 2, 3), strict=False):
        policy, memory, recalled = stored.for_team(team), None, None
        blank = policy.network.blank_memory(worlds)
        carried = [] if blank is None else [blank.numpy()]
        for view in views(team, worlds, links):
            action, memory = policy.act(view, memory, Noise(view.seed, view.step))
            given = {name: getattr(view, name).numpy() for name in ("alive", "legal", "neighbours")}
            predicted, recalled = stored.predict(view.observation.numpy(), recalled, **given)
            given |= {"observation": view.observation.numpy(), "memory": carried and carried[0]}
            ran, *carried = session.run(None, {i.name: given[i.name] for i in session.get_inputs()})
            np.testing.assert_array_equal(predicted, action)
            np.testing.assert_allclose(ran, action, atol=2e-5)


def test_a_runs_policy_takes_plain_observations_of_any_rank():
    options = {"learner.memory": "gru", "episodes": 1}
    policy = load_policy(train("spread", "ga", steps=1, options=options, progress=False))
    seen = np.random.default_rng(0).normal(size=(2, 3, policy.network.spec.observation_size))
    actions, memory = policy.predict(seen)
    later, _ = policy.predict(seen, memory)
    assert not np.allclose(later, actions)
    np.testing.assert_allclose(policy.predict(seen[1].tolist())[0], actions[1], atol=1e-5)
    np.testing.assert_allclose(policy.predict(seen[1, 2], memory[1, 2])[0], later[1, 2], atol=1e-5)


def test_by_default_an_agent_takes_only_actions_that_it_has():
    seen = np.random.default_rng(0).normal(3, 6, size=(200, 3, 6))
    actions, memory = policy_of(MIXED, actions="discrete").predict(seen)
    assert memory is None
    assert actions[:, :2].max() < 4 == actions[:, 2].max()


def test_wrong_shapes_are_named():
    policy = policy_of(MIXED, control="networked")
    for arguments, cause in [
        ({"observation": np.zeros((3, 5))}, r"shape \[3, 6\], not \[3, 5\]"),
        ({"observation": np.zeros(6)}, r"shape \[3, 6\], not \[6\]"),
        ({"memory": np.zeros((3, 8))}, "no memory"),
        ({"alive": np.ones(2)}, "alive must have shape"),
        ({"neighbours": np.full((3, 1), 3)}, "indices below 3"),
    ]:
        with pytest.raises(UsageError, match=cause):
            policy.predict(**{"observation": np.zeros((3, 6))} | arguments)
