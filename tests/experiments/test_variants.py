"""The variants in examples/variants, run as a user would run them."""

from pathlib import Path

import pytest
import torch

from swarm import Noise
from swarm.agents import load_policy
from swarm.experiments import evaluate, resume, train
from swarm.experiments.runs.folder import Run
from swarm.scenarios import make

ROOT = Path(__file__).parents[2]
FILES = sorted((ROOT / "examples/variants").glob("*.py"))
SOFTPLUS, THRIFTY = f"{FILES[0]}:SoftplusQMIX", f"{FILES[1]}:ThriftyMAPPO"


def trained(scenario, learner, steps, seed=0, **options):
    options = {f"learner.{name}": value for name, value in options.items()} | {"episodes": 2}
    return train(scenario, learner, steps=steps, seed=seed, options=options, progress=False)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_it_is_short_and_the_manual_shows_it(file):
    assert len(file.read_text().splitlines()) < 30
    assert file.read_text() in (ROOT / "docs/variants.md").read_text("utf-8")


@pytest.mark.parametrize(("learner", "earns"), [(SOFTPLUS, 8), ("vdn", 7)], ids=["own", "vdn"])
def test_the_softplus_mixer_finds_what_a_sum_cannot(learner, earns):
    options = {"epsilon": 1, "td_lambda": 0, "scale_rewards": False, "gamma": 0.99, "lr": 0.01}
    options |= {"rollout_length": 2, "lr_half_life": 10_000, "hidden": 32}
    runs = [trained("two_step", learner, 15_000, seed, **options) for seed in range(3)]
    assert [evaluate(run, episodes=2)["return"] for run in runs] == [earns] * 3


def test_a_mixer_of_ones_own_repeats_and_resumes_and_leaves_torchs_generator_alone():
    before = torch.get_rng_state()
    whole, cut = (trained("spread", SOFTPLUS, steps, worlds=8) for steps in (256, 128))
    resume(cut, steps=256, progress=False)
    assert torch.equal(load_policy(cut).weights, load_policy(whole).weights)
    assert torch.equal(torch.get_rng_state(), before)


def test_the_effort_term_is_logged_and_weakens_the_commands_of_a_team_that_still_learns():
    view = make("spread", 200).reset()["agents"]

    def effort(run):
        return load_policy(run).act(view, None, Noise(view.seed, view.step))[0].square().mean()

    stock = trained("spread", "mappo", 120_000)
    thrifty = trained("spread", THRIFTY, 120_000, effort_coef=0.3)
    assert effort(thrifty) < 0.7 * effort(stock)
    assert Run(thrifty).metrics()[-1]["learner"]["effort_loss"] > 0
    assert evaluate(thrifty)["score"] > 0.3


def test_without_its_term_the_variant_is_mappo():
    runs = trained("spread", "mappo", 1), trained("spread", THRIFTY, 1, effort_coef=0)
    torch.testing.assert_close(*(load_policy(run).weights for run in runs))
