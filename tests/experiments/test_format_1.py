"""Runs that the first release stored, one for each layout of checkpoint. Never make them anew."""

import shutil
from pathlib import Path

import pytest
import torch

from swarm.agents import load_policy
from swarm.experiments import resume
from swarm.experiments.evaluation import Judge
from swarm.experiments.lineup import line_up
from swarm.experiments.plan import make_plan
from swarm.experiments.runs import Run
from swarm.experiments.trainer import Trainer
from swarm.noise import episode_seeds

STORED = sorted((Path(__file__).parent / "format_1").iterdir())


@pytest.fixture(params=STORED, ids=lambda path: path.name)
def run(request, tmp_path):
    return Run(shutil.copytree(request.param, tmp_path / "é, a copy"))


def test_its_policy_scores_what_its_curve_ends_with(run, swarm):
    lineup, seeds = line_up(run.path), episode_seeds(run.settings.episodes, "curve")
    found = Judge(lineup.task, lineup.team, seeds)(lineup.policy)
    assert found["return"] == pytest.approx(run.metrics()[-1]["return"], abs=1e-3)
    assert swarm("eval", run.path, "--episodes", 2)[0] == 0


def test_its_checkpoint_opens_whole(run):
    trainer = Trainer(make_plan(run.settings, run.borrowed()))
    run.restore(trainer.load_state_dict)
    assert trainer.steps == run.metrics()[-1]["steps"]
    torch.testing.assert_close(trainer.policies[0].weights, load_policy(run.path).weights)


def test_it_resumes(run):
    curve, weights = run.metrics(), load_policy(run.path).weights
    resume(run.path, steps=2 * curve[-1]["steps"], progress=False)
    assert run.metrics()[: len(curve)] == curve
    assert run.metrics()[-1]["steps"] >= 2 * curve[-1]["steps"]
    assert not torch.equal(load_policy(run.path).weights, weights)
