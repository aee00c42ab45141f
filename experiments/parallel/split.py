"""Stepping the worlds of a slow environment in several processes.

A step takes less than the round trip of an executor's task, so these helpers hold their worlds and
wait at a pipe. The process that trains steps a share of the worlds too.
"""

import contextlib
import io
import itertools
import os
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from multiprocessing.connection import Connection
from typing import Any

import torch
from loky.backend import get_context
from torch import Tensor

from swarm.backend.threads import working_time
from swarm.core.batch import map_tensors
from swarm.core.env import Env, Step, View
from swarm.core.errors import UsageError
from swarm.experiments.parallel.workers import (
    ONE_THREAD,
    WorkerLost,
    follow_parent,
    pack,
    unpack_and_run,
)
from swarm.io.failures import explain

SECONDS_TO_CLOSE = 5


class Helpers:
    """Processes that each hold a part of any number of SplitEnvs."""

    def __init__(self, count: int) -> None:
        context, parcel = get_context("loky"), pack(_serve, (), {})
        self.seconds = 0.0  # the CPU time that they have spent on calls
        self.keys = itertools.count()
        self.pipes: list[Connection] = []
        self._processes = []
        for _ in range(count):
            ours, theirs = context.Pipe()
            process = context.Process(
                target=_start, args=(os.getpid(), parcel, theirs), env=ONE_THREAD
            )
            process.start()
            theirs.close()
            self.pipes.append(ours)
            self._processes.append(process)

    def close(self) -> None:
        """A helper closes its environments when its pipe ends."""
        for pipe in self.pipes:
            pipe.close()
        for process in self._processes:
            process.join(SECONDS_TO_CLOSE)
            process.terminate()


class SplitEnv:
    """An Env with the results of the one that `make_env` gives, whose worlds are shared out."""

    def __init__(self, make_env: Callable[[], Env], helpers: Helpers) -> None:
        self._make_env, self._helpers, self._key = make_env, helpers, next(helpers.keys)
        self._own = make_env()
        self.teams = self._own.teams

    def reset(self, seeds: Tensor | None = None, *, restart: bool = True) -> dict[str, View]:
        assert seeds is not None
        self._share_out(len(seeds))
        parts = [(seeds[worlds],) for worlds in self._shares]
        return self._joined(self._call("reset", parts, restart=restart))

    def step(self, actions: Mapping[str, Tensor]) -> Step:
        parts = [({team: a[worlds] for team, a in actions.items()},) for worlds in self._shares]
        steps = self._call("step", parts)
        # An environment may report a metric in some steps only.
        for name in {name for step in steps for name in step.metrics}:
            for step in steps:
                step.metrics.setdefault(name, torch.zeros(len(step.terminated)))
        return self._joined(steps)

    def behaviour(self, team: str) -> Tensor:
        return self._joined(self._call("behaviour", [(team,)] * len(self._shares)))

    def state_dict(self) -> dict[str, Any]:
        """As the undivided Env gives it, so that a run resumes with any number of workers."""
        parts = self._call("state_dict", [()] * len(self._shares))
        histories = [h for part in parts for h in part["actions"].split(part["steps"].tolist())]
        return {
            "seeds": self._joined([part["seeds"] for part in parts]),
            "steps": self._joined([part["steps"] for part in parts]),
            "actions": torch.cat([histories[index] for index in self._order.tolist()]),
        }

    def load_state_dict(self, state: dict[str, Any]) -> dict[str, View]:
        self._share_out(len(state["seeds"]))
        world_of_action = torch.repeat_interleave(state["steps"])
        parts = [
            {
                "seeds": state["seeds"][worlds],
                "steps": state["steps"][worlds],
                "actions": state["actions"][torch.isin(world_of_action, worlds)],
            }
            for worlds in self._shares
        ]
        return self._joined(self._call("load_state_dict", [(part,) for part in parts]))

    def _share_out(self, worlds: int) -> None:
        """In turn, so that a world has the same instance however many worlds there are."""
        processes = 1 + len(self._helpers.pipes)
        self._shares = [torch.arange(i, worlds, processes) for i in range(min(processes, worlds))]
        self._order = torch.cat(self._shares).argsort()

    def _joined(self, parts: Sequence[Any]) -> Any:
        return map_tensors(lambda *tensors: torch.cat(tensors)[self._order], *parts)

    def _call(self, method: str, parts: Sequence[tuple[Any, ...]], **keywords: Any) -> list[Any]:
        own, *others = parts
        pipes = self._helpers.pipes[: len(others)]
        with _alive():
            for pipe, arguments in zip(pipes, others, strict=True):
                _send(pipe, (self._key, self._make_env, method, arguments, keywords))
        results = [getattr(self._own, method)(*own, **keywords)]
        for pipe in pipes:
            with _alive():
                result, seconds = pickle.loads(pipe.recv_bytes())
            if isinstance(result, UsageError):
                raise result
            self._helpers.seconds += seconds
            results.append(result)
        return results


@contextlib.contextmanager
def _alive() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError):
        raise WorkerLost(
            "a process that stepped some of the worlds died; the last checkpoint is kept"
        ) from None


def _start(parent: int, parcel: bytes, pipe: Connection) -> None:
    follow_parent(parent)
    unpack_and_run(parcel, pipe)
    os._exit(0)  # its environments are closed, and the parent need not wait for torch to unload


def _serve(pipe: Connection) -> None:
    envs: dict[int, Env] = {}
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            key, make_env, method, arguments, keywords = pickle.loads(pipe.recv_bytes())
            try:
                if key not in envs:
                    envs[key] = make_env()
                start = working_time()
                result = getattr(envs[key], method)(*arguments, **keywords)
                _send(pipe, (result, working_time() - start))
            except UsageError as error:
                _send(pipe, (UsageError(explain(error)), 0.0))


def _send(pipe: Connection, message: Any) -> None:
    """Tensors travel as arrays, which pickle many times faster."""
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer, pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {Tensor: lambda tensor: (torch.from_numpy, (tensor.numpy(),))}
    pickler.dump(message)
    pipe.send_bytes(buffer.getbuffer())
