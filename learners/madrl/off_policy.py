"""The off-policy actor-critic loop: DDPG (Lillicrap et al., 2016) with a critic for each agent."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from swarm.agents.policy import NeuralPolicy
from swarm.arena import Arena, Trajectory
from swarm.env import TeamSpec, View
from swarm.learners.adam import Adam
from swarm.learners.madrl.critics import Critic, situation, teammates
from swarm.learners.madrl.descent import descend, tracked
from swarm.learners.madrl.experience import Scales, Windows, living, living_mean, specimen
from swarm.learners.madrl.exploration import softened
from swarm.learners.madrl.relaxations import Deterministic, GumbelSoftmax, Relaxation
from swarm.learners.madrl.replay import Replay, ReplayRecipe
from swarm.learners.stateful import Stateful
from swarm.match import Transition
from swarm.noise import Noise, generator
from swarm.options import option
from swarm.policy import Memory, Policy


@dataclass(frozen=True)
class OffPolicyRecipe(ReplayRecipe):
    critic: tuple[int, ...] = option((64, 64), "widths of the critic's layers", ge=1, le=4096)
    noise: float = option(
        0.3, "least deviation of commands, or chance of a random choice", ge=0, le=1
    )
    restraint: float = option(1e-3, "weight of the penalty on squared outputs", ge=0, le=10)

    central_critic: ClassVar[bool] = False  # whether it sees everyone's observations and actions
    last_gain = 0.1

    def relaxation(self, spec: TeamSpec) -> Relaxation:
        return GumbelSoftmax(spec) if self.actions == "discrete" else Deterministic(spec)

    def build(self, arena: Arena, policy: NeuralPolicy) -> "OffPolicy":
        return OffPolicy(self.for_team(arena.spec), arena, policy)


class OffPolicy(Stateful):
    """`collect` takes any policy and `actor_loss` any weights, so that a population can join in."""

    saved = (
        *("policy", "actor_target", "actor_adam", "critic_weights", "critic_target"),
        *("critic_adam", "replay", "scales", "generator"),
    )

    def __init__(self, recipe: OffPolicyRecipe, arena: Arena, policy: NeuralPolicy) -> None:
        self.recipe, self.policy, self.network = recipe, policy, softened(policy).network
        self.generator = generator(arena.seed, "updates")
        self.relaxation = recipe.relaxation(arena.spec)
        blank = self._windows(specimen(arena, policy, recipe.window), arena)
        self.replay, view = Replay(blank, recipe.replay), blank.steps.view
        self.scales = Scales(view.state.shape[-1], recipe.scale_rewards)
        action = self.relaxation.vector(blank.steps.action)
        features = self._features(view, blank.memories, action, action).shape[-1]
        self.critic = Critic.beside(self.network, features, recipe.critic)
        self.critic_weights = self.critic.network.initial(self.generator, last_gain=0.1)
        self.actor_target, self.critic_target = policy.weights, self.critic_weights
        self.actor_adam = Adam(policy.weights, recipe.rate)
        self.critic_adam = Adam(self.critic_weights, recipe.rate)

    def improve(self, arena: Arena) -> dict[str, float]:
        self.collect(arena, self.explorer(arena.steps), self.recipe.worlds)
        return self.learn(arena.steps)

    def explorer(self, now: int) -> Policy:
        amount = max(self.recipe.noise, self.recipe.exploration(now))
        return _Explorer(softened(self.policy), self.relaxation, amount)

    def collect(self, arena: Arena, policy: Policy, worlds: int) -> Trajectory:
        """Play one window in each world, and add it to the replay."""
        trajectory = arena.collect(policy, self.recipe.window, worlds, self.recipe.central_critic)
        self.store(arena, trajectory)
        return trajectory

    def store(self, arena: Arena, trajectory: Trajectory) -> None:
        windows = self._windows(trajectory, arena)
        self.replay.add(windows)
        self.policy = self.scales.see(windows.steps, self.policy)

    def sample(self) -> Windows:
        return self.scales(self.replay.sample(self.recipe.batch, self.generator), self.policy)

    def learn(self, now: int) -> dict[str, float]:
        """One round of updates from the replay, `now` steps into the run."""
        recipe, actor = self.recipe, self.policy.weights
        self.actor_adam.rate = self.critic_adam.rate = recipe.rate_at(now)
        for _ in range(recipe.updates):
            batch, critic, actor = self.sample(), tracked(self.critic_weights), tracked(actor)
            loss = self.critic_loss(critic, batch)
            self.critic_weights = descend(self.critic_adam, critic, loss, recipe.max_norm)
            actor_loss = self.actor_loss(actor, batch)
            actor = descend(self.actor_adam, actor, actor_loss, recipe.max_norm)
            self.critic_target = self.critic_target.lerp(self.critic_weights, recipe.polyak)
            self.actor_target = self.actor_target.lerp(actor, recipe.polyak)
        self.policy = self.policy.with_weights(actor)
        return {"loss": loss.item(), "actor_loss": actor_loss.item()}

    def critic_loss(self, weights: Tensor, batch: Windows) -> Tensor:
        view, reached = batch.steps.view, batch.steps.reached
        memories, outputs, later = batch.ahead(self.network, self.actor_target)
        best = self.relaxation.best(outputs, reached.legal)
        following = self.critic(
            self.critic_target, self._features(reached, later, best, best), reached
        )
        returns = batch.returns(following, self.recipe.gamma, self.recipe.trace)
        taken = self.relaxation.vector(batch.steps.action)
        values = self.critic(weights, self._features(view, memories, taken, taken), view)
        return living_mean((returns - values).square(), view.alive)

    def actor_loss(self, weights: Tensor, batch: Windows) -> Tensor:
        """Each agent's own action is chosen anew; its teammates' stay as they were played."""
        view, taken = batch.steps.view, self.relaxation.vector(batch.steps.action)
        outputs, memories = self.network.unroll(weights, view, batch.memory)
        own = self.relaxation.resample(outputs, view.legal, self.generator)
        values = self.critic(self.critic_weights, self._features(view, memories, own, taken), view)
        return living_mean(self.recipe.restraint * outputs.square().mean(-1) - values, view.alive)

    def _features(self, view: View, memory: Memory, own: Tensor, actions: Tensor) -> Tensor:
        parts = [own, situation(view, memory)]
        if self.recipe.central_critic:
            parts.append(teammates(living(torch.cat([view.observation, actions], -1), view.alive)))
        return torch.cat(parts, -1)

    def _windows(self, trajectory: Trajectory, arena: Arena) -> Windows:
        """In place of the global state: the fingerprint, and what is known of the other teams."""
        steps = trajectory.steps
        sides = [[self.recipe.fingerprint(arena.steps).expand(*steps.terminated.shape, -1)] * 2]
        if self.recipe.central_critic:
            sides += _rivals(steps.others, arena.match.env.teams)
        here, there = (torch.cat(side, -1) for side in zip(*sides, strict=True))
        view, reached = replace(steps.view, state=here), replace(steps.reached, state=there)
        trajectory = replace(trajectory, steps=replace(steps, view=view, reached=reached))
        return Windows.of(trajectory, self.policy, state=True)


@dataclass(frozen=True)
class _Explorer:
    policy: NeuralPolicy
    relaxation: Relaxation
    amount: float

    def act(self, view: View, memory: Memory, rng: Noise) -> tuple[Tensor, Memory]:
        outputs, memory = self.policy.outputs(view, memory)
        return self.relaxation.explore(outputs, view.legal, self.amount, rng), memory


def _rivals(others: Mapping[str, Transition], teams: Mapping[str, TeamSpec]) -> list[list[Tensor]]:
    """Each other team's observations and actions, flat, before and after each step.

    Their policies are not ours to ask, so the next action is the one that was played. Past a
    window's end or a time limit there is none, and the last is held.
    """
    sides = []
    for team, steps in sorted(others.items()):
        commands, choices = max(teams[team].commands), max(teams[team].choices)
        if steps.action.is_floating_point():  # room for both kinds: an opponent may be replaced
            action = pad(steps.action, (0, choices))
        else:
            action = one_hot(living(steps.action, steps.view.alive) + commands, commands + choices)
        following = torch.cat([action[1:], action[-1:]])
        following = action.where(steps.truncated[..., None, None], following)
        pairs = ((steps.view, action), (steps.reached, following))
        sides.append(
            [living(torch.cat([v.observation, a], -1), v.alive).flatten(-2) for v, a in pairs]
        )
    return sides
