"""Actions as vectors that a critic takes, and can be differentiated by."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import softplus

from swarm.agents.choices import greedy, sample
from swarm.core.env import TeamSpec, View
from swarm.core.noise import Noise
from swarm.core.policy import random_choices
from swarm.learners.madrl.parts.distributions import real_commands
from swarm.learners.madrl.parts.exploration import choices_first
from swarm.learners.stateful import Stateful

Drawn = tuple[Tensor, Tensor | float]  # an action's vector, and its entropy where that is paid


class Relaxation(Protocol):
    def explore(self, outputs: Tensor, view: View, amount: float, rng: Noise) -> Tensor:
        """An action for the Env; `amount` runs from 1, nearly random, to 0."""

    def vector(self, action: Tensor) -> Tensor: ...

    def following(self, outputs: Tensor, legal: Tensor, generator: torch.Generator) -> Drawn:
        """The next action, for a critic's target."""

    def resample(self, outputs: Tensor, legal: Tensor, generator: torch.Generator) -> Drawn:
        """One through which gradients reach the outputs."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class Deterministic(Stateful):
    """The tanh of the outputs, explored with clipped noise.

    The noise keeps a share `persistence` of its last value: 0 is Gaussian noise, and more is an
    Ornstein-Uhlenbeck process of the same deviation. `smoothing` is TD3's noise in targets.
    """

    saved = ("drift",)

    def __init__(self, spec: TeamSpec, persistence: float = 0, smoothing: float = 0) -> None:
        self.real, self.persistence, self.smoothing = real_commands(spec), persistence, smoothing
        self.drift = torch.empty(0)

    def explore(self, outputs: Tensor, view: View, amount: float, rng: Noise) -> Tensor:
        noise = rng.normal("command", *outputs.shape[1:])
        if self.persistence and self.drift.shape == noise.shape:
            kept = self.persistence * (view.step > 0)[:, None, None]
            noise = kept * self.drift + (1 - kept * kept).sqrt() * noise
        self.drift = noise
        return outputs.tanh().add_(noise, alpha=amount).clamp_(-1, 1)

    def vector(self, action: Tensor) -> Tensor:
        return action * self.real

    def following(self, outputs: Tensor, legal: Tensor, generator: torch.Generator) -> Drawn:
        action = outputs.tanh()
        if self.smoothing:
            noise = torch.randn(action.shape, generator=generator).clamp_(-2.5, 2.5)
            action = action.add(noise, alpha=self.smoothing).clamp_(-1, 1)
        return self.vector(action), 0.0

    def resample(self, outputs: Tensor, legal: Tensor, generator: torch.Generator) -> Drawn:
        return self.vector(outputs.tanh()), 0.0


class Reparameterised(Stateful):
    """SAC's tanh(mean + deviation x noise); the outputs pair each mean with a log deviation."""

    def __init__(self, spec: TeamSpec) -> None:
        self.real = real_commands(spec)

    def explore(self, outputs: Tensor, view: View, amount: float, rng: Noise) -> Tensor:
        mean, logs = self._apart(outputs)
        return mean.addcmul(logs.exp(), rng.normal("command", *mean.shape[1:])).tanh()

    def vector(self, action: Tensor) -> Tensor:
        return action * self.real

    def resample(self, outputs: Tensor, legal: Tensor, generator: torch.Generator) -> Drawn:
        mean, logs = self._apart(outputs)
        noise = torch.randn(mean.shape, generator=generator)
        point = mean.addcmul(logs.exp(), noise)
        squeeze = 2 * (math.log(2) - point - softplus(-2 * point))  # log(1 - tanh^2)
        surprise = 0.5 * (noise * noise + math.log(math.tau)) + logs + squeeze
        return self.vector(point.tanh()), (surprise * self.real).sum(-1)

    following = resample

    def _apart(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        return outputs[..., ::2].contiguous(), outputs[..., 1::2].clamp(-5, 2)


@dataclass
class GumbelSoftmax(Stateful):
    """One-hot choices, with the gradient of a noisy softmax (Jang et al., 2017).

    Unless it is `soft`, as in SAC, targets take the best choice and entropy is not paid.
    """

    spec: TeamSpec
    soft: bool = False

    def explore(self, outputs: Tensor, view: View, amount: float, rng: Noise) -> Tensor:
        at_random = rng.uniform("explore", outputs.shape[1]) < amount
        return random_choices(view.legal, rng).where(at_random, sample(outputs, view.legal, rng))

    def vector(self, action: Tensor) -> Tensor:
        return (action[..., None] == torch.arange(max(self.spec.choices))).float()

    def following(self, outputs: Tensor, legal: Tensor, generator: torch.Generator) -> Drawn:
        if self.soft:
            return self.resample(outputs, legal, generator)
        return self.vector(greedy(outputs, legal)), 0.0

    def resample(self, outputs: Tensor, legal: Tensor, generator: torch.Generator) -> Drawn:
        logits = choices_first(outputs, legal)
        uniform = torch.rand(logits.shape, generator=generator).clamp_min_(1e-10)
        noisy = logits - uniform.log_().neg_().log_()
        soft = noisy.softmax(0).movedim(0, -1)
        entropy = -(logits.softmax(0) * logits.log_softmax(0)).sum(0) if self.soft else 0.0
        return self.vector(noisy.max(0).indices) + (soft - soft.detach()), entropy
