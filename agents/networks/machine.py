"""A state machine in the place of a network, so that it is searched, stored and played like one."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from swarm.agents.networks.base import Network
from swarm.agents.networks.design import Design
from swarm.core.env import TeamSpec, View
from swarm.core.errors import UsageError
from swarm.core.noise import Noise
from swarm.core.policy import Memory
from swarm.epuck import automode, behaviours, machine
from swarm.epuck.robot import INPUTS, epuck_body
from swarm.sensors.layout import sensor_layout

DESIGN = Design(hidden=(), actions="continuous", normalise=False)
_FILE = re.compile(r"(.*\.fsm)(?::(\d+))?", re.IGNORECASE | re.DOTALL)
_controller = functools.lru_cache(16)(machine.controller)


@dataclass(frozen=True)
class MachineNetwork(Network):
    """Its weights are the numbers of `swarm/epuck/machine.py`, and its outputs are commands."""

    gives_commands = True

    @property
    def copy_size(self) -> int:
        return machine.SIZE

    @property
    def memory_size(self) -> int:
        return machine.MEMORY

    @property
    def units(self) -> int:
        return 0

    @property
    def last_layer(self) -> Tensor:
        return torch.ones(self.size, dtype=torch.bool)

    def fan_in_std(self) -> Tensor:
        return torch.ones(self.size)

    def initial(self, generator: torch.Generator, last_gain: float = 1.0) -> Tensor:
        return random_machines(1, generator)[0]

    def __call__(self, weights: Tensor, view: View, memory: Memory) -> tuple[Tensor, Memory]:
        machines, outputs, memories = weights.reshape(-1, self.size).tolist(), [], []
        each = len(view.seed) // len(machines)
        for index, numbers in enumerate(machines):
            worlds = slice(index * each, (index + 1) * each)
            own = view if len(machines) == 1 else view.but(world=None)[worlds]
            kept = None if memory is None else memory[worlds]
            controller = _controller(self.spec.name, tuple(numbers))
            commands, kept = controller.act(own, kept, Noise(own.seed, own.step))
            assert kept is not None
            outputs.append(commands)
            memories.append(kept)
        return torch.cat(outputs), torch.cat(memories)

    @property
    def _inputs_in_words(self) -> str:
        return f"the {self.spec.observation_size} inputs ({', '.join(self.spec.layout.shapes)})"


def epuck_team() -> TeamSpec:
    """The missions' team."""
    robot, robots = epuck_body(), 20
    return TeamSpec(
        name=robot.team,
        roles=(robot.kind,) * robots,
        commands=(2,) * robots,
        choices=(len(behaviours.NAMES),) * robots,
        observation_size=INPUTS,
        state_size=0,
        layout=sensor_layout(robot.sensors),
    )


def random_machines(count: int, generator: torch.Generator) -> Tensor:
    """`[machine, number]` with each number uniform in its range."""
    low, high, is_whole, _ = parameter_ranges()
    numbers = low + (high - low + is_whole) * torch.rand(count, len(low), generator=generator)
    return numbers.floor().where(is_whole, numbers).minimum(high)


def parameter_ranges() -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For each of a machine's numbers: its least, its most, is it whole, is it a category."""
    _, low, high, is_whole, is_category = zip(*automode.PARAMETERS, strict=True)
    bounds = torch.tensor([low, high], dtype=torch.float32)
    return bounds[0], bounds[1], torch.tensor(is_whole), torch.tensor(is_category)


def is_machine_file(name: str | Path) -> bool:
    """`FILE.fsm`, or `FILE.fsm:LINE` for one machine of several."""
    return _FILE.fullmatch(str(name)) is not None


def read_machine(name: str | Path) -> list[float]:
    match = _FILE.fullmatch(str(name))
    assert match
    file = Path(match[1]).expanduser()
    try:
        text = file.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or "save it as UTF-8 text"
        raise UsageError(f"cannot read {file}: {cause}") from None
    lines = {n: line.partition("#")[0] for n, line in enumerate(text.splitlines(), 1)}
    lines = {n: line for n, line in lines.items() if line.strip()}
    firsts = [n for n, line in lines.items() if "--nstates" in line]
    if len(firsts) < 2 and not match[2]:  # one machine, which may have been wrapped
        place, line = str(file), " ".join(lines.values()).replace("\\", " ")
    elif int(match[2] or 0) in lines:
        place, line = f"{file}, line {match[2]}", lines[int(match[2])]
    else:
        count = f"{len(firsts)} machine{'s' * (len(firsts) != 1)}"
        raise UsageError(
            f"{file} holds {count}; name one by its line, as in {file}:{min(lines, default=1)}"
        )
    try:
        return automode.parse(line)
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None
