import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from swarm import UsageError
from swarm.agents import load_policy
from swarm.experiments import resume, train
from swarm.experiments.runs.folder import CHECKPOINT, Run
from swarm.io.storage import load_tree
from swarm.learners.catalog import LEARNERS
from swarm.rules.scenario import _Same
from swarm.scenarios.robots import predator_prey

SHORT = {"scenario.horizon": 10, "episodes": 2}


def brief(learner, steps, out, options=None, **settings):
    options = SHORT | (options or {})
    return train(
        "predator_prey", learner, steps=steps, out=out, options=options, progress=False, **settings
    )


def command(*arguments):
    return [sys.executable, "-m", "swarm.experiments.cli", *map(str, arguments)]


def brief_command(learner, steps, out):
    sets = [f"--set={key}={value}" for key, value in SHORT.items()]
    return command("train", "predator_prey", learner, "--steps", steps, "--out", out, *sets)


def files(run):
    return {path: path.read_bytes() for path in Path(run).rglob("*") if path.is_file()}


def same_policies(first, second):
    first, second = Run(Path(first)).policies(), Run(Path(second)).policies()
    assert first
    return all(
        torch.equal(first[team].weights, second[team].weights)
        and torch.equal(first[team].normaliser.moments, second[team].normaliser.moments)
        for team in first
    )


def checkpoint(run):
    return load_tree(Path(run, CHECKPOINT), "checkpoint")


def wait_for(path):
    while not Path(path).exists():
        time.sleep(0.01)


def test_two_processes_with_one_seed_agree_and_another_seed_differs():
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    subprocess.run(brief_command("idqn", 5000, "there"), check=True, env=environment)
    assert same_policies(brief("idqn", 5000, "here"), "there")
    assert not same_policies(brief("idqn", 5000, "other", seed=1), "there")


@pytest.mark.parametrize("learner", ["idqn", "openai-es", "cma-es"])
def test_global_generators_are_untouched(learner):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = states()
    brief(learner, 3000, "run")
    assert states() == before


def test_two_learning_teams_resume_exactly_in_a_moved_folder():
    opponents = {"prey": "openai-es"}
    whole = brief("idqn", 16_000, "whole", opponents=opponents)
    shutil.move(brief("idqn", 7000, "part", opponents=opponents), "déplacé ici")
    assert not same_policies("déplacé ici", whole)
    assert same_policies(resume("déplacé ici", steps="16k", progress=False), whole)
    assert Run(whole).policies().keys() == {"predators", "prey"}
    assert load_policy(whole).network.spec.name == "predators"


def test_a_run_outlives_the_runs_that_it_borrowed_from():
    brief("idqn", 1, "start")
    brief("idqn", 1, "prey", team="prey")
    borrowing = {"init": "start", "opponents": {"prey": "prey"}}
    whole = brief("openai-es", 8000, "whole", **borrowing)
    part = brief("openai-es", 1, "part", **borrowing)
    shutil.rmtree("start")
    shutil.rmtree("prey")
    assert same_policies(resume(part, steps=8000, progress=False), whole)


def test_the_opponent_is_the_one_that_was_named():
    scripted = brief("openai-es", 1, "scripted")
    assert same_policies(scripted, brief("openai-es", 1, "named", opponents={"Prey": "Scripted"}))
    assert not same_policies(scripted, brief("openai-es", 1, "other", opponents={"prey": "random"}))


def test_starting_from_another_network_is_refused_with_both_shapes():
    brief("idqn", 1, "start", {"learner.hidden": "24"})
    with pytest.raises(UsageError, match=r"hidden=\(24,\).*hidden=\(8, 8\)"):
        brief("cma-es", 1, "run", {"learner.hidden": "8,8"}, init="start")
    with pytest.raises(UsageError, match=r"13 inputs.*19 inputs"):
        brief("cma-es", 1, "run", {"scenario.obstacles": 2}, init="start")
    assert not Path("run").exists()


def test_nothing_is_overwritten():
    before = files(brief("openai-es", 1, "run"))
    with pytest.raises(UsageError, match="run holds a run already"):
        brief("idqn", 1, "run")
    with pytest.raises(UsageError, match="not an empty folder"):
        brief("idqn", 1, "run/policies")
    with pytest.raises(UsageError, match="not an empty folder"):
        brief("idqn", 1, "run/metrics.jsonl")
    assert files("run") == before
    assert brief("openai-es", 1, None) != brief("openai-es", 1, None)


def test_resuming_a_finished_run_or_to_a_smaller_total_changes_nothing():
    before = files(brief("openai-es", 3000, "run"))
    resume("run", progress=False)
    resume("run", steps=10, progress=False)
    assert files("run") == before


def test_a_live_run_has_one_writer():
    run = Run(brief("openai-es", 1, "run"))
    with run.locked(), pytest.raises(UsageError, match="another process is training in run"):
        resume("run", steps=5000)


def test_a_nan_stops_the_run_and_keeps_the_last_good_state(monkeypatch):
    monkeypatch.setattr(predator_prey, "DISTANCE_COST", float("nan"))
    monkeypatch.setattr("swarm.rules.scenario._Equal", _Same)  # or the old cost's code would serve
    with pytest.raises(UsageError, match="NaN"):
        brief("idqn", 50_000, "run")
    assert load_policy("run").weights.isfinite().all()
    (learner,) = checkpoint("run")["sides"]["predators"]["learner"]["members"]
    assert learner["weights"].isfinite().all()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first_and_gives_the_resume_command(number):
    process = subprocess.Popen(brief_command("idqn", "1G", "my run"), stderr=subprocess.PIPE)
    wait_for("my run/metrics.jsonl")
    time.sleep(0.3)
    process.send_signal(number)
    assert b"swarm resume 'my run'" in process.communicate()[1]
    assert process.returncode == 128 + number
    total = checkpoint("my run")["sides"]["predators"]["arena"]["steps"] + 2000
    assert same_policies(
        resume("my run", steps=total, progress=False), brief("idqn", total, "whole")
    )


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["idqn", "openai-es"])
def test_a_run_killed_at_random_moments_ends_as_an_uninterrupted_one(learner):
    # It saves after every improvement, so that many kills fall during a save.
    imports = "from swarm.experiments import cli; from swarm.experiments.training import train"
    python = [sys.executable, "-c", f"{imports}; train.SECONDS_BETWEEN_CHECKPOINTS = 0; cli.main()"]
    steps, moments = {"madrl": 150_000, "es": 2_000_000}[LEARNERS[learner].family], random.Random(0)
    arguments = brief_command(learner, steps, "run")[3:]
    for _ in range(20):
        Path("run/metrics.jsonl").unlink(missing_ok=True)
        process = subprocess.Popen(python + arguments)
        wait_for("run/metrics.jsonl")
        time.sleep(moments.uniform(0, 0.2))
        process.kill()
        assert process.wait() == -signal.SIGKILL
        arguments = ["resume", "run"]
    assert same_policies(resume("run", progress=False), brief(learner, steps, "whole"))
