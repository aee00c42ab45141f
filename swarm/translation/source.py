"""The source of a function that is to be translated, and messages that point into it."""

import ast
import functools
import linecache
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from types import CodeType

from swarm.backend.kernel import Function


class CannotCompile(Exception):
    """`place` is the user's line, once it is known."""

    place = ""


class NeedsPython(Exception):
    """The function is sound, but only Python can run it. The message says why."""


@dataclass(frozen=True)
class Source:
    file: str
    lines: list[str]
    definition: ast.FunctionDef
    assignments: Counter[str]  # how often each local name is assigned to

    def place(self, line: int) -> str:
        return f"{Path(self.file).name}:{line}, `{self.lines[line - 1].strip()}`"


def is_swarms(function: Function) -> bool:
    return (function.__module__ or "").startswith("swarm.")


def source_of(function: Function) -> Source:
    code, spec = function.__code__, function.__globals__.get("__spec__")
    if code.co_name == "<lambda>":
        raise CannotCompile("a lambda cannot be compiled; write the function with def")
    if is_swarms(function):
        return _own_source(code, code.co_filename)
    # A user's file runs from a copy in memory, which its loader holds. The disk's may be newer.
    if spec and spec.origin == code.co_filename and hasattr(spec.loader, "get_source"):
        return _find(code, code.co_filename, spec.loader.get_source(spec.name))
    return _find(code, code.co_filename, "".join(linecache.getlines(code.co_filename)))


def explain_typing(error: Exception, sources: list[Source]) -> CannotCompile:
    """numba's error tells of every call on the way down. Keep the cause and the user's line."""
    text = re.sub(r"\x1b\[\d+m", "", str(error))
    before_first_place = text.partition('File "')[0]
    cause = re.split(r"\w+Error: ", before_first_place)[-1]
    cause = re.sub(r"Failed in nopython mode pipeline \(.*?\)\s*", "", cause)
    fault = CannotCompile(_in_plain_words(" ".join(cause.split())))
    for file, line in re.findall(r'File "(.+?)", line (\d+)', text):
        for source in sources:
            if Path(file).name == Path(source.file).name and not fault.place:
                fault.place = source.place(int(line))
    return fault


def _in_plain_words(cause: str) -> str:
    cause = re.sub(r"Record\([^()]*\)", "body", cause)
    cause = re.sub(r"Literal\[(\w+)\]\([^()]*\)|(float|int)(?:32|64)", r"\1\2", cause)
    cause = re.sub(r"array\((\w+), \dd, \w\)", r"array of \1", cause)
    if found := re.search(r">>> (\w+)\((.*?)\) There are", cause):
        return f"`{found[1]}` cannot take ({found[2]})"
    if found := re.search(r"Cannot unify (.*) and (.*) for '(\w+)", cause):
        return f"`{found[3]}` is {found[1]} in one place and {found[2]} in another"
    if "Can't unify return type" in cause:
        return "the function returns different kinds of values, or sometimes none"
    return re.split(r" During:| Traceback", cause)[0][:200]


@functools.cache
def _own_source(code: CodeType, file: str) -> Source:
    return _find(code, file, "".join(linecache.getlines(file)))


def _find(code: CodeType, file: str, text: str) -> Source:
    definition = _definitions(text).get((code.co_name, code.co_firstlineno))
    if definition is None:
        raise NeedsPython(f"the source of {code.co_qualname} is in no file")
    names = (node for node in ast.walk(definition) if isinstance(node, ast.Name))
    assignments = Counter(name.id for name in names if isinstance(name.ctx, ast.Store))
    return Source(file, text.split("\n"), definition, assignments)


@functools.lru_cache(64)
def _definitions(text: str) -> dict[tuple[str, int], ast.FunctionDef]:
    """By name and first line, which is a decorator's if it has one."""
    found = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef))
    return {
        (node.name, (node.decorator_list[0] if node.decorator_list else node).lineno): node
        for node in found
    }
