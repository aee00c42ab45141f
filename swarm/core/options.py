"""Options are dataclass fields. This module declares them, and reads values as people type them."""

import dataclasses
import inspect
import math
import re
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from pydantic import Field, PydanticUserError, TypeAdapter, ValidationError

from swarm.core.errors import UsageError, choose

T = TypeVar("T")

_COUNT = re.compile(r"([+-]?\d[\d_]*\.?\d*(?:e\+?\d{1,2})?) ?([kmg]?)", re.IGNORECASE)
_SUFFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_DOTTED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.000")


class TypedFloat(float):
    """A number from a file that prints as it was typed, so that `count` can tell 1.000 from 1.0."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text


def parse_float(text: str) -> float:
    return TypedFloat(text) if _DOTTED_THOUSANDS.fullmatch(text) else float(text)


def option(default: T, about: str, *, when: str = "", **limits: float) -> T:
    """A dataclass field with a line of help and limits (`ge`, `gt`, `le`, `lt`).

    `when`, such as "exploration=epsilon|boltzmann", says under which setting it has an effect.
    """
    metadata = {"about": about, "limits": limits, "when": when}
    return dataclasses.field(default=default, metadata=metadata)


def count(value: object, name: str) -> int:
    """A whole number, which may be typed 500k, 2M, 2e6 or 1_000_000."""
    text = str(value).strip()
    if _DOTTED_THOUSANDS.fullmatch(text):
        small, large = text.removesuffix(".000"), text.replace(".", "")
        raise UsageError(f"{name} is {text}, which may mean {small} or {large}; write one of those")
    match = _COUNT.fullmatch(text)
    if match:
        number = Decimal(match[1]) * _SUFFIXES[match[2].lower()]
        if number == int(number):
            return int(number)
    raise UsageError(f"{name} must be a whole number such as 8, 500k or 2e6, not {value!r}")


def split_list(text: str, name: str) -> list[str]:
    """The items of "64,64" or "[64, 64]". A comma that seems to be part of a number is refused."""
    if found := re.search(r"(?<![\d.])\d+,0\d+", text):
        raise UsageError(
            f"{name} has {found[0]}, but a comma parts two values; write numbers without"
        )
    return re.findall(r"[^\s,\[\]()]+", text)


def inherit_annotations(cls: type) -> None:
    """Let `horizon = 20` in a subclass change that option, as `horizon: int = 20` does.

    Call it from `__init_subclass__`, which runs before the dataclass decorator.
    """
    annotated = inspect.get_annotations(cls)
    for name in _fields(cls):
        is_plain_value = name in vars(cls) and not isinstance(vars(cls)[name], property)
        if is_plain_value and name not in annotated:
            owner = next(base for base in cls.__mro__ if name in inspect.get_annotations(base))
            cls.__annotations__ = annotated = annotated | {name: get_type_hints(owner)[name]}


def configure(cls: type[T], values: Mapping[str, object], prefix: str = "") -> T:
    """An instance of the dataclass `cls`, with `values` converted and checked."""
    hints = get_type_hints(cls)
    chosen: dict[str, object] = {}
    for key, value in values.items():
        name = choose(key, _fields(cls), f"{prefix} option".strip())
        label = f"{prefix}.{name}" if prefix else name
        if name in chosen:
            raise UsageError(f"{label} is given twice, in different spellings")
        if isinstance(value, float) and math.isinf(value) and value == _fields(cls)[name].default:
            continue  # an infinite value is taken only as the author's own default
        chosen[name] = _convert(value, hints[name], _metadata(cls, name).get("limits", {}), label)
    return cls(**(_undecorated_defaults(cls) | chosen))


def describe(cls: type) -> list[dict[str, Any]]:
    """Each option of a dataclass: its name, default, help, limits, choices and condition."""
    hints = get_type_hints(cls)
    defaults = {name: field.default for name, field in _fields(cls).items()}
    defaults |= _undecorated_defaults(cls)
    return [
        {
            "name": name,
            "default": None if default is dataclasses.MISSING else default,
            "about": _metadata(cls, name).get("about", ""),
            "limits": _metadata(cls, name).get("limits", {}),
            "choices": get_args(hints[name]) if get_origin(hints[name]) is Literal else (),
            "when": _metadata(cls, name).get("when", ""),
        }
        for name, default in defaults.items()
    ]


def changed_options(instance: object) -> dict[str, Any]:
    """Those that are not at their defaults: with its class, they make the instance again."""
    cls = type(instance)
    maker = next(base for base in cls.__mro__ if "__init__" in vars(base))
    if maker is not object and "__dataclass_fields__" not in vars(maker):
        raise UsageError(
            f"{maker.__name__} has an __init__ of its own, whose arguments cannot be stored; make "
            "them the fields of a @dataclass(frozen=True)"
        )
    values = {name: getattr(instance, name) for name in _fields(cls)}
    return {name: value for name, value in values.items() if value != _fields(cls)[name].default}


def _fields(cls: type) -> dict[str, dataclasses.Field[Any]]:
    declared = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return {field.name: field for field in declared if field.init}


def _undecorated_defaults(cls: type) -> dict[str, Any]:
    """Those that a subclass sets without @dataclass, which its constructor would ignore."""
    defaults = {}
    for name in _fields(cls):
        members = next((vars(base) for base in cls.__mro__ if name in vars(base)), None)
        if not members or "__dataclass_fields__" in members:
            continue
        if not isinstance(members[name], property | dataclasses.Field):
            defaults[name] = members[name]
    return defaults


def _metadata(cls: type, name: str) -> Mapping[str, Any]:
    """A subclass that only changes a default keeps the help and limits of its base."""
    declarations = (_fields(base).get(name) for base in cls.__mro__)
    return next((field.metadata for field in declarations if field and field.metadata), {})


def _convert(value: object, hint: Any, limits: Mapping[str, Any], label: str) -> object:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is tuple:
        if isinstance(value, str) and re.fullmatch(r"\s*1,[1-9]\d\d\s*", value):
            one_value = value.replace(",", "")
            raise UsageError(
                f"{label} is {value}; write {one_value} for one value, or [{value}] for two"
            )
        items = split_list(value, label) if isinstance(value, str) else value
        items = items if isinstance(items, list | tuple) else [items]
        return tuple(_convert(item, arguments[0], limits, label) for item in items)
    if origin is Literal:
        return choose(str(value).strip("'\" "), arguments, label)
    if hint in (int, int | None) and value is not None:
        value = count(value, label)
    try:
        converted = TypeAdapter(Annotated[hint, Field(**limits)]).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Input ").split(", unable")[0]
        raise UsageError(f"{label} {reason}, not {value!r}") from None
    except PydanticUserError:
        raise UsageError(
            f"{label} has a type that cannot be typed or stored; use a number, text, a Path or a "
            "tuple, or declare it a ClassVar"
        ) from None
    if isinstance(value, bool) and not isinstance(converted, bool):
        raise UsageError(f"{label} should be a number, not {str(value).lower()}")
    if isinstance(converted, float) and not math.isfinite(converted):
        raise UsageError(f"{label} should be a finite number, not {value!r}")
    return converted.expanduser() if isinstance(converted, Path) else converted
