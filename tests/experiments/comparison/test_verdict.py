"""The verdict, on results that are made up so that the right one is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from swarm.experiments.comparison.criteria import Criteria
from swarm.experiments.comparison.folder import entries_of
from swarm.experiments.comparison.latex import latex_table
from swarm.experiments.comparison.results import Finished, Results
from swarm.experiments.comparison.study import Study
from swarm.experiments.comparison.verdict import verdict, warnings
from swarm.experiments.training.curve import GRID

SPREAD = np.linspace(-1, 1, 5)


def results_of(idqn, ga, shape=lambda share: 1, grid=GRID, scenario="two_step", **options):
    """Each run's curve is its final score times `shape`."""
    study = Study.of({}, scenario, "idqn,ga", 5, {"steps": 64_000} | options)
    plans = {(scenario, variant): study.plan(scenario, variant) for variant in study.variants}
    entries, finished = entries_of(study, plans, Path("out")), []
    for entry in entries:
        score = {"idqn": idqn, "ga": ga}[entry.variant][entry.seed]
        curve = [
            {"steps": round(64_000 * x), "seconds": x, "score": score * shape(x)} for x in grid
        ]
        finished.append(
            Finished(
                entry=entry, scenario=scenario, label=entry.variant, curve=curve, baselines={},
                final={"score": score}, by_episode={"score": [score]}, parameters=1, peak_memory=1,
            )
        )  # fmt: skip
    return Results(entries, finished)


def text(results, **criteria):
    results = replace(results, criteria=Criteria(**criteria))
    return "\n".join([*verdict(results), *warnings(results)])


def test_a_clear_lead_is_better_at_this_budget():
    results = results_of(0.4 + 0.01 * SPREAD, 0.7 + 0.01 * SPREAD)
    assert text(results).splitlines() == [
        "At this budget, ga (score 0.700) is better than idqn (0.400).",
        "MADRL or ES: ES is ahead at this budget. The best ES learner, ga, leads the best MADRL "
        f"learner, idqn, by {results.duels[0].lead:.3f} (p = 0.0079).",
    ]
    reversed_verdict = text(results, lower_is_better=True)
    assert "idqn (score 0.400) is better than ga (0.700). Lower is better." in reversed_verdict


def test_mingled_runs_show_no_clear_difference():
    said = text(results_of(0.5 + 0.2 * SPREAD, 0.55 + 0.2 * SPREAD))
    assert "shows no clear difference from idqn" in said
    assert "is ahead" not in said and "equivalent" not in said


def test_a_steady_gap_below_the_margin_is_equivalence():
    results = results_of(0.5 + 1e-4 * SPREAD, 0.503 + 1e-4 * SPREAD)
    assert "is equivalent to idqn (0.500), within 0.02" in text(results)
    assert "is better than idqn" in text(results, margin=0.001)


@pytest.mark.parametrize(
    ("curve", "remark"),
    [
        ({"shape": lambda share: share}, "ga was still improving"),
        ({"shape": lambda share: 2 - share}, "ga was getting worse"),
        ({"grid": np.linspace(0, 1, 16)}, "ga made too few updates"),
        ({"shape": lambda share: min(2 * share, 1)}, None),
    ],
)
def test_a_learner_that_has_not_converged_is_marked(curve, remark):
    results = results_of(0.4 + 0.01 * SPREAD, 0.7 + 0.01 * SPREAD, **curve)
    assert f"Not converged: {remark}" in text(results) if remark else "Not" not in text(results)
    assert (r"^\dagger" in latex_table(results)) == bool(remark)


@pytest.mark.parametrize(
    ("score", "extreme", "level"), [(1, "ceiling", "hard"), (0, "floor", "easy")]
)
def test_a_task_that_separates_nobody_suggests_another_level(score, extreme, level):
    scores = score + 0.001 * SPREAD
    medium = {"scenario": "foraging", "scenario.level": "medium"}
    said = text(results_of(scores, scores + 0.03, **medium))
    assert f"all end at the {extreme}. Try --set scenario.level={level}." in said
    assert "better" not in said


def test_a_curve_that_ends_far_from_the_final_figure_is_a_warning():
    scores = 0.5 + 0.01 * SPREAD
    assert "ends at 0.400, but its final" in text(results_of(scores, scores, lambda _: 0.8))
    assert "ends at" not in text(results_of(scores, scores, lambda _: 0.99))
