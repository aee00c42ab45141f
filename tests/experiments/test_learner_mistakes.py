"""Mistakes in a user's learner are named with their line, by `swarm check` and `swarm train`."""

import shutil
from pathlib import Path

import pytest

from swarm.agents import load_policy
from swarm.io import storage

NAME = "my_learner.py:MyLearner"
FEW = ["--set", "learner.population=4", "--set", "learner.episodes=1"]
SAVED = 'saved = ("policy", "generation")'
REPORT = 'return {"fitness": fitness.mean().item()}'
MOVE = "self.policy.with_weights(candidates[best].mean(0))"


@pytest.fixture
def edit(swarm):
    swarm("new", "learner", "my_learner")
    file = Path("my_learner.py")

    def edit(old, new):
        assert file.read_text().count(old) == 1
        file.write_text(file.read_text().replace(old, new))

    return edit


def test_the_template_and_stock_learners_pass(swarm, edit):
    assert swarm("check", NAME, *FEW)[1].endswith(f"{NAME} passed on spread.\n")
    assert swarm("check", "two_step", "qmix")[1].endswith("qmix passed on two_step.\n")


@pytest.mark.parametrize(
    "command", [["check"], ["train", "--steps", "1", "spread"]], ids=["check", "train"]
)
@pytest.mark.parametrize(
    ("old", "new", "cause", "line"),
    [
        (REPORT, "pass", "Search.improve returns None, not a dict", "def improve"),
        (REPORT, 'return {"fitness": fitness}', "'fitness' as a Tensor, not as one", "def improve"),
        ("return Search(self, policy)", "Search(self, policy)", "build returns None", "def build"),
        ("return Search(self, policy)", "return Search", "the class Search", "def build"),
        ("Search(Stateful)", "Search", "without `state_dict`; a subclass of Stateful", "def build"),
        ("def improve", "def update", "a learner without `improve`", "def build"),
        (SAVED, 'saved = ("policy")', 'needs a comma: saved = ("policy",)', "class Search"),
        (MOVE, "candidates[best].mean(0)", "`policy` as a Tensor", "def improve"),
        ("candidates[best].mean(0)", "candidates[best]", "not torch.float32 [", "def improve"),
        ("[best].mean(0)", "[best].mean(0).double()", "as torch.float64", "def improve"),
        ("[best].mean(0)", "[best].mean(1)", "weights must be a tensor [", "[best].mean(1)"),
        ("[best].mean(0)", "[best].mean(0).numpy()", "not ndarray", ".numpy()"),
        ("policy, candidates, seeds", "policy, candidates.T, seeds", "not [", "arena.play"),
        ("len(weights), gen", "3, gen", "RuntimeError: The size of tensor", "candidates = "),
        ("options.sigma", "options.sgima", "no attribute 'sgima'", "options.sgima"),
        ("import torch", "import troch", "No module named 'troch'", "import troch"),
        ("+= 1", "+= ", "SyntaxError", "self.generation += "),
    ],
)
def test_a_mistake_is_named_with_its_line(swarm, edit, command, old, new, cause, line):
    edit(old, new)
    status, _, error = swarm(*command, NAME, *FEW)
    lines = Path("my_learner.py").read_text().splitlines()
    number = next(index for index, text in enumerate(lines, 1) if line in text)
    assert status == 2 and cause in error and f"my_learner.py:{number}" in error


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (SAVED, 'saved = ("policy", "genertaion")', "names 'genertaion', which __init__"),
        (SAVED, 'saved = ("policy", "options")', "not a MyLearner"),
        (SAVED, 'saved = ("policy",)', "changes 'generation', which `saved` does not name"),
        (", generator=rng", "", "does not repeat itself"),
    ],
)
def test_the_check_finds_what_would_spoil_a_resume(swarm, edit, old, new, cause):
    edit(old, new)
    status, _, error = swarm("check", NAME, *FEW)
    assert status == 2 and cause in error


def test_the_traceback_is_there_on_request(swarm, edit, monkeypatch):
    edit("options.sigma", "options.sgima")
    monkeypatch.setenv("SWARM_TRACEBACK", "1")
    with pytest.raises(AttributeError):
        swarm("check", NAME)


@pytest.mark.parametrize("stored_format", [1, 2])
def test_a_policy_that_is_not_saved_survives_a_resume(swarm, edit, monkeypatch, stored_format):
    edit(SAVED, 'saved = ("generation",)')
    train = ["train", "spread", NAME, *FEW, "--set", "episodes=2"]
    swarm(*train, "--steps", 200, "--out", "run")
    shutil.copytree("run", "copy")
    if stored_format == 1:
        state = storage.load_tree(Path("run/checkpoint.safetensors"), "checkpoint")
        league = state["sides"]["agents"]["learner"]
        league["famous"], _ = league.pop("hall_of_fame"), league.pop("policies")
        with monkeypatch.context() as patch:
            patch.setattr(storage, "FORMAT", 1)
            storage.save_tree(Path("run/checkpoint.safetensors"), "checkpoint", state)
    assert swarm("resume", "run")[0] == 0
    assert load_policy("run").weights.equal(load_policy("copy").weights)
    swarm("resume", "run", "--steps", 400)
    swarm(*train, "--steps", 400, "--out", "whole")
    assert load_policy("run").weights.equal(load_policy("whole").weights)


def test_a_derived_policy_that_is_not_saved_is_not_overwritten(swarm, edit):
    edit(SAVED, 'saved = ("generation",)\n    policy = property(lambda self: self.best)')
    edit("self.options, self.policy, self", "self.options, self.best, self")
    edit("self.policy = self.policy", "self.best = self.policy")
    swarm("train", "spread", NAME, *FEW, "--steps", 200, "--out", "run")
    trained = load_policy("run").weights
    status, _, error = swarm("resume", "run")
    assert status == 2 and "Search does not save what its policy is made from" in error
    assert load_policy("run").weights.equal(trained)
