"""Adam (Kingma and Ba, 2015) on one flat vector."""

import torch
from torch import Tensor

from swarm.learners.stateful import Stateful


class Adam(Stateful):
    """Returns new weights, so a policy that holds the old ones stays as it was.

    On vectors this small, torch.optim's bookkeeping costs more than the arithmetic.
    """

    saved = ("mean", "square", "updates")

    def __init__(self, like: Tensor, rate: float, epsilon: float = 1e-8) -> None:
        self.rate, self.epsilon, self.updates = rate, epsilon, 0
        self.mean, self.square = torch.zeros_like(like), torch.zeros_like(like)

    def descend(self, weights: Tensor, gradient: Tensor) -> Tensor:
        self.updates += 1
        self.mean = self.mean.lerp(gradient, 0.1)
        self.square = self.square.lerp(gradient * gradient, 0.001)
        bias = (1 - 0.999**self.updates) ** 0.5
        spread = self.square.sqrt().add_(self.epsilon * bias)
        step = self.rate * bias / (1 - 0.9**self.updates)
        return weights.detach().addcdiv(self.mean, spread, value=-step)
