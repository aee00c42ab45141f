"""The text of api.md: every public name, with its signature and docstring."""

import ast
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from swarm.learners.catalog import EPUCK_LEARNERS, LEARNERS
from swarm.learners.recipe import Recipe

MODULES = (
    "swarm.experiments",
    "swarm",
    "swarm.scenarios",
    "swarm.agents",
    "swarm.learners",
    "swarm.learners.losses",
)
STOCK_LEARNERS = {recipe: name for name, recipe in (LEARNERS | EPUCK_LEARNERS).items()}
# A method is public if this file pins it. A class's other methods may change.
PINNED = Path(__file__).parents[1] / "tests/public_surface.txt"
WIDTH = 100

INTRODUCTION = """\
# API reference

This page lists every public name, by the module that you import it from. [Concepts](concepts.md)
explains how they fit together. A class is shown with the fields that it adds to those of its bases,
and `_: KW_ONLY` means that the fields after it are passed by name. A tensor's shape is written as
in `[world, agent, feature]`. The fields of learners are in the [option reference](options.md).
"""


def page() -> str:
    pinned = [line.split()[0] for line in PINNED.read_text("utf-8").splitlines()]
    parts = [INTRODUCTION.strip()]
    for module in map(importlib.import_module, MODULES):
        parts += [f"## {module.__name__}", prose(inspect.getdoc(module))]
        for name in sorted(module.__all__, key=str.swapcase):  # functions, then classes
            prefix = f"{module.__name__}.{name}."
            members = [one.removeprefix(prefix) for one in pinned if one.startswith(prefix)]
            parts += entry(name, getattr(module, name), members)
    return "\n\n".join(filter(None, parts)) + "\n"


def entry(name: str, thing: Any, members: list[str]) -> Iterator[str]:
    if inspect.ismodule(thing):  # it has a section of its own
        return
    yield f"### {name}"
    if thing in STOCK_LEARNERS:
        yield prose(thing.__doc__.partition("\n")[0])
        learner = STOCK_LEARNERS[thing]
        yield (
            f"It takes [the options of `{learner}`](options.md#{learner}) as keyword arguments. "
            f"{source_note(thing)}"
        )
    elif inspect.isclass(thing):
        yield code(class_outline(thing))
        yield prose(ast.get_docstring(definition(thing)[0]))
        yield source_note(thing)
        for member in members:
            yield from method(thing, member)
    elif callable(thing):
        yield code(signature(thing, name))
        yield prose(inspect.getdoc(thing))
        yield source_note(thing)
    else:
        yield f"This is a constant: `{thing!r}`."


def method(cls: type, name: str) -> Iterator[str]:
    member = inspect.getattr_static(cls, name)
    title = f"{cls.__name__}.{name}"
    if isinstance(member, property | cached_property):
        getter = member.fget if isinstance(member, property) else member.func
        yield code(f"{title}: {ast.unparse(definition(getter)[0].returns)}")
    else:
        yield code(signature(getattr(cls, name), title))
    inherited = (vars(base)[name].__doc__ for base in cls.__mro__ if name in vars(base))
    yield prose(inspect.cleandoc(next(filter(None, inherited), "")))


def definition(thing: Any) -> tuple[Any, list[str]]:
    """Its syntax tree and its lines. Unlike `inspect.signature`, they suit every Python alike."""
    source = textwrap.dedent(inspect.getsource(thing))
    return ast.parse(source).body[0], source.splitlines()


def signature(function: Any, name: str) -> str:
    tree, _ = definition(function)
    parameters = re.sub(r"^(self|cls)(, |$)", "", ast.unparse(tree.args))
    parameters = re.sub(r"(?<=\S)=(?=\S)", " = ", parameters)
    returns = f" -> {ast.unparse(tree.returns)}" if tree.returns else ""
    if len(line := f"{name}({parameters}){returns}") <= WIDTH:
        return line
    one_each = re.split(r", (?=\*|\w+:)", parameters)
    return "\n".join([f"{name}(", *(f"    {each}," for each in one_each), f"){returns}"])


def class_outline(cls: type) -> str:
    """Its constructor, or else its fields with the comments that explain them."""
    tree, lines = definition(cls)
    if any(isinstance(node, ast.FunctionDef) and node.name == "__init__" for node in tree.body):
        return signature(cls.__init__, cls.__name__).removesuffix(" -> None")
    bases = ", ".join(map(ast.unparse, tree.bases))
    outline = [f"class {cls.__name__}({bases})" if bases else f"class {cls.__name__}"]
    for node in tree.body:
        if isinstance(node, ast.AnnAssign) and not issubclass(cls, Recipe):  # see options.md
            first = node.lineno - 1
            while lines[first - 1].lstrip().startswith("#"):
                first -= 1
            outline += lines[first : node.end_lineno]
    return re.sub(r" *# type: ignore\S*", "", "\n".join(outline))


def source_note(thing: Any) -> str:
    parts = thing.__module__.split(".")
    is_top_folder = parts[1] in ("agents", "experiments", "learners", "scenarios")
    return f"Source: `{'/'.join(parts[is_top_folder:])}.py`."


def code(text: str) -> str:
    return f"```text\n{text}\n```"


def prose(docstring: str | None) -> str:
    """A docstring as Markdown. Its indented paragraphs are equations, and stay as they are."""
    paragraphs = (docstring or "").split("\n\n")
    return "\n\n".join(
        code(textwrap.dedent(paragraph)) if paragraph.startswith("  ") else escape(paragraph)
        for paragraph in paragraphs
    )


def escape(text: str) -> str:
    """With the signs that Markdown would act on made plain, except between backticks."""
    pieces = re.split(r"(`[^`]*`)", text)
    for place in range(0, len(pieces), 2):
        pieces[place] = re.sub(r"\*|\](?=[(\[])|(?<!\w)_|_(?!\w)", r"\\\g<0>", pieces[place])
        pieces[place] = re.sub(r"<(?=\w)", "&lt;", pieces[place])
    return "".join(pieces)
