"""The numbers of a comparison, for spreadsheets and for marl-eval."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from swarm.experiments.comparison import diagnosis
from swarm.experiments.comparison.criteria import NOT_METRICS
from swarm.experiments.comparison.folder import Entry
from swarm.experiments.comparison.results import Finished, Results
from swarm.experiments.comparison.study import Study
from swarm.experiments.reporting.tables import write_csv
from swarm.experiments.training.curve import CURVE_POINTS, EVEN_GRID
from swarm.io.storage import write_whole

TABLES = ("results", "curves", "summary", "pairs")
TEXT_COLUMNS = ("scenario", "learner", "ahead", "behind", "error")


def write_data(results: Results, study: Study, folder: Path) -> None:
    curves = [
        _names(results, run.entry) | _point(row) for run in results.finished for row in run.curve
    ]
    rows = _final_rows(results), curves, list(_summary_rows(results)), list(_pair_rows(results))
    for name, table in zip(TABLES, rows, strict=True):
        swept = [row | study.swept_setting(row["scenario"]) for row in table]
        write_csv(folder / f"{name}.csv", swept)
    tasks = _marl_eval(results)
    write_whole(folder / "marl-eval.json", json.dumps({"swarm": tasks}, indent=1).encode())


def _final_rows(results: Results) -> list[dict[str, Any]]:
    rows = [
        _names(results, run.entry)
        | {"status": "finished", **_metrics(run.final), "episodes": run.final["episodes"]}
        | {name: run.curve[-1][name] for name in ("steps", "seconds")}
        | {"parameters": run.parameters, "peak_memory_bytes": run.peak_memory}
        for run in results.finished
    ]
    rows += [
        {"scenario": row.scenario, "learner": row.label, "family": "fixed", "status": "finished"}
        | {**_metrics(row.final), "episodes": row.final["episodes"], "parameters": row.parameters}
        for row in results.fixed
    ]
    failed = ((_names(results, entry), reason) for entry, reason in results.failures)
    return rows + [names | {"status": "failed", "error": reason} for names, reason in failed]


def _summary_rows(results: Results) -> Iterator[dict[str, Any]]:
    for scenario, here in results.by_scenario.items():
        for label, estimate in here.estimates.items():
            runs = len(here.runs(scenario, label))
            row = {"scenario": scenario, "learner": label, "family": here.family(label)}
            converged = {"converged": not diagnosis.why_unconverged(here, label)} if runs else {}
            yield row | {"runs": runs, "metric": here.overall_metric} | vars(estimate) | converged


def _pair_rows(results: Results) -> Iterator[dict[str, Any]]:
    for scenario, here in results.by_scenario.items():
        for duel in here.duels:
            yield {
                **{"scenario": scenario, "ahead": duel.ahead, "behind": duel.behind},
                **{"lead": duel.lead.value, "low": duel.lead.low, "high": duel.lead.high},
                "probability": duel.improvement and duel.improvement.value,
                **{"p": duel.p_value, "margin": here.margin, "verdict": duel.outcome},
            }


def _marl_eval(results: Results) -> dict[str, Any]:
    """marl-eval needs the same learners, seeds and metrics in every scenario.

    So this has only those that all the scenarios share. The CSV files have the rest.
    """
    variants = [variant for variant in results.variants if variant in results.ranking]
    failed_seeds = {entry.seed for entry, _ in results.failures if entry.variant in variants}
    runs = [run for run in results.finished if run.entry.variant in variants]
    runs = [run for run in runs if run.entry.seed not in failed_seeds]
    rows = [_metrics(row) for run in runs for row in (*run.checkpoints(EVEN_GRID), run.final)]
    shared = set.intersection(*map(set, rows)) if rows else set()

    tasks: dict[str, Any] = {name: {v: {} for v in variants} for name in results.scenarios}
    for run in runs:
        entry = run.entry
        tasks[entry.scenario][entry.variant][f"seed_{entry.seed}"] = _grid(run, shared)
    return tasks


def _grid(run: Finished, metrics: set[str]) -> dict[str, Any]:
    def listed(row: dict[str, Any]) -> dict[str, list[float]]:
        return {name: [value] for name, value in row.items() if name in metrics}

    axis, budget = run.entry.budget
    grid = {}
    for point, row in enumerate(run.checkpoints(EVEN_GRID)):
        steps = point * budget // CURVE_POINTS if axis == "steps" else row["steps"]
        grid[f"step_{point}"] = {"step_count": steps, **listed(row)}
    return grid | {"absolute_metrics": listed(run.final)}


def _names(results: Results, entry: Entry) -> dict[str, Any]:
    family = results.family(entry.variant)
    return {
        "scenario": entry.scenario,
        "learner": entry.variant,
        "family": family,
        "seed": entry.seed,
    }


def _point(row: dict[str, Any]) -> dict[str, Any]:
    return {"steps": row["steps"], "seconds": row["seconds"], **_metrics(row)}


def _metrics(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in NOT_METRICS}
