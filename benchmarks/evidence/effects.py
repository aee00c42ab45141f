"""Effects with 95% intervals over the training seeds, and the rule that judges them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Verdict = Literal["holds", "does not hold", "unclear"]
Unit = Literal["difference", "ratio", "share"]  # a ratio is kept as its logarithm


@dataclass(frozen=True)
class Effect:
    """Sums of independent effects get their interval by Zou and Donner's (2008) method."""

    value: float
    low: float
    high: float

    def __add__(self, other: "Effect") -> "Effect":
        value = self.value + other.value
        below = math.hypot(self.value - self.low, other.value - other.low)
        above = math.hypot(self.high - self.value, other.high - other.value)
        return Effect(value, value - below, value + above)

    def __neg__(self) -> "Effect":
        return Effect(-self.value, -self.high, -self.low)

    def __sub__(self, other: "Effect") -> "Effect":
        return self + -other


def mean(values: NDArray[np.float64]) -> Effect:
    """With Student's interval."""
    value = float(values.mean())
    error = stats.t.ppf(0.975, len(values) - 1) * values.std(ddof=1) / math.sqrt(len(values))
    return Effect(value, value - error, value + error)


def share(happened: NDArray[np.float64]) -> Effect:
    """With Wilson's interval, which has a width even if all runs agree."""
    test = stats.binomtest(int(happened.sum()), len(happened))
    return Effect(test.statistic, *test.proportion_ci(method="wilson"))


def log_spread(groups: list[NDArray[np.float64]]) -> Effect:
    """The logarithm of the pooled standard deviation, with its chi-squared interval."""
    freedom = sum(len(group) - 1 for group in groups)
    squares = sum(np.square(group - group.mean()).sum() for group in groups)
    divisors = freedom, stats.chi2.ppf(0.975, freedom), stats.chi2.ppf(0.025, freedom)
    return Effect(*(math.log(squares / divisor) / 2 for divisor in divisors))


def average(effects: Iterable[Effect]) -> Effect:
    first, *rest = effects
    total, count = sum(rest, first), len(rest) + 1
    return Effect(total.value / count, total.low / count, total.high / count)


@dataclass(frozen=True)
class Prediction:
    """What a claim says of one effect. The margin is the smallest effect that matters."""

    label: str
    effect: Effect
    expected: Literal["more", "no more", "the same"]
    margin: float
    unit: Unit = "difference"

    @property
    def verdict(self) -> Verdict:
        rises, falls = self._is_shown(self.effect), self._is_shown(-self.effect)
        cannot_rise, cannot_fall = self.effect.high < self.margin, self.effect.low > -self.margin
        if self.expected == "more":
            confirmed, refuted = rises, cannot_rise
        elif self.expected == "no more":
            confirmed, refuted = cannot_rise, rises
        else:
            confirmed, refuted = cannot_rise and cannot_fall, rises or falls
        return "holds" if confirmed else "does not hold" if refuted else "unclear"

    def _is_shown(self, effect: Effect) -> bool:
        return effect.low > 0 and effect.value >= self.margin


def overall(predictions: list[Prediction]) -> Verdict:
    """A claim holds only if all its predictions do, and one that fails refutes it."""
    verdicts = {prediction.verdict for prediction in predictions}
    if "does not hold" in verdicts:
        return "does not hold"
    return "holds" if verdicts == {"holds"} else "unclear"
