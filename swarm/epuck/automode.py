"""State machines in AutoMoDe's one-line format, and the range of each of their numbers."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from swarm.core.errors import UsageError
from swarm.epuck import machine as m
from swarm.epuck.behaviours import ATTRACTION, EXPLORATION, NAMES, REPULSION


class Parameter(NamedTuple):
    """One of a machine's numbers."""

    token: str
    low: float
    high: float
    is_whole: bool = False
    is_category: bool = False  # its values have no order


def _parameters() -> Iterator[Parameter]:
    yield Parameter("--nstates", 1, m.MOST_STATES, True)
    for i in range(m.MOST_STATES):
        yield Parameter(f"--s{i}", 0, len(NAMES) - 1, True, True)
        yield Parameter(f"--rwm{i}", 1, 100, True)
        yield Parameter(f"--att{i}", 1, 5)
        yield Parameter(f"--rep{i}", 1, 5)
        yield Parameter(f"--n{i}", 0, m.MOST_EXITS, True)
        for j in range(m.MOST_EXITS):
            yield Parameter(f"--n{i}x{j}", 0, m.MOST_STATES - 2, True, True)
            yield Parameter(f"--c{i}x{j}", 0, m.FIXED, True, True)
            yield Parameter(f"--p{i}x{j}", 0, 1)
            yield Parameter(f"--p{i}x{j}", 1, 10, True)
            yield Parameter(f"--w{i}x{j}", 0, 20)


PARAMETERS = tuple(_parameters())  # in the order of a machine's numbers
_OWN_PARAMETER = {EXPLORATION: m.TAU, ATTRACTION: m.ATTRACTION_ALPHA, REPULSION: m.REPULSION_ALPHA}
# A line may be a whole command of AutoMoDe's, or one that irace printed with its number first.
_BEFORE_THE_MACHINE = re.compile(r"^.*--fsm-config|^\s*\d+\s+(?=--)")


def parse(line: str) -> list[float]:
    """A machine's numbers. An error names the token at fault."""
    given = _pairs(line)
    machine = [parameter.low for parameter in PARAMETERS]
    for place in _places_in_use(machine):
        parameter = PARAMETERS[place]
        if parameter.token in given:
            machine[place] = _value(parameter, given.pop(parameter.token), int(machine[0]))
        elif not re.fullmatch(r"--n\d", parameter.token):  # a state may have no exits
            raise UsageError(f"{parameter.token} is missing")
    if given:
        raise UsageError(f"{next(iter(given))} has no place in this machine")
    return machine


def as_text(machine: Sequence[float]) -> str:
    """The line that `parse` reads."""
    words = []
    for place in _places_in_use(machine):
        token, value = PARAMETERS[place].token, machine[place]
        if _is_target(token):
            value %= machine[0] - 1
        if value or not re.fullmatch(r"--n\d", token):
            words.append(f"{token} {value:.7g}")
    return " ".join(words)


def check(machine: Sequence[float]) -> None:
    """Kernels index by these numbers, so each must be in its range."""
    for parameter, value in zip(PARAMETERS, machine, strict=True):
        if not parameter.low <= value <= parameter.high:
            raise UsageError(f"the state machine has {parameter.token} {value:g}, out of its range")


def _places_in_use(machine: Sequence[float]) -> Iterator[int]:
    """It reads each number only after it has yielded its place, so `parse` can fill them in."""
    yield 0
    for state in range(1, 1 + int(machine[0]) * m.STATE_SIZE, m.STATE_SIZE):
        yield state + m.BEHAVIOUR
        if (own := _OWN_PARAMETER.get(int(machine[state + m.BEHAVIOUR]))) is not None:
            yield state + own
        if machine[0] == 1:
            return
        yield state + m.EXITS
        for index in range(int(machine[state + m.EXITS])):
            way_out = state + m.FIRST_EXIT + index * m.EXIT_SIZE
            yield from (way_out + m.TARGET, way_out + m.CONDITION)
            if machine[way_out + m.CONDITION] in (m.NEIGHBOURS, m.FEW_NEIGHBOURS):
                yield from (way_out + m.COUNT, way_out + m.STEEPNESS)
            else:
                yield way_out + m.CHANCE


def _pairs(line: str) -> dict[str, str]:
    words, pairs = _BEFORE_THE_MACHINE.sub("", line).strip().strip("\"'").split(), {}
    for index in range(0, len(words), 2):
        token, *value = words[index : index + 2]
        if not token.startswith("--"):
            raise UsageError(f"{token!r} stands where a token such as --nstates should")
        if not value or value[0].startswith("--"):
            raise UsageError(f"{token} has no value")
        if token in pairs:
            raise UsageError(f"{token} is given twice")
        pairs[token] = value[0]
    if pairs.get("--nstates") == "1" and pairs.get("--n0") == "0":
        del pairs["--n0"]
    return pairs


def _value(parameter: Parameter, text: str, states: int) -> float:
    token, low, high, is_whole, _ = parameter
    high = states - 2 if _is_target(token) else high
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not low <= value <= high or (is_whole and value % 1):
        kind = "a whole number" if is_whole else "a number"
        hint = "; a target counts the other states only" if _is_target(token) else ""
        raise UsageError(f"{token} must be {kind} from {low} to {high}, not {text!r}{hint}")
    return value


def _is_target(token: str) -> bool:
    return re.fullmatch(r"--n\dx\d", token) is not None
