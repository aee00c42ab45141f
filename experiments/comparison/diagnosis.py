"""Signs that a comparison's final figures do not tell the whole story."""

from typing import Literal

import numpy as np
from scipy import stats

from swarm.experiments.comparison.results import Results
from swarm.experiments.training.curve import EVEN_GRID

LAST_THIRD = [share for share in EVEN_GRID if share >= 0.65]
FEWEST_UPDATES = 20
FLOOR, CEILING = 0.05, 0.95  # of a score or a success rate
WIDEST_CEILING = 0.1  # a score can pass 1, and learners that are far apart up there do differ


def why_unconverged(results: Results, variant: str) -> str | None:
    """For the results of one scenario. None if the variant's curve has levelled off."""
    (scenario,) = results.scenarios
    runs, metric = results.runs(scenario, variant), results.metric(scenario)
    if not runs:
        return None
    # An update that passes several points of the grid leaves only one.
    points = max(len({row["steps"] for row in run.checkpoints(EVEN_GRID[1:])}) for run in runs)
    if points < FEWEST_UPDATES:
        return "made too few updates to tell"
    curves = [[row.get(metric, np.nan) for row in run.checkpoints(LAST_THIRD)] for run in runs]
    line = stats.linregress(np.linspace(0, 1, len(LAST_THIRD)), np.mean(curves, 0))
    if abs(line.slope) > max(results.margin, 2 * line.stderr):
        is_improving = results.criteria.sign * line.slope > 0
        return "was still improving" if is_improving else "was getting worse"
    return None


def saturation(results: Results) -> Literal["ceiling", "floor"] | None:
    """For the results of one scenario: where all its learners ended, if at either extreme."""
    is_bounded = results.overall_metric in ("score", "success") and results.criteria.sign > 0
    if not is_bounded or len(results.ranking) < 2:
        return None
    values = [results.estimates[variant].value for variant in results.ranking]
    if min(values) >= CEILING and np.ptp(values) <= WIDEST_CEILING:
        return "ceiling"
    return "floor" if max(values) <= FLOOR else None


def disagreeing_curve_end(results: Results, variant: str) -> float | None:
    """For the results of one scenario: where the curve ends, if far from the final figure."""
    (scenario,) = results.scenarios
    final, metric = results.estimates[variant], results.metric(scenario)
    ends = [run.curve[-1].get(metric, np.nan) for run in results.runs(scenario, variant)]
    end = float(stats.trim_mean(ends, 0.25))
    is_outside = end < final.low or end > final.high
    return end if is_outside and abs(end - final.value) > results.margin else None
