"""The Env that runs a PettingZoo or Gymnasium environment: an instance for each world."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from swarm.bridges.closing import close_later
from swarm.bridges.instance import Instance, Snapshot, reset
from swarm.bridges.options import InstanceOptions
from swarm.bridges.roster import Roster
from swarm.bridges.source import Source, blamed_on
from swarm.bridges.spaces import Row
from swarm.bridges.tensors import check_finite, checked_actions, heard
from swarm.bridges.turns import OPPONENT, PLAYER, Turns
from swarm.core.env import Step, View
from swarm.core.errors import UsageError
from swarm.core.noise import episode_seeds, next_seeds
from swarm.io.notices import say_once


class Outside:
    """These environments step one world at a time, so here alone Python loops over worlds."""

    def __init__(
        self,
        source: Source,
        options: Mapping[str, Any],
        *,
        worlds: int = 1,
        seed: int = 0,
        radio: bool = False,
        state: bool = False,
    ) -> None:
        """Only with `state` does it call the environment's `state()`."""
        self.source, self.radio = source, radio
        self.options, self._arguments = source.split(options, InstanceOptions)
        if self._arguments.get("render_mode") == "human":
            raise UsageError("render_mode=human would open a window per world; use `swarm watch`")
        self._open: list[Any] = []
        close_later(self.close)
        self.rotates_seats = False
        self.is_on_trial = False  # whoever tries it out reports a fault of state() themselves
        with blamed_on(source.name, "failed to start"):
            # It plays no episode, so that no world depends on having been the first.
            probe = self._construct()
            if isinstance(probe, Turns) and not self.options.teams and probe.is_symmetric_contest():
                self.rotates_seats = True
                self.options = replace(self.options, teams=f"{PLAYER},{OPPONENT}")
                probe.rotate_seats()
            reset(probe, seed=0)
            self.roster = Roster(probe, self.options, state)
        self.teams = self.roster.teams
        self.dt = 1 / (getattr(probe, "metadata", {}).get("render_fps") or 30)
        self._pool: list[Instance] = []
        self._playing = 0
        self._seeds = episode_seeds(worlds, seed, "worlds")

    @property
    def _worlds(self) -> list[Instance]:
        if not self._playing:
            self.reset()
        return self._pool[: self._playing]

    def reset(self, seeds: Tensor | None = None, *, restart: bool = True) -> dict[str, View]:
        seeds = torch.as_tensor(self._seeds if seeds is None else seeds)
        with blamed_on(self.source.name, "failed to start"):
            while len(self._pool) < len(seeds):
                self._pool.append(Instance(self._construct(), self.roster, self.options.step_limit))
            self._playing, self._restart = len(seeds), restart
            for world, seed in zip(self._worlds, seeds.tolist(), strict=True):
                world.reset(seed)
        return self.views()

    def step(self, actions: Mapping[str, Tensor]) -> Step:
        orders = zip(self._worlds, self._rows(actions), strict=True)
        with blamed_on(self.source.name, "failed in an episode"):
            results = [world.step(rows) for world, rows in orders]
            for world in self._worlds:
                if world.over and self._restart:
                    world.reset(int(next_seeds(torch.tensor([world.seed]))))
        views = reached = self._views([result.reached for result in results])
        if any(
            w.now is not result.reached for w, result in zip(self._worlds, results, strict=True)
        ):
            views = self.views()
        rewards = torch.tensor([result.rewards for result in results])
        check_finite(rewards, self.source.name, "a reward")
        successes = [result.success for result in results]
        reported = any(success is not None for success in successes)
        return Step(
            rewards={
                team: self.options.shared_out(rewards[:, members])
                for team, members in self.roster.members.items()
            },
            terminated=torch.tensor([result.terminated for result in results]),
            truncated=torch.tensor([result.truncated for result in results]),
            reached=reached,
            views=views,
            metrics={"success": torch.tensor([s or 0.0 for s in successes])} if reported else {},
        )

    def views(self) -> dict[str, View]:
        return self._views([world.now for world in self._worlds])

    def behaviour(self, team: str) -> Tensor:
        """The team's last observation, averaged over its agents."""
        return self.views()[team].observation.mean(1)

    def render(self) -> Row | None:
        """The first world as `[height, width, 3]` bytes, if it was made with `Task.filmed()`."""
        if self._arguments.get("render_mode") != "rgb_array":
            return None
        with blamed_on(self.source.name, "failed to draw"):
            frame = self._worlds[0].env.render()
        return frame if isinstance(frame, np.ndarray) else None

    def close(self) -> None:
        """Close every instance. One that fails to close has still done its work."""
        while self._open:
            with contextlib.suppress(Exception):
                self._open.pop().close()

    def state_dict(self) -> dict[str, Any]:
        return {
            "seeds": torch.tensor([world.seed for world in self._worlds]),
            "steps": torch.tensor([len(world.history) for world in self._worlds]),
            "actions": torch.tensor(np.array([row for w in self._worlds for row in w.history])),
        }

    def load_state_dict(self, state: dict[str, Any]) -> dict[str, View]:
        """Replays the episodes, which is exact if the environment draws only from its seed."""
        self.reset(state["seeds"])
        histories = state["actions"].split(state["steps"].tolist())
        for world, history in zip(self._worlds, histories, strict=True):
            for rows in history.numpy():
                world.step(rows)
            if world.over:
                world.reset(world.seed)
        return self.views()

    def _construct(self) -> Any:
        self._open.append(self.source.construct(**self._arguments))
        if self.rotates_seats:
            self._open[-1].rotate_seats()
        return self._open[-1]

    def _rows(self, actions: Mapping[str, Tensor]) -> Row:
        """`[world, agent, width]`, as an Instance takes them."""
        width = max(1, *(size for spec in self.teams.values() for size in spec.commands))
        rows = np.zeros((len(self._worlds), len(self.roster.agents), width), np.float32)
        for team, action in checked_actions(actions, self.teams, len(rows)).items():
            rows[:, self.roster.members[team], : action.shape[-1]] = action.numpy()
        return rows

    def _views(self, worlds: Sequence[Snapshot]) -> dict[str, View]:
        seed = torch.tensor([world.seed for world in worlds])
        step = torch.tensor([world.step for world in worlds])
        everyone = torch.from_numpy(np.array([world.alive for world in worlds]))
        state = torch.from_numpy(np.array([world.state for world in worlds]))
        if self.roster.state.fault and not self.is_on_trial:
            say_once(
                f"{self.source.name}: {self.roster.state.fault}. Wherever it fails, the joined "
                "observations stand in, cut to its size. scenario.global_state=observations "
                "would use them throughout."
            )
        views = {}
        for team, members in self.roster.members.items():
            (observation, legal), alive = self._gather(team, worlds), everyone[:, members]
            check_finite(observation, self.source.name, "an observation")
            neighbours = heard(alive, self.radio)
            views[team] = View(observation, state, alive, legal, neighbours, seed, step)
        return views

    def _gather(self, team: str, worlds: Sequence[Snapshot]) -> tuple[Tensor, Tensor]:
        """A team's observations and legal choices, padded to its widest."""
        spec, roster = self.teams[team], self.roster
        observation = np.zeros((len(worlds), spec.agents, spec.observation_size), np.float32)
        legal = spec.legal.repeat(len(worlds), 1, 1).numpy()
        for slot, index in enumerate(roster.members[team]):
            rows = [world.observations[index] for world in worlds]
            observation[:, slot, : len(rows[0])] = rows
            for w, mask in enumerate(world.masks[index] for world in worlds):
                if mask is not None and spec.choices[slot]:
                    legal[w, slot, : spec.choices[slot]] = roster.actions[index].legal(mask)
        return torch.from_numpy(observation), torch.from_numpy(legal)
