"""Scenarios and learners as classes and objects, in scripts and in notebooks."""

import json
import linecache
import sys
import types
from dataclasses import dataclass
from pathlib import Path

import nbclient
import nbformat
import pytest

import swarm
from swarm import UsageError, option
from swarm.agents import load_policy
from swarm.experiments import check_scenario, compare, evaluate, resume, tables, train, watch
from swarm.experiments.runs.folder import Run
from swarm.io import classes
from swarm.learners import GA, OpenAIES
from swarm.scenarios import make, parallel_env, vector_env
from swarm.scenarios.catalog import SCENARIOS, Task

NOTEBOOK = Path(__file__).parents[2] / "examples/first_experiment.ipynb"
TwoStep, Spread = SCENARIOS["two_step"], SCENARIOS["spread"]
QUICK = {"steps": 1, "progress": False}
CELL = """
from swarm.learners import GA

class Mine(GA):
    def build(self, arena, policy):
        return super().build(arena, policy)
"""


def run_cell(text, monkeypatch):
    """As IPython does it."""
    file, module = f"<cell {hash(text)}>", types.ModuleType("cells")
    monkeypatch.setitem(sys.modules, "cells", module)
    monkeypatch.setitem(linecache.cache, file, (len(text), None, text.splitlines(True), file))
    exec(compile(text, file, "exec"), vars(module))
    return module.Mine


def test_an_object_trains_as_its_name_and_options_do():
    options = {"scenario.horizon": 3, "learner.population": 6}
    by_name = train("spread", "ga", options=options, **QUICK)
    by_object = train(Spread(horizon=3), GA(population=6), **QUICK)
    assert Run(by_object).settings == Run(by_name).settings
    assert load_policy(by_object).weights.equal(load_policy(by_name).weights)
    overridden = train(Spread(horizon=3), GA, options={"scenario.horizon": 2}, **QUICK)
    assert Run(overridden).settings.scenario.options["horizon"] == 2


def test_an_object_keeps_its_level_and_what_it_overrides():
    foraging = SCENARIOS["foraging"]
    for scenario in (foraging(level="hard"), foraging(level="hard", obstacles=0)):
        assert Task.of(scenario).scenario() == scenario


def test_an_opponent_may_be_an_object():
    options = {"scenario.horizon": 2, "episodes": 1}
    run = train("tag", "ga", opponents={"agent": GA(population=6)}, options=options, **QUICK)
    assert Run(run).settings.opponents["agent"].options["population"] == 6


def test_every_function_takes_classes_that_no_file_holds():
    @dataclass(frozen=True)
    class Brief(Spread):
        horizon: int = 2

    @dataclass(frozen=True)
    class Mine(OpenAIES):
        spare: int = option(0, "unused")

    run = train(Brief(horizon=3), Mine(spare=4), **QUICK)
    assert run == Path("runs/Brief-Mine-0")
    assert Run(resume(run, steps=5000, progress=False)).settings.learner.options["spare"] == 4
    assert evaluate(run, episodes=1)["steps"] == 3
    assert evaluate(Brief, episodes=1)["steps"] == 2
    assert make(Brief(horizon=3), horizon=4).scenario == Brief(horizon=4)
    assert parallel_env(Brief).possible_agents == parallel_env("spread").possible_agents
    assert vector_env(Brief(), worlds=2).num_envs == 6
    check_scenario(Brief)
    watch(Brief(), run, record="both.png")
    assert Path("both.png").exists()


def test_a_comparison_labels_objects_by_their_options_or_by_a_dict(unillustrated):
    def labels(scenarios, learners, out):
        folder = compare(scenarios, learners, seeds=1, workers=1, out=out, **QUICK)
        return tables(folder)["results"][["scenario", "learner"]].to_numpy().tolist()

    assert labels(TwoStep, [GA(population=6), GA, "cem"], "a") == [
        ["two_step", label] for label in ("ga population=6", "ga", "cem")
    ]
    assert labels({"NA": TwoStep()}, {"a, b": GA(population=6), "007": "cem"}, "b") == [
        ["NA", "a, b"],
        ["NA", "007"],
    ]
    assert Run(Path("b/runs/NA/a, b/seed-0")).settings.learner.options["population"] == 6


def test_what_cannot_be_stored_is_refused():
    class Built(TwoStep):
        def __init__(self, secret):
            object.__setattr__(self, "secret", secret)

    for scenario, learner, cause in [
        (Built(3), "ga", "__init__ of its own"),
        (GA, "ga", "a scenario is a name"),
        ("two_step", 3, "a learner is a name"),
    ]:
        with pytest.raises(UsageError, match=cause):
            train(scenario, learner, **QUICK)
    assert not Path("runs").exists()


def test_a_cell_may_be_run_again_but_an_edit_is_noticed(monkeypatch, unillustrated):
    def compare_cell(text):
        compare("two_step", run_cell(text, monkeypatch), seeds=1, workers=1, out="out", **QUICK)

    compare_cell(CELL)
    compare_cell(CELL)
    with pytest.raises(UsageError, match="choose another --out"):
        compare_cell(CELL.replace("return", "print(); return"))


def test_a_later_notebook_opens_the_run_once_it_trusts_the_class(monkeypatch):
    run = train("two_step", run_cell(CELL, monkeypatch), **QUICK)
    monkeypatch.setattr(classes, "_known", {})
    monkeypatch.setattr("swarm.io.consent._classes", [])
    with pytest.raises(UsageError, match=r"swarm\.trust\(Mine\)"):
        resume(run, steps=5000, progress=False)
    swarm.trust(run_cell(CELL, monkeypatch))
    assert Run(resume(run, steps=5000, progress=False)).metrics()[-1]["steps"] >= 5000


def test_the_example_notebook_runs_and_shows_its_results():
    notebook = nbformat.reads(NOTEBOOK.read_text("utf-8"), as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    cells[0].source += "\nSTEPS, SEEDS = 1, 1"
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": "."}}).execute()
    training, film, report, summary, plot = (json.dumps(cell.outputs) for cell in cells[2:])
    assert "<progress" in training and "100%" in training and "image/png" in training
    assert "<video" in film and "data:video/mp4" in film
    assert "<iframe" in report and "At this budget" in report
    assert "genetic algorithm" in summary and "failed" not in report.partition("<iframe")[0]
    assert "image/png" in plot
    assert "in no file" not in training + report  # the workers compile a cell's rules too
