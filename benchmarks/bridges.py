"""What the bridges cost, and what workers gain: python benchmarks/bridges.py [vmas|workers|scoring]

Each figure is the median of a few ratios, whose two sides are timed one after the other.
"""

import contextlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from swarm.backend.threads import one_thread
from swarm.core.env import Env
from swarm.experiments import train
from swarm.experiments.parallel.split import Helpers, SplitEnv
from swarm.experiments.runs.folder import Run
from swarm.experiments.training.trainer import Trainer
from swarm.scenarios import make

WAREHOUSE = "gym:rware:rware-tiny-2ag-v2"
STEPS = 100  # an episode of VMAS


def timed(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> float:
    start = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - start


def summary(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def vmas_ratios(name: str, worlds: int) -> list[float]:
    """Our rate over that of VMAS's bare `step`, which restarts no episode as ours must."""
    ours = make(f"vmas:{name}", worlds)
    import vmas

    theirs, spec = vmas.make_env(name, worlds), ours.teams["agents"]
    commands = 2 * torch.rand(STEPS, worlds, spec.agents, max(spec.commands)) - 1

    def through_swarm() -> None:
        for action in commands:
            ours.step({"agents": action})

    def alone() -> None:
        theirs.reset()
        for action in commands:
            theirs.step(list(action.unbind(1)))

    with one_thread():
        return [timed(alone) / timed(through_swarm) for _ in range(11)]


def vmas_rows() -> Iterator[str]:
    for name in ("simple_spread", "navigation", "transport", "balance"):
        for worlds in (64, 1024):
            yield f"vmas:{name}, {worlds} worlds: {summary(vmas_ratios(name, worlds))}"


def stepping_ratios(worlds: int = 64) -> list[float]:
    def wander(env: Env) -> None:
        for _ in range(20):
            env.step({"agents": torch.randint(5, (worlds, 2))})

    make_env = partial(make, WAREHOUSE, worlds)
    with contextlib.closing(Helpers(1)) as helpers, one_thread():
        whole, split = make_env(), SplitEnv(make_env, helpers)
        for env in (whole, split):
            env.reset(torch.arange(worlds))
        return [timed(wander, whole) / timed(wander, split) for _ in range(31)]


def workers_rows() -> Iterator[str]:
    yield f"stepping the warehouse, two workers over one: {summary(stepping_ratios())}"

    def seconds(workers: int) -> float:
        """A whole call of `train`, with the start of the workers and the scoring of the curve."""
        with tempfile.TemporaryDirectory() as out:
            common = {"steps": "150k", "out": out, "progress": False}
            return timed(train, WAREHOUSE, "ippo", workers=workers, **common)

    ratios = [seconds(1) / seconds(2) for _ in range(3)]
    yield f"ippo on the warehouse, two workers over one: {summary(ratios)}"


def scoring_rows() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as out:
        train("gym:CartPole-v1", "ippo", steps=1, out=out, progress=False)  # loads the kernels
    record, scoring = Trainer.record, list[float]()
    Trainer.record = lambda trainer: scoring.append(timed(record, trainer))
    runs = [
        (WAREHOUSE, {"seconds": 4}),
        (WAREHOUSE, {"steps": "40k"}),
        ("gym:CartPole-v1", {"steps": "100k"}),
        ("vmas:navigation", {"seconds": 10}),
        ("vmas:navigation", {"steps": "300k"}),
    ]
    for name, budget in runs:
        scoring.clear()
        with tempfile.TemporaryDirectory() as out:
            curve = Run(train(name, "ippo", out=out, progress=False, **budget)).metrics()
        share = sum(scoring) / curve[-1]["seconds"]
        yield f"{name}, {budget}: scoring takes {share:.2f} of training, for {len(curve)} points"
    Trainer.record = record


if __name__ == "__main__":
    parts = {"vmas": vmas_rows, "workers": workers_rows, "scoring": scoring_rows}
    for part in sys.argv[1:] or parts:
        for row in parts[part]():
            print(row, flush=True)
