"""One outside environment, read as arrays over a fixed list of agents."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
from gymnasium import spaces

from swarm.bridges.spaces import Actions, Observations, Row, Space, fits
from swarm.bridges.teams import form_teams, infer_roles
from swarm.core.env import TeamSpec
from swarm.core.errors import UsageError

TINY_RANGE = 0.1  # a feature with narrower bounds is taken to be in units of its own
EVERYONE = "__all__"  # as a key of terminations or truncations, in RLlib's convention


class Layout:
    """What the instances of an environment share. It is read from one that has been reset."""

    def __init__(self, env: Any, teams: Any) -> None:
        self.agents = list(getattr(env, "possible_agents", ()))
        if not self.agents:
            raise UsageError(
                "the environment lists no possible_agents; "
                "agents that are made up as it runs are not supported"
            )
        names = [str(agent) for agent in self.agents]
        pairs = [(env.observation_space(agent), env.action_space(agent)) for agent in self.agents]
        self.observations = [Observations(p[0], name) for p, name in zip(pairs, names, strict=True)]
        self.actions = [Actions(p[1], name) for p, name in zip(pairs, names, strict=True)]
        self.roles, self.members = infer_roles(names, pairs), form_teams(names, teams)
        self.state_space = _state_space(env)
        observed = sum(codec.size for codec in self.observations)
        self.state_size = observed if self.state_space is None else spaces.flatdim(self.state_space)
        self.teams = {team: self._describe(team) for team in self.members}
        self.discrete = {i for t, team in self.members.items() for i in team if self._chooses(t)}

    def _chooses(self, team: str) -> bool:
        """A team acts in one way: by choices if all its agents can, and else by commands."""
        return all(self.actions[index].choices for index in self.members[team])

    def _describe(self, team: str) -> TeamSpec:
        members, discrete = self.members[team], self._chooses(team)
        ranges = zip_longest(*(self.observations[index].ranges for index in members), fillvalue=0)
        widest = [float(max(feature)) for feature in ranges]
        scales = tuple(width if 0 < width < TINY_RANGE else 1.0 for width in widest)
        return TeamSpec(
            name=team,
            roles=tuple(self.roles[index] for index in members),
            commands=tuple(0 if discrete else self.actions[index].commands for index in members),
            choices=tuple(self.actions[index].choices if discrete else 0 for index in members),
            observation_size=max(self.observations[index].size for index in members),
            state_size=self.state_size,
            observation_scales=scales if min(scales, default=1) < 1 else (),
        )


@dataclass(frozen=True)
class Snapshot:
    """One world at one step. The lists have an entry per agent."""

    observations: list[Row]  # zeros for an agent that is not there
    masks: list[Any]
    alive: list[bool]
    state: Row
    seed: int
    step: int


@dataclass(frozen=True)
class Result:
    reached: Snapshot
    rewards: list[float]
    terminated: bool = False
    truncated: bool = False
    success: float | None = None


class Instance:
    """It keeps its episode's actions: replaying them is the one way to restore any environment."""

    def __init__(self, env: Any, layout: Layout, step_limit: int) -> None:
        self.env, self.layout, self.step_limit = env, layout, step_limit

    def reset(self, seed: int) -> None:
        self.seed, self.over = seed, False
        self.history: list[Row] = []
        observations, infos = reset(self.env, seed % 2**31)  # older generators take 32 bits
        self.now = self._snapshot(observations, infos, set(self.env.agents))

    def step(self, rows: Row) -> Result:
        """`rows [agent, width]` holds each agent's commands, or its choice in the first column."""
        agents = self.layout.agents
        if self.over:
            return Result(self.now, [0.0] * len(agents))
        acting = [index for index, alive in enumerate(self.now.alive) if alive]
        actions = {agents[index]: self._action(index, rows[index]) for index in acting}
        returned = self.env.step(actions)
        _expect(returned, "step", "observations, rewards, terminations, truncations, infos")
        observations, rewards, terminations, truncations, infos = returned
        self.history.append(rows.copy())

        finished = _flagged(terminations, agents, acting=actions)
        timed_out = _flagged(truncations, agents, acting=actions) - finished
        listed = set(self.env.agents)
        staying = listed - finished - timed_out
        if terminations.get(EVERYONE) or truncations.get(EVERYONE):
            staying = set()
        terminated = not staying and not timed_out
        self.over = not staying or len(self.history) >= self.step_limit
        # An agent whose time ran out still has a future to bootstrap from.
        reached = self._snapshot(observations, infos, staying | timed_out)
        # One whose life ended, but that is still listed and observes, begins another at once.
        going_on = staying | (listed & observations.keys())
        same = self.over or going_on == staying | timed_out
        self.now = reached if same else self._snapshot(observations, infos, going_on)
        paid = [_reward(rewards.get(agent, 0), agent) for agent in agents]
        return Result(reached, paid, terminated, self.over and not terminated, _success(infos))

    def _action(self, index: int, row: Row) -> Any:
        codec = self.layout.actions[index]
        if index in self.layout.discrete:
            return codec.from_choice(int(row[0]))
        return codec.from_commands(row, self.now.masks[index])

    def _snapshot(
        self, observations: Mapping[Any, Any], infos: Mapping[Any, Any], alive: set[Any]
    ) -> Snapshot:
        layout, rows, masks = self.layout, [], []
        for agent, codec in zip(layout.agents, layout.observations, strict=True):
            seen = observations.get(agent)
            rows.append(np.zeros(codec.size, np.float32) if seen is None else codec.flatten(seen))
            acts = agent in alive and seen is not None
            masks.append(codec.mask(seen, infos.get(agent) or {}) if acts else None)
        if layout.state_space is None:
            state = np.concatenate(rows)
        else:
            state = np.asarray(spaces.flatten(layout.state_space, self.env.state()), np.float32)
        if len(state) != layout.state_size:
            raise UsageError(
                f"state() gave {layout.state_size} numbers at first, and now {len(state)}; "
                "it must keep its size, for example with zeros for agents that are gone"
            )
        present = [agent in alive for agent in layout.agents]
        return Snapshot(rows, masks, present, state, self.seed, len(self.history))


def reset(env: Any, seed: int) -> tuple[Any, Any]:
    returned = env.reset(seed=seed)
    _expect(returned, "reset", "observations, infos")
    return returned


def _expect(returned: Any, method: str, parts: str) -> None:
    """Older versions of the API return fewer parts."""
    if not (isinstance(returned, tuple | list) and len(returned) == len(parts.split())):
        raise UsageError(f"{method}() must return ({parts})")
    for part, name in zip(returned, parts.split(", "), strict=True):
        if not isinstance(part, Mapping):
            raise UsageError(
                f"{method}() must return its {name} as a dict by agent, not {type(part).__name__}"
            )


def _flagged(flags: Mapping[Any, Any], agents: list[Any], acting: Iterable[Any]) -> set[Any]:
    flagged = {agent for agent in agents if flags.get(agent)}
    return flagged.union(acting) if flags.get(EVERYONE) else flagged


def _reward(reward: Any, agent: Any) -> float:
    values = np.asarray(reward)
    if values.size != 1:
        raise UsageError(
            f"step() paid {agent!r} a list of {values.size} rewards, not one number; an "
            "environment of several agents must follow PettingZoo's parallel API"
        )
    return float(values.item())


def _state_space(env: Any) -> Space | None:
    """None where `state()` is missing or of no use, and all observations together stand in."""
    try:
        state = env.state()
    except (AttributeError, NotImplementedError):
        return None
    space: Space | None = getattr(env, "state_space", None)
    if isinstance(state, np.ndarray) and (space is None or isinstance(space, spaces.Box)):
        space = spaces.Box(-np.inf, np.inf, state.shape)
    return space if state is not None and space is not None and fits(space) else None


def _success(infos: Mapping[Any, Any]) -> float | None:
    """The mean of the agents' `is_success` or `success`, where the environment reports one."""
    reports = (info for info in infos.values() if isinstance(info, Mapping))
    flags = [info[key] for info in reports for key in ("is_success", "success") if key in info]
    return float(np.mean(flags)) if flags else None
