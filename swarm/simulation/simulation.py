"""The Env that runs a Scenario."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, cast

import torch
from torch import Tensor

from swarm.core.batch import Batch, overlay
from swarm.core.env import Step, TeamSpec, View
from swarm.core.errors import UsageError, plain
from swarm.core.layout import Layout
from swarm.core.noise import episode_seeds, next_seeds
from swarm.physics.engines import make_engine
from swarm.simulation.commands import Commander
from swarm.simulation.scenario import Outcome, RobotScenario, Scenario
from swarm.simulation.world import World

MOST_BODIES = 10_000_000  # in all worlds: a few gigabytes, with their observations


@dataclass(frozen=True)
class _Observed(Batch):
    world: World
    observations: dict[str, Tensor]


class Simulation:
    """Steps a batch of worlds: commands, physics, rules, restarts, observations.

    A step holds its actions for `repeat` control steps, or until the episode ends.
    Radio neighbours cost a search, so views list them only with `radio`.
    """

    world: World
    _ended: Tensor | None  # None where episodes restart
    _spare: _Observed | None  # each world's next episode, unless it has begun that one already
    _shortened: dict[str, Tensor] | None = None  # the `seed` and `time_limit` of staggered episodes

    def __init__(
        self,
        scenario: Scenario,
        *,
        worlds: int = 1,
        seed: int = 0,
        engine: str | None = None,
        radio: bool = False,
    ) -> None:
        self.scenario, self.stage, self.radio = scenario, scenario.stage(), radio
        self.engine_name = engine
        self._robots = scenario if isinstance(scenario, RobotScenario) else None
        self.repeat = int(self._robots.action_repeat) if self._robots else 1
        if engine and not self._robots:
            raise UsageError("this scenario has no rigid bodies, so it takes no engine")
        self._engine = make_engine(engine or "batched", self.stage) if self._robots else None
        self._check_size(worlds)
        self._seeds = episode_seeds(worlds, seed, "worlds")
        if not self._seeds.is_cpu:
            if engine and plain(engine) != "batched":
                raise UsageError(f"the {engine} engine runs on the CPU only")
            self._spawn(self._seeds[:1].cpu())  # only there is an overcrowded arena refused
        self.teams = self._describe_teams(self._spawn(self._seeds[:1]))
        self._commander = Commander(self.stage, self.teams)
        self._constants: dict[tuple[str, int], tuple[Tensor, Tensor]] = {}
        # torch would wrap plain numbers anew at every step, which takes longer than using them.
        self._one, self._horizon = torch.tensor(1), torch.tensor(scenario.horizon)
        self._start(self._spawn(self._seeds), restart=True)

    def reset(self, seeds: Tensor | None = None, *, restart: bool = True) -> dict[str, View]:
        seeds = self._seeds if seeds is None else torch.as_tensor(seeds, dtype=torch.int64).clone()
        self._check_size(len(seeds))
        self._start(self._spawn(seeds), restart)
        return self.views()

    def stagger(self, every: int) -> None:
        """Cut the episodes under way short, so that later ones start about `every` steps apart.

        The worlds form a few groups, because a step at which any world restarts costs more.
        """
        horizon, seeds = self.scenario.horizon, self.world.seed
        groups = math.ceil(horizon / (every * self.repeat))
        if groups > 1:
            time_limit = horizon * (torch.arange(len(seeds)) % groups + 1) // groups
            self._cut_short({"seed": seeds, "time_limit": time_limit})

    def step(self, actions: Mapping[str, Tensor]) -> Step:
        tensors = {team: torch.as_tensor(action) for team, action in actions.items()}
        advance = self._advance if self._seeds.is_cpu else self._graphed
        step, self.world, self._ended = advance(self.world, self._ended, tensors)
        return step

    def views(self) -> dict[str, View]:
        """Every team's view of `self.world`, which a viewer may have replaced."""
        return self._views(self._observe(self.world))

    def behaviour(self, team: str) -> Tensor:
        return self.scenario.behaviour(self.world, team)

    def state_dict(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self.world).items() if name != "stage"}
        return state | ({"shortened": self._shortened} if self._shortened else {})

    def load_state_dict(self, state: dict[str, Any]) -> dict[str, View]:
        fields = {name: value for name, value in state.items() if name != "shortened"}
        self._start(World(self.stage, **fields), restart=True)
        self._cut_short(state.get("shortened"))
        return self.views()

    def _check_size(self, worlds: int) -> None:
        most = MOST_BODIES // len(self.stage.bodies)
        if not (isinstance(worlds, Integral) and 1 <= worlds <= most):
            raise UsageError(
                f"the number of worlds must be from 1 to {most:,}, not {worlds!r}: "
                f"together they may hold {MOST_BODIES:,} bodies"
            )

    def _start(self, world: World, restart: bool) -> None:
        self.world, self._spare = world, None
        self._ended = None if restart else torch.zeros_like(world.seed, dtype=torch.bool)
        self._cut_short(None)
        if self._engine:
            self._engine.forget()

    def _cut_short(self, episodes: dict[str, Tensor] | None) -> None:
        if episodes or self._shortened:
            vars(self).pop("_graphed", None)  # a CUDA graph would go on reading the old tensors
        self._shortened = episodes

    def _time_limit(self, world: World) -> Tensor:
        if not self._shortened:
            return self._horizon
        is_short = world.seed == self._shortened["seed"]
        return self._shortened["time_limit"].where(is_short, self._horizon)

    def _advance(
        self, before: World, over: Tensor | None, actions: dict[str, Tensor]
    ) -> tuple[Step, World, Tensor | None]:
        """The step, the World to go on from, and which episodes are `over` for good."""
        if over is not None and (not over.is_cpu or over.any()):
            before = before.but(active=before.active & ~over[:, None])  # kernels then skip them
        command = self._commander(before, actions)
        are_choices = not actions[self.stage.teams[0]].is_floating_point()
        outcome = self._control_step(before, command, are_choices)
        for _ in range(self.repeat - 1):
            assert outcome.terminated is not None
            going = ~(outcome.terminated | (outcome.world.step >= self._time_limit(outcome.world)))
            outcome = _followed_by(
                outcome, self._control_step(outcome.world, command, are_choices), going
            )
        world, terminated = outcome.world, outcome.terminated
        assert terminated is not None
        ended = terminated | (world.step >= self._time_limit(world))
        truncated = ended ^ terminated
        observed = self._observe(world)
        views = reached = self._views(observed)
        if over is not None:
            over = over | ended
        elif not ended.is_cpu or ended.any():  # on a GPU, the check would cost a sync
            restarted = overlay(observed, ended, self._next_episodes(world, ended))
            world, views = restarted.world, self._views(restarted)
        metrics = {name: value.float() for name, value in outcome.metrics.items()}
        return Step(outcome.rewards, terminated, truncated, reached, views, metrics), world, over

    def _control_step(self, before: World, command: Tensor, are_choices: bool) -> Outcome:
        commanded = before.but(command=command)
        commanded = self.scenario.after_choices(commanded) if are_choices else commanded
        moved = self._engine.step(commanded) if self._engine else self.scenario.move(commanded)
        outcome = self.scenario.resolve(before, moved.but(step=before.step + self._one))
        if outcome.terminated is None:
            return replace(outcome, terminated=torch.zeros_like(before.step, dtype=torch.bool))
        return outcome

    @cached_property
    def _graphed(self) -> Callable[..., tuple[Step, World, Tensor | None]]:
        from swarm.backend.graphs import Graphed

        return Graphed(self._advance)

    def _spawn(self, seeds: Tensor) -> World:
        world = self.scenario.spawn(World.blank(self.stage, seeds))
        return self._robots.vary(world) if self._robots else world

    def _next_episodes(self, world: World, wanted: Tensor) -> _Observed:
        """Spawning a few worlds costs nearly as much as spawning all, so all are spawned ahead."""
        seeds, spare = next_seeds(world.seed), self._spare
        if not (spare and seeds.is_cpu) or ((spare.world.seed != seeds) & wanted).any():
            spare = self._spare = self._observe(self._spawn(seeds))
        return spare

    def _observe(self, world: World) -> _Observed:
        return _Observed(world, self.scenario.observe(world))

    def _views(self, observed: _Observed) -> dict[str, View]:
        world, views, kept = observed.world, {}, list[Tensor]()

        def state() -> Tensor:
            kept[:] = kept or [self.scenario.state(world)]
            return kept[0]

        deferred = cast(Tensor, state)  # View calls it when its state is read
        for team in self.teams:
            observation = observed.observations[team]
            if self._robots and self._robots.sensor_noise:
                error = world.noise.normal(f"{team} sensors", *observation.shape[1:])
                error = error * self.teams[team].layout.is_measured(observation)
                observation = observation + self._robots.sensor_noise * error
            anything, nobody = self._usual(team, observation.shape[0])
            legal = self.scenario.legal(world, team)
            legal = anything if legal is None else legal
            heard = self.scenario.neighbours(world, team) if self.radio else nobody
            alive = world.present(team)
            views[team] = View(
                observation, deferred, alive, legal, heard, world.seed, world.step, world
            )
        return views

    def _usual(self, team: str, worlds: int) -> tuple[Tensor, Tensor]:
        """Legal actions without rules, and neighbours without a radio. A CUDA graph reads them."""
        if (team, worlds) not in self._constants:
            spec = self.teams[team]
            nobody = self._seeds.new_empty(worlds, spec.agents, 0)
            self._constants[team, worlds] = spec.legal.repeat(worlds, 1, 1), nobody
        return self._constants[team, worlds]

    def _describe_teams(self, world: World) -> dict[str, TeamSpec]:
        observations, state = self.scenario.observe(world), self.scenario.state(world)
        teams = {}
        for team in self.stage.teams:
            members = self.stage.bodies[self.stage.span(team)]
            layout, size = self.scenario.observation_layout(team), observations[team].shape[-1]
            if not (isinstance(layout, Layout) and layout.size in (0, size)):
                raise UsageError(
                    f"{type(self.scenario).__name__}.observation_layout must give a Layout of the "
                    f"{size} numbers that {team} observe, not {layout}"
                )
            teams[team] = TeamSpec(
                name=team,
                roles=tuple(body.kind for body in members),
                commands=tuple(body.controls.size for body in members),
                choices=tuple(len(body.controls.motions) for body in members),
                observation_size=size,
                state_size=state.shape[-1],
                layout=layout,
            )
        return teams


def _followed_by(first: Outcome, second: Outcome, going: Tensor) -> Outcome:
    """Two control steps as one. The second counts only in the worlds that were still `going`."""
    assert first.terminated is not None and second.terminated is not None
    return Outcome(
        overlay(first.world, going, second.world),
        {
            team: paid + second.rewards[team] * going[:, None]
            for team, paid in first.rewards.items()
        },
        first.terminated | (second.terminated & going),
        {name: second.metrics[name].where(going, last) for name, last in first.metrics.items()},
    )


def repeat_of(env: object) -> int:
    """The control steps in one step of an Env."""
    return env.repeat if isinstance(env, Simulation) else 1
