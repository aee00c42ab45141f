"""Gymnasium environments in the form of PettingZoo's parallel API."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from swarm.bridges.spaces import MASK, Actions
from swarm.core.errors import UsageError

ByAgent = dict[str, Any]


def from_gymnasium(env_id: str, **options: Any) -> "OneAgent":
    spec = gymnasium.spec(env_id)
    if "max_episode_steps" in spec.kwargs and "max_episode_steps" in options:
        # The environment keeps its own time, and `make` would only wrap it in a second limit.
        limit = {"max_episode_steps": options.pop("max_episode_steps")}
        spec = replace(spec, kwargs=spec.kwargs | limit)
    # Gymnasium's checker warns of a list of rewards. The bridge has checks of its own.
    env = gymnasium.make(spec, **({"disable_env_checker": True} | options))
    return SeveralAgents(env) if _has_several_agents(env) else OneAgent(env)


class OneAgent:
    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        self.env = env
        self.metadata, self.close = env.metadata, env.close
        self.possible_agents = self.agents = ["agent"]

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.env.observation_space

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.env.action_space

    def render(self) -> Any:
        """LBF and RWARE take the mode here, as environments did before Gymnasium."""
        render: Any = self.env.unwrapped.render
        if "mode" in inspect.signature(render).parameters:
            return render(mode="rgb_array")
        return self.env.render()

    def reset(self, seed: int) -> list[ByAgent]:
        return [{"agent": part} for part in _reset(self.env, seed)]

    def step(self, actions: Mapping[str, Any]) -> list[ByAgent]:
        return [{"agent": part} for part in _step(self.env, actions["agent"])]


class SeveralAgents(OneAgent):
    """The convention of LBF and RWARE: a Tuple part for each agent, and a list of rewards."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.possible_agents = self.agents = [f"agent_{i}" for i in range(len(env.action_space))]
        self._observation_spaces = dict(zip(self.agents, env.observation_space, strict=True))
        self._action_spaces = dict(zip(self.agents, env.action_space, strict=True))

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self._observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self._action_spaces[agent]

    def reset(self, seed: int) -> list[ByAgent]:
        observations, info = _reset(self.env, seed)
        self.agents = self.possible_agents
        return [self._each(observations, "observations"), self._infos(info)]

    def step(self, actions: Mapping[str, Any]) -> list[ByAgent]:
        # The Tuple needs a part even for an agent that has finished.
        joint = tuple(
            actions[agent] if agent in actions else _any_action(space)
            for agent, space in self._action_spaces.items()
        )
        observations, rewards, terminated, truncated, info = _step(self.env, joint)
        terminations, truncations = self._flags(terminated), self._flags(truncated)
        self.agents = [a for a in self.agents if not (terminations[a] or truncations[a])]
        seen, paid = self._each(observations, "observations"), self._each(rewards, "rewards")
        return [seen, paid, terminations, truncations, self._infos(info)]

    def _each(self, parts: Any, what: str) -> ByAgent:
        if len(parts) != len(self.possible_agents):
            agents = len(self.possible_agents)
            raise UsageError(f"the environment gave {len(parts)} {what} for {agents} agents")
        return dict(zip(self.possible_agents, parts, strict=True))

    def _flags(self, flags: Any) -> ByAgent:
        """One flag holds for all agents."""
        if isinstance(flags, list | tuple) or np.ndim(flags):
            return self._each(flags, "flags")
        return dict.fromkeys(self.possible_agents, flags)

    def _infos(self, info: Any) -> ByAgent:
        """They share one info, whose mask has a part for each."""
        if isinstance(info, list | tuple):
            return self._each(info, "infos")
        if MASK in info:
            masks = self._each(info[MASK], "action masks")
            return {agent: {**info, MASK: mask} for agent, mask in masks.items()}
        return dict.fromkeys(self.possible_agents, info)


def _has_several_agents(env: gymnasium.Env[Any, Any]) -> bool:
    """One agent may have Tuple spaces too, so only a step's reward can tell."""
    observed, actions = env.observation_space, env.action_space
    if not (isinstance(observed, spaces.Tuple) and isinstance(actions, spaces.Tuple)):
        return False
    if not len(observed) == len(actions) > 1:
        return False
    _, info = _reset(env, seed=0)
    mask = info.get(MASK) if isinstance(info, Mapping) else None
    _, reward, *_ = _step(env, _any_action(actions, mask))
    return bool(np.size(reward) > 1)


def _any_action(space: spaces.Space[Any], mask: Any = None) -> Any:
    codec = Actions(space, "an agent")
    return codec.from_commands(np.zeros(codec.commands), mask)


def _reset(env: gymnasium.Env[Any, Any], seed: int) -> tuple[Any, Any]:
    returned = env.reset(seed=seed)
    is_pair = isinstance(returned, tuple | list) and len(returned) == 2
    if not (is_pair and isinstance(returned[1], Mapping | list | tuple)):
        raise UsageError("reset() must return (observation, info)")
    return returned


def _step(env: gymnasium.Env[Any, Any], action: Any) -> tuple[Any, ...]:
    returned = env.step(action)
    if not (isinstance(returned, tuple | list) and len(returned) == 5):
        raise UsageError("step() must return (observation, reward, terminated, truncated, info)")
    return returned
