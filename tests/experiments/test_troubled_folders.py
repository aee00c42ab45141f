"""Folders that cannot be used, move, or were left by a killed process; files that are in use."""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from swarm.agents import load_policy
from swarm.experiments.runs.folder import Run
from swarm.experiments.training.trainer import Trainer
from swarm.io import storage

FEW = ["--set", "learner.population=4", "--set", "episodes=2"]
TRAIN = ["train", "two_step", "ga", "--steps", 320, *FEW]
COMPARE = [
    "compare",
    "two_step",
    "--learners",
    "ga",
    "--seeds",
    1,
    "--steps",
    320,
    "--workers",
    1,
    *FEW,
]


@pytest.mark.parametrize(
    "command", [[*TRAIN, "--out"], [*COMPARE, "--out"], ["eval"], ["resume"], ["export"], ["watch"]]
)
def test_a_name_that_is_too_long_is_one_line(swarm, command):
    status, _, error = swarm(*command, "x" * 300)
    assert status == 2 and error.count("\n") == 1


def test_a_parent_that_cannot_be_read_is_one_line(swarm, monkeypatch):
    def stat(path, *, real=os.stat, **options):  # permissions would not hold for root
        if str(path).startswith("private"):
            raise PermissionError(13, "Permission denied", str(path))
        return real(path, **options)

    monkeypatch.setattr(os, "stat", stat)
    status, _, error = swarm("eval", "private/run")
    assert status == 2 and error.startswith("error: ") and "private/run" in error


@pytest.mark.parametrize("command", [TRAIN, COMPARE], ids=["train", "compare"])
def test_a_folder_that_is_renamed_stops_its_training_and_goes_on_in_its_new_place(
    swarm, monkeypatch, command
):
    def improve(trainer, real=Trainer.improve):
        if trainer.steps == 64:
            Path("old").rename("new")
        real(trainer)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "improve", improve)
        status, _, error = swarm(*command, "--out", "old")
    assert status == 2 and "was moved or removed" in error and not Path("old").exists()
    assert swarm(*(["resume"] if command is TRAIN else [*command, "--out"]), "new")[0] == 0


@pytest.mark.parametrize(
    ("command", "left"),
    [
        (TRAIN, [".config.toml.draft/config.toml"]),
        (TRAIN, ["borrowed/other.safetensors"]),
        (COMPARE, [".study.toml.draft/study.toml", "runs/"]),
    ],
)
def test_what_a_kill_during_the_first_write_leaves_blocks_nothing(swarm, command, left):
    for name in (".lock", *left):
        Path("out", name).parent.mkdir(parents=True, exist_ok=True)
        Path("out", name).mkdir() if name.endswith("/") else Path("out", name).touch()
    assert swarm(*command, "--out", "out")[0] == 0
    assert not Path("out", left[0]).exists()


def test_watching_a_run_that_crashed_before_its_first_policy_does_not_wait(swarm, monkeypatch):
    swarm(*TRAIN, "--out", "run")
    shutil.rmtree("run/policies")
    Path("run/.lock").touch()
    monkeypatch.setattr("time.sleep", lambda _: pytest.fail("it waited"))
    status, _, error = swarm("watch", "run", "--record", "a.gif")
    assert status == 2 and "holds no policy" in error


def test_watching_a_run_that_is_starting_says_that_it_waits(swarm, monkeypatch, caplog):
    swarm("train", "spread", "ga", "--steps", 1, *FEW, "--out", "run")
    Path("run/policies").rename("later")
    sources = "swarm.experiments.watching.sources"
    clock = type("Clock", (), {"sleep": lambda _: Path("later").rename("run/policies")})
    monkeypatch.setattr(f"{sources}.time", clock)
    with Run(Path("run")).locked():
        assert swarm("watch", "run", "--record", "a.gif", "--duration", 0.1)[0] == 0
    assert "Waiting for the first policy" in caplog.text


def test_long_episodes_show_their_progress_and_ctrl_c_ends_the_first_scoring():
    # A shell starts its background jobs with Ctrl-C ignored.
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    program += "from swarm.rollout import match; match.SECONDS_IN_SILENCE = 0.1\n"
    program += "from swarm.experiments.cli import main; raise SystemExit(main())"
    arguments = ["train", "spread", "ga", "--set", "scenario.horizon=1M"]
    with subprocess.Popen(
        [sys.executable, "-c", program, *arguments], stderr=subprocess.PIPE
    ) as process:
        assert any(b"Playing whole episodes: at step" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 128 + signal.SIGINT


def test_ctrl_c_is_acknowledged_before_the_update_ends(swarm, monkeypatch, caplog):
    def improve(trainer, real=Trainer.improve):
        signal.raise_signal(signal.SIGINT)
        assert "Press Ctrl-C again" in caplog.text
        real(trainer)

    monkeypatch.setattr(Trainer, "improve", improve)
    with caplog.at_level(logging.WARNING):
        assert swarm(*TRAIN)[0] == 128 + signal.SIGINT
    assert "Saved at step 32" in caplog.text


@pytest.mark.parametrize("refusals", [3, 30])
@pytest.mark.parametrize("name", ["metrics.jsonl", "players.safetensors"])
def test_a_file_that_a_reader_holds_open_as_on_windows_stops_no_training(
    swarm, monkeypatch, name, refusals
):
    swarm(*TRAIN, "--out", "whole")
    left = iter(range(refusals))

    def replace(draft, path, real=Path.replace):
        if path.name == name and path.exists() and next(left, None) is not None:
            raise PermissionError(13, "Access is denied")
        return real(draft, path)

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(storage, "PAUSES", (0,) * 4)
    assert swarm(*TRAIN, "--out", "run")[0] == 0
    assert next(left, None) is None and len(Run.open("run").metrics()) == 11
    assert load_policy("run").weights.equal(load_policy("whole").weights)


def test_accelerate_is_held_to_one_thread_before_torch_loads():
    program = "import os, sys, swarm.experiments.cli\n"
    program += "print(os.environ['VECLIB_MAXIMUM_THREADS'], {'torch', 'numpy'} & set(sys.modules))"
    environment = {k: v for k, v in os.environ.items() if k != "VECLIB_MAXIMUM_THREADS"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment) == b"1 set()\n"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda run: (run / "metrics.jsonl").unlink(),
        lambda run: (run / "metrics.jsonl").write_text(json.dumps(Run(run).metrics()[0]) + "\n"),
        lambda run: (run / "metrics.jsonl").write_text('{"te'),
        lambda run: (run / "result.json").write_text("{}"),
    ],
    ids=["no curve", "one line", "half a line", "empty result"],
)
def test_a_comparison_mends_a_run_whose_curve_or_result_is_damaged(swarm, spoil):
    swarm(*COMPARE, "--out", "out")
    curves = Path("out/curves.csv").read_bytes()
    spoil(Path("out/runs/two_step/ga/seed-0"))
    status, _, error = swarm(*COMPARE, "--out", "out")
    assert status == 0 and "finished already" not in error
    assert Path("out/curves.csv").read_bytes() == curves


def test_marl_eval_gets_the_metrics_that_all_scenarios_share(swarm, monkeypatch):
    monkeypatch.setattr("swarm.experiments.comparison.films.record_missing", lambda *_: None)
    swarm("compare", "spread,aggregation", *COMPARE[2:], "--out", "out")
    tasks = json.loads(Path("out/marl-eval.json").read_text())["swarm"]
    points = [point for task in tasks.values() for point in task["ga"]["seed_0"].values()]
    metrics = {frozenset(point) - {"step_count"} for point in points}
    assert len(points) == 2 * 22 and metrics == {frozenset(["return", "score", "success"])}
    assert "dispersion" in Path("out/results.csv").read_text()
