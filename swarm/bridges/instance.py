"""One outside environment, read as arrays over a fixed list of agents."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from swarm.bridges.roster import Roster
from swarm.bridges.spaces import Row
from swarm.core.errors import UsageError

EVERYONE = "__all__"  # as a key of terminations or truncations, in RLlib's convention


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

    def __init__(self, env: Any, roster: Roster, step_limit: int) -> None:
        self.env, self.roster, self.step_limit = env, roster, step_limit

    def reset(self, seed: int) -> None:
        self.seed, self.over = seed, False
        self.history: list[Row] = []
        observations, infos = reset(self.env, seed % 2**31)  # older generators take 32 bits
        self.now: Snapshot = self._snapshot(observations, infos, set(self.env.agents))

    def step(self, rows: Row) -> Result:
        """`rows [agent, width]` holds each agent's commands, or its choice in the first column."""
        agents = self.roster.agents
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
        codec = self.roster.actions[index]
        if index in self.roster.discrete:
            return codec.from_choice(int(row[0]))
        return codec.from_commands(row, self.now.masks[index])

    def _snapshot(
        self, observations: Mapping[Any, Any], infos: Mapping[Any, Any], alive: set[Any]
    ) -> Snapshot:
        roster, rows, masks = self.roster, [], []
        for index, agent in enumerate(roster.agents):
            seen, codec = observations.get(agent), roster.observations[index]
            was_there = bool(self.history) and self.now.alive[index]
            earlier = self.now.observations[index] if was_there else None
            rows.append(
                np.zeros(codec.size, np.float32) if seen is None else codec.flatten(seen, earlier)
            )
            acts = agent in alive and seen is not None
            masks.append(codec.mask(seen, infos.get(agent) or {}) if acts else None)
        present = [agent in alive for agent in roster.agents]
        state = roster.state(self.env, rows)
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
    if isinstance(reward, int | float):
        return float(reward)
    values = np.asarray(reward)
    if values.size != 1:
        raise UsageError(
            f"step() paid {agent!r} a list of {values.size} rewards, not one number; in "
            "Gymnasium, several agents need Tuple spaces with a part for each"
        )
    return float(values.item())


def _success(infos: Mapping[Any, Any]) -> float | None:
    """The mean of the agents' `is_success` or `success`, where the environment reports one."""
    reports = (info for info in infos.values() if isinstance(info, Mapping))
    flags = [info[key] for info in reports for key in ("is_success", "success") if key in info]
    return float(np.mean(flags)) if flags else None
