"""The Env that runs Rules, with one launch for a step."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, cast

import torch
from torch import Tensor

from swarm.backend.kernel import Records
from swarm.backend.linking import launch_linked
from swarm.core.env import Step, View
from swarm.core.errors import plain
from swarm.rules.episode import TimeLimits
from swarm.rules.program import Program
from swarm.rules.scenario import Rules, batched_override, program_of
from swarm.rules.states import Snapshot
from swarm.rules.stepping import NEXT, REACHED, StepJob, take_step
from swarm.simulation.commands import is_discrete
from swarm.simulation.scenario import Scenario
from swarm.simulation.simulation import Simulation
from swarm.simulation.world import World
from swarm.translation.faults import FAULT_SIZE

MOST_TEAMS = 63  # `StepJob.discrete` has a bit for each


def simulate(scenario: Scenario, *, engine: str | None = None, **options: Any) -> Simulation:
    """The fastest Simulation that can run a scenario."""
    kind = Simulation if why_not_fused(scenario, engine) else FusedSimulation
    return kind(scenario, engine=engine, **options)


def why_not_fused(scenario: Scenario, engine: str | None) -> str | None:
    name = type(scenario).__name__
    if not isinstance(scenario, Rules):
        return f"{name} is written as tensor code, not as Rules"
    if engine and plain(engine) != "batched":
        return f"the {engine} engine runs in Python"
    if method := batched_override(scenario, "spawn", "vary", "move", "resolve", "observe"):
        return f"{name}.{method} is tensor code"
    return f"it has over {MOST_TEAMS} teams" if len(scenario.stage().teams) > MOST_TEAMS else None


class FusedSimulation(Simulation):
    """It gives what a Simulation gives for the same Rules, which takes a launch for each method."""

    scenario: Rules
    _state: World | Snapshot

    @property
    def world(self) -> World:
        return self._state() if isinstance(self._state, Snapshot) else self._state

    @world.setter
    def world(self, world: World) -> None:
        self._state = world

    @property
    def snapshot(self) -> Snapshot:
        if isinstance(self._state, Snapshot):
            return self._state
        return Snapshot.of(self._state, self.program.extras)

    @snapshot.setter
    def snapshot(self, snapshot: Snapshot) -> None:
        self._state = snapshot

    @property
    def program(self) -> Program:
        return program_of(self.scenario, self._seeds.is_cpu)

    @property
    def limits(self) -> TimeLimits:
        short = self._shortened or dict.fromkeys(("seed", "time_limit"), self._nothing)
        return TimeLimits(int(self.scenario.horizon), short["seed"], short["time_limit"])

    def prepare_play(self, worlds: int) -> None:
        """As `reset` without restarts, for a compiled rollout that begins the episodes itself."""
        self._check_size(worlds)
        self._ended, self._shortened = torch.ones(worlds, dtype=torch.bool), None

    def step(self, actions: Mapping[str, Tensor]) -> Step:
        program, before = self.program, self.snapshot
        worlds = before.states.seed.shape[0]
        tensors = {team: torch.as_tensor(action) for team, action in actions.items()}
        discrete = is_discrete(self.teams, tensors, worlds)
        flat = torch.cat([tensors[team].detach().reshape(-1).float() for team in self.teams])
        job = self.step_job(before, flat, discrete)
        launch_linked(
            take_step, -(-worlds // job.slots), job, [program.scratch], program.linked, job.fault
        )
        if job.fault.is_cpu:  # reading it would stall a GPU
            program.raise_fault(job.fault)
        self._state = after = Snapshot(self.stage, program.extras, job.after)
        restarts, self._ended = self._ended is None, None if self._ended is None else job.over
        reached = _Once(partial(_reached_world, after, job)) if restarts else after
        terminated, truncated = job.ends.unbind()
        return Step(
            {
                team: _of_team(job.rewards, (worlds, agents), first)
                for team, agents, first, *_ in self._places
            },
            terminated,
            truncated,
            self._side(job, REACHED, reached),
            self._side(job, NEXT, after),
            dict(zip(program.metrics, job.metrics.unbind(), strict=True)),
        )

    def step_job(self, before: Snapshot, actions: Tensor, discrete: list[bool]) -> StepJob:
        """With new tensors for all that a step writes."""
        seeds = before.states.seed
        worlds, (agents, features), empty = seeds.shape[0], self._totals, actions.new_empty
        after, reached = (Snapshot.empty(self.stage, before.extras, seeds).states for _ in range(2))
        return StepJob(
            fault=actions.new_zeros(FAULT_SIZE, dtype=torch.float64),
            slots=self._slots,
            stops_at_fault=int(seeds.is_cpu),
            discrete=sum(flag << number for number, flag in enumerate(discrete)),
            limits=self.limits,
            actions=actions,
            before=before.states,
            after=after,
            reached=reached,
            over=empty(0, dtype=torch.bool) if self._ended is None else self._ended.clone(),
            observations=empty(2, worlds * features),
            alive=empty(2, worlds * agents, dtype=torch.bool),
            rewards=empty(worlds * agents),
            ends=empty(2, worlds, dtype=torch.bool),
            metrics=empty(len(self._metrics), worlds),
        )

    def _side(self, job: StepJob, side: int, world: Callable[[], World]) -> dict[str, View]:
        states, views = job.after if side == NEXT else job.reached, {}
        worlds, (all_agents, all_features) = states.seed.shape[0], self._totals
        state = cast(Tensor, _Once(lambda: self.scenario.state(world())))  # see `Deferred`
        for team, agents, first, features, at in self._places:
            legal, heard = self._usual(team, worlds)
            if self._has_masks and (mask := self.scenario.legal(world(), team)) is not None:
                legal = mask
            views[team] = View(
                _of_team(job.observations, (worlds, agents, features), side * all_features + at),
                state,
                _of_team(job.alive, (worlds, agents), side * all_agents + first),
                legal,
                self.scenario.neighbours(world(), team) if self.radio else heard,
                states.seed,
                states.step,
                cast(World, world),
            )
        return views

    @cached_property
    def _places(self) -> list[tuple[str, int, int, int, int]]:
        """Each team's name, its agents and those before it, its features and those before it."""
        rows = self.program.teams[["agents_before", "features", "features_before"]].tolist()
        return [
            (spec.name, spec.agents, first, features, at)
            for spec, (first, features, at) in zip(self.teams.values(), rows, strict=True)
        ]

    @cached_property
    def _totals(self) -> tuple[int, int]:
        specs = self.teams.values()
        return sum(s.agents for s in specs), sum(s.agents * s.observation_size for s in specs)

    @cached_property
    def _metrics(self) -> tuple[str, ...]:
        return self.program.metrics

    @cached_property
    def _slots(self) -> int:
        return self.program.slots

    @cached_property
    def _has_masks(self) -> bool:
        return bool(batched_override(self.scenario, "legal"))

    @cached_property
    def _nothing(self) -> Tensor:
        return self._seeds[:0]


class _Once:
    def __init__(self, function: Callable[[], Any]) -> None:
        self.function, self.result = function, None

    def __call__(self) -> Any:
        if self.result is None:
            self.result = self.function()
        return self.result


def _of_team(flat: Tensor, shape: tuple[int, ...], before: int) -> Tensor:
    """A team's part of a flat tensor, where the teams before it have so many numbers a world."""
    strides = (shape[1], 1) if len(shape) == 2 else (shape[1] * shape[2], shape[2], 1)
    return flat.as_strided(shape, strides, shape[0] * before)


def _reached_world(after: Snapshot, job: StepJob) -> World:
    """Where no episode ended, it is the one to go on from."""
    ended, reached, bodies = job.ends.any(0), job.reached, job.after.bodies
    words = reached.bodies.tensor.where(ended[:, None, None], bodies.tensor)
    numbers = reached.numbers.where(ended[:, None], job.after.numbers)
    states = reached._replace(bodies=Records(words, bodies.dtype), numbers=numbers)
    return Snapshot(after.stage, after.extras, states)()
