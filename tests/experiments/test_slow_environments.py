"""Workers that step an outside environment, and the share of the budget that its curve may take."""

import os
from pathlib import Path

import pytest

from swarm import UsageError
from swarm.agents import load_policy
from swarm.experiments import resume, train
from swarm.experiments.runs.folder import Run
from swarm.experiments.training.scoring import STEP_COST

LOGGED = """
import os
from pathlib import Path

from mpe2 import simple_spread_v4


def parallel_env(fails_elsewhere=0):
    if fails_elsewhere and fails_elsewhere != os.getpid():
        raise RuntimeError("no licence")
    env = simple_spread_v4.parallel_env(max_cycles=7)
    log = Path(__file__).with_name(f"{os.getpid()}.log")
    log.write_text(log.read_text() + "+" if log.exists() else "+")
    env.close = lambda: log.write_text(log.read_text() + "-")
    return env
"""
SMALL = {"learner.worlds": 5, "learner.rollout_length": 4}


def test_workers_step_their_share_change_no_bit_and_close_their_instances():
    Path("logged.py").write_text(LOGGED)
    name = "pettingzoo:logged.py"
    alone = train(name, "qmix", steps=120, options=SMALL)
    run = resume(train(name, "qmix", steps=40, options=SMALL), steps=80, workers=2)
    assert load_policy(resume(run, steps=120)).weights.equal(load_policy(alone).weights)
    logs = [log.read_text() for log in Path().glob("*.log")]
    assert len(logs) == 2 and all(log.count("+") == log.count("-") > 2 for log in logs)


@pytest.mark.slow
def test_a_failure_in_a_worker_is_reported_as_any_other():
    Path("logged.py").write_text(LOGGED)
    options = SMALL | {"scenario.fails_elsewhere": os.getpid()}
    with pytest.raises(UsageError, match="failed to start: RuntimeError: no licence"):
        train("pettingzoo:logged.py", "ippo", steps=40, options=options, workers=2)


@pytest.mark.parametrize("episodes", [None, 16])
def test_the_curve_keeps_to_its_share_unless_its_episodes_are_given(episodes):
    options = {"learner.worlds": 16, "scenario.max_episode_steps": 20, "episodes": episodes}
    run = train("gym:MountainCar-v0", "ippo", steps=5120, options=options, progress=False)
    curve = Run(run).metrics()
    assert (curve[0]["steps"], curve[-1]["steps"]) == (0, 5120) and len(curve) > 4
    cost = STEP_COST * 20 * sum(point["episodes"] for point in curve)
    if episodes:
        assert len(curve) == 21 and cost > 5120
    else:
        assert 0.2 < cost / 5120 <= 0.25
