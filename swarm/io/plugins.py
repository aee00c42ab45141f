"""Loading a user's class from `file.py:Class`."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.util
import inspect
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from swarm.core.errors import UsageError, choose
from swarm.io import consent

_sources: dict[Path, bytes] = {}  # of the files that were loaded
_copies: dict[Path, Path] = {}  # what stands in for files of another machine


def is_plugin(name: str) -> bool:
    return name.lower().endswith(".py") or ".py:" in name.lower()


def absolute(name: str) -> str:
    """The same class, named so that it is found from any folder."""
    path, class_name = _split(name)
    return f"{path}:{class_name}"


def load_class(name: str, base: type) -> type[Any]:
    """The subclass of `base` that `name` points to. This runs the file."""
    path, class_name = _split(name)
    module = load_module(path)
    classes = {
        key: value
        for key, value in inspect.getmembers(module, inspect.isclass)
        if issubclass(value, base) and value.__module__ == module.__name__
    }
    found = classes[choose(class_name, classes, f"{base.__name__} class in {path.name}")]
    if inspect.isabstract(found):
        missing = ", ".join(sorted(vars(found)["__abstractmethods__"]))
        raise UsageError(f"{found.__name__} must define these methods too: {missing}")
    if any(isinstance(value, dataclasses.Field) for value in vars(found).values()):
        raise UsageError(f"{found.__name__} has options, so it needs @dataclass(frozen=True)")
    return found


def loaded() -> dict[Path, bytes]:
    """The files loaded so far, for a worker to `adopt`."""
    return dict(_sources)


def adopt(sources: Mapping[Path, bytes]) -> None:
    """Load another process's files, from copies where this machine lacks them."""
    for path, source in sources.items():
        if _sources.get(path) != source:
            _copies.pop(path, None)
            if not (os.access(path, os.R_OK) and path.read_bytes() == source):
                _copies[path] = Path(tempfile.mkdtemp(dir=_scratch().name), path.name)
                _copies[path].write_bytes(source)
            with contextlib.suppress(UsageError):  # it is raised again if the task needs the file
                load_module(path)


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="swarm-plugins-")


def _split(name: str) -> tuple[Path, str]:
    file, _, class_name = name.rpartition(":")
    if not file.lower().endswith(".py"):
        raise UsageError(f"name the class too, as in {name}:MyClass")
    return Path(file).expanduser().resolve(), class_name


def load_module(path: Path) -> ModuleType:
    if not _copies.get(path, path).is_file():
        if not (copy := consent.stand_in(path)):
            raise UsageError(f"there is no file {path}")
        _copies[path] = copy
    elif path not in _copies:
        consent.permit(path)
    file = _copies.get(path, path)
    source = file.read_bytes()
    # Named by content, so that it shadows no real module and an edited file is read again.
    name = f"swarm_plugin_{hashlib.sha256(source).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except Exception as error:
            del sys.modules[name]
            raise UsageError(f"{path} failed to load: {type(error).__name__}: {error}") from error
    _sources[path] = source
    return sys.modules[name]
