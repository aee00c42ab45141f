"""What holds from the start of a command to its end."""

import contextlib
from collections.abc import Iterator

from swarm.bridges.closing import closing_environments
from swarm.io import notices, plugins


@contextlib.contextmanager
def command_scope() -> Iterator[None]:
    """Users' files are read once, notices are given once, and outside environments are closed."""
    with plugins.pinning(), closing_environments(), notices.afresh():
        yield
