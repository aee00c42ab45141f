"""Learners on two cooperative tasks of level-based foraging: python benchmarks/lbf.py FOLDER

Each trains on the batched `lbf` with three seeds, and its last policy is scored on the lbforaging
package. Runs that are in the folder are not repeated.
"""

import multiprocessing
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from swarm.experiments import evaluate, resume, train
from swarm.experiments.runs.folder import is_run

SEEDS, EPISODES = 3, 500
ORIGINALS = {0: "Foraging-8x8-2p-2f-coop-v3", 2: "Foraging-2s-8x8-2p-2f-coop-v3"}  # by sight
UNFITTED = {"learner.exploration_steps": 50_000}  # the learner's own, which other tasks get
ROWS: list[tuple[int, str, str, dict[str, Any]]] = [
    (2, "qmix", "1M", {"learner.memory": "gru"}),
    (2, "qmix", "2M", {}),
    (0, "qmix", "2M", {}),
    (0, "qmix", "2M", UNFITTED),
    *((sight, "mappo", "3M", {}) for sight in ORIGINALS),
    *((sight, "openai-es", "20M", {}) for sight in ORIGINALS),
]


def score(folder: Path, row: int, seed: int) -> float:
    sight, learner, steps, options = ROWS[row]
    run = folder / f"row-{row}" / f"seed-{seed}"
    if is_run(run):
        resume(run, progress=False)
    else:
        options = {"scenario.sight": sight} | options
        train("lbf", learner, steps=steps, seed=seed, out=run, options=options, progress=False)
    original, common = f"gym:lbforaging:{ORIGINALS[sight]}", {"scenario.common_reward": "sum"}
    return evaluate(original, run, episodes=EPISODES, options=common)["return"]


if __name__ == "__main__":
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        jobs = [
            [pool.submit(score, Path(sys.argv[1]), row, seed) for seed in range(SEEDS)]
            for row in range(len(ROWS))
        ]
        for (sight, *settings), seeds in zip(ROWS, jobs, strict=True):
            returns = [seed.result() for seed in seeds]
            each = ", ".join(f"{value:.2f}" for value in returns)
            print(
                ORIGINALS[sight], *settings, f"{statistics.mean(returns):.2f} ({each})", flush=True
            )
