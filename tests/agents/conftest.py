import pytest
import torch

from swarm.agents.networks.design import Design
from swarm.agents.networks.team import TeamNetwork
from swarm.agents.normaliser import Normaliser
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import TeamSpec, View

SPEC = TeamSpec("team", ("scout", "scout", "carrier"), (2, 2, 3), (4, 4, 5), 6, 1)


@pytest.fixture
def make_policy():
    def make(seed=0, spec=SPEC, **options):
        network = TeamNetwork(spec, Design(**{"hidden": (8, 8), "actions": "continuous"} | options))
        weights = 0.4 * torch.randn(network.size, generator=torch.Generator().manual_seed(seed))
        return NeuralPolicy(network, weights, Normaliser.blank(spec.observation_size))

    return make


@pytest.fixture
def make_views():
    """`[time, world]` of one episode. Agent 0 hears 1, agent 1 hears nobody, 2 hears both."""

    def make(time=5, worlds=4, seed=0):
        generator, shape = torch.Generator().manual_seed(seed), (time, worlds)
        return View(
            observation=torch.randn(*shape, 3, 6, generator=generator),
            state=torch.zeros(*shape, 1),
            alive=torch.ones(*shape, 3, dtype=torch.bool),
            legal=SPEC.legal.expand(*shape, -1, -1),
            neighbours=torch.tensor([[-1, 1], [-1, -1], [0, 1]]).expand(*shape, -1, -1),
            seed=torch.arange(worlds).expand(shape),
            step=torch.arange(time)[:, None].expand(shape),
        )

    return make
