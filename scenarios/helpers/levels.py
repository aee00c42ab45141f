"""Levels of difficulty. A level is nothing but a set of defaults for a scenario's options."""

import inspect
from abc import ABCMeta
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from typing import Any, ClassVar, Literal

from swarm.core.options import option
from swarm.rules.scenario import RobotRules

Level = Literal["easy", "medium", "hard"]


class _LevelledType(ABCMeta):
    """Only the constructor can tell an option that was left out from one at its default."""

    def __call__(cls: Any, *ordered: Any, **options: Any) -> Any:
        level = options.get("level", cls.level)
        positional = [field.name for field in fields(cls) if not field.kw_only][: len(ordered)]
        defaults = {k: v for k, v in cls.levels.get(level, {}).items() if k not in positional}
        return super().__call__(*ordered, **(defaults | options))

    @property
    def __signature__(cls) -> inspect.Signature:
        return inspect.signature(partial(cls.__init__, None))  # type: ignore[misc]


@dataclass(frozen=True)
class Levelled(RobotRules, metaclass=_LevelledType):
    """A scenario whose own defaults are its `easy` level."""

    _: KW_ONLY
    level: Level = option("easy", "a set of defaults for the other options")

    levels: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    @property
    def fits_learners(self) -> bool:
        return self.level in self.levels

    def beyond_level(self) -> dict[str, Any]:
        """The options that are not at its level's defaults."""
        usual = type(self)(level=self.level)
        own = {field.name: getattr(self, field.name) for field in fields(self) if field.init}
        return {name: value for name, value in own.items() if value != getattr(usual, name)}
