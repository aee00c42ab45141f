"""What every side of a benchmark shares: the settings, the clock and the way to report."""

import argparse
import json
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

HIDDEN = (64, 64)  # ReLU, for actors and critics
REPLAY = 100_000  # steps
TARGET = -9.5  # return per agent on spread: greedy, on EVAL_EPISODES episodes of 25 steps
EVAL_EPISODES, EVAL_EVERY, MOST_STEPS = 1024, 300_000, 6_000_000


@dataclass(frozen=True)
class Schedule:
    """After each rollout in all the `worlds`, `updates` updates of `batch` steps each."""

    worlds: int
    rollout_length: int
    updates: int
    batch: int

    @property
    def collected(self) -> int:
        return self.worlds * self.rollout_length

    @property
    def epochs(self) -> int:
        return self.updates * self.batch // self.collected


IPPO = Schedule(128, 26, updates=16, batch=416)
MAPPO = Schedule(400, 25, updates=40, batch=1000)
OFF_POLICY = Schedule(200, 25, updates=50, batch=256)
CANDIDATES, EPISODES, ES_HIDDEN = 128, 16, 16


@dataclass(frozen=True)
class Job:
    seed: int
    worlds: int
    device: str
    seconds: float

    def clock(self) -> float:
        return time.process_time() if self.device == "cpu" else time.perf_counter()

    def rate(self, work: Callable[[], int]) -> float:
        """Steps a second of `work`, which returns its steps once done. The first call is free."""
        work()
        start, steps = self.clock(), 0
        while (spent := self.clock() - start) < self.seconds:
            steps += work()
        return steps / spent


def serve(*jobs: Callable[[Job], Any]) -> None:
    """Run the job that the command line names, and print its figures as a line of JSON."""
    named = {job.__name__: job for job in jobs}
    parser = argparse.ArgumentParser()
    parser.add_argument("name", choices=named)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--worlds", type=int, default=1024)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=3)
    options = vars(parser.parse_args())
    value = named[options.pop("name")](Job(**options))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"value": value, "megabytes": megabytes}))
