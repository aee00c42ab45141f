"""Any scenario as a Gymnasium VectorEnv, with a row for each agent of each world."""

import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray
from torch import Tensor

from swarm.core.env import View, own_metrics
from swarm.core.errors import UsageError, choose
from swarm.core.noise import Noise, episode_seeds
from swarm.core.policy import Memory, forget
from swarm.scenarios.catalog import AnyScenario, Task, make, named_policies

Rows = NDArray[Any]


def vector_env(
    name: AnyScenario,
    worlds: int = 1,
    *,
    team: str | None = None,
    continuous_actions: bool | None = None,
    engine: str | None = None,
    **options: object,
) -> "VectorScenario":
    """One team of a scenario, by default the first, in `worlds` worlds. Others are scripted.

    Agent i of world w has the row w x agents + i. Actions are continuous unless the scenario has
    only discrete ones.
    """
    task = Task.of(name).but(options)
    return VectorScenario(task.name, worlds, team, continuous_actions, engine, task.options)


class VectorScenario(VectorEnv[Rows, Rows, Rows]):
    def __init__(
        self,
        name: str,
        worlds: int,
        team: str | None,
        continuous: bool | None,
        engine: str | None,
        options: Mapping[str, Any],
    ) -> None:
        self._env = make(name, worlds, engine=engine, **options)
        teams = self._env.teams
        self.team = choose(team, teams, "team") if team else next(iter(teams))
        self._spec = spec = teams[self.team]
        self._is_continuous = all(spec.commands) if continuous is None else continuous
        if not all(spec.commands if self._is_continuous else spec.choices):
            raise UsageError(f"{name} has no {'continuous' if continuous else 'discrete'} actions")
        others = {other: named_policies(self._env, other) for other in teams if other != self.team}
        self._opponents = {t: named.get("scripted", named["random"]) for t, named in others.items()}

        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.worlds, self.agents, self.num_envs = worlds, spec.agents, worlds * spec.agents
        self.single_observation_space = spaces.Box(-np.inf, np.inf, (spec.observation_size,))
        self.single_action_space = (
            spaces.Box(-1, 1, (max(spec.commands),))
            if self._is_continuous
            else spaces.Discrete(max(spec.choices))
        )
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._seed, self._resets = secrets.randbits(63), 0
        self._views: dict[str, View] = {}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Rows, dict[str, Any]]:
        """With a seed, the episodes that `make(name, worlds, seed)` starts with; else new ones."""
        super().reset(seed=seed)
        self._seed, self._resets = (self._seed, self._resets + 1) if seed is None else (seed, 0)
        later = (self._resets,) if self._resets else ()
        self._views = self._env.reset(episode_seeds(self.worlds, self._seed, "worlds", *later))
        self._memories: dict[str, Memory] = dict.fromkeys(self._opponents)
        return self._observations(self._views), self._info()

    def step(self, actions: Rows) -> tuple[Rows, Rows, Rows, Rows, dict[str, Any]]:
        if not self._views:
            raise UsageError("no episode is under way; call reset() first")
        joint = {self.team: self._own(actions)}
        for team, policy in self._opponents.items():
            view = self._views[team]
            rng = Noise(view.seed, view.step, team)
            joint[team], self._memories[team] = policy.act(view, self._memories[team], rng)
        step = self._env.step(joint)
        ended, self._views = step.terminated | step.truncated, step.views
        self._memories = {team: forget(memory, ended) for team, memory in self._memories.items()}

        info = self._info()
        if ended.any():
            rows = self._for_each_agent(ended)
            metrics = own_metrics(step.metrics, self.team)
            final = {name: self._for_each_agent(values) for name, values in metrics.items()}
            info |= _masked({"final_obs": self._observations(step.reached)}, rows)
            info |= _masked({"final_info": _masked(final, rows)}, rows)
        ends = self._for_each_agent(step.terminated), self._for_each_agent(step.truncated)
        return self._observations(self._views), _rows(step.rewards[self.team]), *ends, info

    def state(self) -> Rows:
        """`[world, feature]` the global state, for centralized critics."""
        return self._views[self.team].state.numpy().copy()

    def close_extras(self, **_: Any) -> None:
        getattr(self._env, "close", lambda: None)()

    def _own(self, actions: Rows) -> Tensor:
        """A choice that an agent lacks, or that the rules forbid, becomes its first legal one."""
        if np.shape(actions) != self.action_space.shape:
            raise UsageError(
                f"actions must have the shape {self.action_space.shape}, not {np.shape(actions)}"
            )
        action = torch.from_numpy(np.array(actions)).unflatten(0, (self.worlds, self.agents))
        if self._is_continuous:
            return action.float()
        legal = self._views[self.team].legal
        if action.is_floating_point() or action.min() < 0 or action.max() >= legal.shape[-1]:
            raise UsageError(f"each action must lie in {self.single_action_space}")
        is_legal = legal.gather(-1, action.long()[..., None])[..., 0]
        return action.long() if is_legal.all() else action.where(is_legal, legal.byte().argmax(-1))

    def _observations(self, views: Mapping[str, View]) -> Rows:
        view = views[self.team]
        if view.alive.all():
            return _rows(view.observation)
        return _rows(view.observation.where(view.alive[..., None], 0))

    def _info(self) -> dict[str, Any]:
        view = self._views[self.team]
        info = {"alive": _rows(view.alive)}
        if not self._is_continuous:
            info["action_mask"] = _rows(view.legal).view(np.int8)
        return _masked(info, np.ones(self.num_envs, bool))

    def _for_each_agent(self, values: Tensor) -> Rows:
        return values.numpy().repeat(self.agents)


def _rows(values: Tensor) -> Rows:
    """A copy, since callers write into theirs."""
    return values.flatten(0, 1).numpy().copy()


def _masked(info: dict[str, Any], rows: Rows) -> dict[str, Any]:
    """In Gymnasium, the entry `_NAME` says which rows have an entry `NAME`."""
    return info | {f"_{name}": rows for name in info}
