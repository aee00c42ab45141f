"""The Env that runs a scenario of VMAS (Bettini et al., 2022), whose worlds are a batch already.

VMAS has no way to save a world. So all worlds start anew together after `max_steps`, and a batch is
restored by replaying at most so many steps. That may cut short an episode which began later.
"""

import contextlib
import io
import math
import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from swarm.bridges.closing import close_later
from swarm.bridges.options import TeamOptions
from swarm.bridges.source import Source, blamed_on
from swarm.bridges.spaces import Row
from swarm.bridges.teams import form_teams, infer_roles
from swarm.bridges.tensors import check_finite, checked_actions, heard
from swarm.bridges.vmas_starts import COPYABLE, SpareStarts, joined
from swarm.core.env import Step, TeamSpec, View
from swarm.core.errors import UsageError, choose
from swarm.core.noise import derive_seed, episode_seeds, next_seeds
from swarm.io import plugins
from swarm.io.extras import require

# VMAS's own episodes have no time limit. This is the one that BenchMARL gives most of them.
DEFAULTS = {"max_steps": 100, "continuous_actions": True, "render_mode": None}


def from_vmas(target: str) -> Source:
    require("vmas")
    with contextlib.redirect_stderr(io.StringIO()):  # it imports gym, which prints a notice
        import vmas

    if target.lower().endswith(".py"):
        imported = name = str(Path(target).expanduser().resolve())
        scenario = getattr(plugins.load_module(Path(name)), "Scenario", None)
        if scenario is None:
            raise UsageError(f"{name} has no class Scenario")
    else:
        known = [*vmas.scenarios, *vmas.mpe_scenarios, *vmas.debug_scenarios]
        imported, name, scenario = "", choose(target, known, "VMAS scenario"), None

    def construct(**arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Scenario kwargs")  # it only warns of a mistyped one
            return vmas.make_env(scenario() if scenario else name, **arguments)

    return Source(f"vmas:{name}", construct, DEFAULTS, True, imported, TeamOptions)


class VmasBatch:
    def __init__(
        self,
        source: Source,
        options: Mapping[str, Any],
        *,
        worlds: int = 1,
        seed: int = 0,
        radio: bool = False,
    ) -> None:
        self.source, self.radio = source, radio
        self.options, arguments = source.split(options, TeamOptions)
        arguments = DEFAULTS | arguments
        self._max_steps, self._is_filmed = arguments.pop("max_steps"), arguments.pop("render_mode")
        if not (isinstance(self._max_steps, int) and self._max_steps >= 1):
            raise UsageError(f"scenario.max_steps must be at least 1, not {self._max_steps}")
        self._construct = partial(source.construct, seed=0, **arguments)
        with blamed_on(source.name, "failed to start"):
            self._env = self._construct(num_envs=worlds)
        close_later(self.close)
        self._rng_state = list(self._env.vmas_random_state)
        self.dt, self._is_continuous = self._env.world.dt, self._env.continuous_actions
        self._spare: SpareStarts | None = None
        self._describe_teams()
        self._first_seeds, self._seeds = episode_seeds(worlds, seed, "worlds"), torch.empty(0)

    def reset(self, seeds: Tensor | None = None, *, restart: bool = True) -> dict[str, View]:
        """Equal seeds give equal starts. Otherwise a start depends on all the seeds together."""
        seeds = torch.as_tensor(self._first_seeds if seeds is None else seeds)
        with self._running("failed to start"):
            if len(seeds) != self._env.num_envs:
                self._env, self._spare = self._construct(num_envs=len(seeds)), None
            if self._spare:
                self._spare.forget()
            state = joined(self._env.reset(seed=derive_seed(*seeds.tolist()) % 2**32))
            distinct, starts = seeds.unique(return_inverse=True)
            if len(distinct) < len(seeds):  # the candidates of evolution play the same episodes
                state = self._restart_some(torch.arange(len(seeds)), starts)
        self._start_seeds, self._seeds, self._restart = seeds, seeds, restart
        self._steps, self._history = torch.zeros_like(seeds), list[Tensor]()
        self._constants = {team: self._unchanging(spec) for team, spec in self.teams.items()}
        self._now = self._views(state)
        return self._now

    def step(self, actions: Mapping[str, Tensor]) -> Step:
        if not len(self._seeds):
            self.reset()
        checked = checked_actions(actions, self.teams, len(self._seeds))
        if len(checked) == 1:
            return self._step(next(iter(checked.values())).to(torch.float32, copy=True))
        rows = torch.zeros(len(self._seeds), len(self._sizes), self._width)
        for team, action in checked.items():
            rows[:, self._members[team], : action.shape[-1]] = action.float()
        return self._step(rows)

    def behaviour(self, team: str) -> Tensor:
        """The team's last observation, averaged over its agents."""
        return self._now[team].observation.mean(1)

    def render(self) -> Row | None:
        with self._running("failed to draw, for which it needs OpenGL and a display"):
            return self._env.render(mode="rgb_array") if self._is_filmed else None

    def close(self) -> None:
        if self._env.viewer:
            self._env.viewer.close()
            self._env.viewer = None

    def state_dict(self) -> dict[str, Any]:
        actions = torch.stack(self._history) if self._history else torch.empty(0)
        return {"seeds": self._start_seeds, "actions": actions}

    def load_state_dict(self, state: dict[str, Any]) -> dict[str, View]:
        self.reset(state["seeds"])
        for rows in state["actions"]:
            self._step(rows)
        return self._now

    def _step(self, rows: Tensor) -> Step:
        """`rows [world, agent, width]` has each agent's commands, or its choice."""
        with self._running("failed in an episode"):
            observations, rewards, terminated, _ = self._env.step(self._native(rows))
        self._history.append(rows)
        self._steps = self._steps + 1
        state, reward = joined(observations), torch.stack(rewards, 1).view(len(rows), -1).float()
        check_finite(reward, self.source.name, "a reward")
        is_last = len(self._history) >= self._max_steps
        reached = self._now = self._views(state)
        if self._restart and is_last:
            self.reset(next_seeds(self._seeds))
        elif self._restart and terminated.any():
            self._start_again(terminated, state)
        return Step(
            rewards={t: self.options.shared_out(self._of_team(t, reward)) for t in self.teams},
            terminated=terminated,
            truncated=~terminated if is_last else torch.zeros_like(terminated),
            reached=reached,
            views=self._now,
            metrics={},
        )

    def _start_again(self, ended: Tensor, state: Tensor) -> None:
        worlds = ended.nonzero().flatten()
        with self._running("failed to start"):
            fresh = self._restart_some(worlds, torch.arange(len(worlds)))
        self._seeds = torch.where(ended, next_seeds(self._seeds), self._seeds)
        self._steps = self._steps.masked_fill(ended, 0)
        self._now = self._views(state.index_copy(0, worlds, fresh))

    def _restart_some(self, worlds: Tensor, starts: Tensor) -> Tensor:
        """Worlds with the same number in `starts` start alike. Returns their observations."""
        env, rng_state = self._env, list(self._env.vmas_random_state)
        if self.source.name.removeprefix("vmas:") in COPYABLE:
            self._spare = self._spare or SpareStarts(self._construct, env.num_envs)
            env.vmas_random_state[:] = rng_state  # making the spare reseeds the generator
            return self._spare.restart(env, worlds, starts)
        for start in starts.unique():
            rng_state = list(env.vmas_random_state)
            for world in worlds[starts == start].tolist():
                env.vmas_random_state[:] = rng_state
                env.reset_at(world, return_observations=False)
        return joined(self._observations())[worlds]

    def _observations(self) -> list[Any]:
        (observations,) = self._env.get_from_scenario(
            get_observations=True, get_rewards=False, get_infos=False, get_dones=False
        )
        return observations

    @contextlib.contextmanager
    def _running(self, failure: str) -> Iterator[None]:
        """All batches of VMAS draw from one generator, so each brings its own state of it."""
        self._env.vmas_random_state[:] = self._rng_state
        with blamed_on(self.source.name, failure):
            yield
        self._rng_state = list(self._env.vmas_random_state)

    def _describe_teams(self) -> None:
        names, spaces = [agent.name for agent in self._env.agents], self._env.action_space
        with self._running("failed to start"):
            self._sizes = [joined(seen).shape[1] for seen in self._observations()]
        if self._is_continuous:
            low = pad_sequence([torch.tensor(box.low) for box in spaces], batch_first=True)
            high = pad_sequence([torch.tensor(box.high) for box in spaces], batch_first=True)
            self._middle, self._half_range = (low + high) / 2, (high - low) / 2
        self._commands = commands = [
            math.prod(space.shape) * self._is_continuous for space in spaces
        ]
        choices = [0 if self._is_continuous else int(space.n) for space in spaces]
        roles = infer_roles(names, list(zip(self._sizes, commands, choices, strict=True)))
        self._members, self._width = form_teams(names, self.options.teams), max(1, *commands)
        self.teams = {
            team: TeamSpec(
                name=team,
                roles=tuple(roles[index] for index in members),
                commands=tuple(commands[index] for index in members),
                choices=tuple(choices[index] for index in members),
                observation_size=max(self._sizes[index] for index in members),
                state_size=sum(self._sizes),
            )
            for team, members in self._members.items()
        }

    def _native(self, rows: Tensor) -> list[Tensor]:
        """Each agent's choice, or its commands spread over its bounds."""
        if not self._is_continuous:
            return list(rows.long().unbind(1))
        commands = self._middle.addcmul(self._half_range, rows).unbind(1)
        pairs = zip(commands, self._commands, strict=True)
        return [each if size == self._width else each[:, :size] for each, size in pairs]

    def _views(self, state: Tensor) -> dict[str, View]:
        """From all observations joined."""
        check_finite(state, self.source.name, "an observation")
        if len(set(self._sizes)) == 1:
            everyone = state.view(len(state), len(self._sizes), -1)
        else:
            each = state.split(self._sizes, 1)
            everyone = torch.stack([pad(x, (0, max(self._sizes) - x.shape[1])) for x in each], 1)
        views = {}
        for team, spec in self.teams.items():
            observation = self._of_team(team, everyone)
            if observation.shape[-1] > spec.observation_size:
                observation = observation[..., : spec.observation_size].contiguous()
            views[team] = View(observation, state, *self._constants[team], self._seeds, self._steps)
        return views

    def _of_team(self, team: str, values: Tensor) -> Tensor:
        return values if len(self.teams) == 1 else values[:, self._members[team]]

    def _unchanging(self, spec: TeamSpec) -> tuple[Tensor, Tensor, Tensor]:
        """A View's `alive`, `legal` and `neighbours`."""
        alive = torch.ones(self._env.num_envs, spec.agents, dtype=torch.bool)
        return alive, spec.legal.repeat(len(alive), 1, 1), heard(alive, self.radio)
