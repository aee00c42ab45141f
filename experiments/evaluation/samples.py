"""What stress tests and cross-play share: the runs in question, and a metric with its interval."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import scipy  # it imports its slow parts only when they are used

from swarm.core.errors import UsageError, choose
from swarm.core.noise import episode_seeds
from swarm.experiments.evaluation.evaluator import check_finite, play
from swarm.experiments.evaluation.opponents import Players, subjects
from swarm.experiments.reporting.statistics import CONFIDENCE, Estimate, Values
from swarm.experiments.runs.folder import Run, contents, new_folder

MOST_RUNS = 32


def labelled_runs(sources: Sequence[str | Path]) -> dict[str, Run]:
    """Runs of one scenario. A comparison stands for the first seed of each of its variants."""
    found = (Run.open(str(one)) for source in sources for one in subjects(Path(source)))
    runs = list({run.path.resolve(): run for run in found}.values())
    if not 1 <= len(runs) <= MOST_RUNS:
        raise UsageError(f"name from 1 to {MOST_RUNS} runs, not {len(runs)}")
    if len(scenarios := {run.settings.scenario.name for run in runs}) > 1:
        raise UsageError(f"the runs must be of one scenario, not of {', '.join(sorted(scenarios))}")
    names = [_name(run.path.resolve()) for run in runs]
    taken = Counter([*names, "scripted"])
    return {
        name if taken[name] == 1 else f"{run.path}/": run
        for name, run in zip(names, runs, strict=True)
    }


def check_out(out: str | Path | None, *own: str) -> None:
    """Refuse a folder with anything in it but what the same command wrote."""
    path = Path(out).expanduser() if out else None
    if path and (path.is_file() or set(contents(path)) - set(own)):
        raise UsageError(f"{path} holds other files; choose another --out")


def out_folder(out: str | Path | None, *words: str) -> Path:
    return Path(out).expanduser() if out else new_folder(*words)


@dataclass(frozen=True)
class Sample:
    """By metric, its value in each episode."""

    metrics: Mapping[str, Values]

    @classmethod
    def play(cls, players: Players, episodes: int, seed: int) -> Self:
        """On the episodes of `swarm eval`."""
        played = play(players.match, players.policy, episode_seeds(episodes, "evaluation", seed))
        check_finite(played.returns.mean().item(), players.team)
        metrics = played.metrics | {"return": played.returns.mean(1)}
        return cls({name: values.double().numpy() for name, values in metrics.items()})

    def headline(self, asked: str | None) -> str:
        usual = next(name for name in ("success", "objective", "return") if name in self.metrics)
        return choose(asked, self.metrics, "metric") if asked else usual

    def estimate(self, metric: str) -> Estimate:
        """The mean: Wilson's interval for a share of the episodes, and otherwise Student's."""
        values = self.metrics[metric]
        if metric == "success" and np.isin(values, (0, 1)).all():
            share = scipy.stats.binomtest(int(values.sum()), len(values))
            return Estimate(values.mean(), *share.proportion_ci(CONFIDENCE, "wilson"))
        if len(values) < 2:
            return Estimate(values.mean(), np.nan, np.nan)
        critical = scipy.stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1)
        margin = critical * scipy.stats.sem(values)
        return Estimate(values.mean(), values.mean() - margin, values.mean() + margin)

    def row(self, metric: str) -> dict[str, Any]:
        """For a spreadsheet: every metric's mean, and the interval of one."""
        estimate = self.estimate(metric)
        ends = {f"{metric}_low": float(estimate.low), f"{metric}_high": float(estimate.high)}
        means = {name: float(values.mean()) for name, values in self.metrics.items()}
        return {"episodes": len(self.metrics[metric]), metric: means[metric]} | ends | means


def _name(folder: Path) -> str:
    return folder.parent.name if folder.name.startswith("seed-") else folder.name
