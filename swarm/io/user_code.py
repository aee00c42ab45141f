"""A user's file and the modules beside it that it imports, as they were when they were read.

They run from this copy and not from the disk. So a worker on another machine can run them, and
what runs is what a run's hashes describe.
"""

import ast
import contextlib
import functools
import hashlib
import importlib.abc
import importlib.util
import site
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any, Self


@dataclass(frozen=True)
class UserCode:
    folder: str
    sources: dict[str, bytes]  # by path within the folder; the file that the user named is first

    @classmethod
    def read(cls, file: Path, folder: Path) -> Self:
        """`folder` is where the file's imports are looked for."""
        sources: dict[str, bytes] = {}
        waiting = [file.relative_to(folder).as_posix()]
        while waiting:
            name = waiting.pop()
            if name not in sources:
                is_bare_package = name.endswith("__init__.py") and not (folder / name).exists()
                sources[name] = b"" if is_bare_package else (folder / name).read_bytes()
                for module in _imports(sources[name], PurePosixPath(name).parent.parts):
                    waiting += _files_of(module, folder)
        return cls(str(folder), sources)

    @property
    def files(self) -> list[Path]:
        return [Path(self.folder, name) for name in self.sources]

    @property
    def hashes(self) -> dict[str, str]:
        """By file. Line endings do not count, since git may change them."""
        return {
            name: hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()
            for name, source in self.sources.items()
        }

    @property
    def module_name(self) -> str:
        """By content, so that it shadows no real module."""
        identity = repr(self.hashes).encode()
        return f"swarm_plugin_{hashlib.sha256(identity).hexdigest()[:16]}"

    def run(self) -> ModuleType:
        """The first file as a module. It runs once for each version of the sources."""
        name = self.module_name
        if name not in sys.modules:
            main, *others = map(_Source, self.files, self.sources.values())
            _FINDER.serve(dict(zip(map(_module_name, [*self.sources][1:]), others, strict=True)))
            sys.modules[name] = module = importlib.util.module_from_spec(main.spec(name))
            try:
                main.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


def is_installed(module: str) -> bool:
    """Whether a top-level name belongs to Python, a library or Swarm, and not to the user."""
    libraries = [*site.getsitepackages(), site.getusersitepackages()]
    is_ours = module == __name__.partition(".")[0]
    return (
        is_ours
        or module in sys.stdlib_module_names
        or bool(PathFinder.find_spec(module, libraries))
    )


@functools.lru_cache(256)
def _imports(source: bytes, package: tuple[str, ...]) -> list[tuple[str, ...]]:
    """The parts of each dotted name that a source may import, in its functions too."""
    names = []
    with contextlib.suppress(SyntaxError, ValueError):  # running it will report that
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [tuple(alias.name.split(".")) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                start = package[: len(package) + 1 - node.level] if node.level else ()
                base = (*start, *(node.module.split(".") if node.module else ()))
                names += [(*base, alias.name) for alias in node.names]
    return names


def _files_of(module: tuple[str, ...], folder: Path) -> Iterator[str]:
    """Those in `folder` that importing a module runs: its packages', and its own."""
    for length in range(1, len(module) + 1):
        name = "/".join(module[:length])
        is_file = (folder / f"{name}.py").is_file() and not (folder / name / "__init__.py").exists()
        if not (is_file or (folder / name).is_dir()) or is_installed(module[0]):
            return
        file = f"{name}.py" if is_file else f"{name}/__init__.py"
        if length == 1 and not (folder / file).exists() and _is_importable(name):
            return  # a plain folder yields to a real module, such as the checkout that it holds
        yield file


def _is_importable(module: str) -> bool:
    spec = None if module in _FINDER.modules else importlib.util.find_spec(module)
    return bool(spec and spec.origin)


def _module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


@dataclass
class _Source(importlib.abc.SourceLoader):
    file: Path
    source: bytes

    def get_filename(self, fullname: str) -> str:
        return str(self.file)

    def get_data(self, path: str) -> bytes:
        return self.source if path == str(self.file) else Path(path).read_bytes()

    def spec(self, name: str) -> ModuleSpec:
        spec = importlib.util.spec_from_file_location(name, self.file, loader=self)
        assert spec
        return spec


class _Finder:
    """Answers the imports of the modules beside a user's file."""

    def __init__(self) -> None:
        self.modules: dict[str, _Source] = {}

    def serve(self, modules: dict[str, _Source]) -> None:
        """If one has been edited, or its name was another folder's, all are imported anew."""
        if any(self._is_stale(name, source) for name, source in modules.items()):
            for name in modules:
                sys.modules.pop(name, None)
        self.modules |= modules
        if modules and self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return self.modules[name].spec(name) if name in self.modules else None

    def _is_stale(self, name: str, source: _Source) -> bool:
        imported_from = getattr(sys.modules.get(name), "__file__", None) or source.file
        return self.modules.get(name, source) != source or Path(imported_from) != source.file


_FINDER = _Finder()
