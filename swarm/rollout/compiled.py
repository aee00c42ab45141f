"""Compiled rollouts: what `Match.play` and `Arena.collect` do step by step, in one launch."""

import functools
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from swarm.backend.accelerate import is_plain_only
from swarm.backend.kernel import Records
from swarm.backend.linking import address_of, launch_linked
from swarm.backend.structs import Struct
from swarm.core.env import Env, View
from swarm.core.noise import purpose_id
from swarm.core.policy import Memory, Policy
from swarm.io.notices import say_once
from swarm.rollout import radio
from swarm.rollout.actors import (
    ACTOR,
    CACHE_LINE,
    PURPOSES,
    Actor,
    Desk,
    SlowPath,
    actor_of,
    call_actor,
)
from swarm.rollout.kernel import RolloutJob, roll_out
from swarm.rollout.steps import Transition
from swarm.rollout.tape import Recording, Tape, blank_tape, transition_on, view_on
from swarm.rules.scenario import batched_override
from swarm.rules.simulation import FusedSimulation, why_not_fused
from swarm.rules.states import Snapshot
from swarm.simulation.simulation import Simulation
from swarm.translation.faults import FAULT_SIZE


def compiled_rollout(
    env: Env, team: str, policies: Mapping[str, Policy], state: bool
) -> "Rollout | None":
    """None where the step-by-step loop has to serve, which a line then says."""
    if is_plain_only():
        return None
    try:
        _check(env, state)
        assert isinstance(env, FusedSimulation)
        return Rollout(
            env, team, {name: actor_of(policies[name], spec) for name, spec in env.teams.items()}
        )
    except SlowPath as reason:
        say_once(
            f"Playing step by step, which is slower than a compiled rollout, because {reason}."
        )
        return None


def _check(env: Env, state: bool) -> None:
    if not isinstance(env, Simulation):
        raise SlowPath("this is an outside environment")
    if not isinstance(env, FusedSimulation):
        raise SlowPath(why_not_fused(env.scenario, env.engine_name) or "it is a plain Simulation")
    if method := batched_override(env.scenario, "legal", *["state"] * state):
        raise SlowPath(f"{type(env.scenario).__name__}.{method} is tensor code")
    if reason := radio.why_not_compiled(env):
        raise SlowPath(reason)


class Rollout:
    """A batch of episodes under some policies. After `begin` or `go_on`, each `run` is a launch."""

    def __init__(self, env: FusedSimulation, team: str, actors: dict[str, Actor]) -> None:
        self.env, self.team, self.actors, self.program = env, team, actors, env.program
        self.table = np.zeros(len(actors), ACTOR)
        self.rows = dict(zip(actors, self.table, strict=True))
        for name, actor in actors.items():
            self._describe(name, actor)
        self.numbers = self._lay_out_numbers()
        integers = [number for actor in actors.values() for number in actor.integers]
        self.integers = torch.tensor(integers or [0])
        self.table["integers_at"] = _starts([len(actor.integers) for actor in actors.values()])
        self.table["memory_at"] = _starts(self.table["memory"] + self.table["carried"])

    def begin(self, seeds: Tensor, cut: int | None) -> None:
        """An episode for each seed, which stops at its end or after `cut` steps."""
        self.env.prepare_play(len(seeds))
        self.env.snapshot = snapshot = Snapshot.empty(self.env.stage, self.program.extras, seeds)
        snapshot.states.seed.copy_(seeds)
        self._prepare(snapshot, is_fresh=True, cut=cut or -1)

    def go_on(self, memories: Mapping[str, Memory]) -> None:
        """With the Env's episodes, each of which is followed by another."""
        self.env.snapshot = snapshot = self.env.snapshot.copy()
        self._prepare(snapshot, is_fresh=False, cut=-1)
        for name, kept in memories.items():
            if kept is not None and (own := self._memory_of(name)) is not None:
                own.copy_(kept)

    @property
    def memories(self) -> dict[str, Memory]:
        views = {name: self._memory_of(name) for name in self.actors}
        return {name: None if kept is None else kept.clone() for name, kept in views.items()}

    def run(self, recording: Recording) -> Tape:
        """Take the recording's steps."""
        restarts, worlds = bool(self.job["restarts"]), len(self.over)
        tape = blank_tape(recording, self.env.teams, self.table, worlds, restarts)
        words = torch.empty(len(self.table), ACTOR.itemsize // 4)
        job = RolloutJob(**self.job, actors=Records(words, ACTOR), tape=tape)
        work = self.program.slots * max(actor.work for actor in self.actors.values())
        scratch = self.program.scratch, _desk(self.program.slots, work, threading.get_ident())
        parts = {**self.program.linked, call_actor: self._link(job, scratch)}
        words.copy_(torch.from_numpy(self.table.view(np.float32)).view_as(words))
        launch_linked(roll_out, -(-worlds // job.slots), job, scratch, parts, job.fault)
        self.program.raise_fault(job.fault)
        self.job["is_fresh"] = 0
        for name, actor in self.actors.items():
            if actor.carried is not None and actor.keep_carried:
                carried = self._carried_by(name).unflatten(1, actor.carried.shape[1:])
                actor.keep_carried(carried.clone())
        return tape

    def view(self, tape: Tape, team: str) -> View:
        return view_on(tape.views, self.env.teams[team], self.rows[team])

    def transition(self, tape: Tape, team: str) -> Transition:
        return transition_on(tape, self.env.teams[team], self.rows[team])

    def _describe(self, team: str, actor: Actor) -> None:
        """In its row of the table."""
        row = self.rows[team]
        if actor.script:
            if actor.script.team != team:
                raise SlowPath(f"the script of {actor.script.team} plays {team}")
            row["script"] = self.program.phase_of(actor.script)
        row["memory"] = actor.memory[0] * actor.memory[1]
        row["carried"] = 0 if actor.carried is None else actor.carried.shape[1:].numel()
        row["discrete"], row["forgiving"] = actor.discrete, actor.forgiving
        row["outputs"], row["most_choices"] = actor.outputs, max(self.env.teams[team].choices)
        if self.env.radio:
            radio.describe_radio(row, self.env.scenario, team, self.env.teams[team].agents)
        for purpose in PURPOSES:
            row[purpose] = purpose_id(team + purpose)

    def _lay_out_numbers(self) -> Tensor:
        """A network's numbers start on a cache line, or every load of a weight would be slow."""
        numbers, taken = list[Tensor](), 0
        for team, actor in self.actors.items():
            parameters = [] if actor.parameters is None else [actor.parameters.flatten()]
            taken += sum(map(len, parameters))
            gap = -taken % CACHE_LINE
            self.rows[team]["numbers_at"] = taken + gap
            numbers += [torch.zeros(gap), *parameters, *(each.flatten() for each in actor.numbers)]
            taken += gap + sum(each.numel() for each in actor.numbers)
        return torch.cat(numbers).detach().float()

    def _prepare(self, snapshot: Snapshot, is_fresh: bool, cut: int) -> None:
        worlds = len(snapshot.states.seed)
        self.states = snapshot.states
        self.over = torch.zeros(worlds, dtype=torch.bool)
        self.returns = torch.zeros(worlds, self.env.teams[self.team].agents)
        self.memory = torch.zeros(worlds, int((self.table["memory"] + self.table["carried"]).sum()))
        for team, actor in self.actors.items():
            if actor.carried is not None and len(actor.carried) == worlds:
                self._carried_by(team).copy_(actor.carried.flatten(1))
        self.job: dict[str, Any] = {
            "fault": torch.zeros(FAULT_SIZE, dtype=torch.float64),
            "slots": self.program.slots,
            "is_fresh": int(is_fresh),
            "restarts": int(not is_fresh),
            "cut": int(cut),
            "own_team": list(self.actors).index(self.team),
            "limits": self.env.limits,
            "states": self.states,
            "over": self.over,
            "returns": self.returns,
            "memory": self.memory,
            "numbers": self.numbers,
            "integers": self.integers,
        }

    def _link(self, job: RolloutJob, scratch: Sequence[Struct]) -> list[Any]:
        """Put the addresses of the actors' functions in the table. Returns the functions."""
        kinds = (*(each.type for each in (Struct([job]), *scratch)), int)
        parts = []
        for team, actor in self.actors.items():
            for stage in ("network", "chooser"):
                if function := getattr(actor, stage):
                    self.rows[team][stage] = address_of(function, kinds, self.program.on_cpu)
                    parts.append(function)
        return parts

    def _memory_of(self, team: str) -> Memory:
        start, size = self.rows[team]["memory_at"], self.rows[team]["memory"]
        kept = self.memory[:, start : start + size]
        return kept.unflatten(1, self.actors[team].memory) if size else None

    def _carried_by(self, team: str) -> Tensor:
        start = self.rows[team]["memory_at"] + self.rows[team]["memory"]
        return self.memory[:, start : start + self.rows[team]["carried"]]


def _starts(sizes: Any) -> Any:
    """Of parts that are laid end to end."""
    return np.cumsum(sizes) - sizes


@functools.lru_cache(8)
def _desk(slots: int, work: int, thread: int) -> Struct:
    places, worlds, members = np.zeros((3, slots), np.uint32)
    floats = torch.zeros(work, device="cpu").numpy()  # torch aligns it to the cache's lines
    return Struct([Desk(np.zeros(1, np.int64), places, worlds, members, floats)])
