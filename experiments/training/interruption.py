"""Ctrl-C and SIGTERM, held back until the work can be saved."""

import contextlib
import logging
import signal
import threading
from collections.abc import Iterator
from typing import NoReturn


def stop(number: int) -> NoReturn:
    """End as the signal would have."""
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yields a list that receives the first signal. A second one acts at once."""
    received: list[int] = []
    in_charge = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_charge else ()

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def note(number: int, frame: object) -> None:
        received.append(number)
        restore()
        logging.getLogger("swarm").warning(
            "Stopping after this update, to save the run. Press Ctrl-C again to stop at once."
        )

    handlers = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        restore()
