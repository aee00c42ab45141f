"""RIAL (Foerster et al., 2016): a message is one more action, with Q-values of its own."""

from dataclasses import dataclass, field, replace
from typing import Literal

import torch
from torch import Tensor

from swarm.agents.policy import NeuralPolicy
from swarm.arena import Arena
from swarm.env import View
from swarm.learners.adam import Adam
from swarm.learners.madrl.descent import descend, tracked
from swarm.learners.madrl.experience import Scales, Windows, living, living_mean, specimen
from swarm.learners.madrl.exploration import epsilon_greedy, greedy, pick
from swarm.learners.madrl.replay import Replay, ReplayRecipe
from swarm.learners.recipe import Learner
from swarm.learners.stateful import Stateful
from swarm.noise import Noise, generator
from swarm.options import option
from swarm.policy import Memory


@dataclass(frozen=True)
class RIAL(ReplayRecipe):
    """Recurrent Q-learners that learn which bits to send by trial and error."""

    control: Literal["decentralized", "networked", "centralized"] = "networked"
    channel: Literal["vectors", "bits"] = "bits"
    memory: Literal["none", "gru"] = "gru"
    replay: int = 20_000
    epsilon: float = option(0.05, "the least chance of a random action or bit", ge=0, le=1)

    action_kinds = ("discrete",)

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        self.insist("rial", control="networked", channel="bits", fingerprints=False)
        return Reinforced(self, arena, policy)


class Reinforced(Stateful):
    """Each agent has a head for its action and one for each bit, all fitted to its own rewards."""

    saved = ("policy", "target", "adam", "replay", "scales", "generator")

    def __init__(self, recipe: RIAL, arena: Arena, policy: NeuralPolicy) -> None:
        self.recipe, self.policy, self.target = recipe, policy, policy.weights
        self.network = replace(policy.network, speech="chosen")
        self.generator = generator(arena.seed, "updates")
        self.adam, self.scales = Adam(policy.weights, recipe.rate), Scales(0, recipe.scale_rewards)
        blank = Windows.of(specimen(arena, policy, recipe.window), policy, state=False)
        silence = torch.zeros(*blank.steps.reward.shape, recipe.bits, dtype=torch.bool)
        self.replay = Replay(blank.noting(sent=silence), recipe.replay)

    def improve(self, arena: Arena) -> dict[str, float]:
        recipe, weights = self.recipe, self.policy.weights
        self.adam.rate = recipe.rate_at(arena.steps)
        epsilon = max(recipe.epsilon, recipe.exploration(arena.steps))
        speaker = _Speaker(replace(self.policy, network=self.network), epsilon)
        trajectory = arena.collect(speaker, recipe.window, recipe.worlds)
        windows = Windows.of(trajectory, self.policy, state=False)
        sent = living(torch.stack(speaker.sent), windows.steps.view.alive).bool()
        self.replay.add(windows.noting(sent=sent))
        self.policy = self.scales.see(windows.steps, self.policy)
        for _ in range(recipe.updates):
            batch = self.scales(self.replay.sample(recipe.batch, self.generator), self.policy)
            weights = tracked(weights)
            loss = self.loss(weights, batch)
            weights = descend(self.adam, weights, loss, recipe.max_norm)
            self.target = self.target.lerp(weights, recipe.polyak)
        self.policy = self.policy.with_weights(weights)
        return {"loss": loss.item(), "epsilon": epsilon}

    def loss(self, weights: Tensor, batch: Windows) -> Tensor:
        network, steps, sent = self.network, batch.steps, batch.notes["sent"]
        values, memories = network.unroll(weights, steps.view, batch.memory, sent)
        taken = self._heads(values, steps.action, sent)
        with torch.no_grad():
            values, _ = network(weights, steps.reached, memories)
            acting, saying = _apart(values, network.outputs)
            best = greedy(acting, steps.reached.legal), saying[..., 1] > saying[..., 0]
            _, memories = network.unroll(self.target, steps.view, batch.memory, sent)
            following = self._heads(network(self.target, steps.reached, memories)[0], *best)
            gamma, trace = self.recipe.gamma, self.recipe.trace
            returns = torch.stack([batch.returns(head, gamma, trace) for head in following])
        return living_mean((returns - taken).square().mean(0), steps.view.alive)

    def _heads(self, values: Tensor, action: Tensor, bits: Tensor) -> Tensor:
        """`[head, time, window, agent]` the values of an action and of each bit."""
        acting, saying = _apart(values, self.network.outputs)
        return torch.cat([pick(acting, action)[None], pick(saying, bits.long()).movedim(-1, 0)])


@dataclass(frozen=True)
class _Speaker:
    """Explores actions and bits alike, and keeps the bits, which the Env never sees."""

    policy: NeuralPolicy
    epsilon: float
    sent: list[Tensor] = field(default_factory=list)

    def act(self, view: View, memory: Memory, rng: Noise) -> tuple[Tensor, Memory]:
        values, memory = self.policy.outputs(view, memory)
        acting, saying = _apart(values, self.policy.network.outputs)
        flipped = rng.uniform("bits", *saying.shape[1:-1]) < self.epsilon / 2
        self.sent.append((saying[..., 1] > saying[..., 0]) ^ flipped)
        assert memory is not None
        memory = self.policy.network.sending(memory, self.sent[-1])
        return epsilon_greedy(acting, view.legal, self.epsilon, rng), memory


def _apart(values: Tensor, choices: int) -> tuple[Tensor, Tensor]:
    """The values of the actions `[..., choice]`, and of the messages `[..., bit, 2]`."""
    return values[..., :choices], values[..., choices:].unflatten(-1, (-1, 2))
