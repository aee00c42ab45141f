"""A user's `nn.Module` as a team's network."""

import inspect
import math
import warnings
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from swarm.agents.networks.base import Network
from swarm.agents.networks.encoders import inputs_in_words
from swarm.agents.networks.flat import FlatModule, seeded
from swarm.agents.networks.layers import team_apply
from swarm.agents.networks.trial import Trial, example_inputs, refuse_layers, try_module
from swarm.core.env import View
from swarm.core.errors import UsageError
from swarm.core.layout import Layout, numbered
from swarm.core.policy import Memory
from swarm.io import classes


@dataclass(frozen=True)
class ModuleNetwork(Network):
    """Builds `Class(inputs, outputs)`, with `layout=` if its constructor takes that.

    `forward(x)` gives the outputs. A module with a `memory_size` has `forward(x, memory)` instead,
    which gives the outputs and the next memory. Each row of `x` is one agent's step.
    """

    @cached_property
    def module_class(self) -> type[nn.Module]:
        return classes.find(self.design.network_class, nn.Module)

    @cached_property
    def layout(self) -> Layout:
        """Of the module's inputs: each agent's observation, and any tags after it."""
        tags = ("index" if self.design.ids else "role", (self.tags.shape[1],))
        return numbered([*self.spec.layout.slices, tags] * self.group_size)

    @cached_property
    def flat(self) -> FlatModule:
        return self._tried[0]

    @property
    def copy_size(self) -> int:
        return sum(self.flat.sizes)

    @property
    def memory_size(self) -> int:
        return self._tried[1].memory_size

    @property
    def units(self) -> int:
        return self._tried[1].units

    @property
    def last_layer(self) -> Tensor:
        is_last = [name in self._tried[1].last_parameters for name in self.flat.shapes]
        return self._for_each_weight(is_last)

    def fan_in_std(self) -> Tensor:
        """A bias has the fan-in of the matrix or filter before it."""
        fan_in, stds = 1, []
        for shape in self.flat.shapes.values():
            if len(shape) > 1:
                fan_in = shape[0] if len(shape) == 2 else math.prod(shape[1:])
            stds.append(max(fan_in, 1) ** -0.5)
        return self._for_each_weight(stds)

    def initial(self, generator: torch.Generator, last_gain: float = 1.0) -> Tensor:
        """The module's own first parameters, which `last_gain` does not change."""
        seeds = torch.randint(2**62, (self.copies,), generator=generator).tolist()
        return torch.cat([FlatModule(self._build(seed)[0]).initial_weights for seed in seeds])

    def __call__(self, weights: Tensor, view: View, memory: Memory) -> tuple[Tensor, Memory]:
        x = self._inputs(view)
        if self.memory_size:
            memory = self.blank_memory(*view.step.shape) if memory is None else memory
            assert memory is not None
            x = torch.cat([x, memory], -1)
        y = team_apply(self._forward, self._by_agent(weights), x)
        outputs, next_memory = y.split_with_sizes([self._outputs_in_a_row, self.memory_size], -1)
        return outputs.reshape(*view.alive.shape, -1), next_memory if self.memory_size else None

    @torch.no_grad()
    def fingerprint(self, weights: Tensor) -> Tensor:
        """What the first copy makes of fixed inputs. Another network would give other numbers."""
        x = example_inputs(self.layout, self.memory_size).to(weights.device)
        return self._forward_rows(weights[: self.copy_size], x)

    def __getstate__(self) -> dict[str, Any]:
        """A worker builds the module anew, from the class's name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _forward(self, weights: Tensor, x: Tensor) -> Tensor:
        """`weights [..., size]` and `x [..., rows, input]`, with any memory after the inputs."""
        groups = math.prod(weights.shape[:-1])
        weights, rows = weights.reshape(groups, -1), x.reshape(groups, -1, x.shape[-1])
        if groups > 1 and not torch.compiler.is_exporting() and self._can_vmap:
            y = torch.vmap(self._forward_rows)(weights, rows)
        else:
            y = torch.stack([*map(self._forward_rows, weights.unbind(), rows.unbind())])
        return y.reshape(*x.shape[:-1], y.shape[-1])

    def _forward_rows(self, weights: Tensor, rows: Tensor) -> Tensor:
        if not self.memory_size:
            return self.flat.forward(weights, rows)
        x, memory = rows.split_with_sizes([self.layout.size, self.memory_size], -1)
        return torch.cat(self.flat.forward(weights, x.contiguous(), memory.contiguous()), -1)

    @cached_property
    def _can_vmap(self) -> bool:
        """torch cannot vmap some layers, such as its recurrent ones, nor an `if` on a tensor."""
        weights = self.flat.initial_weights.expand(2, -1)
        x = example_inputs(self.layout, self.memory_size).to(weights.device).expand(2, -1, -1)
        try:
            with warnings.catch_warnings(action="error"):  # it warns where it would loop itself
                torch.vmap(self._forward_rows)(weights, x)
        except (RuntimeError, UserWarning):
            return False
        return True

    @cached_property
    def _tried(self) -> tuple[FlatModule, Trial]:
        """Built from one seed, so that its buffers are the same in every process."""
        module, trial = self._build(seed=0)
        name = type(module).__name__
        if self.design.memory == "gru" and not trial.memory_size:
            raise UsageError(f"this learner has memory=gru, so {name} needs a `memory_size`")
        return FlatModule(module), trial

    def _build(self, seed: int) -> tuple[nn.Module, Trial]:
        arguments = self.layout.size, self._outputs_in_a_row
        named = {"layout": self.layout} if self._takes_layout else {}
        try:
            inspect.signature(self.module_class).bind(*arguments, **named)
        except TypeError as error:
            name = self.module_class.__name__
            raise UsageError(f"Swarm calls {name}(inputs, outputs), but: {error}") from None
        with seeded(seed):
            module = self.module_class(*arguments, **named)
            refuse_layers(module)
            return module, try_module(module, self.layout, self._outputs_in_a_row)

    @property
    def _takes_layout(self) -> bool:
        return "layout" in inspect.signature(self.module_class).parameters

    @property
    def _inputs_in_words(self) -> str:
        inputs = inputs_in_words(self.layout) if self._takes_layout else super()._inputs_in_words
        return f"{self.copy_size:,} weights, {inputs}"

    @property
    def _outputs_in_a_row(self) -> int:
        return self.group_size * self._width

    def _for_each_weight(self, values: list[Any]) -> Tensor:
        """`[size]` from a value for each of the module's parameters."""
        sizes = torch.tensor(self.flat.sizes)
        return torch.tensor(values).repeat_interleave(sizes).repeat(self.copies)
