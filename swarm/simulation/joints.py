"""Joints: what ties two bodies of a stage together."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

from swarm.core.errors import UsageError, choose
from swarm.simulation.regions import Point

JointKind = Literal["rod", "pivot", "spring", "rope"]


@dataclass(frozen=True)
class Joint:
    """It ties a point of body `a` to a point of body `b`, and both may turn about their points.

    - rod: the points stay `length` apart;
    - rope: they stay at most `length` apart;
    - pivot: they coincide, and the two bodies do not collide with each other;
    - spring: they are pulled together by `stiffness * (distance - length) + damping * speed`.

    A body is named by its index in the stage, or by its kind if no other body has that kind.
    A joint has no mass and no shape, and does nothing while one of its bodies is inactive.
    """

    kind: JointKind
    a: int | str
    b: int | str
    length: float = 0.0
    _: KW_ONLY
    anchor_a: Point = (0.0, 0.0)  # in the body's own frame
    anchor_b: Point = (0.0, 0.0)
    stiffness: float = 0.0  # N/m
    damping: float = 0.0  # N s/m

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", choose(self.kind, get_args(JointKind), "kind of joint"))
        for name in ("anchor_a", "anchor_b"):
            object.__setattr__(self, name, self._point(name))
        needed = {"pivot": (), "spring": ("stiffness",)}.get(self.kind, ("length",))
        allowed = ("length", "stiffness", "damping") if self.kind == "spring" else needed
        for name in ("length", "stiffness", "damping"):
            value = getattr(self, name)
            if value and name not in allowed:
                raise UsageError(f"a {self.kind} has no {name}")
            if not 0 <= value < math.inf or (name in needed and not value):
                least = "above 0" if name in needed else "0 or more"
                raise UsageError(f"the {name} of a {self.kind} must be {least}, not {value}")

    def _point(self, name: str) -> Point:
        given = getattr(self, name)
        try:
            x, y = map(float, given)
        except (TypeError, ValueError):
            x = y = math.nan
        if not math.isfinite(x + y):
            raise UsageError(f"the {name} of a {self.kind} must be a point (x, y), not {given!r}")
        return x, y
