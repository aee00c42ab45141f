"""Writes trajectories.npz, to which test_trajectories.py holds the scenarios.

The stored file is from commit b8cfbc3, whose scenarios were batched tensor code. Record it again
only where a task is meant to change:

    python tests/scenarios/record_trajectories.py [FILE [MOMENTS]]
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch

from swarm import Noise
from swarm.scenarios import make
from swarm.scenarios.catalog import named_policies

VARIED = {"sensor_noise": 0.1, "mass_spread": 0.2, "motor_spread": 0.1, "failures": 0.3}
TASKS = [
    ("predator_prey", {}),
    ("predator_prey", {"prey": 2, "obstacles": 3, "reward": "sparse"}),
    ("predator_prey", {"evasion": "chen-gao", "inputs": "chen-gao", "reward": "chen-gao"}),
    ("predator_prey", VARIED),
    ("aggregation", {}),
    ("aggregation", {"inputs": "line-of-sight", "robots": 6, "arena": 0.8}),
    ("foraging", {}),
    ("foraging", {"food": 2, "heavy": 2, "poison": 2}),
    ("foraging", {"food": 2, "respawn": True}),
    ("foraging", {"food": 2, "heavy": 1, "poison": 1, "inputs": "local"}),
    ("transport", {}),
    ("transport", {"shape": "triangle", "obstacles": 2}),
    ("transport", {"shape": "disc", "scouts": 1}),
    ("transport", {"scouts": 2, "obstacles": 1, "inputs": "local"}),
    ("path_formation", {"robots": 8}),
    ("path_formation", {"robots": 6, "inputs": "local"}),
    ("combat", {}),
    ("combat", {"defenders": 1, "attackers": 3}),
    ("trap", {}),
    ("spread", {}),
    ("speaker_listener", {}),
    ("tag", {}),
    ("tag", {"agents": 2, "obstacles": 0}),
]
WORLDS = 8


def flat(tree, path=""):
    if not isinstance(tree, dict):
        return {path: tree}
    parts = (flat(part, f"{path}/{key}" if path else key) for key, part in tree.items())
    return {name: tensor for part in parts for name, tensor in part.items()}


def decisions(env, views):
    """What each named policy of each team does."""
    return {
        team: {
            name: policy.act(view, None, Noise(view.seed, view.step, team))[0]
            for name, policy in named_policies(env, team).items()
        }
        for team, view in views.items()
    }


def seen(views):
    """A dead agent's observation means nothing."""
    observations = {t: view.observation * view.alive[..., None] for t, view in views.items()}
    return {"observation": observations, "state": next(iter(views.values())).state}


def results(env, step):
    return {
        "rewards": step.rewards,
        "terminated": step.terminated,
        "truncated": step.truncated,
        "metrics": step.metrics,
        "reached": seen(step.reached),
        "next": seen(step.views),
        "world": env.state_dict(),
    }


def record(name, options, moments):
    """Single steps of scripted play: at starts and ends, where most is paid, and in between."""
    env, rows = make(name, WORLDS, **options), []
    views = env.reset()
    for time in range(env.scenario.horizon + 1):
        before, decided = env.state_dict(), decisions(env, views)
        player = "scripted" if time % 5 else "random"
        actions = {team: decided[team][player] for team in views}
        step = env.step(actions)
        row = {"before": before, "decided": decided, "actions": actions}
        rows.append(flat(row | {"after": results(env, step)}))
        views = step.views
    steps = {key: torch.cat([row[key] for row in rows]) for key in rows[0]}
    paid = steps[f"after/rewards/{next(iter(views))}"].abs().amax(1)
    ends = (steps["after/terminated"] | steps["after/truncated"]).nonzero()[:, 0]
    quarter = moments // 4
    between = torch.linspace(0, len(paid) - 1, 2 * quarter).long()
    chosen = torch.cat([between, ends[:quarter], paid.topk(quarter).indices])
    return {key: values[chosen].numpy() for key, values in steps.items()}


if __name__ == "__main__":
    file = sys.argv[1] if sys.argv[1:] else Path(__file__).with_name("trajectories.npz")
    moments = int(sys.argv[2]) if sys.argv[2:] else 12
    tasks = {json.dumps([name, options]): record(name, options, moments) for name, options in TASKS}
    np.savez_compressed(file, **flat(tasks))
