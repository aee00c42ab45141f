"""Steps to a set score: PES-VD against OpenAI-ES with separate weights, both tuned alike.

python benchmarks/credit.py
"""

import itertools
import math
import statistics
from pathlib import Path
from typing import Any

from swarm.experiments.config import merge
from swarm.experiments.plan import make_plan
from swarm.experiments.settings import Settings
from swarm.experiments.threads import one_thread
from swarm.experiments.trainer import Trainer

TASK = f"{Path(__file__).parents[1] / 'examples/studies/hidden_sum.py'}:HiddenSum"
MARK, MOST_STEPS, TUNING_SEED, SEEDS = 0.8, 400_000, 100, range(5)
GRID = {
    "population": (128, 64, 32, 16),
    "episodes": (2, 1),
    "sigma": (0.3, 0.1),
    "rate": (0.3, 0.1),
}


def steps_to_mark(learner: str, options: dict[str, Any], seed: int, limit: float) -> float:
    """Scored whenever the steps have grown by 4%. Infinite if they pass `limit` first."""
    named = {"scenario": TASK, "learner": {"name": learner, "sharing": "none", **options}}
    trainer = Trainer(make_plan(Settings.parse(merge(named, {"seed": seed}))))
    (side,), scored = trainer.sides.values(), 0
    while trainer.steps < limit:
        trainer.improve()
        if trainer.steps > 1.04 * scored:
            scored = trainer.steps
            if side.judge(side.learner.policy)["score"] >= MARK:
                return scored
    return math.inf


def tuned(learner: str) -> dict[str, Any]:
    """The quickest point of the grid. A point is dropped once it is slower than the best."""
    best, fewest = {}, float(MOST_STEPS)
    for values in itertools.product(*GRID.values()):
        options = dict(zip(GRID, values, strict=True))
        steps = steps_to_mark(learner, options, TUNING_SEED, fewest)
        print(f"  {options}: {steps:,}", flush=True)
        if steps < fewest:
            best, fewest = options, steps
    return best


if __name__ == "__main__":
    with one_thread():
        for name in ("pes-vd", "openai-es"):
            chosen = tuned(name)
            counts = [steps_to_mark(name, chosen, seed, MOST_STEPS) for seed in SEEDS]
            print(f"{name} {chosen}: median {statistics.median(counts):,} of {counts}", flush=True)
