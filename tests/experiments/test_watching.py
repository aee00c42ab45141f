import os
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from swarm.experiments import resume, train
from swarm.experiments.cli import main
from swarm.experiments.evaluation.opponents import subjects
from swarm.experiments.runs.folder import Run
from swarm.experiments.watching.sources import open_source, told_apart
from swarm.viz.screen import Screen

SHORT = {"scenario.horizon": 5}


@pytest.fixture(autouse=True)
def no_display(monkeypatch, tmp_path):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("watching") / "run"
    return train("predator_prey", "openai-es", steps=1, options=SHORT, out=out, progress=False)


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "my run")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_run_is_recorded_from_its_folder_which_is_only_read(run):
    before = contents(run)
    assert main(["watch", str(run), "--record", "a.gif", "--size", "320X240"]) == 0
    with Image.open("a.gif") as film:
        assert film.size == (320, 240) and film.n_frames > 20
    assert contents(run) == before


def test_without_a_display_it_gives_a_command_that_records(capsys):
    assert main(["watch", "predator_prey", "--policy", "chase", "--set", "scenario.horizon=2"]) == 2
    message = capsys.readouterr().err
    assert "no display" in message
    assert main(shlex.split(message.split("instead: swarm ")[1])) == 0
    with Image.open("swarm.gif") as film:
        assert film.n_frames < 40  # so the option was kept


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("predator_pray", "predator_prey"),
        ("runs/missing", "no run folder"),
        ("predator_prey --policy chaise", "chase"),
        ("predator_prey --record a.avi", ".gif or .mp4"),
        ("predator_prey --record a.gif --play", "--play"),
        ("predator_prey --overlays trail", "trails"),
        ("predator_prey --size big", "800x600"),
        ("predator_prey --size 99999x600", "width"),
        ("predator_prey --speed 0", "speed"),
        ("predator_prey --duration nan", "duration"),
        ("two_step --record a.gif", "nothing to draw"),
    ],
)
def test_a_mistake_is_named(arguments, cause, capsys, tmp_path):
    assert main(["watch", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_comparison_shows_the_first_seed_of_each_variant(run, tmp_path):
    for variant in ("qmix", "cma-es"):
        for seed in (10, 2):
            shutil.copytree(run, tmp_path / f"study/runs/predator_prey/{variant}/seed-{seed}")
    found = subjects("study")
    assert [path.parts[-2:] for path in found] == [("cma-es", "seed-2"), ("qmix", "seed-2")]
    assert [open_source(path, None).label for path in found] == ["cma-es", "qmix"]
    assert subjects("study/runs/predator_prey") == found


def test_runs_of_one_learner_are_labelled_by_their_folders(run, trained):
    tiles = [open_source(run, None), open_source(trained, None), open_source(run, "chase")]
    assert [tile.label for tile in tiles] == ["openai-es", "openai-es", "chase"]
    assert [tile.label for tile in told_apart(tiles)] == ["my run", "run", "chase"]


def test_the_other_team_plays_against_a_run(run):
    tile = open_source(run, None, team="Prey")
    assert tile.match.team == "prey" and tile.label == "scripted vs openai-es"
    weights = Run(run).policies()["predators"].weights
    assert torch.equal(tile.match.opponents["predators"].weights, weights)


def test_a_run_in_progress_is_followed(run):
    assert open_source(run, None).newer is None
    total = 2 * Run(run).metrics()[-1]["steps"]
    config = run / "config.toml"
    config.write_text(config.read_text().replace("steps = 1\n", f"steps = {total}\n"))
    playback = Screen([open_source(run, None)], 0, ()).playbacks[0]
    first = playback.source
    playback.follow()
    assert playback.source is first and "50%" in first.note

    resume(run, progress=False)
    playback.follow()
    newest = playback.source
    assert len(newest.curve) > len(first.curve)
    assert torch.equal(newest.policy.weights, Run(run).policies()["predators"].weights)
    assert not torch.equal(newest.policy.weights, first.policy.weights)

    shutil.rmtree(run)
    playback.follow()
    assert playback.source is newest


def test_an_outside_environment_shows_its_own_frames():
    screen = Screen([open_source("gym:CartPole-v1", "random")], 0, ())
    first = screen.draw((640, 400)).pixels
    screen.advance(0.2)
    playback = screen.playbacks[0]
    assert playback.dt == 1 / 50 and playback.returns[-1] == playback.steps > 5
    assert np.mean(first == 255) > 0.2 and (first != screen.draw((640, 400)).pixels)[:, :300].any()


def test_training_and_recording_never_import_pygame():
    program = (
        "import sys, swarm.experiments as e\n"
        f"run = e.train('predator_prey', 'openai-es', steps=1, options={SHORT}, watch=True)\n"
        "e.watch(run, record='a.gif', duration=0.1)\n"
        "assert 'pygame' not in sys.modules"
    )
    blind = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    subprocess.run([sys.executable, "-c", program], env=blind, check=True)
