"""The mean embedding against concatenated neighbours, on the two tasks of Hüttenrauch et al.

python benchmarks/encoders.py

It prints the figures of the table in docs/networks.md, and takes over an hour on one core.
"""

import statistics
import tempfile
from typing import Any

from swarm.experiments import evaluate, train

SEEDS, EPISODES, EPISODES_OF_100 = range(5), 64, 8
# These were chosen on seed 100, and are the same for all three inputs.
LEARNERS = {
    "openai-es": {"population": 64, "episodes": 1, "first_horizon": 128, "doubling": 1000},
    "mappo": {"worlds": 64, "lr": 1e-3},
}
STEPS = {
    ("rendezvous", "openai-es"): 1_000_000,
    ("rendezvous", "mappo"): 200_000,
    ("pursuit_evasion", "openai-es"): 4_000_000,
    ("pursuit_evasion", "mappo"): 600_000,
}
INPUTS: dict[str, dict[str, Any]] = {
    "mean": {"learner.encoder": "mean"},
    "concatenated by index": {"scenario.nearest_first": False},
    "concatenated by distance": {},
}


def scores(task: str, learner: str, inputs: str, seed: int) -> dict[str, float]:
    """Of the last policy: as it was trained and, where it fits, with 100 agents."""
    options = {"learner": LEARNERS[learner], "episodes": 1} | INPUTS[inputs]
    with tempfile.TemporaryDirectory() as run:
        budget = STEPS[task, learner]
        train(task, learner, steps=budget, seed=seed, out=run, options=options, progress=False)
        result = evaluate(run, episodes=EPISODES)
        figures = {name: result[name] for name in ("score", "success") if name in result}
        if (task, inputs) == ("rendezvous", "mean"):
            larger = evaluate(run, episodes=EPISODES_OF_100, options={"scenario.robots": 100})
            figures["score with 100"] = larger["score"]
    return figures


if __name__ == "__main__":
    for task, learner in STEPS:
        for inputs in INPUTS:
            runs = [scores(task, learner, inputs, seed) for seed in SEEDS]
            for figure in runs[0]:
                values = [run[figure] for run in runs]
                mean, each = statistics.mean(values), ", ".join(f"{v:.3f}" for v in values)
                print(f"{task} | {learner} | {inputs} | {figure} {mean:.3f} | {each}", flush=True)
