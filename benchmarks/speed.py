"""Swarm beside its peers: each job in turn, in a process of its own, pinned to one core (Linux).

    python benchmarks/speed.py --peers PYTHON [--repeats 3] [ROW ...]

PYTHON is an interpreter that has benchmarks/peers.txt and the same torch as this one;
`make benchmark` makes one. docs/performance.md gives the method.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

JOBS = Path(__file__).parent / "jobs"
RELEASE = "712beb6"  # the peer of a row that has Swarm on both sides
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")}


@dataclass(frozen=True)
class Row:
    name: str  # our job's too
    peer: str  # FILE:JOB
    goal: float  # how many times better than the peer
    seconds: float = 3


ROWS = (
    Row("predator_prey", "on_jaxmarl:tag", 10),
    Row("aggregation", "on_vmas:flocking", 300),
    Row("transport", "on_vmas:transport", 20),
    Row("one_world", "one_world:tag", 10),
    Row("mappo", "on_benchmarl:mappo", 9, seconds=6),
    Row("qmix", "on_benchmarl:qmix", 15, seconds=6),
    Row("maddpg", "on_benchmarl:maddpg", 15, seconds=6),
    Row("ippo", "on_jaxmarl:ippo", 2.5, seconds=6),
    Row("dial", "on_swarm:dial", 4, seconds=6),
    Row("commnet", "on_swarm:commnet", 4, seconds=6),
    Row("openai_es", "on_vmas:openai_es", 30),
    Row("epuck_foraging", "on_vmas:flocking", 300, seconds=15),
    Row("main_scenarios", "on_swarm:main_scenarios", 6),
    Row("reach_target", "on_jaxmarl:reach_target", 10),
)


def run(python: str, job: str, source: str = "", **options: object) -> dict[str, float]:
    """The figures of `FILE:JOB`, and its process's time. `source` is another Swarm's folder."""
    file, name = job.split(":")
    command = [python, str(JOBS / f"{file}.py"), name, *(f"--{k}={v}" for k, v in options.items())]
    start = time.perf_counter()
    variables = os.environ | ONE_THREAD | ({"PYTHONPATH": source} if source else {})
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{job} failed:\n{done.stderr}")
    return {**json.loads(done.stdout.splitlines()[-1]), "elapsed": time.perf_counter() - start}


def measure(row: Row, peers: str, repeats: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        sides = [(sys.executable, f"on_swarm:{row.name}", ""), (peers, row.peer, "")]
        if row.peer.startswith("on_swarm"):
            files = subprocess.check_output(["git", "archive", RELEASE], cwd=JOBS.parents[1])
            subprocess.run(["tar", "-x", "-C", folder], input=files, check=True)
            sides[1] = sys.executable, row.peer, folder
        turns = [
            [run(*side, seed=seed, seconds=row.seconds) for side in sides]
            for seed in range(repeats)
        ]
    both = list(zip(*turns, strict=True))
    if row.name == "reach_target":
        times = [[one["elapsed"] if one["value"] else math.inf for one in side] for side in both]
        yield line(row, "seconds", *times, goal=row.goal)
        return
    yield line(row, "steps/s", *([one["value"] for one in side] for side in both), goal=row.goal)
    if "benchmarl" in row.peer:
        yield line(row, "peak MB", *([one["megabytes"] for one in side] for side in both), goal=1)


def line(row: Row, unit: str, ours: list[float], theirs: list[float], goal: float) -> str:
    lead = statistics.median(ours) / statistics.median(theirs)
    lead = lead if unit == "steps/s" else 1 / lead
    verdict = f"{lead:.2f} | {goal:g} {'met' if lead >= goal else 'MISSED'}"
    return f"| {row.name} | {row.peer} | {unit} | {spread(ours)} | {spread(theirs)} | {verdict} |"


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})"


if __name__ == "__main__":
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(names)}")
    parser.add_argument("--peers", required=True, metavar="PYTHON")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--core", type=int, default=min(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(names):
        parser.error(f"no such row: {', '.join(unknown)}")
    os.sched_setaffinity(0, {arguments.core})
    print("| Work | Peer | Unit | Swarm: median (range) | Peer | Times better | Goal |")
    print("|---" * 7 + "|")
    for row in ROWS:
        if row.name in (arguments.rows or names):
            print(*measure(row, arguments.peers, arguments.repeats), sep="\n", flush=True)
