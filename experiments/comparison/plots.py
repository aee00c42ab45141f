"""The figures of a comparison."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from swarm.experiments.comparison.results import Results
from swarm.experiments.comparison.study import Study
from swarm.experiments.comparison.summary import shown_duels
from swarm.experiments.reporting import statistics
from swarm.experiments.reporting.figures import (
    GREY,
    INK,
    PANEL,
    PageStyle,
    baseline,
    figure,
    legend,
    line_style,
)
from swarm.experiments.reporting.statistics import Estimate, Values

AXES = {"steps": "control steps", "seconds": "CPU seconds of training"}
LOGARITHMIC_FROM = 8  # times that one variant went as far along an axis as another


def draw_curves(results: Results, study: Study, path: Path) -> None:
    """For each scenario: against steps, and against seconds."""
    scenarios = [scenario for scenario in results.scenarios if results.runs(scenario)]
    with _pairs_of_panels(path, len(scenarios), PANEL[1], study.style) as pairs:
        for (left, right), scenario in zip(pairs, scenarios, strict=True):
            right.sharey(left)
            for axes, axis in zip((left, right), AXES, strict=True):
                _curves(axes, results, scenario, axis)
                axes.set_ylabel(results.metric(scenario))
            left.set_title(scenario)
        legend(pairs[0, 0], results.labels)


def draw_final(results: Results, study: Study, path: Path) -> None:
    """Every run and the interquartile means, beside the performance profiles."""
    height = max(2.2, 0.8 + 0.3 * len(results.estimates))
    with _pairs_of_panels(path, 1, height, study.style) as ((means, profiles),):
        everything = np.concatenate([np.concatenate(s.strata) for s in results.samples.values()])
        padding = 0.08 * (np.ptp(everything) or 1.0)
        thresholds = np.linspace(everything.min() - padding, everything.max() + padding, 200)
        sign = results.criteria.sign
        for row, (label, mean) in enumerate(results.estimates.items()):
            style, strata = _style(results, label), results.samples[label].strata
            _interval(means, row, mean, style["color"])
            runs = np.concatenate(strata)
            means.plot(runs, np.full(len(runs), row), "o", color=INK, markersize=2.5, alpha=0.6)
            shares = statistics.profile([sign * runs for runs in strata], sign * thresholds)
            _band(profiles, thresholds, shares, **style)
        _name_rows(means, list(results.estimates))
        metric, side = results.overall_metric, "above" if sign > 0 else "below"
        means.set(title="Interquartile mean", xlabel=metric)
        profiles.set(title="Performance profile", xlabel=metric, ylabel=f"share of runs {side}")
        legend(profiles, list(results.estimates), [_style(results, x) for x in results.estimates])


def draw_improvement(results: Results, study: Study, path: Path) -> None:
    duels = [(duel, duel.improvement) for duel in shown_duels(results) if duel.improvement]
    with figure(path, panel=(5.4, 0.85 + 0.3 * len(duels)), style=study.style) as ((axes,),):
        for row, (duel, chance) in enumerate(duels):
            colour = _style(results, duel.ahead)["color"]
            _interval(axes, row, chance, colour if duel.outcome == "better" else GREY)
        _name_rows(axes, [f"{duel.ahead} over {duel.behind}" for duel, _ in duels])
        axes.axvline(0.5, color=GREY, linestyle=":", linewidth=1)
        axes.set(xlabel="probability of improvement", xlim=(-0.02, 1.02))


def draw_sweep(results: Results, study: Study, path: Path) -> None:
    """For each scenario, the final figures against the swept option."""
    sweep = study.sweep
    assert sweep
    with figure(path, len(study.scenarios), panel=(5.0, 2.8), style=study.style) as grid:
        for (axes,), scenario in zip(grid, study.scenarios, strict=True):
            places = [results.by_scenario[sweep.label(scenario, x)] for x in sweep.values]
            positions = _place_values(axes, sweep.values)
            order, missing = positions.argsort(), Estimate(np.nan, np.nan, np.nan)
            for label in results.labels:
                estimates = [astuple(here.estimates.get(label, missing)) for here in places]
                value, low, high = np.array(estimates)[order].T
                errors, style = (value - low, high - value), _style(results, label)
                axes.errorbar(positions[order], value, errors, marker="o", ms=4, capsize=2, **style)
            axes.set(title=scenario, xlabel=sweep.key, ylabel=places[0].overall_metric)
        legend(grid[0, 0], results.labels)


def _place_values(axes: Axes, values: Sequence[str]) -> Values:
    """Numbers lie at their size, and other values side by side."""
    try:
        positions = np.array(values, float)
    except ValueError:
        positions = np.arange(len(values), dtype=float)
    if positions.max() > LOGARITHMIC_FROM * positions.min() > 0:
        axes.set_xscale("log")
        axes.minorticks_off()
    axes.set_xticks(positions, values)
    return positions


@contextlib.contextmanager
def _pairs_of_panels(path: Path, pairs: int, height: float, style: PageStyle) -> Iterator[Any]:
    """`[pair, 2]` axes. In a narrow figure, a pair's second panel stands below the first."""
    rows, columns = (2 * pairs, 1) if style.is_narrow else (pairs, 2)
    with figure(path, rows, columns, (PANEL[0], height), style) as grid:
        yield grid.reshape(pairs, 2)


def _style(results: Results, label: str) -> dict[str, Any]:
    return line_style(results.labels.index(label))


def _curves(axes: Axes, results: Results, scenario: str, axis: str) -> None:
    present = [variant for variant in results.variants if results.runs(scenario, variant)]
    curves = {variant: results.curve(scenario, variant, axis) for variant in present}
    ends = [spent[-1] for spent, _ in curves.values()]
    logarithmic = max(ends) > LOGARITHMIC_FROM * min(ends) > 0
    for variant, (spent, estimate) in curves.items():
        spent = np.where(spent > 0, spent, np.nan) if logarithmic else spent
        _band(axes, spent, estimate, **_style(results, variant))
    metric = results.metric(scenario)
    for row in results.by_scenario[scenario].fixed:
        axes.axhline(row.final[metric], **_style(results, row.label))
    levels = {
        "score": {"random": 0.0, "scripted": 1.0},
        "return": results.runs(scenario)[0].baselines,
    }
    for name, level in levels.get(metric, {}).items():
        if name not in results.labels:
            baseline(axes, level, name if axis == "seconds" else "")
    if logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(numticks=6))
        axes.xaxis.set_minor_formatter(NullFormatter())
    plain = FuncFormatter(lambda value, _: f"{value:g}")
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if axis == "steps" else plain)
    axes.set_xlabel(AXES[axis] + " (log scale)" * bool(logarithmic))
    axes.margins(x=0.01)


def _band(axes: Axes, x: Values, estimate: Estimate, color: str, linestyle: str) -> None:
    axes.fill_between(x, estimate.low, estimate.high, color=color, alpha=0.16, linewidth=0)
    axes.plot(x, estimate.value, color=color, linestyle=linestyle)


def _interval(axes: Axes, row: int, estimate: Estimate, colour: str) -> None:
    ends = [estimate.low, estimate.high]
    axes.fill_betweenx([row - 0.26, row + 0.26], *ends, color=colour, alpha=0.35, linewidth=0)
    axes.vlines(estimate.value, row - 0.34, row + 0.34, color=colour, linewidth=2.4)


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")
    axes.tick_params(axis="y", length=0)
