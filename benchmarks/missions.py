"""The objectives of the missions' runs, in the design model and in pseudo-reality.

python benchmarks/missions.py runs/missions    # the comparison of epuck_missions.toml
python benchmarks/missions.py --cma-es runs/cma-es [--ship]    # 20,000 episodes on each mission

With --ship, those runs become the missions' `pretrained` policies.
"""

import argparse
import shutil
import statistics
from pathlib import Path

from swarm.experiments import train
from swarm.experiments.evaluation.opponents import Who, choose_players
from swarm.experiments.evaluation.samples import Sample
from swarm.experiments.runs import pretrained
from swarm.scenarios.missions import SCENARIOS

EPISODES, TRAINING_EPISODES = 30, 20_000
CMA_ES = {"hidden": [], "normalise": False, "population": 40, "episodes": 2, "sigma": 1.0}


def objective(mission: str, policy: Who, noise: str) -> float:
    players = choose_players(mission, policy, options={"scenario.noise": noise})
    return float(Sample.play(players, EPISODES, seed=0).metrics["objective"].mean())


def print_row(label: str, policies: dict[str, list[Who]]) -> None:
    """For each mission, the mean over its policies: in the design model, and in pseudo-reality."""
    cells = []
    for mission, each in policies.items():
        design, pseudo = (
            statistics.mean(objective(mission, policy, noise) for policy in each)
            for noise in ("design", "pseudo-reality")
        )
        decimals = int(design < 1000)
        cells.append(f"{design:,.{decimals}f} / {pseudo:,.{decimals}f}")
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


def train_cma_es(folder: Path, ship: bool) -> None:
    for mission, scenario in SCENARIOS.items():
        run, steps = folder / mission, TRAINING_EPISODES * scenario.horizon
        if not run.exists():
            train(
                mission, "cma-es", steps=steps, out=run, options={"learner": CMA_ES, "episodes": 4}
            )
        if ship:
            shutil.rmtree(pretrained.FOLDER / mission, ignore_errors=True)
            unwanted = shutil.ignore_patterns("checkpoint*", ".*")
            shutil.copytree(run, pretrained.FOLDER / mission, ignore=unwanted)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cma-es", action="store_true")
    parser.add_argument("--ship", action="store_true")
    given = parser.parse_args()
    if given.cma_es:
        train_cma_es(given.folder, given.ship)
        print_row("`cma-es`", {name: [given.folder / name] for name in SCENARIOS})
    for variant in sorted({path.name for path in given.folder.glob("runs/*/*")}):
        runs = {name: given.folder.glob(f"runs/{name}/{variant}/seed-*") for name in SCENARIOS}
        print_row(f"`{variant}`", {name: sorted(found) for name, found in runs.items()})
    print_row("machine A", {name: ["a"] for name in SCENARIOS})
