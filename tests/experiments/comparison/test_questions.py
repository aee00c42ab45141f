"""Sweeps, metrics, fixed rows and matched networks, and the files for a paper."""

import shlex
from pathlib import Path

import pytest
from matplotlib import font_manager
from PIL import Image

from swarm import UsageError
from swarm.experiments import compare, evaluate, tables, train
from swarm.experiments.comparison import films
from swarm.experiments.comparison.study import Study
from swarm.experiments.reporting.figures import figure
from swarm.experiments.runs.folder import Run
from swarm.experiments.training.curve import GRID

QUICK = {"steps": 1, "seeds": 2, "workers": 1, "progress": False, "out": "out"}


@pytest.fixture(autouse=True)
def unfilmed(monkeypatch):
    monkeypatch.setattr(films, "record_missing", lambda *_: None)


def test_a_sweep_trains_each_value_and_draws_at_the_width_of_a_page():
    folder = compare(
        "spread", {"g_a & 5%": "ga"}, sweep="scenario.horizon=2,3", figure_width="8.5cm", **QUICK
    )
    found = tables(folder)
    assert found["results"]["scenario.horizon"].tolist() == [2, 3, 2, 3]
    assert found["summary"]["scenario.horizon"].tolist() == [2, 3]
    (run,) = folder.glob("runs/spread horizon=3/*/seed-1")
    assert Run(run).settings.scenario.options["horizon"] == 3
    assert Image.open(folder / "figures/sweep.png").width == int(8.5 / 2.54 * 200)
    assert "<svg" in (folder / "figures/sweep.svg").read_text("utf-8")
    mean = found["summary"]["value"][0]
    assert rf"g\_a \& 5\% & ${mean:.3f}\;[" in (folder / "table.tex").read_text("utf-8")


def test_fixed_rows_and_another_metric_need_no_training(unillustrated):
    stored = train("two_step", "cem", steps=1, out="old", progress=False)
    compare("two_step", "ga", **QUICK)
    checkpoint = Path("out/runs/two_step/ga/seed-0/checkpoint.safetensors")
    trained_at = checkpoint.stat().st_mtime_ns
    folder = compare("two_step", "ga,random", policies="scripted,old", metric="Return", **QUICK)
    assert checkpoint.stat().st_mtime_ns == trained_at
    summary = tables(folder)["summary"].set_index("learner")
    assert set(summary["metric"]) == {"return"}
    assert summary["value"].is_monotonic_decreasing
    assert summary["value"]["scripted"] == 8
    assert summary["value"]["old"] == pytest.approx(evaluate(stored)["return"])
    assert summary["value"]["random"] == pytest.approx(evaluate("two_step", "random")["return"])
    assert set(tables(compare(config="out/study.toml", **QUICK))["summary"]["learner"]) == {
        *summary.index
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"metric": "sucess"}, "did you mean 'success'"),
        ({"sweep": "learner.sigma=0.1,0.1"}, "a value twice"),
        ({"sweep": "seed=1,2"}, "use --seeds"),
        ({"figure_width": "3.25"}, "with its unit"),
        ({"policies": "runs/nowhere"}, "no run folder"),
    ],
)
def test_a_mistake_is_refused_before_any_training(arguments, cause):
    with pytest.raises(UsageError, match=cause):
        compare("two_step", "ga", **arguments, **QUICK)
    assert not Path("out").exists()


@pytest.mark.parametrize("matched", [True, None])
def test_matched_networks_have_the_same_weights_to_learn(matched):
    study = Study.of({}, "spread", "mappo,openai-es,idqn", 1, {}, match_networks=matched)
    plans = [study.plan("spread", variant) for variant in study.variants]
    (spec,) = plans[0].task().teams.values()
    signatures = {plan.recipes[spec.name].network(spec, 0).signature for plan in plans}
    assert (len(signatures) == 1) == bool(matched)
    assert ("--match-networks" in shlex.split(study.command(plans[0].settings))) == bool(matched)


def test_a_curve_has_early_points_on_a_logarithmic_grid():
    options = {"learner.population": 2, "learner.episodes": 1, "episodes": 1}
    run = train("climbing", "openai-es", steps=1280, options=options, progress=False)
    steps = tables(run)["curves"]["steps"].tolist()
    assert steps == [round(1280 * share) for share in GRID]
    assert steps[:8] == [0, 2, 4, 8, 16, 32, 64, 128]


@pytest.mark.parametrize("has_font", [True, False])
def test_a_label_in_another_script_takes_a_system_font(has_font, monkeypatch, caplog):
    stix = font_manager.findfont("STIXGeneral")  # it comes with matplotlib, and has this kana
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [str(stix)] * has_font)
    caplog.set_level("INFO", "swarm")
    with figure(Path("plot")) as ((axes,),):
        axes.set_title("\N{HIRAGANA LETTER NO}")
    assert ("STIXGeneral" in Path("plot.svg").read_text("utf-8")) == has_font
    assert ("No font on this system" in caplog.text) != has_font
