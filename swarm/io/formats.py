"""The version of the stored formats, and the refusal of a file that is not as expected."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from swarm.core.errors import UsageError

FORMAT = 2  # of run folders, and of the policies and checkpoints in them


def check_format(version: object, path: Path) -> None:
    if not isinstance(version, int):
        raise UsageError(f"{path} was not written by Swarm: it has no format version")
    if version > FORMAT:
        raise UsageError(f"{path} has format {version}; this Swarm reads up to {FORMAT}: upgrade")


@contextlib.contextmanager
def expecting(path: Path, what: str) -> Iterator[None]:
    """Within it, contents that do not fit are reported as the fault of this file."""
    try:
        yield
    except (OSError, LookupError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        cause = (
            f"no entry {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        )
        raise UsageError(f"{path} is damaged, or is not {what} ({cause})") from error
