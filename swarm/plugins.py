"""Loading a user's class from `file.py:Class`."""

import dataclasses
import hashlib
import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from swarm.errors import UsageError, choose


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
        missing = ", ".join(sorted(found.__abstractmethods__))
        raise UsageError(f"{found.__name__} must define these methods too: {missing}")
    if any(isinstance(value, dataclasses.Field) for value in vars(found).values()):
        raise UsageError(f"{found.__name__} has options, so it needs @dataclass(frozen=True)")
    return found


def _split(name: str) -> tuple[Path, str]:
    file, _, class_name = name.rpartition(":")
    if not file.lower().endswith(".py"):
        raise UsageError(f"name the class too, as in {name}:MyClass")
    return Path(file).expanduser().resolve(), class_name


def load_module(path: Path) -> ModuleType:
    if not path.is_file():
        raise UsageError(f"there is no file {path}")
    # Named by content, so that it shadows no real module and an edited file is read again.
    name = f"swarm_plugin_{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except Exception as error:
            del sys.modules[name]
            raise UsageError(f"{path} failed to load: {type(error).__name__}: {error}") from error
    return sys.modules[name]
