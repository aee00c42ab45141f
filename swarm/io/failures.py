"""An exception as a line or two that say what the user can mend."""

import traceback

from swarm.core.errors import UsageError
from swarm.io import plugins
from swarm.io.user_code import is_installed

# torch reports a failed allocation as a RuntimeError, in words that depend on the system.
_NO_MEMORY = ("can't allocate memory", "not enough memory", "out of memory", "std::bad_alloc")


def explain(error: BaseException) -> str | None:
    """None for what seems to be a fault in Swarm itself, whose traceback is worth having."""
    line = users_line(error)
    if is_out_of_memory(error):
        return (
            "ran out of memory; a run's last checkpoint is kept. Free some memory, or lower "
            "learner.worlds, learner.population, learner.hidden or the size of the team"
        )
    if isinstance(error, UsageError):
        message = str(error)
    elif isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif line:
        message = brief(error)
    elif plugins.in_use():  # Swarm failed on something that the user's code gave it
        message = (
            f"{brief(error)}\n  The cause may be in {' or '.join(plugins.in_use())}. "
            "Set SWARM_TRACEBACK=1 to see where it arose."
        )
    else:
        return None
    return f"{message}\n  {line.filename}:{line.lineno}: {line.line}" if line else message


def brief(error: BaseException) -> str:
    """Its kind, and the first line of its message."""
    reason = str(error).strip().partition("\n")[0]
    return reason if isinstance(error, UsageError) else f"{type(error).__name__}: {reason}"


def users_line(error: BaseException) -> traceback.FrameSummary | None:
    """The last one outside Swarm and the libraries that led to an error, or to its cause."""
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return traceback.FrameSummary(error.filename, error.lineno, "")
    if error.__cause__ and (deeper := users_line(error.__cause__)):
        return deeper
    for frame, number in reversed([*traceback.walk_tb(error.__traceback__)]):
        module, code = frame.f_globals.get("__name__") or "swarm", frame.f_code
        if code.co_filename.endswith(".py") and not is_installed(module.partition(".")[0]):
            return traceback.FrameSummary(code.co_filename, number, code.co_name)
    return None


def is_out_of_memory(error: BaseException) -> bool:
    is_torch_error = isinstance(error, RuntimeError) and any(w in str(error) for w in _NO_MEMORY)
    return is_torch_error or isinstance(error, MemoryError)
