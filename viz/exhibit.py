"""What the viewer is given to show."""

from collections.abc import Callable
from dataclasses import dataclass

from swarm.match import Match
from swarm.policy import Policy


@dataclass(frozen=True)
class Exhibit:
    """A policy in a Match, with its captions."""

    match: Match
    policy: Policy
    label: str  # the learner, or the policy's name
    task: str
    note: str = ""
    curve: tuple[tuple[float, float], ...] = ()  # (steps, return) at each evaluation
    origin: str = ""  # the run folder or the name that the policy came from
    # While it may still be training: gives its successor, or None if there is none yet.
    newer: Callable[[], "Exhibit | None"] | None = None
