"""A Program: functions over one world, translated and put in order, with their working memory."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba.core.errors import NumbaError
from torch import Tensor

from swarm.backend.kernel import Array, Function
from swarm.backend.linking import Parts, address_of
from swarm.backend.structs import Struct
from swarm.backend.vectors import REGISTER_LANES
from swarm.core.errors import UsageError
from swarm.io.notices import say_once
from swarm.physics.scene import make_scene, members
from swarm.physics.shapes import outlines
from swarm.physics.workspace import make_physics, no_physics
from swarm.rules.arrays import CALL, CONTROLS, EPISODE, TEAM, Arrays, call_part, callable_part
from swarm.rules.extras import ExtrasLayout
from swarm.rules.one_world import FIELDS, OneWorld
from swarm.rules.placing import REQUEST, call_placer, place_bodies
from swarm.simulation.bodies import Body, Stage
from swarm.translation.constants import ARRAYS, beforehand
from swarm.translation.faults import FAULT_SIZE
from swarm.translation.functions import Translator
from swarm.translation.source import CannotCompile, NeedsPython, explain_typing

SWITCH = "SWARM_COMPILE"  # with 0 in this environment variable, Python runs the functions
SPARE_FOR_EACH_BODY, SPARE = 16, 1024  # numbers that `world.zeros` can hand out
_checking = ContextVar("uncompiled", default=False)
_IN_PYTHON = -1  # the code of a fault that is an exception
_Callback = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)


def is_compiling() -> bool:
    return os.environ.get(SWITCH) != "0" and not _checking.get()


@contextlib.contextmanager
def uncompiled() -> Iterator[None]:
    """Within it, Python runs every function over one world, without a notice."""
    token = _checking.set(True)
    try:
        yield
    finally:
        _checking.reset(token)


@dataclass(frozen=True)
class Part:
    """`function(world, *arguments)`, and the room that it needs."""

    function: Function
    arguments: tuple[Any, ...] = ()
    readings: int = 0
    memory: int = 0
    state: int = 0
    physics: bool = False
    takes_block: bool = False  # it goes through the worlds of `arrays.which` itself

    def __call__(self, world: OneWorld) -> None:
        self.function(world, *self.arguments)


class Program:
    """`slots` worlds can be under way at once. It keeps nothing from one launch to the next."""

    def __init__(
        self, stage: Stage, on_cpu: bool, extras: ExtrasLayout, metrics: tuple[str, ...] = (),
        slots: int = 1,
    ) -> None:  # fmt: skip
        self.stage, self.on_cpu, self.extras, self.metrics = stage, on_cpu, extras, metrics
        self.slots = slots if on_cpu else 1
        self.teams = np.zeros(0, TEAM)  # set by a program that plays whole steps
        self._parts: list[Part] = []
        self._phases, self._calls = [0], list[tuple[int, int]]()
        self._linked: list[Function] = []
        self._uncompiled: list[Part] = []
        self._scripts: dict[Any, int] = {}
        self._tables, self._taken = [np.zeros(1)], 1
        self._notes = {"": 0}
        self._exception: BaseException | None = None

    def add(self, parts: Iterable[Part]) -> int:
        """Append a phase, and return its number."""
        calls = [(part, self._compile(part)) for part in parts]
        self._parts += [part for part, _ in calls]
        self._calls += [call for _, call in calls]
        self._phases.append(len(self._calls))
        vars(self).pop("scratch", None)
        return len(self._phases) - 2

    def phase_of(self, script: Any) -> int:
        """That of a Script or a Controller, which is added the first time."""
        if script not in self._scripts:
            team = self.teams[self.stage.teams.index(script.team)]
            self._scripts[script] = self.add(
                [script.part(int(team.features_before), int(team.features))]
            )
        return self._scripts[script]

    @cached_property
    def scratch(self) -> Struct:
        return self._allocate()

    @property
    def state_size(self) -> int:
        return len(self.scratch.values[0].state)

    @property
    def linked(self) -> Parts:
        return {call_part: self._linked, call_placer: [place_bodies] * ("placer" in vars(self))}

    def raise_fault(self, fault: Tensor) -> None:
        code, *numbers = fault.tolist()
        if code == _IN_PYTHON and self._exception:
            exception, self._exception = self._exception, None
            raise exception
        if code:
            raise UsageError(list(self._notes)[int(code)].format(*numbers))

    @beforehand
    def note(self, message: str) -> int:
        return self._notes.setdefault(message, len(self._notes))

    def pool(self, values: Array) -> int:
        self._tables.append(np.asarray(values, float))
        self._taken += len(values)
        return self._taken - len(values)

    @beforehand
    def crowding_notes(self, name: str) -> tuple[int, int]:
        count = sum(name in (body.kind, body.team) for body in self.stage.bodies)
        quoted = repr(name).replace("{", "{{").replace("}", "}}")
        crowded = f"{count} bodies of {quoted} do not fit in {{:g}} x {{:g}} m"
        endings = "; {:.0f} do", " with what is there already; {:.0f} do"
        return self.note(crowded + endings[0]), self.note(crowded + endings[1])

    @cached_property
    def solids(self) -> tuple[int, int, float]:
        """Where their indices are among the `integers`, and the other half of their `Members`."""
        indices, largest = members(self.stage, solids=True)
        start = self.pool(indices)
        return start, start + len(indices), largest

    @cached_property
    def placer(self) -> int:
        return address_of(place_bodies, (_arrays_type(),), self.on_cpu)

    def _compile(self, part: Part) -> tuple[int, int]:
        """Its address, and where its constants start."""
        try:
            if not is_compiling():
                raise NeedsPython(f"{SWITCH} is 0")
            return self._translate(part)
        except NeedsPython as reason:
            return self._in_python(part, str(reason))
        except CannotCompile as fault:
            message = f"{fault.place}: {fault}" if fault.place else str(fault)
            raise UsageError(message) from fault.__cause__

    def _translate(self, part: Part, trusts_literals: bool = False) -> tuple[int, int]:
        translator, world = Translator(self, FIELDS, trusts_literals), OneWorld(self, ARRAYS)
        translated, constants = translator.translate(part.function, world, *part.arguments)
        function = callable_part(translated, part.takes_block)
        try:
            address = address_of(function, (_arrays_type(), int, int), self.on_cpu)
        except NumbaError as error:
            if "getitem(Tuple" in str(error) and not trusts_literals:
                return self._translate(part, trusts_literals=True)
            raise explain_typing(error, translator.users_sources) from error
        self._linked.append(function)
        return address, self.pool(np.array(constants, float))

    def _in_python(self, part: Part, reason: str) -> tuple[int, int]:
        """The kernel calls back into Python for this part, and runs the others as always."""
        if not self.on_cpu:
            raise UsageError(f"a GPU runs only compiled rules, but {reason}")
        if not _checking.get():
            say_once(f"Python runs the rules uncompiled, which is slow, because {reason}.")
        _ = self.solids, self.placer  # it is too late to add to the tables once a kernel runs
        self._uncompiled.append(part)
        return ctypes.cast(self._callback, ctypes.c_void_p).value or 0, len(self._uncompiled) - 1

    @cached_property
    def _callback(self) -> Any:
        def run(address: int, at: int, which: int) -> None:
            worlds = self.scratch.values_from(address)
            try:
                for slot, arrays in enumerate(worlds):
                    arrays.which[0], arrays.episode[0].spare_taken = 1, 0
                    if which >> slot & 1 and not arrays.fault[0]:
                        with np.errstate(all="ignore"):  # as compiled code, whose hashes overflow
                            self._uncompiled[at](OneWorld(self, arrays))
            except BaseException as exception:  # it cannot pass through the kernel
                self._exception, worlds[0].fault[0] = exception, _IN_PYTHON

        return _Callback(run)

    def _allocate(self) -> Struct:
        stage, bodies = self.stage, len(self.stage.bodies)

        def most(need: str) -> int:
            return max((getattr(part, need) for part in self._parts), default=0)

        def floats(*shape: int) -> Array:
            return np.zeros(shape, np.float32)

        def own() -> dict[str, Array]:
            return {
                "scene": scene._replace(shapes=scene.shapes.copy()),
                "episode": np.zeros(1, EPISODE),
                "command": floats(bodies, stage.command_width),
                "extras": floats(self.extras.size),
                "readings": floats(most("readings")),
                "actions": floats(bodies, stage.command_width),
                "memory": floats(bodies, most("memory")),
                "earned": floats(bodies),
            }

        scene, constants = make_scene(stage, REGISTER_LANES), np.concatenate(self._tables)
        controls, motions = _motion_table(stage.bodies * bool(len(self.teams)), stage.command_width)
        with np.errstate(all="ignore"):  # each constant is read from the one table that suits it
            numbers, integers = constants.astype(np.float32), constants.astype(np.int64)
        shared = {
            "state": floats(most("state")),
            "physics": make_physics(stage, self.slots) if most("physics") else no_physics(),
            "spare": floats(SPARE + SPARE_FOR_EACH_BODY * bodies),
            "request": np.zeros(1, REQUEST),
            "which": np.ones(1, np.int64),
            "fault": np.zeros(FAULT_SIZE),
            "blank": outlines(stage)[0],
            "teams": self.teams,
            "controls": controls,
            "motions": motions,
            "phases": np.array(self._phases, np.uint32),
            "calls": np.array(self._calls, CALL),
            "numbers": numbers,
            "integers": integers,
        }
        return Struct([Arrays(**own(), **shared) for _ in range(self.slots)])


def _motion_table(bodies: tuple[Body, ...], width: int) -> tuple[Array, Array]:
    """`Arrays.controls` and `Arrays.motions`. Equal bodies share their rows."""
    rows: list[tuple[float, ...]] = []

    @functools.cache
    def rows_of(body: Body) -> tuple[int, int]:
        motions = body.controls.motions if body.team else ()
        rows.extend((*motion, *[0] * (width - len(motion))) for motion in motions)
        return len(rows) - len(motions), len(motions)

    return np.array(list(map(rows_of, bodies)), CONTROLS), np.array(rows, np.float32).ravel()


@functools.cache
def _arrays_type() -> Any:
    """All programs have arrays of the same types, so a part is compiled once for all of them."""
    return Program(Stage((Body("", team="any"),)), True, ExtrasLayout()).scratch.type
