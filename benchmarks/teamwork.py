"""Learners on the harder levels, on the teamwork tasks, and with and without curricula.

python benchmarks/teamwork.py FOLDER [STUDY ...]

A study's rows are tuned alike. Either none is, or each tries three settings on a seed of its own,
and the best then trains on the study's seeds. Runs that are in the folder are not repeated.
"""

import multiprocessing
import statistics
import sys
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swarm.experiments import evaluate, resume, train
from swarm.experiments.runs.folder import Run, is_run
from swarm.learners.catalog import LEARNERS

TUNING_SEED, EPISODES = 100, 256
REPORTED = (
    *("score", "sampled score", "success", "muted"),
    *("explained", "curriculum_stage", "steps", "seconds"),
)

Settings = Mapping[str, Any]  # as `--set` takes them
SMALL_STEPS = {"learner.sigma": 0.1, "learner.lr": 0.03, "learner.population": 32}
LARGE_STEPS = {"learner.sigma": 0.3, "learner.lr": 0.1, "learner.population": 64}
TRIED: dict[str, list[Settings]] = {  # beside the defaults
    "openai-es": [SMALL_STEPS, LARGE_STEPS],
    "pes-vd": [SMALL_STEPS, LARGE_STEPS],
    "gradients": [{"learner.lr": 0.002, "learner.worlds": 64}, {"learner.lr": 0.001}],
}


@dataclass(frozen=True)
class Study:
    shared: Settings
    rows: Mapping[str, Settings]
    seeds: int = 5
    is_tuned: bool = True


def each(learners: str, variants: Mapping[str, Settings]) -> dict[str, Settings]:
    return {
        f"{learner} {name}".strip(): {"learner": learner, **settings}
        for learner in learners.split()
        for name, settings in variants.items()
    }


SHARED_HEADS = {"learner.head_sharing": "role"}
SHAPED_FIRST = [{"scenario.level": "medium", "success": 0.5}]
GROWING = [{"scenario.robots": robots, "success": 0.5} for robots in (2, 4, 7)]
UNFITTED = {  # the learners' own defaults, for the options that a run would fit to its task
    "qmix": ("gamma", "rollout_length", "worlds", "batch_size", "exploration_steps"),
    "mappo": ("gamma", "rollout_length", "worlds", "gae_lambda"),
}


def on_levels() -> dict[str, Settings]:
    rows = each("qmix mappo openai-es", {"": {}})
    for learner, names in UNFITTED.items():
        own = {f"learner.{name}": getattr(LEARNERS[learner], name) for name in names}
        rows[f"{learner} unfitted"] = {"learner": learner, **own}
    return {
        f"{scenario} {level} {label}": {"scenario": scenario, "scenario.level": level, **row}
        for scenario in ("predator_prey", "aggregation", "foraging", "transport")
        for level in ("medium", "hard")
        for label, row in rows.items()
        if (level, label) != ("medium", "mappo unfitted")  # it is not fitted under shaping
    }


STUDIES = {
    "levels": Study({"seconds": 30}, on_levels(), seeds=1, is_tuned=False),
    "scouting": Study(
        {"scenario": "scouting", "seconds": 10},
        {
            "commnet": {"learner": "commnet"},
            "dial": {"learner": "dial", "learner.bits": 2, "seconds": 40},
            **each("mappo", {"centralized": {"control": "centralized"}, "decentralized": {}}),
        },
    ),
    "give_way": Study(
        {"scenario": "give_way", "seconds": 12},
        each("mappo openai-es", {"separate": {"sharing": "none"}, "shared": {}}),
    ),
    "joint_passage": Study(
        {"scenario": "joint_passage", "seconds": 40}, each("mappo openai-es", {"": {}})
    ),
    "clearing": Study(
        {"scenario": "clearing", "sharing": "none", "steps": "300k"},
        {
            **each("openai-es", {"": {}, "shared weights": {"sharing": "team"}}),
            **each("pes-vd", {"": {}, "shared heads": SHARED_HEADS}),
            **each("idqn vdn qmix", {"": {"sharing": "team", "steps": "100k"}}),
        },
    ),
    "shaping_first": Study(
        {"scenario": "transport", "scenario.level": "hard", "seconds": 90},
        each("mappo openai-es", {"direct": {}, "staged": {"curriculum": SHAPED_FIRST}}),
        seeds=3,
        is_tuned=False,
    ),
    "growing": Study(
        {"scenario": {"name": "aggregation", "level": "medium", "reward": "sparse"}, "seconds": 30},
        each("mappo openai-es", {"direct": {}, "staged": {"curriculum": GROWING}}),
        seeds=3,
        is_tuned=False,
    ),
}


def figures(folder: Path, settings: Settings, episodes: int) -> dict[str, float]:
    """Of one run, on held-out episodes."""
    if is_run(folder):
        resume(folder, progress=False)
    else:
        train(out=folder, options={"episodes": 4, **settings}, progress=False)
    result, last = evaluate(folder, episodes=episodes), Run(folder).metrics()[-1]
    if settings["learner"] in ("commnet", "dial"):
        result["muted"] = evaluate(folder, episodes=episodes, mute=True)["success"]
    if settings["learner"] == "mappo":
        result["sampled score"] = evaluate(folder, episodes=episodes, sample=True)["score"]
    return result | {"steps": last["steps"], "seconds": last["seconds"]} | last["learner"]


def tuned(pool: ProcessPoolExecutor, folder: Path, row: Settings) -> Settings:
    tried = [{}, *TRIED.get(row["learner"], TRIED["gradients"])]
    trials = [
        pool.submit(figures, folder / f"try-{index}", {**row, **one, "seed": TUNING_SEED}, 64)
        for index, one in enumerate(tried)
    ]
    scores = [trial.result()["score"] for trial in trials]
    return tried[scores.index(max(scores))]


def report(pool: ProcessPoolExecutor, folder: Path, study: Study) -> None:
    best, runs = {}, {}
    for label, own in study.rows.items():
        row = {**study.shared, **own}
        best[label] = tuned(pool, folder / label, row) if study.is_tuned else {}
        row |= best[label]
        runs[label] = [
            pool.submit(figures, folder / label / f"seed-{seed}", row | {"seed": seed}, EPISODES)
            for seed in range(study.seeds)
        ]
    for label in study.rows:
        results = [run.result() for run in runs[label]]
        print(f"{folder.name}, {label}: {best[label] or 'defaults'}")
        for name in (name for name in REPORTED if name in results[0]):
            values = [result[name] for result in results]
            seeds = " ".join(f"{value:.2f}" for value in values)
            print(f"  {name}: {statistics.mean(values):.2f} ({seeds})", flush=True)


if __name__ == "__main__":
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for name in sys.argv[2:] or STUDIES:
            report(pool, Path(sys.argv[1]) / name, STUDIES[name])
