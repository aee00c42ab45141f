"""The Env that runs a PettingZoo or Gymnasium environment: an instance for each world."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from swarm.bridges.closing import close_later
from swarm.bridges.instance import Instance, Layout, Snapshot, reset
from swarm.bridges.sources import STEP_LIMIT, Source, blamed_on
from swarm.bridges.spaces import Row
from swarm.core.env import Step, View, teammates
from swarm.core.errors import UsageError
from swarm.core.noise import episode_seeds, next_seeds
from swarm.core.options import count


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
    ) -> None:
        self.source, self.radio, self._options = source, radio, source.values(options)
        teams = self._options.pop("teams", None)
        self._step_limit = count(self._options.pop("step_limit", STEP_LIMIT), "scenario.step_limit")
        if self._step_limit < 1:
            raise UsageError(f"scenario.step_limit must be at least 1, not {self._step_limit}")
        if self._options.get("render_mode") == "human":
            raise UsageError("render_mode=human would open a window per world; use `swarm watch`")
        self._open: list[Any] = []
        close_later(self.close)
        with blamed_on(source.name, "failed to start"):
            first = self._construct()
            reset(first, seed=0)
            self._layout = Layout(first, teams)
        self.teams = self._layout.teams
        self.dt = 1 / (getattr(first, "metadata", {}).get("render_fps") or 30)
        self._pool = [Instance(first, self._layout, self._step_limit)]
        self._seeds = episode_seeds(worlds, seed, "worlds")
        self.reset()

    def reset(self, seeds: Tensor | None = None, *, restart: bool = True) -> dict[str, View]:
        seeds = torch.as_tensor(self._seeds if seeds is None else seeds)
        with blamed_on(self.source.name, "failed to start"):
            while len(self._pool) < len(seeds):
                self._pool.append(Instance(self._construct(), self._layout, self._step_limit))
            self._worlds, self._restart = self._pool[: len(seeds)], restart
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
        rewards = self._finite(torch.tensor([result.rewards for result in results]), "a reward")
        successes = [result.success for result in results]
        reported = any(success is not None for success in successes)
        return Step(
            rewards={team: rewards[:, members] for team, members in self._layout.members.items()},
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
        if self._options.get("render_mode") != "rgb_array":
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
        self._open.append(self.source.construct(**self._options))
        return self._open[-1]

    def _rows(self, actions: Mapping[str, Tensor]) -> Row:
        """`[world, agent, width]`, as an Instance takes them."""
        if actions.keys() != self.teams.keys():
            raise UsageError(f"step needs actions for {list(self.teams)}, not {list(actions)}")
        width = max(1, *(size for spec in self.teams.values() for size in spec.commands))
        rows = np.zeros((len(self._worlds), len(self._layout.agents), width), np.float32)
        for team, spec in self.teams.items():
            action, size = torch.as_tensor(actions[team]).detach().cpu(), max(spec.commands)
            shape = (len(rows), spec.agents, size) if size else (len(rows), spec.agents)
            if action.shape != shape or action.is_floating_point() != bool(size):
                raise UsageError(
                    f"{team} takes {'float commands' if size else 'integer choices'} of shape "
                    f"{shape}, not {action.dtype} {tuple(action.shape)}"
                )
            action = action.nan_to_num().clamp(-1, 1) if size else action[..., None]
            rows[:, self._layout.members[team], : action.shape[-1]] = action.numpy()
        return rows

    def _views(self, worlds: Sequence[Snapshot]) -> dict[str, View]:
        seed = torch.tensor([world.seed for world in worlds])
        step = torch.tensor([world.step for world in worlds])
        everyone = torch.tensor([world.alive for world in worlds])
        teams = {team: self._gather(team, worlds) for team in self.teams}
        state = self._finite(torch.from_numpy(np.stack([w.state for w in worlds])), "a state")
        views = {}
        for team, (observation, legal) in teams.items():
            alive = everyone[:, self._layout.members[team]]
            neighbours = teammates(alive) if self.radio else seed.new_empty(*alive.shape, 0)
            views[team] = View(observation, state, alive, legal, neighbours, seed, step)
        return views

    def _gather(self, team: str, worlds: Sequence[Snapshot]) -> tuple[Tensor, Tensor]:
        """A team's observations and legal choices, padded to its widest."""
        spec, layout = self.teams[team], self._layout
        observation = np.zeros((len(worlds), spec.agents, spec.observation_size), np.float32)
        legal = spec.legal.repeat(len(worlds), 1, 1).numpy()
        for slot, index in enumerate(layout.members[team]):
            rows = [world.observations[index] for world in worlds]
            observation[:, slot, : len(rows[0])] = rows
            for w, mask in enumerate(world.masks[index] for world in worlds):
                if mask is not None and spec.choices[slot]:
                    legal[w, slot, : spec.choices[slot]] = layout.actions[index].legal(mask)
        checked = self._finite(torch.from_numpy(observation), "an observation")
        return checked, torch.from_numpy(legal)

    def _finite(self, values: Tensor, what: str) -> Tensor:
        if not values.isfinite().all():
            raise UsageError(f"{self.source.name} gave {what} that holds NaN or infinity")
        return values
