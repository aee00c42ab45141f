"""The numbers of a comparison, for spreadsheets and for marl-eval."""

import json
from pathlib import Path
from typing import Any

from swarm.experiments.comparison.folder import Entry
from swarm.experiments.comparison.results import Finished, Results
from swarm.experiments.reporting.tables import write_csv
from swarm.experiments.training.train import CURVE_POINTS
from swarm.io.storage import write_whole

_NOT_METRICS = ("team", "learner", "episodes", "steps", "seconds")


def write_data(results: Results, folder: Path) -> None:
    write_csv(folder / "results.csv", _final_rows(results))
    curves = [
        _names(results, run.entry) | _point(row) for run in results.finished for row in run.curve
    ]
    write_csv(folder / "curves.csv", curves)
    tasks = {scenario: _marl_eval(results, scenario) for scenario in results.scenarios}
    write_whole(folder / "marl-eval.json", json.dumps({"swarm": tasks}, indent=1).encode())


def _final_rows(results: Results) -> list[dict[str, Any]]:
    rows = [
        _names(results, run.entry)
        | {"status": "finished", **_metrics(run.final), "episodes": run.final["episodes"]}
        | {name: run.curve[-1][name] for name in ("steps", "seconds")}
        | {"parameters": run.parameters, "peak_memory_bytes": run.peak_memory}
        for run in results.finished
    ]
    failed = ((_names(results, entry), reason) for entry, reason in results.failures)
    return rows + [names | {"status": "failed", "error": reason} for names, reason in failed]


def _marl_eval(results: Results, scenario: str) -> dict[str, Any]:
    """marl-eval needs the same runs of every algorithm, so a seed that failed once is left out."""
    runs = {v: found for v in results.variants if (found := results.runs(scenario, v))}
    failed = {e.seed for e, _ in results.only(scenario).failures if e.variant in runs}
    return {
        variant: {f"seed_{r.entry.seed}": _grid(r) for r in found if r.entry.seed not in failed}
        for variant, found in runs.items()
    }


def _grid(run: Finished) -> dict[str, Any]:
    def listed(row: dict[str, Any]) -> dict[str, list[float]]:
        return {name: [value] for name, value in _metrics(row).items()}

    axis, budget = run.entry.budget
    grid = {}
    for point, row in enumerate(run.checkpoints()):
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
    return {name: value for name, value in row.items() if name not in _NOT_METRICS}
