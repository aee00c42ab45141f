"""Steps to a set score: PES-VD against OpenAI-ES with separate weights, both tuned alike.

python benchmarks/credit.py
"""

import math
import statistics
from pathlib import Path
from typing import Any

from swarm.backend.threads import one_thread
from swarm.experiments.config.layers import merge
from swarm.experiments.config.settings import Settings
from swarm.experiments.training.plan import make_plan
from swarm.experiments.training.trainer import Trainer

TASK = f"{Path(__file__).parents[1] / 'examples/studies/hidden_sum.py'}:HiddenSum"
MARK, MOST_STEPS, TUNING_SEEDS, SEEDS = 0.9, 400_000, range(100, 103), range(5)
START = {"population": 64, "episodes": 1, "sigma": 0.1, "lr": 0.1}
FACTORS = (2, 0.5)


def steps_to_mark(learner: str, options: dict[str, Any], seed: int, limit: float) -> float:
    """Scored whenever the steps have grown by 4%. Infinite if they pass `limit` first."""
    named = {"scenario": TASK, "learner": {"name": learner, "sharing": "none", **options}}
    trainer = Trainer(make_plan(Settings.parse(merge(named, {"seed": seed}))))
    (side,), scored = trainer.sides.values(), 0
    while trainer.steps < limit:
        trainer.improve()
        if trainer.steps > 1.04 * scored:
            scored = trainer.steps
            if side.evaluator(side.learner.policy)["score"] >= MARK:
                return scored
    return math.inf


def tuning_steps(learner: str, options: dict[str, Any], best: float) -> float:
    """In all, over the tuning seeds. A point is dropped once it cannot beat the `best`."""
    total = 0.0
    for seed in TUNING_SEEDS:
        total += steps_to_mark(learner, options, seed, min(best - total, MOST_STEPS))
        if total >= best:
            break
    print(f"  {options}: {total:,.0f}", flush=True)
    return total


def tuned(learner: str) -> dict[str, Any]:
    """Doubles or halves one option at a time, until no such move is quicker."""
    best, fewest, tried = START, tuning_steps(learner, START, math.inf), [START]
    while True:
        moves = (best | {name: type(best[name])(best[name] * f)} for name in best for f in FACTORS)
        options = next((move for move in moves if all(move.values()) and move not in tried), None)
        if options is None:
            return best
        tried.append(options)
        if (steps := tuning_steps(learner, options, fewest)) < fewest:
            best, fewest = options, steps


if __name__ == "__main__":
    with one_thread():
        for name in ("pes-vd", "openai-es"):
            chosen = tuned(name)
            counts = [steps_to_mark(name, chosen, seed, MOST_STEPS) for seed in SEEDS]
            print(f"{name} {chosen}: median {statistics.median(counts):,} of {counts}", flush=True)
