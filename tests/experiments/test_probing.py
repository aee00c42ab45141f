import csv
import sys
import tomllib
from pathlib import Path

import pytest

from swarm.experiments import evaluate, train
from swarm.experiments.runs.folder import Run


def rows_of(file):
    return list(csv.DictReader(Path(file).read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    home = tmp_path_factory.mktemp("runs")
    options = {"scenario.horizon": 10, "learner.population": 4, "episodes": 2}
    kinds = {
        "talks": {"control": "networked"},
        "fixed": {"sharing": "none"},
        "flees": {"team": "prey"},
    }
    return {
        name: train("predator_prey", "openai-es", steps=1, options=options, out=home / name, **own)
        for name, own in kinds.items()
    }


def test_stress_agrees_with_eval_and_says_what_cannot_change_size(swarm, runs):
    flags = "--sizes 3,12 --episodes 2 --metric return --out out"
    status, output, _ = swarm("stress", runs["talks"], runs["fixed"], *flags.split())
    assert status == 0
    assert "fixed, size 12: cannot change size" in output
    rows = {(row["run"], row["test"], row["level"]): row for row in rows_of("out/stress.csv")}
    assert not rows["fixed", "size", "12"]["return"]
    usual = evaluate(runs["talks"], episodes=2)["return"]
    for test, level, changes in [
        ("size", "12", {"options": {"scenario.predators": 12}}),
        ("failures", str(2 / 3), {"options": {"scenario.failures": 2 / 3}}),
        ("sensor_noise", "0.5", {"options": {"scenario.sensor_noise": 0.5}}),
        ("message_loss", "1", {"mute": True}),
    ]:
        expected = evaluate(runs["talks"], episodes=2, **changes)["return"]
        assert float(rows["talks", test, level]["return"]) == pytest.approx(expected, abs=1e-6)
        assert abs(expected - usual) > 1e-5
    assert float(rows["talks", "engine", "pymunk"]["return"]) == pytest.approx(usual, abs=0.05)
    assert Path("out/stress.pdf").exists()


def test_stress_can_keep_the_density(swarm, runs):
    flags = "--tests size --sizes 12 --same-density --episodes 2 --out out"
    assert swarm("stress", runs["talks"], *flags.split())[0] == 0
    options = {"scenario.predators": 12, "scenario.arena": 4}
    expected = evaluate(runs["talks"], episodes=2, options=options)["return"]
    assert float(rows_of("out/stress.csv")[0]["return"]) == pytest.approx(expected, abs=1e-6)


def test_crossplay_is_every_team_against_every_opponent(swarm, runs):
    assert swarm("crossplay", *runs.values(), "--episodes", 4, "--out", "out")[0] == 0
    cells = {(r["team"], r["opponent"]): float(r["return"]) for r in rows_of("out/crossplay.csv")}
    assert list(cells) == [
        (a, b) for a in ("talks", "fixed", "scripted") for b in ("flees", "scripted")
    ]
    assert len(set(cells.values())) == 6
    expected = evaluate(runs["fixed"], episodes=4, opponents={"prey": runs["flees"]})["return"]
    assert cells["fixed", "flees"] == pytest.approx(expected, abs=1e-6)


def test_mistakes_are_named(swarm, runs):
    other = train("two_step", "ga", steps=1, progress=False)
    for command, cause in [
        (["crossplay", other], "needs two teams"),
        (["crossplay", other, runs["talks"]], "of one scenario"),
        (["stress", other], "none of the tests applies"),
        (["stress", runs["talks"], "--metric", "sucess"], "did you mean 'success'"),
        (["stress", runs["talks"], "--out", other], "holds other files"),
        (["stress", "nowhere"], "no run folder"),
        (["export", other, "--out", other / "config.toml"], "ends in .onnx"),
        (["tune", "two_step", "ga", "--search", "sigma=2..1"], "rising"),
        (["tune", "two_step", "ga", "--search", "sgma=1..2"], "did you mean 'sigma'"),
        (["tune", "two_step", "ga", "--out", other / "config.toml"], "exists already"),
    ]:
        status, _, error = swarm(*command)
        assert status == 2
        assert cause in error


@pytest.mark.parametrize(
    ("command", "module", "extra"),
    [
        ("tune two_step ga", "optuna", "tune"),
        ("export run", "onnx", "export"),
        ("train two_step ga --tensorboard", "tensorboard", "tensorboard"),
        ("compare two_step --learners ga --cluster unused", "distributed", "cluster"),
    ],
)
def test_a_missing_extra_names_its_install_command(swarm, monkeypatch, command, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    status, _, error = swarm(*command.split())
    assert status == 2
    assert f'pip install -e ".[{extra}]"' in error


def test_tuning_finds_the_setting_that_learns_and_train_takes_it(swarm):
    flags = "--trials 4 --steps 5k --seeds 4 --set learner.rate=1e-9 --set episodes=1 --workers 1"
    search = "--search", "rate=1e-9,0.2"
    assert (
        swarm("tune", "climbing", "openai-es", *flags.split(), *search, "--out", "es.toml")[0] == 0
    )
    trials = rows_of("es-trials.csv")
    assert float(trials[0]["learner.lr"]) == 1e-9
    best = max(trials, key=lambda row: float(row["return"]))
    assert float(best["return"]) > float(trials[0]["return"])
    assert tomllib.loads(Path("es.toml").read_text())["learner"] == {
        "name": "openai-es",
        "lr": 0.2,
    }
    settings = Run(train(config="es.toml", steps=1, progress=False)).settings
    assert (settings.scenario.name, settings.learner.options["lr"]) == ("climbing", 0.2)


def test_each_learner_gets_as_many_trials_and_compare_takes_the_files(swarm):
    flags = "--trials 2 --steps 1 --set learner.hidden=4 --workers 1 --out tuned"
    status, output, _ = swarm("tune", "two_step", "idqn,ga", *flags.split())
    assert status == 0
    assert [row["learner"] for row in rows_of("tuned/trials.csv")] == ["idqn"] * 2 + ["ga"] * 2
    command = output.splitlines()[-1].split()[1:]
    assert swarm(*command, "--seeds", 1, "--steps", 1, "--workers", 1, "--out", "out")[0] == 0
    for name in ("idqn", "ga"):
        tuned = tomllib.loads(Path(f"tuned/{name}.toml").read_text())["learner"]
        used = tomllib.loads(Path(f"out/runs/two_step/{name}/seed-0/config.toml").read_text())
        assert used["learner"]["hidden"] == [4]
        assert all(used["learner"][key] == tuned[key] for key in tuned.keys() - {"hidden"})
