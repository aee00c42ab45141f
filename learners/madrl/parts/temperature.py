"""SAC's price of entropy (Haarnoja et al., 2018)."""

import math

import torch
from torch import Tensor

from swarm.learners.adam import Adam
from swarm.learners.madrl.parts.experience import Lesson
from swarm.learners.stateful import Stateful

FIRST_PRICE, RATE = 0.1, 3e-3


class Temperature(Stateful):
    """Rises while the policy has less entropy than `wanted [agent]`; falls while it has more."""

    saved = ("logarithm", "adam")

    def __init__(self, wanted: Tensor) -> None:
        self.wanted, self.logarithm = wanted, torch.full_like(wanted, math.log(FIRST_PRICE))
        self.adam = Adam(self.logarithm, RATE)

    @property
    def price(self) -> Tensor:
        """`[agent]`"""
        return self.logarithm.exp()

    def adapt(self, entropy: Tensor | float, lesson: Lesson) -> None:
        with torch.no_grad():
            surplus = ((entropy - self.wanted) * lesson.weight).mean((0, 1))
        # Masks can put the wanted entropy out of reach, and the price must not rise for ever.
        self.logarithm = self.adam.descend(self.logarithm, surplus).clamp_(-12, 1)
