"""The off-policy actor-critic loop: DDPG (Lillicrap et al., 2016) with a critic for each agent."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from swarm.agents.policy import NeuralPolicy
from swarm.core.env import TeamSpec, View
from swarm.core.noise import Noise, generator
from swarm.core.options import option
from swarm.core.policy import Memory, Policy
from swarm.learners.adam import Adam
from swarm.learners.madrl.parts.critics import Critic, situation, teammates
from swarm.learners.madrl.parts.descent import descend, squared_error, tracked
from swarm.learners.madrl.parts.experience import Lesson, Windows, living, specimen
from swarm.learners.madrl.parts.exploration import softened
from swarm.learners.madrl.parts.relaxations import Deterministic, GumbelSoftmax, Relaxation
from swarm.learners.madrl.parts.replay import Replay, ReplayRecipe
from swarm.learners.madrl.parts.scales import Scales
from swarm.learners.madrl.parts.temperature import Temperature
from swarm.learners.properties import Properties
from swarm.learners.recipe import Learner
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena, Trajectory
from swarm.rollout.match import Transition

OU_PERSISTENCE = 0.85  # DDPG's theta of 0.15


@dataclass(frozen=True)
class OffPolicyRecipe(ReplayRecipe):
    trace: float = 0.6
    critic: tuple[int, ...] = option((64, 64), "widths of the critic's layers", ge=1, le=4096)
    critics: int = option(1, "how many; targets take the lowest of their values", ge=1, le=16)
    delay: int = option(1, "updates of the critics for each of the actor", ge=1, le=100)
    noise: float = option(
        0.5, "least deviation of commands, or chance of a random choice", ge=0, le=1
    )
    noise_kind: Literal["gaussian", "ou"] = option("ou", "ou drifts from step to step")
    smoothing: float = option(0.0, "deviation of noise on the commands in targets", ge=0, le=1)
    restraint: float = option(3e-3, "weight of the penalty on squared outputs", ge=0, le=10)

    central_critic: ClassVar[bool] = False  # whether it sees everyone's observations and actions
    actor_lags: ClassVar[bool] = True  # whether targets use a slow copy of the actor
    last_gain = 0.1

    @property
    def properties(self) -> Properties:
        kind = replace(super().properties, method="actor-critic", exploration="action-noise")
        central = self.central_critic and kind.teamwork == "independent"
        return replace(kind, teamwork="central-critic") if central else kind

    def relaxation(self, spec: TeamSpec) -> Relaxation:
        if self.actions == "discrete":
            return GumbelSoftmax(spec)
        return Deterministic(spec, OU_PERSISTENCE * (self.noise_kind == "ou"), self.smoothing)

    def price_of_entropy(self, spec: TeamSpec) -> Temperature | None:
        return None

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        return OffPolicy(self, arena, policy)


class OffPolicy(Stateful):
    """`store` takes any trajectory and `learn` starts from `policy`, so a population can join."""

    saved = (
        *("policy", "actor_target", "actor_adam", "critic_weights", "critic_target"),
        *("critic_adam", "replay", "scales", "relaxation", "temperature", "generator"),
    )

    def __init__(self, recipe: OffPolicyRecipe, arena: Arena, policy: NeuralPolicy) -> None:
        self.recipe = recipe = recipe.for_team(arena.spec)
        recipe.check_start(policy)
        self.policy, self.network = policy, softened(policy).network
        self.generator = generator(arena.seed, "updates")
        self.relaxation = recipe.relaxation(arena.spec)
        self.temperature = recipe.price_of_entropy(arena.spec)
        blank = self._windows(specimen(arena, policy, recipe.window), arena)
        self.replay, view = Replay(blank, recipe), blank.steps.view
        self.scales = Scales(recipe, arena, view.state.shape[-1], recipe.scale_rewards)
        action = self.relaxation.vector(blank.steps.action)
        features = self.features(view, blank.memories, action).shape[-1]
        self.critic = Critic.beside(self.network, features, recipe.critic)
        critics = [self.critic.network.initial(self.generator, 0.1) for _ in range(recipe.critics)]
        self.critic_weights = self.critic_target = torch.stack(critics)
        self.actor_target, self.actor_adam = policy.weights, Adam(policy.weights, recipe.rate)
        self.critic_adam = Adam(self.critic_weights, recipe.rate)

    def improve(self, arena: Arena) -> dict[str, float]:
        recipe, explorer = self.recipe, self.explorer(arena.steps)
        others = recipe.central_critic
        self.store(
            arena, arena.collect(explorer, recipe.window, recipe.worlds, others, state=False)
        )
        return self.learn(arena.steps)

    def explorer(self, now: int) -> Policy:
        amount = max(self.recipe.noise, self.recipe.rashness(now))
        return _Explorer(softened(self.policy), self.relaxation, amount)

    def store(self, arena: Arena, trajectory: Trajectory) -> None:
        windows = self._windows(trajectory, arena)
        self.replay.add(windows)
        self.policy = self.scales.see(windows.steps, self.policy)

    def learn(self, now: int) -> dict[str, float]:
        """One round of updates from the replay, `now` steps into the run."""
        recipe, report = self.recipe, {}
        self.actor_adam.rate = self.critic_adam.rate = recipe.rate_at(now)
        for lesson in self.replay.lessons(partial(self.lesson, now=now), self.generator, now):
            critics = tracked(self.critic_weights)
            values = self.values(critics, lesson.notes["features"], lesson.view)
            losses = squared_error(values, lesson.target, 0)
            report["loss"] = lesson.mean(losses)
            self.critic_weights = descend(
                self.critic_adam, critics, report["loss"], recipe.max_norm
            )
            self.critic_target = self.critic_target.lerp(self.critic_weights, recipe.polyak)
            self.replay.reprioritise(lesson, losses)
            if (self.critic_adam.updates - 1) % recipe.delay == 0:
                report["actor_loss"] = self._update_actor(lesson)
        return {name: figure.item() for name, figure in report.items()}

    def lesson(self, batch: Windows, now: int) -> Lesson:
        state, gamma = batch.steps.view.state, self.recipe.gamma
        batch = self.scales(batch, self.policy)
        view, reached = batch.steps.view, batch.steps.reached
        memories, outputs, later = batch.ahead(self.network, self.actor_target)
        action, entropy = self.relaxation.following(outputs, reached.legal, self.generator)
        following = self.values(self.critic_target, self.features(reached, later, action), reached)
        reward, discount, cut = batch.links(gamma, view.alive.shape[-1])
        if self.temperature:  # as a reward, so that returns of several steps have each step's
            reward = reward + discount * self.temperature.price * entropy
        target = self.recipe.estimate(reward, discount, following.amin(0), cut)
        taken = self.relaxation.vector(batch.steps.action)
        features = present = self.features(view, memories, taken)
        if self.recipe.fingerprints:  # the actor must suit the teammates of today
            marks = self.recipe.fingerprint(now).expand(*state.shape[:-1], -1)
            state = self.scales.states(torch.cat([marks, state[..., marks.shape[-1] :]], -1))
            present = self.features(replace(view, state=state), memories, taken)
        return Lesson.of(batch, target, features=features, present=present)

    def features(self, view: View, memory: Memory, action: Tensor) -> Tensor:
        """What a critic sees, the agent's own action first."""
        parts = [action, situation(view, memory)]
        if self.recipe.central_critic:
            parts.append(teammates(living(torch.cat([view.observation, action], -1), view.alive)))
        return torch.cat(parts, -1)

    def values(self, critics: Tensor, features: Tensor, view: View) -> Tensor:
        """`[critic, ..., agent]`"""
        if critics.shape[0] == 1:  # the same, without the copies
            return self.critic(critics.squeeze(0), features, view).unsqueeze(0)
        return torch.stack([self.critic(weights, features, view) for weights in critics.unbind()])

    def _update_actor(self, lesson: Lesson) -> Tensor:
        """Each agent's own action is chosen anew; its teammates' stay as they were played."""
        recipe, view, weights = self.recipe, lesson.view, tracked(self.policy.weights)
        outputs, _ = self.network.unroll(weights, view, lesson.memory)
        own, entropy = self.relaxation.resample(outputs, view.legal, self.generator)
        features = torch.cat([own, lesson.notes["present"][..., own.shape[-1] :]], -1)
        if self.temperature:
            gain = self.values(self.critic_weights, features, view).amin(0)
            gain = gain + self.temperature.price * entropy
            self.temperature.adapt(entropy, lesson)
        else:
            gain = self.critic(self.critic_weights[0], features, view)
        loss = lesson.mean((outputs * outputs).mean(-1) * recipe.restraint - gain)
        weights = descend(self.actor_adam, weights, loss, recipe.max_norm)
        self.policy = self.policy.with_weights(weights)
        self.actor_target = self.actor_target.lerp(
            weights, recipe.polyak if recipe.actor_lags else 1
        )
        return loss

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
        outputs, memory = self.policy.raw(view, memory)
        return self.relaxation.explore(outputs, view, self.amount, rng), memory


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
