"""What the viewer is given to show."""

from collections.abc import Callable
from dataclasses import dataclass

from swarm.core.policy import Policy
from swarm.rollout.match import Match


@dataclass(frozen=True)
class Source:
    """A policy in a Match, with its captions."""

    match: Match
    policy: Policy
    label: str  # the learner, or the policy's name
    task: str
    note: str = ""
    curve: tuple[tuple[float, float], ...] = ()  # (steps, return) at each evaluation
    origin: str = ""  # the run folder or the name that the policy came from
    # While it may still be training: gives its successor, or None if there is none yet.
    newer: Callable[[], "Source | None"] | None = None
