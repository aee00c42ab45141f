"""Absurd sizes are refused before memory is taken, and memory does not grow with a run."""

import gc

import psutil
import pytest

from swarm.backend.threads import one_thread
from swarm.experiments.config.layers import merge
from swarm.experiments.config.settings import Settings
from swarm.experiments.training.plan import make_plan
from swarm.experiments.training.trainer import Trainer


@pytest.mark.parametrize("value", ["0", "-1", "nan", "1G"])
@pytest.mark.parametrize(
    ("learner", "key"),
    [
        ("idqn", "scenario.robots"),
        ("idqn", "learner.worlds"),
        ("idqn", "learner.hidden"),
        ("idqn", "learner.batch_size"),
        ("mappo", "learner.rollout_length"),
        ("openai-es", "learner.population"),
        ("cma-es", "learner.episodes"),
        ("cma-es", "episodes"),
    ],
)
def test_an_absurd_value_is_refused_by_name(swarm, learner, key, value):
    status, _, error = swarm("train", "aggregation", learner, "--set", f"{key}={value}")
    assert status == 2 and key in error


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        ("mappo", ["worlds=65536", "rollout_length=4096"]),
        ("idqn", ["worlds=65536", "rollout_length=4096"]),
        ("idqn", ["batch_size=100000", "rollout_length=4096"]),
        ("openai-es", ["population=100000", "hidden=4096,4096"]),
        ("openai-es", ["population=100000", "episodes=10000"]),
        ("ga", ["population=100000", "hidden=4096,4096"]),
        ("cma-es", ["population=100000", "hidden=4096,4096"]),
    ],
)
def test_sizes_that_are_absurd_only_together_are_refused(swarm, learner, options):
    status, _, error = swarm(
        "train", "aggregation", learner, *(f"--set=learner.{o}" for o in options)
    )
    assert status == 2 and "GB" in error and options[0].split("=")[0] in error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "steps"),
    [("qmix", 110_000), ("mappo", 50_000), ("openai-es", 500_000), ("cma-es", 500_000)],
)
def test_memory_is_flat_over_a_run_ten_times_as_long(learner, steps):
    trainer = Trainer(make_plan(Settings.parse(merge({"scenario": "spread", "learner": learner}))))

    def megabytes_after(total):
        while trainer.steps < total:
            trainer.improve()
        gc.collect()
        return psutil.Process().memory_info().rss / 1e6

    with one_thread():
        short, long = megabytes_after(steps), megabytes_after(10 * steps)
    print(f"{learner}: {short:.0f} MB, then {long:.0f} MB")
    assert long < 1.05 * short
