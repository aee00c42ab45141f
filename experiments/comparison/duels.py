"""Whether one row of a comparison is better than another, equivalent to it, or not shown to be."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from swarm.experiments.reporting import statistics
from swarm.experiments.reporting.episode_noise import Sample, difference
from swarm.experiments.reporting.statistics import ALPHA, ENOUGH_SEEDS, Estimate

Outcome = Literal["better", "equivalent", "not clear"]


@dataclass(frozen=True)
class Duel:
    """Two rows. `ahead` has the better interquartile mean."""

    ahead: str
    behind: str
    lead: Estimate  # the difference of their interquartile means
    outcome: Outcome
    # A fixed policy has no runs to rank, so a pair that has one lacks these two.
    improvement: Estimate | None
    p_value: float | None  # adjusted for all the pairs of learners


def all_duels(samples: Mapping[str, Sample], sign: int, margin: float) -> list[Duel]:
    """Each learner against every other row. `samples` has the best first."""
    strata = {
        label: [sign * runs for runs in sample.strata]
        for label, sample in samples.items()
        if not sample.is_fixed
    }
    pairs = list(itertools.combinations(strata, 2))
    adjusted = statistics.holm([statistics.p_value(strata[a], strata[b]) for a, b in pairs])
    p_values = dict(zip(pairs, adjusted, strict=True))

    duels = []
    for a, b in itertools.combinations(samples, 2):
        if not (learners := [label for label in (a, b) if label in strata]):
            continue
        higher, lower = (a, b) if sign > 0 else (b, a)
        lead, p_value = difference(samples[higher], samples[lower]), p_values.get((a, b))
        seeds = min(len(runs) for label in learners for runs in strata[label])
        chance = statistics.improvement(strata[a], strata[b]) if len(learners) == 2 else None
        duels.append(Duel(a, b, lead, outcome(lead, p_value, seeds, margin), chance, p_value))
    return duels


def outcome(lead: Estimate, p_value: float | None, seeds: int, margin: float) -> Outcome:
    can_trust_interval = seeds >= ENOUGH_SEEDS
    if can_trust_interval and -margin <= lead.low and lead.high <= margin:
        return "equivalent"
    is_significant = can_trust_interval if p_value is None else p_value <= ALPHA
    return "better" if is_significant and lead.low > 0 and lead.value >= margin else "not clear"
