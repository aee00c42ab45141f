"""Reading a task: its shapes, and what a random team meets in it."""

from typing import Any

import torch
from torch import Tensor

from swarm.backend.threads import one_thread, working_time
from swarm.core.noise import episode_seeds
from swarm.experiments.evaluation.opponents import Players
from swarm.rollout.steps import Transition
from swarm.simulation.simulation import Simulation

LONGEST_PLAY, TIMED_PLAY = 1000, 50  # steps
DENSE, FEW_STATES = 0.5, 500


def probe(players: Players) -> dict[str, Any]:
    """Values for a Situation, and `density`: the share of the steps that paid anything."""
    match = players.match
    env, notes = match.env, _Notes()
    spec = env.teams[players.team]
    worlds = max(2, min(256, 4096 // spec.agents)) if isinstance(env, Simulation) else 16
    seeds = episode_seeds(worlds, "probe")
    with one_thread():
        played = match.play(players.policy, seeds, notes, LONGEST_PLAY)
        start = working_time()
        timed = match.play(players.policy, seeds, horizon=TIMED_PLAY)
        speed = int(timed.steps.sum()) / max(working_time() - start, 1e-3)
    density = notes.paid / notes.steps
    # The same charge for each step of episodes that all last as long tells a learner nothing.
    informative = len(played.returns.mean(1).unique()) > 1
    return {
        "agents": spec.agents,
        "roles": len(spec.role_names),
        "choices": max(spec.choices) * all(spec.choices),
        "commands": max(spec.commands) * all(spec.commands),
        "inputs": spec.observation_size,
        "few_states": notes.few_states,
        "horizon": env.scenario.horizon if isinstance(env, Simulation) else int(played.steps.max()),
        "rewards": "dense" if density >= DENSE and informative else "sparse",
        "shared_reward": notes.shared,
        "rivals": "fixed" if players.opponents else "none",
        "speed": speed,
        "density": density,
    }


class _Notes:
    """An Observer of the rewards, and of the observations until there are too many to list."""

    def __init__(self) -> None:
        self.steps, self.paid, self.shared = 0, 0, True
        self.sightings, self.distinct = 0, torch.empty(0)

    @property
    def few_states(self) -> bool:
        return len(self.distinct) <= min(FEW_STATES, self.sightings / 4)

    def see(self, transition: Transition, running: Tensor) -> None:
        reward, view = transition.reward[running], transition.view[running]
        self.steps += len(reward)
        self.paid += int(reward.any(1).sum())
        self.shared &= bool((reward == reward[:, :1])[view.alive.all(1)].all())
        if len(self.distinct) <= FEW_STATES:
            self.sightings += int(view.alive.sum())
            self.distinct = torch.cat([self.distinct, view.observation[view.alive]]).unique(dim=0)

    def result(self) -> None:
        """The notes are read in place."""
