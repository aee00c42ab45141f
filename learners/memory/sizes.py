"""The bytes of the things that a learner holds."""

import math
from dataclasses import dataclass
from functools import cached_property

from swarm.agents.kernels.actors import COMPILED_ENCODERS
from swarm.agents.kernels.perceptron import WIDEST
from swarm.agents.networks.base import Network
from swarm.agents.networks.team import TeamNetwork
from swarm.core.env import View
from swarm.learners.common.critics import Critic
from swarm.rollout import radio
from swarm.rollout.arena import Arena
from swarm.rules.simulation import FusedSimulation
from swarm.simulation.simulation import Simulation

FLOAT = 4
BODY = 150  # bytes of a body in the few copies of a World that a step makes
UNKNOWN_HORIZON = 200  # steps; an outside environment does not say


@dataclass(frozen=True)
class Need:
    bytes: float
    what: str
    remedy: str  # the options that make it smaller
    lasting: bool = False  # or else it is freed before the next one is taken


def total(needs: list[Need]) -> float:
    lasting = sum(need.bytes for need in needs if need.lasting)
    return lasting + max((need.bytes for need in needs if not need.lasting), default=0)


def is_perceptron(network: Network) -> bool:
    """Perhaps after mean embeddings. Kernels run both, and keep little."""
    design = network.design
    is_stock = not design.network_class and design.encoder in COMPILED_ENCODERS
    return is_stock and not (network.memory_size or design.uses_radio)


@dataclass(frozen=True)
class Sizes:
    """Each is for one step of one world, with all the team's agents."""

    arena: Arena
    network: Network
    is_slow: bool = False  # whether the learner explores in a way that does not compile

    @property
    def agents(self) -> int:
        return self.arena.spec.agents

    @property
    def horizon(self) -> int:
        env = self.arena.match.env
        return (
            math.ceil(env.scenario.horizon / env.repeat)
            if isinstance(env, Simulation)
            else UNKNOWN_HORIZON
        )

    @property
    def world(self) -> float:
        """A world that is being played, and a network that acts in it."""
        env = self.arena.match.env
        bodies = len(env.stage.bodies) if isinstance(env, Simulation) else self.agents
        if self.plays_compiled:  # its network works in the cache, on a few worlds at a time
            return BODY * bodies + 2 * self.memory
        outputs = self.outputs * (2 if self.network.head.kind == "categorical" else 1)  # softmax
        return BODY * bodies + self.transition() + outputs + 2 * self.forward(self.network)

    @property
    def plays_compiled(self) -> bool:
        env, network = self.arena.match.env, self.network
        is_stock = type(network) is TeamNetwork and max(network.design.hidden, default=0) <= WIDEST
        is_stock &= network.design.encoder in COMPILED_ENCODERS
        if not (isinstance(env, FusedSimulation) and is_stock) or self.is_slow:
            return False
        is_told_more = network.last_action or network.outputs_bits
        return not (is_told_more or radio.why_not_compiled(env))

    @property
    def outputs(self) -> int:
        return self.agents * self.network.head.width(self.network.outputs) * FLOAT

    @property
    def memory(self) -> int:
        return self.network.controllers * self.network.memory_size * FLOAT

    def transition(self, state: bool = False) -> int:
        """The views before and after a step, its actions and its rewards."""
        view = self._view
        tensors = view.observation, view.alive, view.legal, view.neighbours, view.seed, view.step
        one_view = sum(tensor[0].nbytes for tensor in tensors)
        one_view += state * self.arena.spec.state_size * FLOAT
        return 2 * one_view + self.agents * 3 * FLOAT

    def inputs(self, network: Network) -> int:
        return self.agents * network.spec.observation_size * FLOAT

    def forward(self, network: Network) -> float:
        """What a network holds at once without gradients. A perceptron's kernel holds nothing."""
        return 0 if is_perceptron(network) else self.backward(network) / 4

    def backward(self, network: Network) -> float:
        """What a network keeps for its gradient."""
        design, units = network.design, network.units
        if not is_perceptron(network):
            units *= 2
        if (
            design.control == "networked" and design.channel == "vectors"
        ):  # each neighbour's message
            units += self._view.neighbours.shape[-1] * design.hidden[-1]
        return network.controllers * units * FLOAT

    def critic_backward(self, critic: Critic) -> float:
        is_plain = self.network.design.encoder in COMPILED_ENCODERS
        return self.agents * critic.units * FLOAT * (1 if is_plain else 2)

    def critic_inputs(self, critic: Critic) -> int:
        return self.agents * critic.features * FLOAT

    @cached_property
    def _view(self) -> View:
        return self.arena.match.env.reset()[self.arena.match.team]
