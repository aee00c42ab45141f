"""Running functions over one world on every world of a World, in one launch."""

import functools
import threading
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from swarm.backend.kernel import Array, device
from swarm.backend.linking import launch_linked
from swarm.backend.vectors import clear, copy
from swarm.rules.arrays import Arrays, Tensors, hand_over_fault, read_body, run, write_body
from swarm.rules.extras import ExtrasLayout
from swarm.rules.program import Part, Program, is_compiling
from swarm.simulation.bodies import Stage
from swarm.simulation.world import World
from swarm.translation.faults import FAULT_SIZE


class Results(NamedTuple):
    """Each `[world, ...]`, or empty if not wanted. Rows of bodies start at `_Job.first_row`."""

    readings: Array  # flat, as in `Arrays`
    actions: Array
    memory: Array
    state: Array
    rewards: Array  # of all the bodies
    terminated: Array


class _Job(NamedTuple):
    fault: Array
    first_phase: int
    last_phase: int
    first_row: int
    before: Tensors
    after: Tensors  # empty if the parts change nothing
    observation: Array  # what a Controller is given; empty for other parts
    memory: Array
    results: Results


@dataclass(frozen=True)
class Applied:
    world: World
    results: Results


def apply(
    world: World, *parts: Part, changes: bool = False, extras: bool = False,
    rows: slice = slice(0, 0), **wanted: tuple[int, ...] | Tensor,
) -> Applied:  # fmt: skip
    """As `run_phases`, for parts that belong to no scenario. They see the `extras` on request."""
    layout = ExtrasLayout.of(world) if extras else ExtrasLayout()
    program = _program(
        world.stage, parts, layout, world.seed.is_cpu, (threading.get_ident(), is_compiling())
    )
    return run_phases(program, 0, 0, world, changes, rows, **wanted)


@functools.lru_cache(64)
def _program(
    stage: Stage, parts: tuple[Part, ...], extras: ExtrasLayout, on_cpu: bool, setting: object
) -> Program:
    program = Program(stage, on_cpu, extras, tuple(extras.places))
    program.add(parts)
    return program


def run_phases(
    program: Program, first: int, last: int, world: World, changes: bool = False,
    rows: slice = slice(0, 0), **wanted: tuple[int, ...] | Tensor,
) -> Applied:  # fmt: skip
    """`wanted` has the shape of each of the `Results` to return, after its world and `rows` axes.

    It may also have the tensors `observation` and `last_memory`, for a Controller.
    """
    worlds, empty = len(world.seed), world.pose.new_empty
    count = rows.stop - rows.start
    leading = dict.fromkeys(("actions", "memory"), (worlds, count))
    blank = _blank(world.seed.device)
    results = blank.results._replace(
        **{
            name: getattr(blank.results, name).new_empty(*leading.get(name, (worlds,)), *shape)
            for name, shape in wanted.items()
            if isinstance(shape, tuple)
        }
    )
    before = tensors_of(world, program.extras)
    after = Tensors(*before[:2], *map(torch.empty_like, before[2:])) if changes else blank.after
    given = wanted.get("observation", blank.observation), wanted.get("last_memory", blank.memory)
    fault = empty(FAULT_SIZE, dtype=torch.float64).zero_()
    job = _Job(fault, first, last, rows.start, before, after, *given, results)
    launch_linked(_apply, worlds, job, [program.scratch], program.linked, fault)
    if fault.is_cpu:  # reading it would stall a GPU
        program.raise_fault(fault)
    if changes:
        extras = world.extras | program.extras.split(after.extras)
        world = world.but(**after._asdict() | {"extras": extras})
    return Applied(world, results)


def tensors_of(world: World, extras: ExtrasLayout) -> Tensors:
    """In the types and the order in memory that kernels expect."""
    blank = _blank(world.seed.device).after
    fields = (getattr(world, name).detach() for name in Tensors._fields[:-1])
    exact = (field.to(like.dtype).contiguous() for field, like in zip(fields, blank, strict=False))
    return Tensors._make([*exact, extras.flatten(world.extras, world.seed)])


@functools.cache
def _blank(where: torch.device) -> _Job:
    """A job whose tensors have the right types, and are empty."""

    def empty(axes: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.empty([0] * axes, dtype=dtype, device=where)

    counter, rows, bodies = empty(1, torch.int64), empty(2), empty(3)
    active, grip = empty(2, torch.bool), empty(2, torch.int64)
    world = Tensors(counter, counter, bodies, bodies, active, bodies, rows, grip, bodies, rows)
    results = Results(rows, bodies, bodies, rows, rows, empty(1, torch.bool))
    return _Job(None, 0, 0, 0, world, world, rows, bodies, results)


@device
def _apply(w: int, job: _Job, arrays: Arrays) -> None:
    before, after, results, first = job.before, job.after, job.results, job.first_row
    episode, shapes, bodies = arrays.episode[0], arrays.scene.shapes, len(arrays.command)
    episode.seed, episode.step, episode.terminated = before.seed[w], before.step[w], False
    for i in range(bodies):
        read_body(before, w, i, shapes[i])
    copy(before.extras[w], 0, arrays.extras, 0, len(arrays.extras))
    clear(arrays.readings)
    if len(job.observation):
        copy(job.observation[w], 0, arrays.readings, 0, job.observation.shape[1])
    _take_rows(job.memory, w, arrays.memory, first)
    _take_rows(before.command, w, arrays.command, 0)

    run(arrays, job.first_phase, job.last_phase, 1)

    hand_over_fault(arrays, job.fault)
    if len(after.seed):
        for i in range(bodies):
            write_body(shapes[i], after, w, i)
        _give_rows(arrays.command, 0, after.command, w)
        copy(arrays.extras, 0, after.extras[w], 0, len(arrays.extras))
    if len(results.readings):
        copy(arrays.readings, 0, results.readings[w], 0, results.readings.shape[1])
    _give_rows(arrays.actions, first, results.actions, w)
    _give_rows(arrays.memory, first, results.memory, w)
    if len(results.state):
        copy(arrays.state, 0, results.state[w], 0, results.state.shape[1])
    for i in range(results.rewards.shape[1]):
        results.rewards[w, i] = shapes[i].reward
    if len(results.terminated):
        results.terminated[w] = episode.terminated


@device
def _take_rows(batch: Array, w: int, rows: Array, first: int) -> None:
    for row in range(batch.shape[1]):
        copy(batch[w, row], 0, rows[first + row], 0, batch.shape[2])


@device
def _give_rows(rows: Array, first: int, batch: Array, w: int) -> None:
    for row in range(batch.shape[1]):
        copy(rows[first + row], 0, batch[w, row], 0, batch.shape[2])
