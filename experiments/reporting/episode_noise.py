"""Intervals that cover both the training seeds and the episodes that the runs were scored on.

All runs play the same episodes, so an easy draw of them lifts every run alike, and the spread
between the runs does not show it. Here the episodes are resampled too. The two margins of error
are then added in squares (Zou and Donner, 2008).
"""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from swarm.experiments.reporting import statistics
from swarm.experiments.reporting.statistics import CONFIDENCE, RESAMPLES, Estimate, Strata, Values

MOST_BLOCKS = 512  # more episodes are resampled in blocks, which bounds the time and the memory


@dataclass(frozen=True)
class Sample:
    """The final figures of a learner's runs, or of one fixed policy."""

    strata: Strata  # for each scenario, `[run]`
    resampled: Strata  # for each scenario, `[resample, run]`, from `resampled_means`
    is_fixed: bool = False  # then there are no training seeds to be unsure about

    @functools.cached_property
    def over_seeds(self) -> Estimate:
        mean = statistics.interquartile_mean(self.strata)
        return Estimate(mean.value, mean.value, mean.value) if self.is_fixed else mean

    @functools.cached_property
    def over_episodes(self) -> Values:
        """The interquartile mean in each resample of the episodes."""
        return stats.trim_mean(np.concatenate(self.resampled, -1), 0.25, axis=-1)

    @property
    def estimate(self) -> Estimate:
        return _widened(self.over_seeds, self.over_episodes)


def resampled_means(by_episode: ArrayLike) -> Values:
    """The mean in each resample. Figures of the same episodes get the same resamples."""
    values = np.asarray(by_episode, float)
    blocks = np.array_split(values, MOST_BLOCKS) if len(values) > MOST_BLOCKS else values[:, None]
    return _weights(len(blocks)) @ np.array([block.mean() for block in blocks])


def difference(first: Sample, second: Sample) -> Estimate:
    """Of their interquartile means. What the episodes do to both alike cancels out."""
    a, b = first.over_seeds, second.over_seeds
    gap = a.value - b.value
    below = np.hypot(a.value - a.low, b.high - b.value)
    above = np.hypot(a.high - a.value, b.value - b.low)
    over_seeds = Estimate(gap, gap - below, gap + above)
    return _widened(over_seeds, first.over_episodes - second.over_episodes)


def _widened(over_seeds: Estimate, over_episodes: Values) -> Estimate:
    value = over_seeds.value
    low, middle, high = np.quantile(
        over_episodes, [0.5 - CONFIDENCE / 2, 0.5, 0.5 + CONFIDENCE / 2]
    )
    below = np.hypot(value - over_seeds.low, middle - low)
    above = np.hypot(over_seeds.high - value, high - middle)
    return Estimate(value, value - below, value + above)


@functools.lru_cache(maxsize=4)
def _weights(episodes: int) -> Values:
    """Rubin's Bayesian bootstrap. It drops no episode, so a score's denominator does not vanish."""
    return np.random.default_rng(0).dirichlet(np.ones(episodes), RESAMPLES)
