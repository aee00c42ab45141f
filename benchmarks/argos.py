"""The missions' objectives beside those that the real ARGoS gave, as docs/missions.md has them.

python benchmarks/argos.py [--episodes 200] [--engine pymunk]

argos_scores.csv was measured in ARGoS 3.0.0-beta48, with the Demiurge project's missions.
"""

import argparse
import csv
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from swarm.epuck import automode, machine
from swarm.experiments.evaluation.opponents import choose_players
from swarm.experiments.evaluation.samples import Sample

SCORES = Path(__file__).with_name("argos_scores.csv")


@dataclass(frozen=True)
class Row:
    mission: str
    noise: str
    name: str
    argos: float
    standard_error: float
    ours: float

    @property
    def agrees(self) -> bool:
        return abs(self.ours - self.argos) <= max(0.15 * self.argos, 3 * self.standard_error)


def rows() -> list[dict[str, str]]:
    return list(csv.DictReader(SCORES.read_text("utf-8").splitlines()))


def measured(episodes: int, engine: str | None = None) -> Iterator[Row]:
    for row in rows():
        policy = machine.controller("robots", automode.parse(row["machine"]))
        options = {"scenario.noise": row["noise"]}
        players = choose_players(row["mission"], policy, options=options, engine=engine)
        ours = Sample.play(players, episodes, seed=0).metrics["objective"].mean()
        error = float(row["sd"]) / math.sqrt(int(row["episodes"]))
        yield Row(row["mission"], row["noise"], row["name"], float(row["mean"]), error, ours)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--engine")
    for row in measured(**vars(parser.parse_args())):
        names = f"`{row.mission}` | {row.name} | {row.noise}"
        figures = f"{row.argos:,.1f} ± {row.standard_error:,.1f} | {row.ours:,.1f}"
        verdict = f"{row.ours / row.argos - 1:+.0%}{'' if row.agrees else ' MISSED'}"
        print(f"| {names} | {figures} | {verdict} |", flush=True)
