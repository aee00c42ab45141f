"""Print a comparison as a table for docs/results.md; with --ship, make its best runs `pretrained`.

python benchmarks/publish.py runs/results [--ship]
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np

from swarm.experiments import pretrained
from swarm.experiments.comparison.folder import RECORD, RESULT
from swarm.experiments.comparison.statistics import interquartile_mean
from swarm.experiments.config import read_toml


def finals(folder: Path, pattern: str) -> dict[Path, dict[str, float]]:
    """By run folder, the final figures of the finished runs."""
    files = sorted(folder.glob(f"runs/{pattern}/seed-*/{RESULT}"))
    return {file.parent: json.loads(file.read_bytes())["final"] for file in files}


def cell(runs: list[dict[str, float]]) -> str:
    score, success = (
        interquartile_mean([np.array([run[name] for run in runs])]) for name in ("score", "success")
    )
    return f"{score:.2f} {success.value:.0%}"


def ship(folder: Path, scenario: str) -> None:
    """The run with the most successes, and of those the best score."""
    runs = finals(folder, f"{scenario}/*")
    best = max(runs, key=lambda run: (runs[run]["success"], runs[run]["score"]))
    target = pretrained.FOLDER / scenario
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(best / "policies", target / "policies")
    for name in ("config.toml", "metrics.jsonl"):
        shutil.copy(best / name, target)
    print(f"{scenario}: {best.parent.name}, {best.name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ship", action="store_true")
    arguments = parser.parse_args()
    study = read_toml(arguments.folder / RECORD)
    scenarios = list(study["scenarios"])
    print("| Learner |", " | ".join(f"`{name}`" for name in scenarios), "|")
    print("|---" * (len(scenarios) + 1) + "|")
    for variant in study["variants"]:
        found = (finals(arguments.folder, f"{name}/{variant}") for name in scenarios)
        print(f"| `{variant}` |", " | ".join(cell([*runs.values()]) for runs in found), "|")
    for name in scenarios if arguments.ship else ():
        ship(arguments.folder, name)
