"""Any scenario as a PettingZoo parallel environment."""

import secrets
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.utils import EzPickle
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from swarm.core.env import TeamSpec, own_metrics
from swarm.core.errors import UsageError, choose
from swarm.core.noise import episode_seeds, next_seeds
from swarm.core.options import configure
from swarm.rules.simulation import simulate
from swarm.rules.single import single_episode
from swarm.scenarios.catalog import AnyScenario, Task, proper_name, scenario_class

if TYPE_CHECKING:
    from swarm.viz.renderer import Renderer

ByAgent = dict[str, Any]
RENDER_MODES = ("human", "rgb_array")


def parallel_env(
    name: AnyScenario,
    *,
    continuous_actions: bool | None = None,
    render_mode: str | None = None,
    max_cycles: int | None = None,
    engine: str | None = None,
    **options: object,
) -> "ParallelScenario":
    """One world of a scenario, with every team's agents in the caller's hands.

    Actions are continuous unless the scenario has only discrete ones. `max_cycles` is PettingZoo's
    name for the `horizon` option.
    """
    if max_cycles is not None:
        if "horizon" in options:
            raise UsageError("max_cycles and horizon are one setting; give only one of them")
        options["horizon"] = max_cycles
    task = Task.of(name).but(options)
    return ParallelScenario(task.name, task.options, continuous_actions, render_mode, engine)


class Seat(NamedTuple):
    team: str
    slot: int


class ParallelScenario(ParallelEnv, EzPickle):  # type: ignore[misc]
    def __init__(
        self,
        name: str,
        options: Mapping[str, object],
        continuous: bool | None,
        render_mode: str | None,
        engine: str | None,
    ) -> None:
        EzPickle.__init__(self, name, options, continuous, render_mode, engine)
        scenario = configure(scenario_class(name), options, "scenario")
        self._simulation = simulate(scenario, engine=engine)
        teams, stage = self._simulation.teams, self._simulation.stage
        can_command = all(all(spec.commands) for spec in teams.values())
        if continuous and not can_command:
            raise UsageError(f"{name} has only discrete actions")
        self.continuous_actions = can_command if continuous is None else continuous
        self.render_mode = render_mode and choose(render_mode, RENDER_MODES, "render mode")
        self.metadata = {
            "name": proper_name(name),
            "render_modes": list(RENDER_MODES) if any(stage.size) else [],  # a game has no space
            "render_fps": 1 / stage.dt,
        }
        self._seats = _name_agents(teams)
        self.possible_agents = list(self._seats)
        self.agents: list[str] = []
        self.observation_spaces = {
            agent: _unbounded(teams[team].observation_size)
            for agent, (team, _) in self._seats.items()
        }
        self.action_spaces = {
            agent: spaces.Box(-1, 1, (teams[team].commands[slot],))
            if self.continuous_actions
            else spaces.Discrete(teams[team].choices[slot])
            for agent, (team, slot) in self._seats.items()
        }
        self.state_space = _unbounded(teams[stage.teams[0]].state_size)
        self._episode = single_episode(self._simulation, self.continuous_actions)
        masked = any(scenario.legal(self._simulation.world, team) is not None for team in teams)
        self._masked = masked and not self.continuous_actions
        self._seed = torch.tensor([secrets.randbits(63)])
        self._renderer: Renderer | None = None

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: object = None) -> tuple[ByAgent, ByAgent]:
        """With a seed, the episode that `make(name, seed=seed)` starts with; else the next."""
        fresh = seed is not None
        self._seed = episode_seeds(1, int(seed or 0), "worlds") if fresh else next_seeds(self._seed)
        self._episode.reset(self._seed)
        self._finished = set[str]()
        self.agents = self._present()
        self._show()
        return self._observations(self.agents), self._infos(self.agents, {})

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not self.agents:
            raise UsageError("no episode is under way; call reset() first")
        self._hand_over(actions)
        paid, ended, out_of_time, metrics = self._episode.step()
        present = self._present()
        concerned = list(dict.fromkeys(self.agents + present))
        leaving = set(concerned) if ended else set(concerned).difference(present)
        self._finished |= leaving
        self.agents = [] if ended or out_of_time else present
        rewards = self._by_agent(paid, concerned)
        self._show()
        return (
            self._observations(concerned),
            rewards,
            {agent: agent in leaving for agent in concerned},
            {agent: out_of_time and agent not in leaving for agent in concerned},
            self._infos(concerned, metrics),
        )

    def state(self) -> NDArray[np.float32]:
        return next(iter(self._episode.views().values())).state.numpy()[0].copy()

    def render(self) -> NDArray[np.uint8] | None:
        if not self.render_mode:
            raise UsageError("to render, make the environment with render_mode human or rgb_array")
        if self._renderer is None:
            from swarm.viz.renderer import Renderer

            self._renderer = Renderer(self._simulation.scenario, self.render_mode)
        world = next(iter(self._episode.views().values())).world
        assert world is not None
        return self._renderer.render(world)

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
        self._renderer = None

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()

    def _present(self) -> list[str]:
        """PettingZoo lets no agent return, so one that has left stays out."""
        alive = {team: flags.tolist() for team, flags in self._episode.alive.items()}
        seats = self._seats.items()
        return [a for a, (team, slot) in seats if alive[team][slot] and a not in self._finished]

    def _hand_over(self, actions: Mapping[str, Any]) -> None:
        rows = self._episode.actions
        for row in rows.values():
            row.fill(0)
        for agent in self.agents:
            (team, slot), space = self._seats[agent], self.action_spaces[agent]
            action = actions.get(agent)
            if action is None:
                raise UsageError(f"step needs an action for {agent}")
            if self.continuous_actions and np.shape(action) == space.shape:
                rows[team][slot, : len(action)] = action
            elif not self.continuous_actions and _is_choice(action, space):
                rows[team][slot] = action
            else:
                raise UsageError(f"{agent} takes an action in {space}, not {action!r}")

    def _by_agent(self, values: Mapping[str, Any], agents: list[str]) -> ByAgent:
        """From each team's `[agent, ...]`."""
        seats = ((agent, *self._seats[agent]) for agent in agents)
        return {agent: values[team][slot] for agent, team, slot in seats}

    def _observations(self, agents: list[str]) -> ByAgent:
        # Copies: the next step overwrites the originals, and callers write into theirs.
        seen = {team: rows.copy() for team, rows in self._episode.observations.items()}
        return self._by_agent(seen, agents)

    def _infos(self, agents: list[str], metrics: Mapping[str, float]) -> ByAgent:
        by_team = {team: own_metrics(metrics, team) for team in self._simulation.teams}
        infos: ByAgent = {agent: dict(by_team[self._seats[agent].team]) for agent in agents}
        if self._masked:
            for agent, info in infos.items():
                info["action_mask"] = self._mask(*self._seats[agent])
        return infos

    def _mask(self, team: str, slot: int) -> NDArray[np.int8]:
        choices = self._simulation.teams[team].choices[slot]
        return self._episode.views()[team].legal[0, slot, :choices].numpy().astype(np.int8)


def _name_agents(teams: Mapping[str, TeamSpec]) -> dict[str, Seat]:
    """ROLE_0, ROLE_1 and so on, after the team's name where two teams have the same role."""
    shared = Counter(role for spec in teams.values() for role in spec.role_names)
    seats, taken = {}, Counter[str]()
    for team, spec in teams.items():
        for slot, role in enumerate(spec.roles):
            stem = f"{team}_{role}" if shared[role] > 1 else role
            seats[f"{stem}_{taken[stem]}"] = Seat(team, slot)
            taken[stem] += 1
    return seats


def _is_choice(action: object, space: Any) -> bool:
    """`Discrete.contains` is slow, so plain integers are compared here."""
    return bool(0 <= action < space.n if isinstance(action, int | np.integer) else action in space)


def _unbounded(size: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (size,), np.float32)
