"""A team's network: from observations to an output per agent, under any control and sharing."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from swarm.agents.networks.design import Design
from swarm.agents.networks.heads import PLAIN, Head
from swarm.agents.networks.layers import (
    MLP,
    Layers,
    activate,
    gru,
    mean_message,
    team_affine,
    team_perceptron,
)
from swarm.core.env import TeamSpec, View
from swarm.core.noise import Noise
from swarm.core.policy import Memory

# From each bit's logit, and standard normal noise of the same shape, to a number from 0 to 1.
Relaxation = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class TeamNetwork:
    """Hidden layers, the last of which may be a GRU; rounds of messages; a linear output layer.

    Its weights are `copies` equal blocks in a row: one for the team, each role or each agent.
    Its memory is the GRU's state, then the bits in flight as -1 or 1, then any last action.
    A bit has two outputs, one for each of its values, and the larger wins. Only training changes
    that, by `relax_bits` or `outputs_bits`.
    """

    spec: TeamSpec
    design: Design
    head: Head = PLAIN
    relax_bits: Relaxation | None = None  # sends soft bits, through which gradients pass (DIAL)
    outputs_bits: bool = False  # the bits' outputs follow the actions', for the caller (RIAL)
    last_action: bool = False  # with bits, an agent's last choice is an input; see `having_taken`

    @property
    def outputs(self) -> int:
        return max(self.spec.choices if self.design.actions == "discrete" else self.spec.commands)

    @cached_property
    def copies(self) -> int:
        if self.design.control == "centralized":
            return 1
        counts = {"team": 1, "role": len(self.spec.role_names), "none": self.spec.agents}
        return counts[self.design.sharing]

    @property
    def size(self) -> int:
        return self.copies * self.layers.size

    @cached_property
    def bits(self) -> int:
        return self.design.bits if self.design.uses_radio and self.design.channel == "bits" else 0

    @cached_property
    def memory_size(self) -> int:
        return self._state_size + self.bits + self._action_size

    @cached_property
    def layers(self) -> Layers:
        """One copy's, in the order in which `_step` uses them."""
        inputs = self.spec.observation_size + self.tags.shape[1] + 2 * self.bits
        inputs += self._action_size
        outputs = self._width + 2 * self.bits
        if self.design.control == "centralized":
            inputs, outputs = inputs * self.spec.agents, outputs * self.spec.agents
        widths = (inputs, *self.design.hidden)
        shapes, last = list(itertools.pairwise(widths)), widths[-1]
        if self._state_size:
            shapes[-1:] = [(widths[-2], 3 * last), (last, 3 * last)]
        return Layers((*shapes, *[(2 * last, last)] * self._rounds, (last, outputs)))

    @property
    def last_layer(self) -> Tensor:
        """`[size]` true for the weights of the output layer."""
        start = sum(self.layers.parts[:-2])
        return (torch.arange(self.layers.size) >= start).repeat(self.copies)

    def shifted(self, weights: Tensor, shifts: Tensor) -> Tensor:
        """`[..., size]` with `shifts [..., copies x width]` added to the first layer's biases."""
        start, width = self.layers.parts[:2]
        padding = (start, self.layers.size - start - width)
        return weights + pad(shifts.unflatten(-1, (self.copies, width)), padding).flatten(-2)

    def initial(self, generator: torch.Generator, last_gain: float = 1.0) -> Tensor:
        return torch.cat([self.layers.initial(generator, last_gain) for _ in range(self.copies)])

    def blank_memory(self, *worlds: int) -> Memory:
        """What stands for None: the memory at an episode's start."""
        minds = 1 if self.design.control == "centralized" else self.spec.agents
        return torch.zeros(*worlds, minds, self.memory_size) if self.memory_size else None

    def __call__(self, weights: Tensor, view: View, memory: Memory) -> tuple[Tensor, Memory]:
        """One step: `[..., world, agent, output]`, and the next memory.

        With `weights [candidate, size]`, each candidate has an equal run of the worlds.
        """
        if self._perceptron:
            x = self._inputs(view, None)
            outputs = team_perceptron(self._perceptron, self._by_agent(weights), x)
            centralized = self.design.control == "centralized"
            return outputs.reshape(*view.alive.shape, -1) if centralized else outputs, None
        return self._step(self._unpack(weights), view, memory)[:2]

    def unroll(
        self,
        weights: Tensor,
        views: View,
        memory: Memory,
        actions: Tensor | None = None,
        sent: Tensor | None = None,
    ) -> tuple[Tensor, Memory]:
        """The outputs at, and the memory after, each of `views [time, world]`; differentiable.

        Memory is wiped where an episode starts. `actions` and `sent` have the actions and the bits
        that were chosen at each step, for a network that cannot tell them from its own outputs.
        """
        if not self.memory_size:
            return self(weights, views, None)
        layers, outputs, memories = self._unpack(weights), [], []
        for time, going_on in enumerate((views.step > 0).float()[..., None, None]):
            memory = None if memory is None else memory * going_on
            output, memory, _ = self._step(layers, views[time], memory)
            assert memory is not None
            memory = memory if sent is None else self.sending(memory, sent[time])
            memory = memory if actions is None else self.having_taken(memory, actions[time])
            assert memory is not None
            outputs.append(output)
            memories.append(memory)
        return torch.stack(outputs), torch.stack(memories)

    def messages(self, weights: Tensor, view: View, memory: Memory) -> Tensor | None:
        """`[world, agent, feature]` what each agent sends at this step, if it is networked."""
        return self._step(self._unpack(weights), view, memory)[2]

    def sending(self, memory: Tensor, bits: Tensor) -> Tensor:
        """`memory` with other `bits [..., agent, bit]`, each 0 or 1, in flight."""
        memory = torch.cat([memory[..., : self._state_size], 2.0 * bits - 1], -1)
        return pad(memory, (0, self._action_size)) if self._action_size else memory

    def having_taken(self, memory: Memory, action: Tensor) -> Memory:
        """A step's next `memory`, completed with the `action [..., agent]` that was chosen."""
        if memory is None or not self._action_size:
            return memory
        taken = one_hot(action, self._action_size)
        return torch.cat([memory[..., : -self._action_size], taken], -1)

    def _step(
        self, layers: list[tuple[Tensor, Tensor]], view: View, memory: Memory
    ) -> tuple[Tensor, Memory, Tensor | None]:
        """The outputs, the next memory and the messages."""
        layer, activation, messages = iter(layers), self.design.activation, None
        if memory is None and self.memory_size:
            memory = self.blank_memory(*view.step.shape)
        x = self._inputs(view, memory)
        for _ in range(len(self.design.hidden) - bool(self._state_size)):
            x = activate(team_affine(x, *next(layer)), activation)
        if memory is not None and self._state_size:
            state = memory[..., : self._state_size] if self.bits else memory
            x = memory = gru(team_affine(x, *next(layer)), team_affine(state, *next(layer)), state)
        own = x
        for _ in range(self._rounds):
            messages, both = x, torch.cat([x, mean_message(x, view.neighbours)], -1)
            x = activate(team_affine(both, *next(layer)).add_(own), activation)
        outputs = team_affine(x, *next(layer)).reshape(*view.alive.shape, -1)
        if memory is not None and self.bits:
            messages = self._send_bits(outputs[..., self._width :], view)
            memory = self.sending(memory, messages)
            outputs = outputs if self.outputs_bits else outputs[..., : self._width]
        return outputs, memory, messages

    def _inputs(self, view: View, memory: Memory) -> Tensor:
        parts = [view.observation]
        if self.tags.shape[1]:
            parts.append(self.tags.expand(*view.alive.shape, -1))
        if memory is not None and self.bits:
            sent = memory[..., self._state_size : self._state_size + self.bits]
            parts += [sent, mean_message(sent, view.neighbours)]
            if self._action_size:
                parts.append(memory[..., -self._action_size :])
        x = torch.cat(parts, -1) if len(parts) > 1 else parts[0]
        if self.design.control != "decentralized" or self.memory_size:
            x = x.where(view.alive[..., None], 0)  # or the junk of the dead would spread or last
        return x.flatten(-2)[..., None, :] if self.design.control == "centralized" else x

    def _send_bits(self, values: Tensor, view: View) -> Tensor:
        logit = values[..., 1::2] - values[..., ::2]
        if self.relax_bits is None:
            return (logit > 0).float()
        noise = Noise(view.seed, view.step, self.spec.name).normal("channel", *logit.shape[-2:])
        return self.relax_bits(logit, noise)

    def _unpack(self, weights: Tensor) -> list[tuple[Tensor, Tensor]]:
        return self.layers.unpack(self._by_agent(weights))

    def _by_agent(self, weights: Tensor) -> Tensor:
        """`[size]` if all use the same, or else `[candidate, agent or 1, size]`."""
        if weights.dim() > 1 or self.copies > 1:
            weights = weights.reshape(-1, self.copies, self.layers.size)
        if self.copies > 1 and self.design.sharing == "role":
            weights = weights[:, self.spec.role_index]
        return weights

    @cached_property
    def _perceptron(self) -> MLP | None:
        """One copy, if it has neither memory nor messages."""
        if self.memory_size or self._rounds:
            return None
        shapes = self.layers.shapes
        return MLP((shapes[0][0], *(outputs for _, outputs in shapes)), self.design.activation)

    @cached_property
    def _width(self) -> int:
        return self.head.width(self.outputs)

    @cached_property
    def _state_size(self) -> int:
        return self.design.hidden[-1] if self.design.memory == "gru" else 0

    @cached_property
    def _action_size(self) -> int:
        return self.outputs if self.last_action and self.bits else 0

    @cached_property
    def _rounds(self) -> int:
        return self.design.rounds if self.design.uses_radio and not self.bits else 0

    @cached_property
    def tags(self) -> Tensor:
        """`[agent, feature]` what tells apart the agents that share weights."""
        design, agents, roles = self.design, self.spec.agents, len(self.spec.role_names)
        shared = design.control != "centralized" and design.sharing != "none"
        if shared and design.ids:
            return torch.eye(agents)
        if shared and design.sharing == "team" and roles > 1:
            return torch.eye(roles)[self.spec.role_index]
        return torch.empty(agents, 0)
