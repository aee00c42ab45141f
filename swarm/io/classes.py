"""Users' scenarios, learners and networks. A name stands for each, which can be stored and sent.

The name is `file.py:Class` or `module:Class`. A class that was passed from Python is remembered
under its name, so this process and its workers use that very class.
"""

import functools
import inspect
import itertools
import pickle
import pkgutil
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from swarm.core.errors import UsageError
from swarm.io import cells, consent, plugins
from swarm.io.user_code import is_installed

T = TypeVar("T")

NO_FILE = "<python>"  # the home of a class from a notebook, or from within a function

_known: dict[str, type | bytes] = {}  # a class from another process is unpickled when it is needed


def is_class_name(name: str) -> bool:
    """Ask `is_outside` first, since `gym:Id` looks like `module:Class`."""
    return plugins.is_plugin(name) or bool(re.fullmatch(rf"({NO_FILE}|[\w.]+):\w+(#\w+)?", name))


def short_name(name: str) -> str:
    """Without its file or library: `MyTask` for `my_task.py:MyTask`."""
    return name.rpartition(":")[2].partition("#")[0]


def name_of(value: object) -> str:
    """The name of a class, or the full form of a name that a user typed."""
    if not inspect.isclass(value):
        name = str(value).strip()
        return plugins.absolute(name) if plugins.is_plugin(name) else name
    if value.__module__ in plugins.running():
        raise UsageError(
            f"it would use {value.__name__} at once, each time that a run is opened; put that "
            'part of the file under `if __name__ == "__main__":`'
        )
    name = f"{_home(value)}:{value.__name__}"
    if name.startswith(NO_FILE) and (digest := cells.digest(value)):
        _known[f"{name}#{digest}"] = value  # the same when its cell is run again, unless edited
        return f"{name}#{digest}"
    spellings = (f"{name}#{number}" if number > 1 else name for number in itertools.count(1))
    return next(each for each in spellings if _known.setdefault(each, value) is value)


def find(name: str, base: type[T]) -> type[T]:
    """The subclass of `base` that a name stands for. This may run the user's file."""
    home, _, class_name = name.rpartition(":")
    class_name, copy_mark, number = class_name.partition("#")
    if name in _known:
        found = _known[name]
    elif plugins.is_plugin(name):
        return plugins.load_class(name.removesuffix(copy_mark + number), base)
    elif home == NO_FILE:
        found = _trusted(class_name)
    else:
        found = _known[name] = _imported(name, home, class_name)
    found = _unpickled(found) if isinstance(found, bytes) else found
    if not (inspect.isclass(found) and issubclass(found, base)):
        raise UsageError(f"{name} is not a subclass of {base.__name__}")
    plugins.check_complete(found)
    return found


def any_without_file() -> bool:
    return any(name.startswith(NO_FILE) for name in _known)


def packed() -> dict[str, bytes]:
    """The classes that this process knows, as `adopt` takes them."""
    parcels = {name: _pickled(found) for name, found in _known.items()}
    return {name: parcel for name, parcel in parcels.items() if parcel}


def adopt(parcels: Mapping[str, bytes]) -> None:
    """In a worker. One that is a thread of the same process keeps the classes themselves."""
    _known.update({k: v for k, v in parcels.items() if _pickled(_known.get(k, b"")) != v})


def _home(cls: type) -> str:
    module = sys.modules.get(cls.__module__)
    if getattr(module, cls.__name__, None) is not cls:
        return NO_FILE
    if "." in cls.__module__ or (cls.__module__ != "__main__" and is_installed(cls.__module__)):
        return cls.__module__
    file = Path(getattr(module, "__file__", None) or "")
    return str(file.resolve()) if file.suffix == ".py" and file.is_file() else NO_FILE


def _trusted(class_name: str) -> type:
    for cls in reversed(consent.trusted_classes()):
        if cls.__name__ == class_name:
            return cls
    raise UsageError(
        f"the class {class_name} was defined in a notebook or a function, so no file holds it; "
        f"define it again in Python, and call swarm.trust({class_name})"
    )


def _imported(name: str, module: str, class_name: str) -> Any:
    if not module:
        raise UsageError(f"write a class as FILE.py:Class, such as my_net.py:MyNet, not {name!r}")
    consent.permit(module)
    try:
        found = pkgutil.resolve_name(f"{module}:{class_name}")
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"cannot import {name}: {error}; a file's name ends in .py") from None
    plugins.note_module(module)
    return found


@functools.lru_cache(64)
def _pickled(found: type | bytes) -> bytes:
    """Empty for a class that cannot be sent, which must not stop tasks that have no use for it."""
    try:
        return found if isinstance(found, bytes) else cloudpickle.dumps(found)
    except (pickle.PicklingError, TypeError):
        return b""


@functools.lru_cache(64)
def _unpickled(parcel: bytes) -> Any:
    return pickle.loads(parcel)
