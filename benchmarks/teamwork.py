"""Learners on the tasks that each need one means of teamwork, and with and without curricula.

python benchmarks/teamwork.py FOLDER [STUDY ...]

Every row is tuned alike: it tries three settings on a seed of its own. The best then trains on
the study's seeds. Runs that are in the folder already are not repeated.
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

TUNING_SEED, TUNING_EPISODES, EPISODES = 100, 64, 256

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


def each(learners: str, variants: Mapping[str, Settings]) -> dict[str, Settings]:
    return {
        f"{learner} {name}".strip(): {"learner": learner, **settings}
        for learner in learners.split()
        for name, settings in variants.items()
    }


SHARED_HEADS = {"learner.head_sharing": "role"}
SHAPED_FIRST = [{"scenario.level": "medium", "success": 0.5}]
GROWING = [{"scenario.robots": robots, "success": 0.8} for robots in (2, 4, 8)]
STUDIES = {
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
    "clearing": Study(
        {"scenario": "clearing", "sharing": "none", "steps": "300k"},
        {
            **each("openai-es", {"": {}, "shared weights": {"sharing": "team"}}),
            **each("pes-vd", {"": {}, "shared heads": SHARED_HEADS}),
            **each("idqn vdn qmix", {"": {"sharing": "team", "steps": "100k"}}),
        },
    ),
}


def figures(job: tuple[Path, Settings, int]) -> dict[str, float]:
    """Of one run, on held-out episodes."""
    folder, settings, episodes = job
    if is_run(folder):
        resume(folder, progress=False)
    else:
        train(out=folder, options={"episodes": 4, **settings}, progress=False)
    result, last = evaluate(folder, episodes=episodes), Run(folder).metrics()[-1]
    if Run(folder).settings.learner.options["control"] == "networked":
        result["muted"] = evaluate(folder, episodes=episodes, mute=True)["success"]
    return result | {"steps": last["steps"], "seconds": last["seconds"]} | last["learner"]


def report(pool: ProcessPoolExecutor, folder: Path, study: Study) -> None:
    rows = {label: {**study.shared, **own} for label, own in study.rows.items()}
    tried = {
        label: [{}, *TRIED.get(row["learner"], TRIED["gradients"])] for label, row in rows.items()
    }
    trials = {
        label: [
            pool.submit(
                figures,
                (
                    folder / label / f"try-{index}",
                    row | {**one, "seed": TUNING_SEED},
                    TUNING_EPISODES,
                ),
            )
            for index, one in enumerate(tried[label])
        ]
        for label, row in rows.items()
    }
    best, runs = {}, {}
    for label, row in rows.items():
        scores = [trial.result()["score"] for trial in trials[label]]
        best[label] = tried[label][scores.index(max(scores))]
        jobs = [
            (folder / label / f"seed-{seed}", row | {**best[label], "seed": seed}, EPISODES)
            for seed in range(study.seeds)
        ]
        runs[label] = [pool.submit(figures, job) for job in jobs]
    for label in rows:
        results = [run.result() for run in runs[label]]
        print(f"{folder.name}, {label}: {best[label] or 'defaults'}")
        for name in (
            "score",
            "success",
            "muted",
            "explained",
            "curriculum_stage",
            "steps",
            "seconds",
        ):
            if name in results[0]:
                values = [result[name] for result in results]
                seeds = " ".join(f"{value:.2f}" for value in values)
                print(f"  {name}: {statistics.mean(values):.2f} ({seeds})", flush=True)


if __name__ == "__main__":
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for name in sys.argv[2:] or STUDIES:
            report(pool, Path(sys.argv[1]) / name, STUDIES[name])
