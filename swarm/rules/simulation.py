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
from swarm.rules.states import Snapshot, States
from swarm.rules.stepping import Shown, StepJob, take_step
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
    _unused: Shown | None = None  # room for `StepJob.reached`, until a step writes to it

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
        return TimeLimits(
            int(self.scenario.horizon), self.repeat, short["seed"], short["time_limit"]
        )

    def prepare_play(self, worlds: int) -> None:
        """As `reset` without restarts, for a compiled rollout that begins the episodes itself."""
        self._check_size(worlds)
        self._ended, self._shortened = torch.ones(worlds, dtype=torch.bool), None

    def step(self, actions: Mapping[str, Tensor]) -> Step:
        program, before = self.program, self.snapshot
        worlds = before.states.seed.shape[0]
        tensors = {team: torch.as_tensor(action) for team, action in actions.items()}
        discrete = is_discrete(self.teams, tensors, worlds)
        rows = [tensors[team].flatten() for team in self.teams]
        flat = (torch.cat(rows) if len(rows) > 1 else rows[0].contiguous()).float()
        job = self.step_job(before, flat, discrete)
        blocks = -(-worlds // job.slots)
        launch_linked(take_step, blocks, job, [program.scratch], program.linked, job.fault)
        if flat.is_cpu:  # reading it would stall a GPU
            program.raise_fault(job.fault)
        self._state = after = Snapshot(self.stage, program.extras, job.after.states)
        views = self._views_of(job.after, after)
        reached: Any = views
        if self._ended is not None:
            self._ended = job.over
        elif not flat.is_cpu or job.restarts.item():
            self._unused = None
            reached = _Once(partial(self._reached, job, after))  # see `Deferred`
        rewards = {
            team: _of_team(job.rewards, (worlds, agents), agents_before)
            for team, agents, agents_before, _, _ in self._places
        }
        terminated, truncated = job.ends.unbind()
        metrics = dict(zip(program.metrics, job.metrics.unbind(), strict=True))
        return Step(rewards, terminated, truncated, reached, views, metrics)

    def step_job(self, before: Snapshot, actions: Tensor, discrete: list[bool]) -> StepJob:
        """With new tensors for all that a step writes."""
        seeds, empty = before.states.seed, actions.new_empty
        worlds, (agents, _) = seeds.shape[0], self._totals
        if self._unused is None or self._unused.states.seed.shape[0] != worlds:
            self._unused = self._room(before)
        return StepJob(
            fault=actions.new_zeros(FAULT_SIZE, dtype=torch.float64),
            slots=self._slots,
            stops_at_fault=int(seeds.is_cpu),
            discrete=sum(flag << number for number, flag in enumerate(discrete)),
            limits=self.limits,
            actions=actions,
            before=before.states,
            after=self._room(before),
            reached=self._unused,
            restarts=seeds.new_zeros(1),
            over=self._nobody if self._ended is None else self._ended.clone(),
            rewards=empty(worlds * agents),
            ends=empty(2, worlds, dtype=torch.bool),
            metrics=empty(len(self._metrics), worlds),
        )

    def _room(self, like: Snapshot) -> Shown:
        """For a kernel to fill."""
        bodies, numbers, seed, step = like.states
        worlds, (agents, features) = seed.shape[0], self._totals
        records = Records(torch.empty_like(bodies.tensor), bodies.dtype)
        states = States(records, *map(torch.empty_like, (numbers, seed, step)))
        alive = numbers.new_empty(worlds * agents, dtype=torch.bool)
        return Shown(states, numbers.new_empty(worlds * features), alive)

    def _views_of(self, shown: Shown, world: Snapshot) -> dict[str, View]:
        seed, step = shown.states.seed, shown.states.step
        worlds, views = seed.shape[0], {}
        state = cast(Tensor, _Once(lambda: self.scenario.state(world())))
        for team, agents, agents_before, features, features_before in self._places:
            observation = _of_team(shown.observations, (worlds, agents, features), features_before)
            alive = _of_team(shown.alive, (worlds, agents), agents_before)
            legal, heard = self._usual(team, worlds)
            if self._has_masks and (mask := self.scenario.legal(world(), team)) is not None:
                legal = mask
            if self.radio:
                heard = self.scenario.neighbours(world(), team)
            views[team] = View(
                observation, state, alive, legal, heard, seed, step, cast(World, world)
            )
        return views

    def _reached(self, job: StepJob, after: Snapshot) -> dict[str, View]:
        """The views before any restart. The kernel has kept them only where there was one."""
        ended, places = job.ends.any(0), self._places

        def merged(kept: Tensor, others: Tensor) -> Tensor:
            return kept.where(ended.view(-1, *[1] * (kept.dim() - 1)), others)

        def merged_by_team(kept: Tensor, others: Tensor, widths: list[int]) -> Tensor:
            sizes = [len(ended) * width for width in widths]
            teams = zip(kept.split(sizes), others.split(sizes), strict=True)
            rows = (merged(a.view(len(ended), -1), b.view(len(ended), -1)) for a, b in teams)
            return torch.cat([each.flatten() for each in rows])

        (bodies, *kept), (other_bodies, *others) = job.reached.states, job.after.states
        records = Records(merged(bodies.tensor, other_bodies.tensor), bodies.dtype)
        states = States(records, *map(merged, kept, others))
        widths = [agents * features for _, agents, _, features, _ in places]
        shown = Shown(
            states,
            merged_by_team(job.reached.observations, job.after.observations, widths),
            merged_by_team(job.reached.alive, job.after.alive, [place[1] for place in places]),
        )
        return self._views_of(shown, Snapshot(self.stage, after.extras, states))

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

    @cached_property
    def _nobody(self) -> Tensor:
        return self._nothing.bool()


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
