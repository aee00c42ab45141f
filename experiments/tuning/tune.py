"""Searching learners' options with Optuna, each learner on the same budget."""

import logging
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import tomli_w
from matplotlib.ticker import MaxNLocator

from swarm.agents.policy import NeuralPolicy
from swarm.core.errors import UsageError
from swarm.core.noise import derive_seed
from swarm.core.options import count
from swarm.experiments.comparison.folder import escaped
from swarm.experiments.comparison.study import Names, Study
from swarm.experiments.config.layers import BUDGETS, merge, reading, section
from swarm.experiments.config.settings import Choice, Settings
from swarm.experiments.config.toml import read_toml
from swarm.experiments.evaluation.evaluator import check_finite
from swarm.experiments.parallel.launch import open_workers
from swarm.experiments.parallel.workers import WorkerLost
from swarm.experiments.reporting.figures import figure, legend, line_style
from swarm.experiments.reporting.tables import print_table, write_csv
from swarm.experiments.runs.code import code_hashes
from swarm.experiments.runs.folder import new_folder
from swarm.experiments.training.plan import Plan, make_plan
from swarm.experiments.training.trainer import Trainer
from swarm.experiments.tuning import journal, search
from swarm.io import plugins, shell
from swarm.io.failures import brief, explain
from swarm.io.storage import write_whole
from swarm.learners.aliases import meanings

TRIALS, MOST_TRIALS, SECONDS = 20, 10_000, 10.0
AT_ONCE = 4  # trials of a learner; fixed, so that the result does not depend on the workers


def tune(
    scenario: str | None,
    learners: Names,
    *,
    trials: int | str | None = None,
    seeds: int | str | None = None,
    settings: Mapping[str, Any] | None = None,
    ranges: Mapping[str, str] | None = None,
    config: str | Path | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> list[Path]:
    """Returns a config file for each learner. `settings` are those of a run, and stay fixed."""
    trials = count(TRIALS if trials is None else trials, "trials")
    if not 1 <= trials <= MOST_TRIALS:
        raise UsageError(f"trials must be from 1 to {MOST_TRIALS:,}, not {trials}")
    file = read_toml(Path(config)) if config else {}
    with reading(config, file, scenario, learners):
        seeds = 1 if seeds is None else seeds
        study = Study.of(file, scenario, learners, seeds, merge(settings or {}))
        study = replace(study, shared=merge({"seconds": SECONDS}, study.shared))
        if len(study.scenarios) > 1:
            raise UsageError("tune on one scenario at a time")
        (scenario,) = study.scenarios
        searches = [_Search(study, scenario, label, ranges or {}) for label in study.variants]
    search.check_known(ranges or {}, [one.recipe for one in searches])
    for one in searches:
        if not one.space:
            raise UsageError(f"{one.label} has nothing to tune; try --search NAME=LOW..HIGH")

    with open_workers(workers, cluster) as pool:
        files, record = _destinations(out, scenario, list(study.variants))
        if not out:
            logging.getLogger("swarm").info(f"To resume this search, add --out {record.parent}")
        setup = {one.label: one.setup for one in searches}
        journal_file = record.with_name(f"{record.name}.json")
        table_file = record.with_name(f"{record.name}.csv")
        earlier = journal.read(journal_file, setup, [*files, table_file])
        trials = max([trials, *(number for _, number in earlier)])
        for start in range(0, trials, AT_ONCE):
            asked = [(s, s.ask()) for _ in range(min(AT_ONCE, trials - start)) for s in searches]
            batch = [(one, trial) for one, trial in asked if not one.recall(trial, earlier)]
            futures = (
                [pool.submit(_attempt, run, one.plan.borrowed) for run in one.runs(trial.params)]
                for one, trial in batch
            )
            # In this process a trial runs as it is submitted, so it is told as soon.
            for (one, trial), results in zip(
                batch, list(futures) if pool.size > 1 else futures, strict=True
            ):
                one.tell(trial, results, trials)
            if not batch and start + AT_ONCE < trials:
                continue  # the files hold later trials too
            rows = [row for one in searches for row in one.rows]
            journal.write(journal_file, setup, rows)
            write_csv(table_file, rows)
            for one, path in zip(searches, files, strict=True):
                if one.best:
                    write_whole(path, tomli_w.dumps(one.config()).encode())
    for one in searches:
        if not one.best:
            raise UsageError(f"every trial of {one.label} failed: {one.rows[0]['error']}")
    _conclude(searches, scenario, files, record)
    return files


class _Search:
    """One learner's trials. The first has its defaults."""

    def __init__(self, study: Study, scenario: str, label: str, ranges: Mapping[str, str]) -> None:
        self.label, self.seeds, self.plan = label, study.seeds, study.plan(scenario, label)
        self.given = merge(
            study.shared, study.scenarios[scenario], study.variants[label], study.flags
        )
        self.format = study.format
        self.recipe = next(iter(self.plan.recipes.values()))
        given = section(study.flags, "learner")
        fixed = {name for key in given for name in meanings(type(self.recipe), key)}
        usual = {k: v for k, v in search.usual_space(self.recipe).items() if k not in fixed}
        self.space = search.given_space(self.recipe, ranges) or usual
        self.rows: list[dict[str, Any]] = []
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        seed = derive_seed(self.plan.settings.seed, "tuning") % 2**32
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=2 * AT_ONCE)
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        defaults = {name: search.as_choice(vars(self.recipe)[name]) for name in self.space}
        self.study.enqueue_trial({k: v for k, v in defaults.items() if _holds(self.space[k], v)})

    @property
    def best(self) -> dict[str, Any] | None:
        finished = (row for row in self.rows if "return" in row)
        return max(finished, key=lambda row: row["return"], default=None)

    @property
    def setup(self) -> dict[str, Any]:
        """All that its trials depend on."""
        searched = {f"the range of {name}": repr(values) for name, values in self.space.items()}
        code = {f"the code of its {r}": h for r, h in code_hashes(self.plan.settings).items()}
        return merge(self.plan.settings.table()) | {"seeds": self.seeds} | searched | code

    def recall(self, trial: optuna.Trial, earlier: journal.Trials) -> bool:
        """Whether a trial was run before. The sampler is seeded, so it asks for the same again."""
        if not (row := earlier.get((self.label, trial.number + 1))):
            return False
        if section(row, "learner") != trial.params:
            raise UsageError("this search was begun with another Optuna; choose another --out")
        self.study.tell(trial, row.get("return", -math.inf))
        self.rows.append(row)
        return True

    def ask(self) -> optuna.Trial:
        return self.study.ask(self.space)

    def runs(self, values: Mapping[str, Any]) -> list[Settings]:
        """On seeds that no comparison will use."""
        base = self.plan.settings
        learner = Choice(base.learner.name, base.learner.options | dict(values))
        seeds = (derive_seed(base.seed, "tuning", index) for index in range(self.seeds))
        return [replace(base, learner=learner, seed=seed) for seed in seeds]

    def tell(self, trial: optuna.Trial, futures: Sequence[Future[Any]], total: int) -> None:
        row: dict[str, Any] = {"learner": self.label, "trial": trial.number + 1}
        try:
            results = [future.result() for future in futures]
        except WorkerLost as error:
            results = [str(error)]
        if errors := [result for result in results if isinstance(result, str)]:
            self.study.tell(trial, -math.inf)  # so that the search turns away from it
            row["error"], outcome = errors[0], f"failed: {errors[0]}"
        else:
            row |= {name: float(np.mean([r[name] for r in results])) for name in results[0]}
            self.study.tell(trial, row["return"])
            outcome = f"{_metric([row])} {row[_metric([row])]:.3f}"
        self.rows.append(row | {f"learner.{name}": value for name, value in trial.params.items()})
        logging.getLogger("swarm").info(f"[{row['trial']}/{total}] {self.label}: {outcome}")

    def config(self) -> dict[str, Any]:
        """What was given and what was found, without the search's own budget and seed."""
        assert self.best
        settings = self.plan.settings
        names = {"scenario": settings.scenario.name, "learner": settings.learner.name}
        found = {key: value for key, value in self.best.items() if key.startswith("learner.")}
        given = {key: value for key, value in self.given.items() if key not in (*BUDGETS, "seed")}
        table = Settings.parse(merge(given, names, found, {"format": self.format})).table()
        return {
            k: v for k, v in table.items() if k not in (*BUDGETS, "seed") and v not in ({}, "auto")
        }


def _attempt(settings: Settings, borrowed: dict[str, NeuralPolicy]) -> dict[str, float] | str:
    """The last policy's figures on the episodes of the curves, or why there are none."""
    try:
        if settings.device != "cpu":
            raise UsageError("tuning runs on the CPU only")
        plan: Plan = make_plan(settings, borrowed)
        trainer = Trainer(plan)
        while trainer.spent < 1:
            trainer.improve()
        trainer.record()
        last = trainer.rows[0]
        check_finite(last.get("return", math.nan), last["team"])
        return {"return": last["return"]} | {k: last[k] for k in ("score", "success") if k in last}
    except Exception as error:
        return (explain(error) or brief(error)).replace("\n ", "")


def _holds(distribution: Any, value: Any) -> bool:
    if isinstance(distribution, optuna.distributions.CategoricalDistribution):
        return value in distribution.choices
    return value is not None and bool(distribution.low <= value <= distribution.high)


def _destinations(
    out: str | Path | None, scenario: str, labels: list[str]
) -> tuple[list[Path], Path]:
    """The config files, and the stem of the trials' table and plot."""
    path = Path(out).expanduser() if out else new_folder("tune", scenario)
    files, record = [path / f"{escaped(label)}.toml" for label in labels], path / "trials"
    if path.suffix.lower() == ".toml":
        if len(labels) > 1:
            raise UsageError("each learner gets a file of its own, so give --out a folder")
        files, record = [path], path.with_name(f"{path.stem}-trials")
    try:
        record.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write in {record.parent}: {error.strerror}") from None
    return files, record


def _metric(rows: Sequence[Mapping[str, Any]]) -> str:
    return "score" if any("score" in row for row in rows) else "return"


def _conclude(searches: list[_Search], scenario: str, files: list[Path], record: Path) -> None:
    metric, rows = _metric(searches[0].rows), []
    with figure(record, panel=(5.0, 3.0)) as ((axes,),):
        for index, one in enumerate(searches):
            values, style = [row.get(metric, np.nan) for row in one.rows], line_style(index)
            numbers = range(1, len(values) + 1)
            axes.plot(numbers, values, "o", color=style["color"], markersize=3.5, alpha=0.6)
            axes.step(numbers, np.fmax.accumulate(values), where="post", **style)
            best = one.best or {}
            found = (
                f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}"
                for k, v in section(best, "learner").items()
            )
            figures = {"first trial": f"{values[0]:.3f}", "best trial": f"{best[metric]:.3f}"}
            rows.append({"learner": one.label, "options": " ".join(found)} | figures)
        axes.set(title=scenario, xlabel="trial", ylabel=f"{metric}, and the best so far")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        legend(axes, [one.label for one in searches])
    print_table(rows, left=2)
    print(f"\nPlot: {record}.png\nThe best trial's {metric} is partly chance. For a fair figure:")
    learners = ["--learners", ",".join(map(str, files))] if len(files) > 1 else []
    print(" ", shell.command("compare", "--config", files[0], *learners, *plugins.trust_flags()))
