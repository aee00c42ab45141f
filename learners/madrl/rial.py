"""RIAL (Foerster et al., 2016): a message is one more action, with Q-values of its own."""

from dataclasses import dataclass, field, replace
from typing import Literal

import torch
from torch import Tensor

from swarm.agents.choices import greedy
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import View
from swarm.core.noise import Noise, generator
from swarm.core.options import option
from swarm.core.policy import Memory
from swarm.learners.adam import Adam
from swarm.learners.madrl.parts.descent import descend, tracked
from swarm.learners.madrl.parts.experience import Lesson, Windows, living, specimen
from swarm.learners.madrl.parts.exploration import draw, epsilon_greedy, pick
from swarm.learners.madrl.parts.replay import Replay, ReplayRecipe
from swarm.learners.madrl.parts.scales import Scales
from swarm.learners.properties import Properties
from swarm.learners.recipe import Learner
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena


@dataclass(frozen=True)
class RIAL(ReplayRecipe):
    """Recurrent Q-learners that learn which bits to send by trial and error."""

    control: Literal["decentralized", "networked", "centralized"] = "networked"
    channel: Literal["vectors", "bits"] = "bits"
    memory: Literal["none", "gru"] = "gru"
    hidden: tuple[int, ...] = (64, 32)
    worlds: int = 128
    epsilon: float = option(0.05, "the least chance of a random action or bit", ge=0, le=1)

    action_kinds = ("discrete",)
    fixed = ("control", "channel", "fingerprints")

    @property
    def properties(self) -> Properties:
        return replace(super().properties, method="value", exploration="epsilon")

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        self.check_start(policy)
        return Reinforced(self, arena, policy)


class Reinforced(Stateful):
    """Each agent has a head for its action and one for each bit, all fitted to its own rewards."""

    saved = ("policy", "target", "adam", "replay", "scales", "generator")

    def __init__(self, recipe: RIAL, arena: Arena, policy: NeuralPolicy) -> None:
        self.recipe, self.policy, self.target = recipe, policy, policy.weights
        self.network = replace(policy.network, speech="chosen")
        self.generator = generator(arena.seed, "updates")
        self.adam = Adam(policy.weights, recipe.rate)
        self.scales = Scales(recipe, arena, 0, recipe.scale_rewards)
        blank = Windows.of(specimen(arena, policy, recipe.window), policy, state=False)
        silence = torch.zeros(*blank.steps.reward.shape, recipe.bits, dtype=torch.bool)
        self.replay = Replay(blank.noting(sent=silence), recipe)

    def improve(self, arena: Arena) -> dict[str, float]:
        recipe = self.recipe
        self.adam.rate = recipe.rate_at(arena.steps)
        epsilon = max(recipe.epsilon, recipe.rashness(arena.steps))
        speaker = _Speaker(replace(self.policy, network=self.network), epsilon)
        trajectory = arena.collect(speaker, recipe.window, recipe.worlds)
        windows = Windows.of(trajectory, self.policy, state=False)
        sent = living(torch.stack(speaker.sent), windows.steps.view.alive).bool()
        self.replay.add(windows.noting(sent=sent))
        self.policy = self.scales.see(windows.steps, self.policy)
        for lesson in self.replay.lessons(self.lesson, self.generator, arena.steps):
            weights, sent = tracked(self.policy.weights), lesson.notes["sent"]
            values, _ = self.network.unroll(weights, lesson.view, lesson.memory, sent)
            losses = (self._heads(values, lesson.action, sent) - lesson.target).square().mean(-1)
            loss = lesson.mean(losses)
            self.policy = self.policy.with_weights(
                descend(self.adam, weights, loss, recipe.max_norm)
            )
            self.target = self.target.lerp(self.policy.weights, recipe.polyak)
            self.replay.reprioritise(lesson, losses)
        return {"loss": loss.item()}

    def lesson(self, batch: Windows) -> Lesson:
        batch, network = self.scales(batch, self.policy), self.network
        steps = batch.steps

        def ahead(weights: Tensor) -> Tensor:
            _, memories = network.unroll(weights, steps.view, batch.memory, batch.notes["sent"])
            return network(weights, steps.reached, memories)[0]

        acting, saying = _apart(ahead(self.policy.weights), network.outputs)
        best = greedy(acting, steps.reached.legal), saying[..., 1] > saying[..., 0]
        following = self._heads(ahead(self.target), *best)
        reward, discount, cut = (
            x[..., None] for x in batch.links(self.recipe.gamma, network.spec.agents)
        )
        return Lesson.of(batch, self.recipe.estimate(reward, discount, following, cut))

    def _heads(self, values: Tensor, action: Tensor, bits: Tensor) -> Tensor:
        """`[..., agent, head]` the values of an action and of each bit."""
        acting, saying = _apart(values, self.network.outputs)
        return torch.cat([pick(acting, action)[..., None], pick(saying, bits.long())], -1)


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
        return draw(epsilon_greedy(acting, view.legal, self.epsilon), rng), memory


def _apart(values: Tensor, choices: int) -> tuple[Tensor, Tensor]:
    """The values of the actions `[..., choice]`, and of the messages `[..., bit, 2]`."""
    return values[..., :choices], values[..., choices:].unflatten(-1, (-1, 2))
