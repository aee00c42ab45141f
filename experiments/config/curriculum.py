"""A curriculum as a config lists it: the easier tasks that come before the run's own."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from swarm.core.errors import UsageError, choose
from swarm.core.options import configure, option
from swarm.experiments.config.layers import merge, section

MOST_STAGES = 100
EXAMPLE = 'a table under [[curriculum]], such as scenario.level = "medium" with success = 0.8'


@dataclass(frozen=True)
class StageEnd:
    """A stage ends at the first of these that it reaches."""

    steps: int | None = option(None, "control steps in this stage", ge=1, lt=2**63)
    seconds: float | None = option(None, "CPU seconds in this stage", gt=0)
    success: float | None = option(None, "a share of its episodes that succeed", gt=0, le=1)


@dataclass(frozen=True)
class CurriculumStage(StageEnd):
    scenario: dict[str, Any] = field(default_factory=dict)  # how it differs from the run's task


def parse_curriculum(stages: object) -> tuple[CurriculumStage, ...]:
    if not isinstance(stages, list | tuple) or not all(isinstance(s, Mapping) for s in stages):
        raise UsageError(f"a curriculum is a list of stages. In a config file, each is {EXAMPLE}")
    if len(stages) > MOST_STAGES:
        raise UsageError(f"a curriculum has at most {MOST_STAGES} stages, not {len(stages):,}")
    parsed = []
    for number, table in enumerate(stages, 1):
        try:
            parsed.append(_parse_stage(table))
        except UsageError as error:
            raise in_stage(number, error) from None
    return tuple(parsed)


def in_stage(number: int, error: UsageError) -> UsageError:
    return UsageError(f"in stage {number} of the curriculum: {error}")


def _parse_stage(table: Mapping[str, Any]) -> CurriculumStage:
    flat = merge(table)
    if "scenario" in flat:
        raise UsageError("a stage changes the scenario's options, and cannot name another scenario")
    ends = {key: value for key, value in flat.items() if not key.startswith("scenario.")}
    for key in ends:
        hint = "a stage sets only scenario.X and when it ends"
        choose(key, (known.name for known in fields(StageEnd)), "setting", hint)
    if not ends:
        raise UsageError("say when it ends, by steps, seconds or success")
    return CurriculumStage(**vars(configure(StageEnd, ends)), scenario=section(flat, "scenario"))
