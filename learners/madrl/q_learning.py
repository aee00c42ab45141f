"""The Q-learning loop: replay, a target network, double Q and TD(lambda)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from swarm.agents.policy import NeuralPolicy
from swarm.arena import Arena
from swarm.env import TeamSpec
from swarm.learners.adam import Adam
from swarm.learners.madrl.descent import descend, tracked
from swarm.learners.madrl.experience import Scales, Windows, specimen
from swarm.learners.madrl.exploration import EpsilonGreedy, greedy, pick, softened
from swarm.learners.madrl.mixers import Independent, Mixer, pooled, present
from swarm.learners.madrl.replay import Replay, ReplayRecipe
from swarm.learners.madrl.returns import lambda_returns, masked_mean
from swarm.learners.recipe import Learner
from swarm.learners.stateful import Stateful
from swarm.noise import generator
from swarm.options import option


@dataclass(frozen=True)
class QRecipe(ReplayRecipe):
    epsilon: float = option(0.05, "chance of a random action in the end", ge=0, le=1)
    explore: int = option(50_000, "steps over which that chance falls from 1", ge=1)

    action_kinds = ("discrete",)

    def epsilon_at(self, steps: int) -> float:
        return max(self.epsilon, 1 - steps / self.explore)

    def mixer(self, spec: TeamSpec) -> Mixer:
        return Independent()

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        return QLearning(self, arena, policy)


class QLearning(Stateful):
    """Its `weights` are the policy's, then the mixer's."""

    saved = ("policy", "weights", "target", "adam", "replay", "scales", "generator")

    def __init__(self, recipe: QRecipe, arena: Arena, policy: NeuralPolicy) -> None:
        self.recipe, self.policy, self.network = recipe, policy, softened(policy).network
        self.generator, self.mixer = generator(arena.seed, "updates"), recipe.mixer(arena.spec)
        parts = [policy.weights, self.mixer.initial(self.generator)]
        self.sizes = [len(part) for part in parts]
        self.weights = self.target = torch.cat(parts)
        self.adam = Adam(self.weights, recipe.rate)
        blank = Windows.of(specimen(arena, policy, recipe.window), policy, self.mixer.uses_state)
        self.replay = Replay(blank, recipe.replay)
        self.scales = Scales(blank.steps.view.state.shape[-1], recipe.scale_rewards)

    def improve(self, arena: Arena) -> dict[str, float]:
        recipe = self.recipe
        epsilon, self.adam.rate = recipe.epsilon_at(arena.steps), recipe.rate_at(arena.steps)
        explorer = EpsilonGreedy(softened(self.policy), epsilon)
        trajectory = arena.collect(explorer, recipe.window, recipe.worlds)
        windows = Windows.of(trajectory, self.policy, self.mixer.uses_state)
        self.replay.add(windows)
        self.policy = self.scales.see(windows.steps, self.policy)
        for _ in range(recipe.updates):
            batch = self.scales(self.replay.sample(recipe.batch, self.generator), self.policy)
            weights = tracked(self.weights)
            loss = self.loss(weights, batch)
            self.weights = descend(self.adam, weights, loss, recipe.max_norm)
            self.target = self.target.lerp(self.weights, recipe.polyak)
        self.policy = self.policy.with_weights(self.weights[: self.network.size])
        return {"loss": loss.item(), "epsilon": epsilon}

    def loss(self, weights: Tensor, batch: Windows) -> Tensor:
        network, steps, view, reached = (
            self.network,
            batch.steps,
            batch.steps.view,
            batch.steps.reached,
        )
        online, mixing = weights.split_with_sizes(self.sizes)
        values, memories = network.unroll(online, view, batch.memory)
        taken = self.mixer(mixing, pick(values, steps.action), view)
        units = taken.shape[-1]
        with torch.no_grad():
            best = greedy(network(online, reached, memories)[0], reached.legal)
            target, mixing = self.target.split_with_sizes(self.sizes)
            if memories is not None:  # the target network has its own memories and messages
                _, memories = network.unroll(target, view, batch.memory)
            following = self.mixer(
                mixing, pick(network(target, reached, memories)[0], best), reached
            )
            goes_on = present(reached.alive, units) & ~steps.terminated[..., None]
            returns = lambda_returns(
                pooled(steps.reward, view.alive, units),
                self.recipe.gamma * goes_on,
                following,
                steps.truncated[..., None],
                self.recipe.trace,
            )
        return masked_mean((returns - taken).square(), present(view.alive, units))
