"""What each method of a Scenario must return. A breach raises a Fault that describes it."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from swarm.simulation.bodies import Stage
from swarm.simulation.scenario import Outcome
from swarm.simulation.world import World

Axes = Mapping[str, int | None]  # names and sizes; None for any size


class Fault(Exception):
    """Its message goes on from the name of the method."""


class Contracts:
    """Each method takes a Scenario method's result, then its arguments."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.teams = {team: stage.bodies[stage.span(team)] for team in stage.teams}
        self._widths: dict[str, int] = {}

    def spawn(self, result: Any, world: World) -> None:
        _world(result, world)
        if not any(result.present(team).any() for team in self.teams):
            raise Fault(
                "leaves every agent inactive; place them by scatter or put (tensor code returns "
                "what those give)"
            )

    def move(self, result: Any, world: World) -> None:
        _world(result, world)
        _same_extras(result, world)

    def observe(self, result: Any, world: World) -> None:
        for team, seen in self._by_team(result, "observations").items():
            self._features(seen, f"observations for {team!r}", self._agents(world, team))

    def resolve(self, result: Any, before: World, after: World) -> None:
        expect(result, Outcome, "an Outcome")
        self.move(result.world, after)
        for team, rewards in self._by_team(result.rewards, "rewards").items():
            tensor(rewards, f"rewards for {team!r}", self._agents(after, team), torch.float32)
        if result.terminated is not None:
            tensor(result.terminated, "`terminated`", _worlds(after), torch.bool)
        expect(result.metrics, dict, "a dict of metrics")
        for name, values in result.metrics.items():
            tensor(values, f"the metric {name!r}", _worlds(after))

    def state(self, result: Any, world: World) -> None:
        self._features(result, "a state", _worlds(world))

    def behaviour(self, result: Any, world: World, team: str) -> None:
        self._features(result, f"a behaviour for {team!r}", _worlds(world))

    def legal(self, result: Any, world: World, team: str) -> None:
        if result is not None:
            choices = max(len(body.controls.motions) for body in self.teams[team])
            tensor(result, "a mask", self._agents(world, team) | {"choice": choices}, torch.bool)
            if not result.any(-1).all():
                raise Fault(f"leaves an agent of {team!r} no choice; even a dead one needs one")

    def neighbours(self, result: Any, world: World, team: str) -> None:
        tensor(result, "neighbours", self._agents(world, team) | {"k": None}, torch.int64)
        if ((result < -1) | (result >= len(self.teams[team]))).any():
            raise Fault(f"returns an index that is neither -1 nor that of an agent of {team!r}")

    def field(self, result: Any, world: World, points: Tensor) -> None:
        if result is not None:
            tensor(result, "a field", _worlds(world) | {"point": points.shape[1]})

    def _agents(self, world: World, team: str) -> dict[str, int | None]:
        return _worlds(world) | {"agent": len(self.teams[team])}

    def _by_team(self, values: Any, what: str) -> dict[str, Any]:
        expect(values, dict, f"a dict of {what} by team")
        if values.keys() != self.teams.keys():
            raise Fault(f"returns {what} for {list(values)}, but the teams are {list(self.teams)}")
        return dict(values)

    def _features(self, value: Any, what: str, axes: Axes) -> None:
        """The last axis may have any size, but always the same."""
        tensor(value, what, {**axes, "feature": self._widths.get(what)}, torch.float32)
        self._widths[what] = value.shape[-1]


def expect(value: Any, kind: type, what: str) -> None:
    if not isinstance(value, kind):
        raise Fault(f"returns {'None' if value is None else type(value).__name__}, not {what}")


def tensor(value: Any, what: str, axes: Axes, dtype: torch.dtype | None = None) -> None:
    expect(value, Tensor, f"a tensor, as {what}")
    pairs = zip(axes.values(), value.shape, strict=False)
    if value.ndim != len(axes) or any(size not in (None, found) for size, found in pairs):
        wanted = ", ".join(
            name if size is None else f"{name}={size}" for name, size in axes.items()
        )
        raise Fault(f"returns {what} of shape {list(value.shape)}, not [{wanted}]")
    if dtype and value.dtype != dtype:
        raise Fault(f"returns {what} as {value.dtype}, not {dtype}")
    if not value.isfinite().all():
        raise Fault(f"returns {what} with NaN or infinity")


def _worlds(world: World) -> dict[str, int | None]:
    return {"world": len(world.seed)}


def _world(result: Any, given: World) -> None:
    expect(result, World, "a World")
    for name, model in vars(given).items():
        if isinstance(model, Tensor):
            axes = dict(zip(("world", "body", "column"), model.shape, strict=False))
            tensor(getattr(result, name), f"world.{name}", axes, model.dtype)
    if not (result.seed.equal(given.seed) and result.step.equal(given.step)):
        raise Fault("returns a World with another seed or step; pass on the latest one given")
    for name, value in result.extras.items():
        rest = dict.fromkeys(f"axis {axis}" for axis in range(1, getattr(value, "ndim", 0)))
        tensor(value, f"extras[{name!r}]", _worlds(given) | rest)


def _same_extras(result: World, given: World) -> None:
    """A restart lays a spawned world over a running one, so the two must match."""
    for name in sorted(result.extras.keys() | given.extras.keys()):
        new, old = (_form(world.extras.get(name)) for world in (result, given))
        if new != old:
            raise Fault(f"leaves extras[{name!r}] {new}, but spawn left it {old}")


def _form(value: Tensor | None) -> str:
    return "unset" if value is None else f"as {value.dtype} {list(value.shape)}"
