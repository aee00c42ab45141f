"""Lines that a command says once, however often their cause comes up."""

import contextlib
import logging
from collections.abc import Iterator
from contextvars import ContextVar

_said_outside_commands: set[str] = set()
_said: ContextVar[set[str] | None] = ContextVar("said", default=None)


def say_once(message: str) -> None:
    said = _said.get()
    said = _said_outside_commands if said is None else said
    if message not in said:
        said.add(message)
        logging.getLogger("swarm").info(message)


@contextlib.contextmanager
def afresh() -> Iterator[None]:
    """Within it, what earlier commands said is said again, unless it is within a command."""
    said = _said.get()
    token = _said.set(set() if said is None else said)
    try:
        yield
    finally:
        _said.reset(token)
