"""The scenarios against single steps that record_trajectories.py stored."""

import copy
import json
import os
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from swarm.scenarios import make

HERE = Path(__file__).parent
RECORDER = runpy.run_path(str(HERE / "record_trajectories.py"))


def nested(flat):
    tree = {}
    for path, tensor in flat.items():
        *folders, name = path.split("/")
        branch = tree
        for folder in folders:
            branch = branch.setdefault(folder, {})
        branch[name] = tensor
    return tree


@pytest.fixture(scope="module")
def recorded():
    with np.load(os.environ.get("TRAJECTORIES", HERE / "trajectories.npz")) as arrays:
        return nested({path: torch.from_numpy(array) for path, array in arrays.items()})


def assert_as_recorded(found, expected):
    found = RECORDER["flat"](found)
    for path, tensor in RECORDER["flat"](expected).items():
        torch.testing.assert_close(
            found[path].to(tensor.dtype),
            tensor,
            rtol=1e-4,
            atol=2e-4,
            msg=lambda m, p=path: f"{p}: {m}",
        )


def has_a_tie(positions):
    """A robot that touches two teammates may take either for the nearest."""
    gaps = torch.cdist(positions, positions).sort().values
    return (
        (gaps[..., 2:3] - gaps[..., 1:2] < 1e-6).any(-1) if gaps.shape[-1] > 2 else gaps[..., 0] < 0
    )


@pytest.mark.parametrize(("name", "options"), RECORDER["TASKS"], ids=str)
def test_steps_starts_and_scripts_are_as_recorded(recorded, name, options):
    steps, env = recorded[json.dumps([name, options])], make(name, **options)
    views = env.load_state_dict({"extras": {}} | steps["before"])
    for team, decided in RECORDER["decisions"](env, views).items():
        alive = views[team].alive[..., None]
        expected = {policy: action * alive for policy, action in steps["decided"][team].items()}
        assert_as_recorded({policy: action * alive for policy, action in decided.items()}, expected)
    step = env.step(steps["actions"])
    assert step.metrics.keys() == steps["after"]["metrics"].keys()
    found, expected = RECORDER["results"](env, step), copy.deepcopy(steps["after"])
    for side, views in (("reached", step.reached), ("next", step.views)):
        for team, view in views.items():
            open_question = has_a_tie(view.world.position(team))
            if name == "predator_prey" and side == "reached":  # no prey is left to have a heading
                open_question |= step.terminated[:, None]
            for results in (found, expected):
                results[side]["observation"][team].masked_fill_(open_question[..., None], 0)
    assert_as_recorded(found, expected)
