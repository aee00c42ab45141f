"""Loading a user's class from `file.py:Class`."""

import contextlib
import dataclasses
import inspect
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

from swarm.core.errors import UsageError, choose
from swarm.io import consent
from swarm.io.user_code import UserCode

_loaded: dict[Path, UserCode] = {}  # the latest of each file
_copies: dict[Path, Path] = {}  # what stands in for files of another machine


@dataclasses.dataclass
class _InUse:
    """The Python that one command has imported."""

    files: dict[Path, UserCode] = dataclasses.field(default_factory=dict)
    modules: list[str] = dataclasses.field(default_factory=list)


_in_use: ContextVar[_InUse | None] = ContextVar("in_use", default=None)
_running: ContextVar[tuple[str, ...]] = ContextVar("running", default=())


def is_plugin(name: str) -> bool:
    return name.lower().endswith(".py") or ".py:" in name.lower()


def absolute(name: str) -> str:
    """The same class, named so that it is found from any folder."""
    path, class_name = split(name)
    return f"{path}:{class_name}"


def split(name: str) -> tuple[Path, str]:
    file, _, class_name = name.rpartition(":")
    if not file.lower().endswith(".py"):
        raise UsageError(f"name the class too, as in {name}:MyClass")
    return Path(file).expanduser().resolve(), class_name


def load_class(name: str, base: type) -> type[Any]:
    """The subclass of `base` that `name` points to. This runs the file."""
    path, class_name = split(name)
    module = load_module(path)
    classes = {
        key: value
        for key, value in inspect.getmembers(module, inspect.isclass)
        if issubclass(value, base) and value.__module__ == module.__name__
    }
    found = classes[choose(class_name, classes, f"{base.__name__} class in {path.name}")]
    check_complete(found)
    return found


def check_complete(cls: type) -> None:
    if inspect.isabstract(cls):
        missing = ", ".join(sorted(vars(cls)["__abstractmethods__"]))
        raise UsageError(f"{cls.__name__} must define these methods too: {missing}")
    if any(isinstance(value, dataclasses.Field) for value in vars(cls).values()):
        raise UsageError(f"{cls.__name__} has options, so it needs @dataclass(frozen=True)")


def load_module(path: Path) -> ModuleType:
    code = code_of(path)
    token = _running.set((*running(), code.module_name))
    try:
        return code.run()
    except Exception as error:
        kind = "" if isinstance(error, UsageError) else f"{type(error).__name__}: "
        raise UsageError(f"{path} failed to load: {kind}{error}") from error
    finally:
        _running.reset(token)


def running() -> tuple[str, ...]:
    """The modules of the users' files that are being loaded just now."""
    return _running.get()


def code_of(path: Path) -> UserCode:
    """As it is on the disk, or as it was when this command first read it."""
    pinned = _current().files
    if path in pinned:
        return pinned[path]
    if not _copies.get(path, path).is_file():
        if not (copy := consent.stand_in(path)):
            raise UsageError(f"there is no file {path}")
        _copies[path] = copy
    elif path not in _copies:
        consent.permit(path)
    file = _copies.get(path, path)
    pinned[path] = _loaded[path] = UserCode.read(file, file.parent)
    return pinned[path]


def note_module(name: str) -> None:
    """Count a module that the user named among the Python in use."""
    if not (consent.is_bridged(name) or name in _current().modules):
        _current().modules.append(name)


def in_use() -> list[str]:
    """The files and modules that this command has imported for the user."""
    return [*(str(code.files[0]) for code in _current().files.values()), *_current().modules]


def trust_flags() -> list[str]:
    """What a later command needs in order to open this one's runs."""
    return [word for name in in_use() for word in ("--trust", name)]


def loaded() -> dict[Path, UserCode]:
    """The files loaded so far, as `pinning` takes them."""
    return dict(_loaded)


@contextlib.contextmanager
def pinning(adopted: Mapping[Path, UserCode] | None = None) -> Iterator[None]:
    """Within it, a file is read once, so that an edit cannot change a run that is under way.

    `adopted` are another process's files, which this machine may lack.
    """
    token = _in_use.set(_current() if adopted is None else _InUse(dict(adopted)))
    try:
        for path, code in (adopted or {}).items():
            _loaded[path] = code
            with contextlib.suppress(UsageError):  # it is raised again if the task needs the file
                load_module(path)
        yield
    finally:
        _in_use.reset(token)


def _current() -> _InUse:
    return _in_use.get() or _InUse()
