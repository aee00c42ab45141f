"""Do predators that evolved against many evaders catch unseen ones more often than against one?

    python benchmarks/coevolution.py [--seeds 5] [--steps 6M]

Each run evolves both sides on one budget. Its predators then meet the prey of all other seeds.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from swarm.experiments import evaluate, train

LEAGUES = {
    "one evader": {"turn": 5},
    "ensemble and hall": {"turn": 5, "ensemble": 4, "hall_of_fame": 4},
}


def evolve(folder: Path, league: str, seed: int, steps: str) -> Path:
    return train(
        "predator_prey", "openai-es", opponents={"prey": "openai-es"}, options=LEAGUES[league],
        steps=steps, seed=seed, out=folder / f"{league} {seed}", progress=False,
    )  # fmt: skip


def captures(predators: Path, prey: Path | str) -> float:
    return evaluate(predators, opponents={"prey": prey}, episodes=256)["success"]


def spread(shares: list[float]) -> str:
    return f"{statistics.mean(shares):.0%} ({min(shares):.0%} to {max(shares):.0%})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", default="6M")
    arguments = parser.parse_args()
    seeds = range(arguments.seeds)
    with tempfile.TemporaryDirectory() as folder:
        runs = {
            (league, seed): evolve(Path(folder), league, seed, arguments.steps)
            for league in LEAGUES
            for seed in seeds
        }
        print(
            "| Predators trained against | Their own prey | Unseen evolved prey | Scripted prey |"
        )
        print("|---|---|---|---|")
        for league in LEAGUES:
            own, unseen, scripted = [], [], []
            for seed in seeds:
                run, strangers = runs[league, seed], (p for (_, s), p in runs.items() if s != seed)
                own.append(captures(run, run))
                unseen.append(statistics.mean(captures(run, prey) for prey in strangers))
                scripted.append(captures(run, "scripted"))
            print("|", " | ".join([league, *map(spread, (own, unseen, scripted))]), "|")
