"""How the cost of a step, and its memory, grow with the size of one swarm.

    python benchmarks/scaling.py [--robots 10000 20000 40000 80000]

Aggregating e-pucks follow their script at the default task's density. Only `Env.step` is timed, in
CPU time. The sizes take turns, so that a busy machine slows them alike.
"""

import argparse
import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import psutil
import torch

from swarm.core.noise import Noise
from swarm.scenarios import make
from swarm.scenarios.catalog import named_policies

DENSITY = 10 / 1.5**2  # robots a square metre
STEPS = 100


class Swarm:
    def __init__(self, worlds: int, robots: int) -> None:
        self.worlds, self.robots, self.seconds = worlds, robots, 0.0
        self.env = make("aggregation", worlds, robots=robots, arena=math.sqrt(robots / DENSITY))
        self.view = self.env.reset()["robots"]
        self.policy = named_policies(self.env, "robots")["scripted"]

    def step(self) -> None:
        action, _ = self.policy.act(self.view, None, Noise(self.view.seed, self.view.step))
        start = time.process_time()
        self.view = self.env.step({"robots": action}).views["robots"]
        self.seconds += time.process_time() - start

    @property
    def nanoseconds(self) -> float:
        return 1e9 * self.seconds / (STEPS * self.worlds * self.robots)


def megabytes(robots: int) -> float:
    """What one world adds to a fresh process that has loaded the kernels."""
    torch.set_num_threads(1)
    Swarm(1, 100).step()
    process = psutil.Process()
    before, swarm, peak = process.memory_info().rss, Swarm(1, robots), 0
    for _ in range(10):
        swarm.step()
        peak = max(peak, process.memory_info().rss)
    return float(peak - before) / 2**20


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--robots", type=int, nargs="+", default=[10_000, 20_000, 40_000, 80_000])
    sizes = parser.parse_args().robots
    torch.set_num_threads(1)
    Swarm(1, 100).step()
    swarms = [Swarm(100, 100), *(Swarm(1, robots) for robots in sizes)]
    for _ in range(STEPS):
        for swarm in swarms:
            swarm.step()
    print("| Worlds x robots | ns a robot-step | Against 100 x 100 | MB |\n|---|---|---|---|")
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        memories = ["", *(f"{size:.0f}" for size in pool.map(megabytes, sizes))]
    for swarm, memory in zip(swarms, memories, strict=True):
        cost = f"{swarm.nanoseconds:.0f} | {swarm.nanoseconds / swarms[0].nanoseconds:.2f}"
        print(f"| {swarm.worlds} x {swarm.robots:,} | {cost} | {memory} |")
