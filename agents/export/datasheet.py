"""What an exported policy's inputs and commands mean, as the lines of a comment."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import partial

from swarm.agents.networks.machine import MachineNetwork
from swarm.agents.policy import NeuralPolicy
from swarm.core.layout import Layout
from swarm.epuck import automode, behaviours
from swarm.epuck.mission import BEHAVIOURS
from swarm.sensors.layout import sensor_layout
from swarm.simulation.bodies import Body, Sensor

WIDTH = 96


@dataclass(frozen=True)
class Robots:
    """A team as its scenario builds it."""

    bodies: tuple[Body, ...]
    period: float  # seconds from one action to the next
    observe_by_sensors: bool = True  # a scenario in tensor code observes as it likes

    @property
    def choose_behaviours(self) -> bool:
        return all(body.controls == BEHAVIOURS for body in self.bodies)


def datasheet(policy: NeuralPolicy, robots: Robots | None) -> Iterator[str]:
    """Names and docstrings may be a user's, so nothing in a line can end or splice the comment."""
    for paragraph in _paragraphs(policy, robots):
        indent = " " * (len(paragraph) - len(paragraph.lstrip()))
        text = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", paragraph.replace("\\", "/"))
        yield from textwrap.wrap(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False) or [
            ""
        ]


def _paragraphs(policy: NeuralPolicy, robots: Robots | None) -> Iterator[str]:
    network, spec = policy.network, policy.network.spec
    if isinstance(network, MachineNetwork):
        yield from (f"The machine: {automode.as_text(policy.weights.tolist())}", "")
    if robots is None:
        yield "No Swarm scenario came with it, so its control period and its units are unknown."
        yield from ("", "Inputs", *_slices(spec.layout))
        return
    yield f"The control period is {robots.period:g} s. Units are metres, seconds and radians."
    for body in {body.kind: body for body in robots.bodies}.values():
        yield from ("", f"Inputs of the {body.kind}")
        if robots.observe_by_sensors:
            yield from _inputs(body, spec.observation_size)
        else:
            yield from _slices(spec.layout)
        yield from ("", f"Commands of the {body.kind}, each from -1 to 1")
        yield from (f"  [{index}] {meaning}" for index, meaning in enumerate(_commands(body)))
    if network.design.actions == "discrete" and robots.choose_behaviours:
        yield from (
            "",
            f"Its choices, from 0, are these behaviours: {', '.join(behaviours.NAMES)}.",
        )
    elif network.design.actions == "discrete":
        yield from (
            "",
            "A choice is a row of the robot's table of motions, which gives the commands.",
        )


def _slices(layout: Layout) -> Iterator[str]:
    for name, shape in layout.slices:
        span, last = layout.span(name), layout.span(name).stop - 1
        indices = f"{span.start} to {last}" if last > span.start else f"{last}"
        yield f"  [{indices}] {name}" + (f", of shape {shape}" if len(shape) > 1 else "")


def _inputs(body: Body, size: int) -> Iterator[str]:
    sensors, layout = [each for each in body.sensors if each.size], sensor_layout(body.sensors)
    for heading, sensor in zip(_slices(layout), sensors, strict=True):
        yield heading
        yield from (f"      {text}" for text in (_meaning(sensor), _settings(sensor)) if text)
    if layout.size < size:
        yield f"  [{layout.size} to {size - 1}] always 0"


def _meaning(sensor: Sensor) -> str:
    source = getattr(sensor, "function", type(sensor))  # a Reading's own docstring says nothing
    source = source.func if isinstance(source, partial) else source
    return " ".join((inspect.getdoc(source) or "").split())


def _settings(sensor: Sensor) -> str:
    if not is_dataclass(sensor) or hasattr(sensor, "function"):
        return ""
    text = ", ".join(f"{field.name} = {getattr(sensor, field.name)}" for field in fields(sensor))
    return re.sub(r"(\.\d{4})\d+", r"\1", text)


def _commands(body: Body) -> list[str]:
    drive = body.drive
    if drive is None or body.custom_controls not in (None, BEHAVIOURS):
        return ["as the scenario defines it"] * len(body.controls.motions[0])
    speed = f"as a fraction of {drive.speed:g} m/s"
    meanings = {
        "differential": [f"the {side} wheel's speed, {speed}" for side in ("left", "right")],
        "holonomic": [f"the speed {way}, {speed}" for way in ("ahead", "to the left")],
        "flyer": [f"the turn to the left, as a fraction of {drive.turn_rate:g} rad/s"],
    }[drive.kind]
    signals = {"led": "the LED, which is lit above 0", "speaker": "the speaker, silent at -1"}
    meanings += [signals[body.signal]] if body.signal else []
    return meanings + (["the gripper, which is closed above 0"] if body.gripper else [])
