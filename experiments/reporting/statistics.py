"""What a few seeds can say, after Agarwal et al. (2021).

Runs come in strata, one array of figures for each scenario, and are resampled within them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, stats

Values: TypeAlias = NDArray[np.float64]
Strata: TypeAlias = Sequence[Values]

CONFIDENCE, ALPHA = 0.95, 0.05
ENOUGH_SEEDS = 5  # with fewer, even the whole range of the runs misses the truth too often
RESAMPLES, PERMUTATIONS = 2000, 20_000
_Z = stats.norm.ppf((1 + CONFIDENCE) / 2)


@dataclass(frozen=True)
class Estimate:
    """Numbers, or arrays of them. The ends are NaN where one run gives no interval."""

    value: Any
    low: Any
    high: Any

    def __format__(self, spec: str) -> str:
        ends = "" if math.isnan(self.low) else f" [{self.low:{spec}}, {self.high:{spec}}]"
        return f"{self.value:{spec}}{ends}"


def interquartile_mean(strata: Strata) -> Estimate:
    """The mean of the middle half of the runs. Leading axes, such as a curve's, are kept."""

    def statistic(*samples: Values, axis: int) -> Any:
        return stats.trim_mean(np.concatenate(samples, axis), 0.25, axis=axis)

    return _bootstrap(statistic, strata)


def improvement(first: Strata, second: Strata) -> Estimate:
    """The chance that a run of `first` beats one of `second`; a tie counts half.

    Its interval is Newcombe's (2006) score interval. A bootstrap's would shrink to a point
    whenever a few runs all beat a few others.
    """
    sizes = [(len(a), len(b)) for a, b in zip(first, second, strict=True)]
    seen = float(np.mean([_wins(a, b) for a, b in zip(first, second, strict=True)]))

    def excess(p: float) -> float:
        overlap = (1 - p) / (2 - p) + p / (1 + p)
        variance = sum(p * (1 - p) * (1 + ((n + m) / 2 - 1) * overlap) / (n * m) for n, m in sizes)
        return float(abs(seen - p) - _Z * math.sqrt(variance) / len(sizes))

    inside = min(max(seen, 1e-9), 1 - 1e-9)
    low, high = (end if end == seen else optimize.brentq(excess, end, inside) for end in (0.0, 1.0))
    return Estimate(seen, low, high)


def profile(strata: Strata, thresholds: Values) -> Estimate:
    """For each threshold, the share of the runs above it."""

    def statistic(*samples: Values, axis: int) -> Any:
        return np.mean([sample.mean(axis) for sample in samples], 0)

    return _bootstrap(
        statistic, [(values > thresholds[:, None]).astype(float) for values in strata]
    )


def p_value(first: Strata, second: Strata) -> float:
    """Two-sided, of `improvement` against a half, by permuting the runs within each stratum.

    A bootstrap would not do: when three runs all beat three others, as by chance they do one
    time in ten, every resample agrees.
    """
    rng = np.random.default_rng(0)
    tests = [_permuted(a, b, rng) for a, b in zip(first, second, strict=True)]
    seen = abs(np.mean([wins for wins, _ in tests]) - 0.5)
    draws = [rng.choice(null, PERMUTATIONS) if len(tests) > 1 else null for _, null in tests]
    extreme = int(np.count_nonzero(abs(np.mean(draws, 0) - 0.5) >= seen - 1e-12))
    return max(extreme, 1) / len(draws[0])


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them all stays below the level."""
    order = np.argsort(p_values)
    scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
    return list(np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist())


def seeds_needed(pairs: int, scenarios: int) -> int:
    """The fewest with which a learner that wins every run would be found better."""
    seeds = 1
    while 2 * pairs > ALPHA * math.comb(2 * seeds, seeds) ** scenarios:
        seeds += 1
    return seeds


def _wins(first: Values, second: Values, axis: int = -1) -> Any:
    """Mann and Whitney's U, as a share of the pairs."""
    n, m = first.shape[-1], second.shape[-1]
    ranks = stats.rankdata(np.concatenate([first, second], -1), axis=-1)
    return (ranks[..., :n].sum(-1) - n * (n + 1) / 2) / (n * m)


def _permuted(first: Values, second: Values, rng: np.random.Generator) -> tuple[float, Values]:
    """The share of wins, and its distribution if the two were alike: exact for a few runs."""
    if min(len(first), len(second)) < 2:  # which scipy refuses
        runs = np.concatenate([first, second])
        turns = np.stack([np.roll(runs, shift) for shift in range(len(runs))])
        return _wins(first, second), _wins(turns[:, : len(first)], turns[:, len(first) :])
    test = stats.permutation_test(
        (first, second), _wins, n_resamples=PERMUTATIONS, batch=2000, rng=rng
    )
    return test.statistic, test.null_distribution


def _bootstrap(statistic: Callable[..., Any], samples: Strata) -> Estimate:
    """Hesterberg's expanded percentile interval: the plain one is too narrow for a few runs."""
    value = statistic(*samples, axis=-1)
    sizes = [sample.shape[-1] for sample in samples]
    if min(sizes) < 2:
        return Estimate(value, value * math.nan, value * math.nan)
    freedom = sum(sizes) - len(sizes)
    width = math.sqrt(sum(sizes) / freedom) * stats.t.ppf((1 + CONFIDENCE) / 2, freedom)
    result = stats.bootstrap(
        samples,
        statistic,
        n_resamples=RESAMPLES,
        batch=500,
        axis=-1,
        confidence_level=min(2 * stats.norm.cdf(width) - 1, 1 - 1e-9),
        method="percentile",
        rng=np.random.default_rng(0),
    )
    return Estimate(value, *result.confidence_interval)
