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
from swarm.rollout.actors import ACTOR, PURPOSES, Actor, Desk, SlowPath, actor_of, call_actor
from swarm.rollout.kernel import RolloutJob, Tape, Views, roll_out
from swarm.rollout.steps import Transition
from swarm.rules.scenario import batched_override
from swarm.rules.simulation import FusedSimulation, why_not_fused
from swarm.rules.states import Snapshot
from swarm.simulation.simulation import Simulation
from swarm.translation.faults import FAULT_SIZE

CACHE_LINE = 16  # floats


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
    if env.radio:
        raise SlowPath("a team talks by radio")


class Rollout:
    """A batch of episodes under some policies. After `begin` or `go_on`, each `run` is a launch."""

    def __init__(self, env: FusedSimulation, team: str, actors: dict[str, Actor]) -> None:
        self.env, self.team, self.actors, self.program = env, team, actors, env.program
        self.table = np.zeros(len(actors), ACTOR)
        numbers: list[Tensor] = []
        integers, taken, memory = [0], 0, 0
        for row, (name, actor) in zip(self.table, actors.items(), strict=True):
            spec = env.teams[name]
            if actor.script:
                if actor.script.team != name:
                    raise SlowPath(f"the script of {actor.script.team} plays {name}")
                row.script = self.program.phase_of(actor.script)
            # The network's numbers start on a cache line, or every load of a weight would be slow.
            parameters = [] if actor.parameters is None else [actor.parameters.flatten()]
            gap = -(taken + sum(map(len, parameters))) % CACHE_LINE
            numbers += [torch.zeros(gap), *parameters]
            row.numbers_at = taken = taken + gap + sum(map(len, parameters))
            numbers += [each.flatten() for each in actor.numbers]
            taken += sum(each.numel() for each in actor.numbers)
            row.integers_at, row.memory_at = len(integers), memory
            row.memory = actor.memory[0] * actor.memory[1]
            row.carried = 0 if actor.carried is None else actor.carried.shape[1:].numel()
            integers, memory = [*integers, *actor.integers], memory + row.memory + row.carried
            row.discrete, row.forgiving, row.outputs = (
                actor.discrete,
                actor.forgiving,
                actor.outputs,
            )
            row.most_choices = max(spec.choices)
            for purpose in PURPOSES:
                row[purpose] = purpose_id(name + purpose)
        self.numbers, self.integers = torch.cat(numbers).detach().float(), torch.tensor(integers)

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

    def run(
        self,
        recorded: Sequence[bool],
        teams: Sequence[str] = (),
        state: bool = False,
        outputs: bool = False,
    ) -> tuple[dict[str, Transition], Tensor, Tensor]:
        """A step for each of `recorded`. Returns those that are, `[time, world]`, of these teams.

        With them come which worlds were running, and the outputs of the own team's network.
        """
        tape = self._tape(recorded, teams, state, outputs)
        words = torch.from_numpy(self.table.view(np.float32)).to(self.numbers.device)
        job = RolloutJob(
            **self.job, actors=Records(words.view(len(self.table), -1), ACTOR), tape=tape
        )
        work = self.program.slots * max(actor.work for actor in self.actors.values())
        scratch = self.program.scratch, _desk(self.program.slots, work, threading.get_ident())
        parts = self._link(job, scratch)
        blocks = -(-len(job.over) // job.slots)
        launch_linked(
            roll_out, blocks, job, scratch, {**self.program.linked, call_actor: parts}, job.fault
        )
        self.program.raise_fault(job.fault)
        self.job["is_fresh"] = 0
        for row, actor in zip(self.table, self.actors.values(), strict=True):
            if actor.carried is not None and actor.keep_carried:
                actor.keep_carried(self._carried(row).unflatten(1, actor.carried.shape[1:]).clone())
        transitions = {name: self._transition(tape, name) for name in teams if any(recorded)}
        return transitions, tape.flags[2], tape.outputs

    def _prepare(self, snapshot: Snapshot, is_fresh: bool, cut: int) -> None:
        worlds = len(snapshot.states.seed)
        self.states = snapshot.states
        self.over = torch.zeros(worlds, dtype=torch.bool)
        self.returns = torch.zeros(worlds, self.env.teams[self.team].agents)
        self.memory = torch.zeros(worlds, int((self.table["memory"] + self.table["carried"]).sum()))
        for row, actor in zip(self.table, self.actors.values(), strict=True):
            if actor.carried is not None and len(actor.carried) == worlds:
                self._carried(row).copy_(actor.carried.flatten(1))
        self.job: dict[str, Any] = {
            "fault": torch.zeros(FAULT_SIZE, dtype=torch.float64),
            "slots": self.program.slots,
            "is_fresh": int(is_fresh),
            "restarts": int(not is_fresh),
            "cut": int(cut),
            "own_team": list(self.actors).index(self.team),
            "limits": self.env.limits,
            **{
                name: getattr(self, name)
                for name in ("states", "over", "returns", "memory", "numbers", "integers")
            },
        }

    def _link(self, job: RolloutJob, scratch: Sequence[Struct]) -> list[Any]:
        """Put the addresses of the actors' functions in the job. Returns the functions."""
        layouts = (_job_layout(job), *(each.layout for each in scratch), int)
        parts = []
        for row, actor in zip(self.table, self.actors.values(), strict=True):
            for stage in ("network", "chooser"):
                if function := getattr(actor, stage):
                    row[stage] = address_of(function, layouts, self.program.on_cpu)
                    parts.append(function)
        job.actors.tensor.copy_(
            torch.from_numpy(self.table.view(np.float32)).view(len(self.table), -1)
        )
        return parts

    def _memory_of(self, team: str) -> Memory:
        row = self.table[list(self.actors).index(team)]
        kept = self.memory[:, row.memory_at : row.memory_at + row.memory]
        return kept.unflatten(1, self.actors[team].memory) if row.memory else None

    def _carried(self, row: Any) -> Tensor:
        start = row.memory_at + row.memory
        return self.memory[:, start : start + row.carried]

    def _tape(
        self, recorded: Sequence[bool], teams: Sequence[str], state: bool, outputs: bool
    ) -> Tape:
        agents = features = actions = 0
        for row, (name, spec) in zip(self.table, self.env.teams.items(), strict=True):
            row.recorded = name in teams
            row.agents_before, row.features_before, row.actions_before = agents, features, actions
            if name in teams:
                agents, features = (
                    agents + spec.agents,
                    features + spec.agents * spec.observation_size,
                )
                actions += spec.agents * (1 if row.discrete else max(spec.commands))
        shape, own = (sum(recorded), len(self.over)), self.env.teams[self.team]
        cells = shape[0] * shape[1]
        # Where episodes do not restart, the kernel leaves out those that have ended.
        new = torch.empty if self.job["restarts"] else torch.zeros

        def views() -> Views:
            return Views(
                new(cells * features), new(cells * agents, dtype=torch.bool),
                new(*shape, own.state_size * state), *new(2, *shape, dtype=torch.int64),
            )  # fmt: skip

        rows = np.where(recorded, np.cumsum(recorded) - 1, -1)
        kept = new(shape[0] * outputs, shape[1], own.agents * self.actors[self.team].outputs)
        return Tape(
            torch.tensor(rows), views(), views(), new(cells * actions), new(cells * agents), kept,
            new(3, *shape, dtype=torch.bool),
        )  # fmt: skip

    def _transition(self, tape: Tape, team: str) -> Transition:
        row, spec = self.table[list(self.actors).index(team)], self.env.teams[team]
        shape, cells = (*tape.views.seed.shape, spec.agents), tape.views.seed.numel()

        def of_team(flat: Tensor, before: int, *more: int) -> Tensor:
            start, count = cells * int(before), cells * spec.agents * (more[0] if more else 1)
            return flat[start : start + count].view(*shape, *more)

        legal, nobody = spec.legal.expand(*shape, -1), tape.views.seed.new_empty(*shape, 0)
        view, reached = (
            View(
                of_team(side.observation, row.features_before, spec.observation_size), side.state,
                of_team(side.alive, row.agents_before), legal, nobody, side.seed, side.step,
            )
            for side in (tape.views, tape.reached)
        )  # fmt: skip
        if row.discrete:
            action = of_team(tape.actions, row.actions_before).long()
        else:
            action = of_team(tape.actions, row.actions_before, max(spec.commands))
        reward = of_team(tape.rewards, row.agents_before)
        return Transition(view, action, reward, tape.flags[0], tape.flags[1], reached)


_LAYOUTS: list[Any] = []


def _job_layout(job: RolloutJob) -> Any:
    """It is the same for every job."""
    if not _LAYOUTS:
        _LAYOUTS.append(Struct([job]).layout)
    return _LAYOUTS[0]


@functools.lru_cache(8)
def _desk(slots: int, work: int, thread: int) -> Struct:
    places, worlds, members = np.zeros((3, slots), np.uint32)
    floats = torch.zeros(work, device="cpu").numpy()  # torch aligns it to the cache's lines
    return Struct([Desk(np.zeros(1, np.int64), places, worlds, members, floats)])
