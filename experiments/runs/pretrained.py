"""The policies that ship with Swarm. Each is a run folder without its checkpoint."""

from pathlib import Path
from typing import TypeVar

from swarm.core.errors import UsageError, plain

NAME = "pretrained"
FOLDER = Path(__file__).parents[1] / "pretrained_runs"

W = TypeVar("W")


def located(who: W, scenario: str) -> W | str:
    """The path of a scenario's run in place of the word "pretrained"."""
    if not (isinstance(who, str) and plain(who) == NAME):
        return who
    shipped = sorted(run.name for run in FOLDER.iterdir())
    if scenario not in shipped:
        raise UsageError(f"{scenario} has no pretrained policy; these do: {', '.join(shipped)}")
    return str(FOLDER / scenario)
