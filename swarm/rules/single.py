"""One episode at a time, in numpy arrays, for callers such as PettingZoo."""

import numpy as np
import torch
from torch import Tensor

from swarm.backend.kernel import Array
from swarm.backend.linking import prepare
from swarm.core.env import View
from swarm.rules.simulation import FusedSimulation
from swarm.rules.stepping import take_step
from swarm.simulation.simulation import Simulation

# Each team's rewards, `terminated`, `truncated`, and the metrics.
Result = tuple[dict[str, list[float]], bool, bool, dict[str, float]]


def single_episode(simulation: Simulation, continuous: bool) -> "SingleEpisode":
    kind = _InPlace if isinstance(simulation, FusedSimulation) else SingleEpisode
    return kind(simulation, continuous)


class SingleEpisode:
    """The dicts are by team, `[agent, ...]`. A caller fills `actions` before each step."""

    def __init__(self, simulation: Simulation, continuous: bool) -> None:
        self.simulation, self.continuous = simulation, continuous
        self.actions: dict[str, Array] = {
            team: np.zeros((spec.agents, max(spec.commands)), np.float32)
            if continuous
            else np.zeros(spec.agents, np.int64)
            for team, spec in simulation.teams.items()
        }
        self._show(simulation.views())

    def reset(self, seed: Tensor) -> None:
        self._show(self.simulation.reset(seed, restart=False))

    @torch.inference_mode()  # with one world, torch's bookkeeping is much of the cost
    def step(self) -> Result:
        step = self.simulation.step(
            {team: torch.tensor(row[None]) for team, row in self.actions.items()}
        )
        self._show(step.reached)
        rewards = {team: paid[0].tolist() for team, paid in step.rewards.items()}
        metrics = {name: float(value) for name, value in step.metrics.items()}
        return rewards, bool(step.terminated), bool(step.truncated), metrics

    def views(self) -> dict[str, View]:
        return self._views

    def _show(self, views: dict[str, View]) -> None:
        self._views = views
        self.observations = {team: view.observation.numpy()[0] for team, view in views.items()}
        self.alive = {team: view.alive.numpy()[0] for team, view in views.items()}


class _InPlace(SingleEpisode):
    """Every step is the same launch on the same memory, so that Python has nothing to prepare."""

    simulation: FusedSimulation

    def reset(self, seed: Tensor) -> None:
        super().reset(seed)
        simulation, teams = self.simulation, list(self.actions)
        self._program, self._snapshot = simulation.program, simulation.snapshot
        flat = torch.zeros(sum(rows.size for rows in self.actions.values()))
        job = simulation.step_job(self._snapshot, flat, [not self.continuous] * len(teams))
        self._job = job = job._replace(after=job.after._replace(states=job.before))
        self._launch = prepare(take_step, job, [self._program.scratch])

        def by_team(flat: Tensor, like: dict[str, Array]) -> dict[str, Array]:
            ends = np.cumsum([rows.size for rows in like.values()])
            parts = zip(like.items(), np.split(flat.numpy(), ends[:-1]), strict=True)
            return {team: part.reshape(rows.shape) for (team, rows), part in parts}

        self.actions, self._rewards = by_team(flat, self.actions), by_team(job.rewards, self.alive)
        self._seen = (
            by_team(job.after.observations, self.observations),
            by_team(job.after.alive, self.alive),
        )
        self._fault, self._ends, self._metrics = (
            each.numpy().ravel() for each in (job.fault, job.ends, job.metrics)
        )

    def step(self) -> Result:
        self._launch(1)
        if self._fault[0]:
            fault, self._fault[0] = self._job.fault.clone(), 0
            self._program.raise_fault(fault)
        (self.observations, self.alive), self._views = self._seen, {}
        terminated, truncated = self._ends.tolist()
        metrics = dict(zip(self._program.metrics, self._metrics.tolist(), strict=True))
        return (
            {team: paid.tolist() for team, paid in self._rewards.items()},
            terminated,
            truncated,
            metrics,
        )

    def views(self) -> dict[str, View]:
        if not self._views:
            self.simulation.snapshot = self._snapshot.copy()
            self._views = self.simulation.views()
        return self._views
