"""A batch of episodes in the form that kernels copy fastest. It becomes a World on demand."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor

from swarm.backend.kernel import Array, Records, device, launch
from swarm.backend.structs import flat
from swarm.backend.vectors import copy
from swarm.physics.shapes import SHAPE, outlines
from swarm.rules.apply import tensors_of
from swarm.rules.arrays import Arrays, Tensors, read_body, write_body
from swarm.rules.extras import ExtrasLayout
from swarm.simulation.bodies import Stage
from swarm.simulation.world import World


class States(NamedTuple):
    bodies: Array  # Records [world, body]
    numbers: Array  # [world, number] every body's command, and then the extras
    seed: Array
    step: Array


@dataclass(frozen=True)
class Snapshot:
    """Calling it gives the World."""

    stage: Stage
    extras: ExtrasLayout
    states: States

    @classmethod
    def empty(cls, stage: Stage, extras: ExtrasLayout, like: Tensor) -> Self:
        """For a kernel to fill. `like` is a tensor of seeds."""
        worlds, bodies, where = like.shape[0], len(stage.bodies), like.device
        words = torch.empty(worlds, bodies, SHAPE.itemsize // 4, device=where)
        numbers = words.new_empty(worlds, bodies * stage.command_width + extras.size)
        clocks = torch.empty_like(like), torch.empty_like(like)
        return cls(stage, extras, States(Records(words, SHAPE), numbers, *clocks))

    @classmethod
    def of(cls, world: World, extras: ExtrasLayout) -> Self:
        snapshot, blank = cls.empty(world.stage, extras, world.seed), outlines(world.stage)[0]
        launch(_pack, len(world.seed), tensors_of(world, extras), blank, snapshot.states)
        return snapshot

    def copy(self) -> Self:
        """For a kernel to overwrite."""
        bodies, *rest = self.states
        states = States(Records(bodies.tensor.clone(), SHAPE), *(each.clone() for each in rest))
        return replace(self, states=states)

    def __call__(self) -> World:
        return self._world

    @cached_property
    def _world(self) -> World:
        seed, step, numbers = self.states.seed, self.states.step, self.states.numbers
        shape = len(seed), len(self.stage.bodies)
        pose, velocity, gain = (numbers.new_empty(*shape, 3) for _ in range(3))
        active = seed.new_empty(shape, dtype=torch.bool)
        command = numbers.new_empty(*shape, self.stage.command_width)
        tensors = Tensors(
            seed, step, pose, velocity, active, command, numbers.new_empty(shape),
            seed.new_empty(shape), gain, numbers.new_empty(len(seed), self.extras.size),
        )  # fmt: skip
        launch(_unpack, len(seed), tensors, self.states)
        return World(self.stage, *tensors[:-1], self.extras.split(tensors.extras))


@device
def load_state(states: States, w: int, arrays: Arrays) -> None:
    arrays.episode[0].seed, arrays.episode[0].step = states.seed[w], states.step[w]
    for i in range(len(arrays.command)):
        arrays.scene.shapes[i] = states.bodies[w, i]
    numbers, commands = states.numbers[w], arrays.command.size
    copy(numbers, 0, flat(arrays.command), 0, commands)
    copy(numbers, commands, arrays.extras, 0, len(arrays.extras))


@device
def store_state(arrays: Arrays, states: States, w: int) -> None:
    states.seed[w], states.step[w] = arrays.episode[0].seed, arrays.episode[0].step
    for i in range(len(arrays.command)):
        states.bodies[w, i] = arrays.scene.shapes[i]
    numbers, commands = states.numbers[w], arrays.command.size
    copy(flat(arrays.command), 0, numbers, 0, commands)
    copy(arrays.extras, 0, numbers, commands, len(arrays.extras))


@device
def _pack(w: int, tensors: Tensors, blank: Array, states: States) -> None:
    states.seed[w], states.step[w] = tensors.seed[w], tensors.step[w]
    bodies, columns = tensors.command.shape[1], tensors.command.shape[2]
    for i in range(bodies):
        states.bodies[w, i] = blank[i]
        read_body(tensors, w, i, states.bodies[w, i])
        for column in range(columns):
            states.numbers[w, i * columns + column] = tensors.command[w, i, column]
    for index in range(tensors.extras.shape[1]):
        states.numbers[w, bodies * columns + index] = tensors.extras[w, index]


@device
def _unpack(w: int, tensors: Tensors, states: States) -> None:
    bodies, columns = tensors.command.shape[1], tensors.command.shape[2]
    for i in range(bodies):
        write_body(states.bodies[w, i], tensors, w, i)
        for column in range(columns):
            tensors.command[w, i, column] = states.numbers[w, i * columns + column]
    for index in range(tensors.extras.shape[1]):
        tensors.extras[w, index] = states.numbers[w, bodies * columns + index]
