"""The Env that runs a scenario of VMAS (Bettini et al., 2022), whose worlds are a batch already.

VMAS resets a whole batch far faster than it resets one world after another, and has no way to save
a world. So all worlds start anew together after `max_steps`, which may cut short an episode that
began after an early ending. A batch is then restored by replaying at most so many steps.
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

from swarm.bridges.closing import close_later
from swarm.bridges.options import TeamOptions
from swarm.bridges.source import Source, blamed_on
from swarm.bridges.spaces import Row
from swarm.bridges.teams import form_teams, infer_roles
from swarm.bridges.tensors import check_finite, checked_actions, heard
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
        self._describe_teams()
        self._first_seeds, self._seeds = episode_seeds(worlds, seed, "worlds"), torch.empty(0)

    def reset(self, seeds: Tensor | None = None, *, restart: bool = True) -> dict[str, View]:
        """Equal seeds give equal starts. Otherwise a start depends on all the seeds together."""
        seeds = torch.as_tensor(self._first_seeds if seeds is None else seeds)
        with self._running("failed to start"):
            if len(seeds) != self._env.num_envs:
                self._env = self._construct(num_envs=len(seeds))
            observations = self._env.reset(seed=derive_seed(*seeds.tolist()) % 2**32)
            if len(seeds.unique()) < len(seeds):
                observations = self._start_alike(seeds)
        self._start_seeds, self._seeds, self._restart = seeds, seeds, restart
        self._steps, self._history = torch.zeros_like(seeds), list[Tensor]()
        self._now = self._views(observations)
        return self._now

    def step(self, actions: Mapping[str, Tensor]) -> Step:
        if not len(self._seeds):
            self.reset()
        rows = torch.zeros(len(self._seeds), len(self._sizes), self._width)
        for team, action in checked_actions(actions, self.teams, len(rows)).items():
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
        with self._running("failed in an episode"):
            observations, rewards, terminated, _ = self._env.step(self._native(rows))
        self._history.append(rows)
        self._steps = self._steps + 1
        reward = torch.stack([each.view(-1) for each in rewards], 1).float()
        check_finite(reward, self.source.name, "a reward")
        is_last = len(self._history) >= self._max_steps
        terminated = terminated.view(-1)
        reached = self._now = self._views(observations)
        if self._restart and is_last:
            self.reset(next_seeds(self._seeds))
        elif self._restart and terminated.any():
            self._start_again(terminated)
        return Step(
            rewards={t: self.options.shared_out(reward[:, m]) for t, m in self._members.items()},
            terminated=terminated,
            truncated=~terminated & is_last,
            reached=reached,
            views=self._now,
            metrics={},
        )

    def _start_alike(self, seeds: Tensor) -> list[Any]:
        """For the candidates of an evolution strategy, which must play the same episodes."""
        env = self._env
        for seed in seeds.unique().tolist():
            env.seed(seed % 2**32)
            seeded = list(env.vmas_random_state)
            for world in (seeds == seed).nonzero().flatten().tolist():
                env.vmas_random_state[:] = seeded
                env.reset_at(world, return_observations=False)
        return self._observations()

    def _start_again(self, ended: Tensor) -> None:
        with self._running("failed to start"):
            for world in ended.nonzero().flatten().tolist():
                self._env.reset_at(world, return_observations=False)
            observations = self._observations()
        self._seeds = self._seeds.where(~ended, next_seeds(self._seeds))
        self._steps = self._steps * ~ended
        self._now = self._views(observations)

    def _observations(self) -> list[Any]:
        (observations,) = self._env.get_from_scenario(
            get_observations=True, get_rewards=False, get_infos=False, get_dones=False
        )
        return observations

    @contextlib.contextmanager
    def _running(self, failure: str) -> Iterator[None]:
        """All batches of VMAS draw from one generator, so each brings its own state of it."""
        self._env.vmas_random_state[:] = self._rng_state
        with blamed_on(self.source.name, failure), torch.no_grad():
            yield
        self._rng_state = list(self._env.vmas_random_state)

    def _describe_teams(self) -> None:
        names, spaces = [agent.name for agent in self._env.agents], self._env.action_space
        with self._running("failed to start"):
            self._sizes = [_flat(seen).shape[1] for seen in self._observations()]
        if self._is_continuous:
            self._bounds = [(torch.tensor(box.low), torch.tensor(box.high)) for box in spaces]
        commands = [math.prod(space.shape) * self._is_continuous for space in spaces]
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
        return [
            low.lerp(high, (commands[:, : len(low)] + 1) / 2).clamp(low, high)
            for commands, (low, high) in zip(rows.unbind(1), self._bounds, strict=True)
        ]

    def _views(self, observations: list[Any]) -> dict[str, View]:
        rows = [_flat(seen) for seen in observations]
        state = torch.cat(rows, 1)
        check_finite(state, self.source.name, "an observation")
        views = {}
        for team, spec in self.teams.items():
            observation = state.new_zeros(len(state), spec.agents, spec.observation_size)
            for slot, index in enumerate(self._members[team]):
                observation[:, slot, : self._sizes[index]] = rows[index]
            alive = torch.ones(len(state), spec.agents, dtype=torch.bool)
            legal, neighbours = spec.legal.repeat(len(state), 1, 1), heard(alive, self.radio)
            views[team] = View(
                observation, state, alive, legal, neighbours, self._seeds, self._steps
            )
        return views


def _flat(observation: Any) -> Tensor:
    """`[world, feature]` from a tensor or a dict of them."""
    if isinstance(observation, Mapping):
        return torch.cat([_flat(part) for part in observation.values()], 1)
    return observation.reshape(len(observation), -1).float()
