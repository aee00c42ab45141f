"""A turn-based (AEC) environment in the form of PettingZoo's parallel API.

A step is one player's turn. The others stay alive and go on observing, but have only one legal
choice, which is not played. So each player's rewards and values run on through the others' turns.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from swarm.bridges.masks import discrete_sizes
from swarm.bridges.observations import has_mask, without_mask
from swarm.bridges.spaces import MASK, Actions, Space

ByAgent = dict[Any, Any]

PLAYER, OPPONENT = "player", "opponent"
TRIAL_TURNS = 200  # of random play, to see whether the players win and lose together


def turn_based(construct: Callable[..., Any], **options: Any) -> "Turns":
    return Turns(construct(**options))


class Turns:
    """An observation is the game's own, and then 1 on the agent's turn or else 0."""

    def __init__(self, env: Any) -> None:
        self.env, self.metadata = env, getattr(env, "metadata", {})
        self.possible_agents = list(getattr(env, "possible_agents", ()))
        self._players = {agent: agent for agent in self.possible_agents}  # the game's own names
        self._rotates = False

    def __getattr__(self, name: str) -> Any:
        if name not in ("render", "close", "state", "state_space"):
            raise AttributeError(name)
        return getattr(self.env, name)

    def rotate_seats(self) -> None:
        """Call the agents `player` and `opponent_N`, and let each episode's seed seat them."""
        opponents = [f"{OPPONENT}_{index}" for index in range(len(self.possible_agents) - 1)]
        self.possible_agents, self._rotates = [PLAYER, *opponents], True
        self._seat(0)

    def observation_space(self, agent: Any) -> Space:
        own = without_mask(self.env.observation_space(self._players[agent]))
        return spaces.Tuple([own, spaces.MultiBinary(1)])

    def action_space(self, agent: Any) -> Space:
        return self.env.action_space(self._players[agent])

    def reset(self, seed: int) -> tuple[ByAgent, ByAgent]:
        if self._rotates:
            self._seat(seed)
        self.env.reset(seed=seed)
        self.agents = self._present()
        return self._observe(self.agents)

    def step(self, actions: Mapping[Any, Any]) -> tuple[ByAgent, ...]:
        env = self.env
        (mover,) = (agent for agent in self.agents if self._players[agent] == env.agent_selection)
        env.step(actions[mover])
        concerned = [agent for agent, own in self._players.items() if own in env.agents]
        rewards, terminations, truncations = (
            {agent: values[self._players[agent]] for agent in concerned}
            for values in (env.rewards, env.terminations, env.truncations)
        )
        self.agents = self._present()
        # One that has finished takes a last, empty turn, and can no longer observe after it.
        observations, infos = self._observe([a for a in concerned if a not in self.agents])
        while env.agents and self._has_finished(env.agent_selection):
            env.step(None)
        more_observations, more_infos = self._observe(self.agents)
        observations, infos = observations | more_observations, infos | more_infos
        return observations, rewards, terminations, truncations, infos

    def is_symmetric_contest(self) -> bool:
        """Whether the players have the same spaces, and are not seen to share their rewards."""
        agents = self.possible_agents
        pairs = [(self.observation_space(agent), self.action_space(agent)) for agent in agents]
        if len(agents) < 2 or any(pair != pairs[0] for pair in pairs):
            return False
        codec, rng, was_paid = Actions(pairs[0][1], PLAYER), np.random.default_rng(0), False
        self.agents = []
        for turn in range(TRIAL_TURNS):
            if not self.agents:
                _, infos = self.reset(seed=turn)
            commands = rng.uniform(-1, 1, codec.commands)
            actions = {a: codec.from_commands(commands, infos[a][MASK]) for a in self.agents}
            _, rewards, _, _, infos = self.step(actions)
            if len(set(map(float, rewards.values()))) > 1:
                return True
            was_paid = was_paid or any(rewards.values())
        return not was_paid

    def _seat(self, seed: int) -> None:
        seats = list(self.env.possible_agents)
        first = seed % len(seats)
        self._players = dict(zip(self.possible_agents, seats[first:] + seats[:first], strict=True))

    def _present(self) -> list[Any]:
        listed = ((a, own) for a, own in self._players.items() if own in self.env.agents)
        return [agent for agent, own in listed if not self._has_finished(own)]

    def _has_finished(self, own: Any) -> bool:
        return bool(self.env.terminations[own] or self.env.truncations[own])

    def _observe(self, agents: list[Any]) -> tuple[ByAgent, ByAgent]:
        observations, infos = {}, {}
        for agent in agents:
            own = self._players[agent]
            seen, info = self.env.observe(own), self.env.infos.get(own) or {}
            has_turn = own == self.env.agent_selection
            if not has_turn:
                mask = _first_choice_only(self.action_space(agent))
            else:
                mask = seen[MASK] if has_mask(self.env.observation_space(own)) else info.get(MASK)
            observations[agent], infos[agent] = (seen, [has_turn]), {**info, MASK: mask}
        return observations, infos


def _first_choice_only(space: Space) -> Any:
    sizes = discrete_sizes(space)
    return np.concatenate([np.arange(size) == 0 for size in sizes]) if sizes else None
