"""The figures of a comparison."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from swarm.experiments.comparison.results import Results
from swarm.experiments.comparison.summary import shown_duels
from swarm.experiments.reporting import statistics
from swarm.experiments.reporting.figures import GREY, INK, baseline, figure, legend, line_style
from swarm.experiments.reporting.statistics import Estimate, Values

AXES = {"steps": "control steps", "seconds": "CPU seconds of training"}
LOGARITHMIC_FROM = 8  # times that one variant went as far along an axis as another


def draw_curves(results: Results, path: Path) -> None:
    """A row for each scenario: against steps, and against seconds."""
    scenarios = [scenario for scenario in results.scenarios if results.runs(scenario)]
    with figure(path, len(scenarios), 2, sharey="row") as grid:
        for row, scenario in zip(grid, scenarios, strict=True):
            for axes, axis in zip(row, AXES, strict=True):
                _curves(axes, results, scenario, axis)
            row[0].set(title=scenario, ylabel=results.metric(scenario))
        legend(grid[0, 0], results.variants)


def draw_final(results: Results, path: Path) -> None:
    """Every run and the interquartile means, beside the performance profiles."""
    height = max(2.2, 0.8 + 0.3 * len(results.ranking))
    with figure(path, 1, 2, (3.6, height)) as ((means, profiles),):
        everything = np.concatenate([runs for each in results.strata.values() for runs in each])
        margin = 0.08 * (np.ptp(everything) or 1.0)
        thresholds = np.linspace(everything.min() - margin, everything.max() + margin, 200)
        for row, (variant, mean) in enumerate(results.ranking.items()):
            style, strata = line_style(results.variants.index(variant)), results.strata[variant]
            _interval(means, row, mean, style["color"])
            runs = np.concatenate(strata)
            means.plot(runs, np.full(len(runs), row), "o", color=INK, markersize=2.5, alpha=0.6)
            _band(profiles, thresholds, statistics.profile(strata, thresholds), **style)
        _name_rows(means, list(results.ranking))
        metric = results.overall_metric
        means.set(title="Interquartile mean", xlabel=metric)
        profiles.set(title="Performance profile", xlabel=metric, ylabel="share of runs above")


def draw_improvement(results: Results, path: Path) -> None:
    duels = shown_duels(results)
    with figure(path, panel=(5.4, 0.85 + 0.3 * len(duels))) as ((axes,),):
        for row, duel in enumerate(duels):
            colour = line_style(results.variants.index(duel.better))["color"]
            _interval(axes, row, duel.improvement, colour if duel.clear else GREY)
        _name_rows(axes, [f"{duel.better}  >  {duel.worse}" for duel in duels])
        axes.axvline(0.5, color=GREY, linestyle=":", linewidth=1)
        axes.set(title="Probability of improvement", xlabel="probability", xlim=(-0.02, 1.02))


def _curves(axes: Axes, results: Results, scenario: str, axis: str) -> None:
    present = [variant for variant in results.variants if results.runs(scenario, variant)]
    curves = {variant: results.curve(scenario, variant, axis) for variant in present}
    ends = [spent[-1] for spent, _ in curves.values()]
    logarithmic = max(ends) > LOGARITHMIC_FROM * min(ends) > 0
    for variant, (spent, estimate) in curves.items():
        spent = np.where(spent > 0, spent, np.nan) if logarithmic else spent
        _band(axes, spent, estimate, **line_style(results.variants.index(variant)))
    levels = results.runs(scenario)[0].baselines
    if results.metric(scenario) == "score":
        levels = {"random": 0.0, "scripted": 1.0}
    for name, level in levels.items():
        baseline(axes, level, name if axis == "seconds" else "")
    if logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1.0, 3.0)))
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
