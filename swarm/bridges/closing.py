"""Closing outside environments, which may hold processes, sockets or windows.

They are closed together when a command ends, and not as each falls out of use: many call
`pygame.quit()`, which would take the viewer's window and the other instances' fonts with it.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

_stack: ContextVar[contextlib.ExitStack | None] = ContextVar("closing", default=None)


@contextlib.contextmanager
def closing_environments() -> Iterator[None]:
    """The outside environments that are made within it are closed at its end."""
    with contextlib.ExitStack() as stack:
        stack.callback(_stack.reset, _stack.set(stack))
        yield


def close_later(close: Callable[[], None]) -> None:
    """Outside `closing_environments`, closing is left to whoever made the environment."""
    if stack := _stack.get():
        stack.callback(close)
