"""One option that a comparison varies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from swarm.core.errors import UsageError, plain
from swarm.core.options import split_list
from swarm.experiments.config.layers import assignments, merge

_INSTEAD = {"scenario": "name several", "learner": "use --learners", "seed": "use --seeds"}


@dataclass(frozen=True)
class Sweep:
    key: str  # as `--set` takes it
    values: tuple[str, ...]  # as they would be typed there

    @classmethod
    def parse(cls, given: object) -> Self:
        """From "scenario.robots=4,8" or `{"scenario.robots": [4, 8]}`."""
        table = assignments([given], "--sweep") if isinstance(given, str) else given
        if not isinstance(table, Mapping) or len(flat := merge(table)) != 1:
            raise UsageError("a sweep varies one option, as in scenario.robots=4,8,16")
        ((key, values),) = flat.items()
        if key in _INSTEAD:
            raise UsageError(f"the {key} cannot be swept; {_INSTEAD[key]}")
        if isinstance(values, str):
            values = values.strip("|").split("|") if "|" in values else split_list(values, key)
        if not isinstance(values, list | tuple | range) or not values:
            raise UsageError(f"the sweep of {key} needs a list of values")
        typed = tuple(map(_typed, values))
        if len(set(map(plain, typed))) < len(typed):
            raise UsageError(f"the sweep of {key} has a value twice")
        return cls(key, typed)

    def label(self, scenario: str, value: str) -> str:
        return f"{scenario} {self.key.rpartition('.')[2]}={value}"

    def __str__(self) -> str:
        if any("," in value or " " in value for value in self.values):
            return f"{self.key}={'|'.join(self.values)}{'|' * (len(self.values) == 1)}"
        return f"{self.key}={','.join(self.values)}"


def _typed(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value).strip()
