"""Memory and time of four learners with default options, for 100 and for 1,000 robots.

python benchmarks/large_teams.py

Each run is a process of its own. It is long enough to fill the replay buffer of 1,000 robots, and
its peak includes writing the checkpoint.
"""

import math
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from swarm.experiments import train
from swarm.experiments.runs.folder import Run

LEARNERS, ROBOT_STEPS = ("mappo", "maddpg", "qmix", "commnet"), 7_000_000


def measure(learner: str, robots: int) -> tuple[float, float]:
    """The peak resident memory in GB, and CPU microseconds for one robot's step."""
    options = {"scenario": {"robots": robots, "arena": 0.474 * math.sqrt(robots)}}
    with tempfile.TemporaryDirectory() as out:
        steps = ROBOT_STEPS // robots
        train("aggregation", learner, steps=steps, out=out, options=options, progress=False)
        # The first updates load the kernels.
        first, *_, last = (row for row in Run.open(out).metrics() if row["steps"] >= steps / 20)
    seconds, steps = (last[name] - first[name] for name in ("seconds", "steps"))
    peak_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # on Linux
    return peak_kb * 1024 / 1e9, 1e6 * seconds / (steps * robots)


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for learner in LEARNERS:
            (small_gb, small), (gb, large) = pool.map(measure, [learner] * 2, (100, 1000))
            figures = f"{small_gb:.1f} GB | {gb:.1f} GB | {small:.1f} µs | {large:.1f} µs"
            print(f"| `{learner}` | {figures} | {large / small:.2f} |", flush=True)
