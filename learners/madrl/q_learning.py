"""The Q-learning loop: replay, a target network, double Q and TD(lambda)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.agents.policy import NeuralPolicy
from swarm.arena import Arena, Trajectory
from swarm.env import TeamSpec
from swarm.learners.adam import Adam
from swarm.learners.madrl.descent import descend, tracked
from swarm.learners.madrl.experience import Scales, Windows, living_mean, specimen
from swarm.learners.madrl.exploration import EpsilonGreedy, greedy, pick, softened
from swarm.learners.madrl.mixers import Independent, Mixer
from swarm.learners.madrl.penalties import Penalty, Squared
from swarm.learners.madrl.replay import Replay, ReplayRecipe
from swarm.learners.recipe import Learner
from swarm.learners.stateful import Stateful
from swarm.noise import generator
from swarm.options import option


@dataclass(frozen=True)
class QRecipe(ReplayRecipe):
    epsilon: float = option(0.05, "the least chance of a random action", ge=0, le=1)

    action_kinds = ("discrete",)

    def epsilon_at(self, steps: int) -> float:
        return max(self.epsilon, self.exploration(steps))

    def mixer(self, spec: TeamSpec) -> Mixer:
        return Independent()

    def penalty(self, spec: TeamSpec, generator: torch.Generator) -> Penalty:
        return Squared()

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        return QLearning(self, arena, policy)


class QLearning(Stateful):
    """Its `weights` are the policy's, the mixer's, then those on the fingerprint."""

    saved = ("policy", "weights", "target", "adam", "replay", "scales", "penalty", "generator")

    def __init__(self, recipe: QRecipe, arena: Arena, policy: NeuralPolicy) -> None:
        self.recipe, self.policy, self.network = recipe, policy, softened(policy).network
        self.generator = generator(arena.seed, "updates")
        self.mixer = recipe.mixer(arena.spec)
        self.penalty = recipe.penalty(arena.spec, self.generator)
        marks = len(recipe.fingerprint(0)) * self.network.copies * self.network.layers.parts[1]
        parts = [policy.weights, self.mixer.initial(self.generator), torch.zeros(marks)]
        self.sizes = [len(part) for part in parts]
        self.weights = self.target = torch.cat(parts)
        self.adam = Adam(self.weights, recipe.rate)
        self.replay = Replay(
            self._windows(specimen(arena, policy, recipe.window), 0), recipe.replay
        )
        self.scales = Scales(arena.spec.state_size * self.mixer.uses_state, recipe.scale_rewards)

    def improve(self, arena: Arena) -> dict[str, float]:
        recipe, now = self.recipe, arena.steps
        explorer = EpsilonGreedy(softened(self.policy), recipe.epsilon_at(now))
        windows = self._windows(arena.collect(explorer, recipe.window, recipe.worlds), now)
        self.replay.add(windows)
        self.policy = self.scales.see(windows.steps, self.policy)
        self.adam.rate = recipe.rate_at(now)
        for _ in range(recipe.updates):
            batch = self.scales(self.replay.sample(recipe.batch, self.generator), self.policy)
            weights = tracked(self.weights)
            loss = self.loss(weights, batch)
            self.weights = descend(self.adam, weights, loss, recipe.max_norm)
            self.target = self.target.lerp(self.weights, recipe.polyak)
        latest, _ = self._split(self.weights, recipe.fingerprint(now))
        self.policy = self.policy.with_weights(latest)
        return {"loss": loss.item(), "epsilon": explorer.epsilon}

    def loss(self, weights: Tensor, batch: Windows) -> Tensor:
        view, reached, fingerprint = (
            batch.steps.view,
            batch.steps.reached,
            batch.notes["fingerprint"],
        )
        online, mixing = self._split(weights, fingerprint[0])
        values, memories = self.network.unroll(online, view, batch.memory)
        taken = self.mixer(mixing, pick(values, batch.steps.action), view)
        with torch.no_grad():
            best = greedy(self.network(online, reached, memories)[0], reached.legal)
            target, mixing = self._split(self.target, fingerprint[0])
            _, values, _ = batch.ahead(self.network, target)
            following = self.mixer(mixing, pick(values, best), reached)
            returns = batch.returns(following, self.recipe.gamma, self.recipe.trace)
        return living_mean(self.penalty(returns - taken, batch), view.alive)

    def _windows(self, trajectory: Trajectory, now: int) -> Windows:
        windows = Windows.of(trajectory, self.policy, self.mixer.uses_state)
        fingerprint = self.recipe.fingerprint(now).expand(1, trajectory.steps.reward.shape[1], -1)
        return self.penalty.annotate(windows.noting(fingerprint=fingerprint), self.policy, now)

    def _split(self, weights: Tensor, fingerprint: Tensor) -> tuple[Tensor, Tensor]:
        """The policy's weights and the mixer's.

        A constant input only shifts the first biases, so the fingerprint is folded into them, and
        the trained policy needs nothing but observations.
        """
        own, mixing, marks = weights.split_with_sizes(self.sizes)
        if len(marks):
            own = self.network.shifted(own, fingerprint @ marks.view(fingerprint.shape[-1], -1))
        return own, mixing
