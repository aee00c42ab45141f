"""The finished runs of a comparison, arranged for statistics."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from swarm.experiments.comparison.folder import Entry
from swarm.experiments.reporting import statistics
from swarm.experiments.reporting.statistics import Estimate, Values
from swarm.experiments.runs.folder import ERROR
from swarm.experiments.training.curve import CURVE_POINTS


@dataclass(frozen=True)
class Finished:
    entry: Entry
    curve: list[dict[str, Any]]
    final: dict[str, float]
    baselines: dict[str, float]  # the returns of the random and the scripted team
    parameters: int
    peak_memory: int

    def checkpoints(self) -> list[dict[str, Any]]:
        """For each twentieth of the budget, the first point of the curve at or past it."""
        axis, budget = self.entry.budget
        # Seconds are stored to the millisecond.
        reached = [(row[axis] + 0.001) / budget * CURVE_POINTS for row in self.curve]
        found = np.searchsorted(reached, range(CURVE_POINTS + 1))
        return [self.curve[index] for index in found.clip(max=len(self.curve) - 1)]


@dataclass(frozen=True)
class Duel:
    """Two variants. `better` is the one whose runs win more often."""

    better: str
    worse: str
    improvement: Estimate
    p_value: float  # adjusted for all the pairs of the comparison

    @property
    def clear(self) -> bool:
        return self.p_value <= statistics.ALPHA


@dataclass(frozen=True)
class Results:
    entries: Sequence[Entry]
    finished: Sequence[Finished]

    @classmethod
    def read(cls, entries: Sequence[Entry]) -> Self:
        done = ((entry, entry.result) for entry in entries)
        return cls(
            entries, [Finished(e, e.run.metrics(), **result) for e, result in done if result]
        )

    @cached_property
    def scenarios(self) -> list[str]:
        return list(dict.fromkeys(entry.scenario for entry in self.entries))

    @cached_property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(entry.variant for entry in self.entries))

    @cached_property
    def failures(self) -> list[tuple[Entry, str]]:
        files = ((entry, entry.run.path / ERROR) for entry in self.entries if not entry.result)
        return [(entry, file.read_text("utf-8").splitlines()[0]) for entry, file in files]

    def runs(self, scenario: str, variant: str | None = None) -> list[Finished]:
        here = (run for run in self.finished if run.entry.scenario == scenario)
        return [run for run in here if variant in (None, run.entry.variant)]

    def family(self, variant: str) -> str:
        plan = next(entry.plan for entry in self.entries if entry.variant == variant)
        return next(iter(plan.recipes.values())).family

    def metric(self, scenario: str) -> str:
        """The score, or the return where no scripted team defines one."""
        return "score" if all("score" in run.final for run in self.runs(scenario)) else "return"

    def finals(self, scenario: str, variant: str | None = None) -> Values:
        metric = self.metric(scenario)
        return np.array([run.final[metric] for run in self.runs(scenario, variant)])

    def curve(self, scenario: str, variant: str, axis: str) -> tuple[Values, Estimate]:
        """A point stands where the last of its runs got to it, so none is credited early."""
        rows = [run.checkpoints() for run in self.runs(scenario, variant)]
        spent, values = (
            np.array([[row.get(name, np.nan) for row in run] for run in rows], float)
            for name in (axis, self.metric(scenario))
        )
        return spent.max(0), statistics.interquartile_mean([values.T])

    def only(self, scenario: str) -> "Results":
        entries = [entry for entry in self.entries if entry.scenario == scenario]
        return Results(entries, self.runs(scenario))

    @cached_property
    def overall_metric(self) -> str:
        metrics = {self.metric(scenario) for scenario in self.scenarios}
        return (
            metrics.pop() if metrics == {"score"} or len(self.scenarios) == 1 else "scaled result"
        )

    @cached_property
    def strata(self) -> dict[str, list[Values]]:
        """By variant, the final figures in each scenario; only of those that have some in all."""
        complete = [v for v in self.variants if all(self.runs(s, v) for s in self.scenarios)]
        return {v: [self._comparable(s, v) for s in self.scenarios] for v in complete}

    @cached_property
    def ranking(self) -> dict[str, Estimate]:
        """The interquartile means over all scenarios, highest first."""
        means = {v: statistics.interquartile_mean(strata) for v, strata in self.strata.items()}
        return dict(sorted(means.items(), key=lambda item: -item[1].value))

    @cached_property
    def duels(self) -> list[Duel]:
        pairs = list(itertools.combinations(self.ranking, 2))
        raw = [statistics.p_value(self.strata[a], self.strata[b]) for a, b in pairs]
        duels = []
        for (a, b), p_value in zip(pairs, statistics.holm(raw), strict=True):
            chance = statistics.improvement(self.strata[a], self.strata[b])
            if chance.value < 0.5:
                a, b, chance = b, a, Estimate(1 - chance.value, 1 - chance.high, 1 - chance.low)
            duels.append(Duel(a, b, chance, p_value))
        return duels

    def duel(self, variants: Iterable[str]) -> Duel:
        return next(duel for duel in self.duels if {duel.better, duel.worse} == set(variants))

    def _comparable(self, scenario: str, variant: str) -> Values:
        """Beside other scenarios, bare returns go from 0 for the worst run to 1 for the best."""
        values = self.finals(scenario, variant)
        if self.metric(scenario) == "score" or len(self.scenarios) == 1:
            return values
        everyone = self.finals(scenario)
        return np.asarray((values - everyone.min()) / (np.ptp(everyone) or 1.0))
