"""The finished runs of a comparison, arranged for statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from swarm.core.errors import UsageError
from swarm.experiments.comparison.criteria import USUAL_MARGIN, Criteria
from swarm.experiments.comparison.duels import Duel, all_duels
from swarm.experiments.comparison.final import Scored
from swarm.experiments.comparison.folder import Entry
from swarm.experiments.reporting import statistics
from swarm.experiments.reporting.episode_noise import Sample
from swarm.experiments.reporting.statistics import Estimate, Values
from swarm.experiments.runs.folder import ERROR
from swarm.experiments.training.curve import GRID

SCALED = "scaled result"


@dataclass(frozen=True, kw_only=True)
class Finished(Scored):
    entry: Entry
    curve: list[dict[str, Any]]
    peak_memory: int

    def checkpoints(self, grid: Sequence[float] = GRID) -> list[dict[str, Any]]:
        """For each share of the budget, the first point of the curve at or past it."""
        reached = [self.entry.plan.settings.spent(row) for row in self.curve]
        found = np.searchsorted(reached, grid)
        return [self.curve[index] for index in found.clip(max=len(self.curve) - 1)]


@dataclass(frozen=True)
class Results:
    entries: Sequence[Entry]
    finished: Sequence[Finished]
    fixed: Sequence[Scored] = ()  # the policies that did not train
    criteria: Criteria = field(default_factory=Criteria)

    @classmethod
    def read(cls, entries: Sequence[Entry], fixed: Sequence[Scored], criteria: Criteria) -> Self:
        finished = [
            Finished(entry=e, scenario=e.scenario, label=e.variant, curve=e.run.metrics(), **result)
            for e in entries
            if (result := e.result)
        ]
        for row in (*finished, *fixed):
            if criteria.metric and criteria.metric not in row.final:
                raise UsageError(
                    f"{row.label} has no {criteria.metric} on {row.scenario}. The runs are kept, "
                    "so repeat the command with another --metric"
                )
        return cls(entries, finished, fixed, criteria)

    @cached_property
    def scenarios(self) -> list[str]:
        return list(dict.fromkeys(entry.scenario for entry in self.entries))

    @cached_property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(entry.variant for entry in self.entries))

    @cached_property
    def labels(self) -> list[str]:
        """The variants, and then the fixed policies."""
        return [*self.variants, *dict.fromkeys(row.label for row in self.fixed)]

    @cached_property
    def failures(self) -> list[tuple[Entry, str]]:
        done = {run.entry.run.path for run in self.finished}
        files = ((e, e.run.path / ERROR) for e in self.entries if e.run.path not in done)
        return [(entry, file.read_text("utf-8").splitlines()[0]) for entry, file in files]

    def runs(self, scenario: str, variant: str | None = None) -> list[Finished]:
        return [r for r in self.finished if r.scenario == scenario and variant in (None, r.label)]

    def scored(self, scenario: str, label: str | None = None) -> list[Scored]:
        """Runs and fixed policies alike."""
        rows = (*self.finished, *self.fixed)
        return [row for row in rows if row.scenario == scenario and label in (None, row.label)]

    def family(self, label: str) -> str:
        plans = (entry.plan for entry in self.entries if entry.variant == label)
        return next((next(iter(plan.recipes.values())).family for plan in plans), "fixed")

    def metric(self, scenario: str) -> str:
        """The one asked for. Otherwise the score, or the return where there is no score."""
        has_score = all("score" in row.final for row in self.scored(scenario))
        return self.criteria.metric or ("score" if has_score else "return")

    def curve(self, scenario: str, variant: str, axis: str) -> tuple[Values, Estimate]:
        """A point stands where the last of its runs got to it, so none is credited early."""
        rows = [run.checkpoints() for run in self.runs(scenario, variant)]
        spent, values = (
            np.array([[row.get(name, np.nan) for row in run] for run in rows], float)
            for name in (axis, self.metric(scenario))
        )
        return spent.max(0), statistics.interquartile_mean([values.T])

    @cached_property
    def by_scenario(self) -> dict[str, "Results"]:
        if len(self.scenarios) == 1:
            return {self.scenarios[0]: self}
        return {
            scenario: Results(
                [entry for entry in self.entries if entry.scenario == scenario],
                self.runs(scenario),
                [row for row in self.fixed if row.scenario == scenario],
                self.criteria,
            )
            for scenario in self.scenarios
        }

    @cached_property
    def overall_metric(self) -> str:
        metrics = {self.metric(scenario) for scenario in self.scenarios}
        is_scaled = "return" in metrics and len(self.scenarios) > 1 and not self.criteria.metric
        return SCALED if is_scaled else metrics.pop()

    @cached_property
    def margin(self) -> float:
        """The smallest difference that matters, in the units of the overall metric."""
        if self.criteria.margin is not None:
            return self.criteria.margin
        if self.overall_metric in ("score", "success", SCALED) or not self.finished:
            return USUAL_MARGIN
        rows = (row for run in self.finished for row in (*run.curve, run.final))
        seen = [row[self.overall_metric] for row in rows if self.overall_metric in row]
        return float(f"{USUAL_MARGIN * np.ptp(seen):.2g}")

    @cached_property
    def samples(self) -> dict[str, Sample]:
        """By label, the final figures. Only for those that have some in every scenario."""
        labels = [x for x in self.labels if all(self.scored(s, x) for s in self.scenarios)]
        return {label: self._sample(label) for label in labels}

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """The interquartile means over all scenarios, the best first."""
        means = {label: sample.estimate for label, sample in self.samples.items()}
        return dict(sorted(means.items(), key=lambda item: -self.criteria.sign * item[1].value))

    @cached_property
    def ranking(self) -> list[str]:
        """The variants that have an estimate, the best first."""
        return [label for label in self.estimates if label in self.variants]

    @cached_property
    def seeds(self) -> int:
        """The fewest runs that a ranked variant has in a scenario."""
        return min((len(self.runs(s, v)) for s in self.scenarios for v in self.ranking), default=0)

    @cached_property
    def duels(self) -> list[Duel]:
        ordered = {label: self.samples[label] for label in self.estimates}
        return all_duels(ordered, self.criteria.sign, self.margin)

    def duel(self, one: str, other: str) -> Duel:
        return next(duel for duel in self.duels if {duel.ahead, duel.behind} == {one, other})

    def _sample(self, label: str) -> Sample:
        strata, resampled = [], []
        for scenario in self.scenarios:
            metric, rows = self.metric(scenario), self.scored(scenario, label)
            zero, unit = self._scale(scenario)
            strata.append((np.array([row.final[metric] for row in rows]) - zero) / unit)
            resampled.append((np.stack([row.resampled(metric) for row in rows], 1) - zero) / unit)
        return Sample(strata, resampled, is_fixed=label not in self.variants)

    def _scale(self, scenario: str) -> tuple[float, float]:
        """Beside other scenarios, bare returns go from 0 for the lowest to 1 for the highest."""
        if self.overall_metric != SCALED or self.metric(scenario) == "score":
            return 0.0, 1.0
        returns = [row.final["return"] for row in self.scored(scenario)]
        return min(returns), float(np.ptp(returns)) or 1.0
