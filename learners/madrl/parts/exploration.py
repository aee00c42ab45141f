"""How learners of values explore: chances for each legal choice, and a policy that draws them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from swarm.agents.choices import greedy
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import View
from swarm.core.noise import Noise
from swarm.core.policy import Memory

FORBIDDEN = -1e9  # a logit with no chance; -inf would make the entropy NaN


def epsilon_greedy(values: Tensor, legal: Tensor, epsilon: float) -> Tensor:
    """`[choice, ...]` chances from `values [..., choice]`: the best, or with `epsilon` any."""
    allowed = legal.movedim(-1, 0).to(values.dtype, memory_format=torch.contiguous_format)
    chances = allowed.mul_(epsilon / allowed.sum(0))
    best = greedy(values, legal)[None]
    return chances.scatter_add_(0, best, chances.new_full((), 1 - epsilon).expand_as(best))


def boltzmann(values: Tensor, legal: Tensor, temperature: float) -> Tensor:
    """`[choice, ...]` chances in proportion to exp(value / temperature)."""
    return choices_first(values / temperature, legal).softmax(0)


def draw(chances: Tensor, rng: Noise) -> Tensor:
    """`[..., agent]` from `chances [choice, ..., agent]`."""
    below = chances.cumsum(0)
    return (below < rng.uniform("choice", chances.shape[-1]) * below[-1]).sum(0)


def choices_first(logits: Tensor, legal: Tensor) -> Tensor:
    """`[choice, ...]`: a softmax over the first axis is ten times as fast as over a short last."""
    return logits.where(legal, FORBIDDEN).movedim(-1, 0).contiguous()


def pick(values: Tensor, choice: Tensor) -> Tensor:
    """`values [..., choice]` at `choice [...]`."""
    return values.gather(-1, choice.unsqueeze(-1)).squeeze(-1)


def softened(policy: NeuralPolicy) -> NeuralPolicy:
    """The policy as gradients train it: any bits that it sends are soft."""
    return replace(policy, network=replace(policy.network, speech="soft"))


@dataclass(frozen=True)
class Explorer:
    """Draws from `chances(values, legal)`, and keeps the chance of each action that it drew."""

    values: Callable[[View, Memory], tuple[Tensor, Memory]]
    chances: Callable[[Tensor, Tensor], Tensor]
    drawn: list[Tensor] = field(default_factory=list)

    def act(self, view: View, memory: Memory, rng: Noise) -> tuple[Tensor, Memory]:
        values, memory = self.values(view, memory)
        chances = self.chances(values, view.legal)
        action = draw(chances, rng)
        self.drawn.append(chances.gather(0, action[None])[0])
        return action, memory


def one_head(policy: NeuralPolicy, view: View, memory: Memory) -> tuple[Tensor, Memory]:
    """The values of the ensemble's member that this episode follows (Osband et al., 2016)."""
    rows, memory = policy.rows(view, memory)
    member = (view.seed % rows.shape[-1])[:, None, None]
    return pick(rows, member.expand(rows.shape[:-1])), memory


def perturbed(weights: Tensor, deviations: Tensor, generator: torch.Generator) -> Tensor:
    """A noisy network's weights (Fortunato et al., 2018); without `deviations`, the same."""
    if not len(deviations):
        return weights
    return weights.addcmul(deviations, torch.randn(len(weights), generator=generator))
