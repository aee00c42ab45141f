"""The Q-learning loop: replay, a target network and double Q, with a choice of parts."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from swarm.agents.choices import greedy
from swarm.agents.networks.heads import Head
from swarm.agents.networks.team import TeamNetwork
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import TeamSpec, View
from swarm.core.errors import UsageError
from swarm.core.noise import generator
from swarm.core.options import option
from swarm.core.policy import Memory
from swarm.learners.adam import Adam
from swarm.learners.madrl.parts import exploration, fits
from swarm.learners.madrl.parts.descent import descend, tracked
from swarm.learners.madrl.parts.experience import Lesson, Windows, specimen
from swarm.learners.madrl.parts.exploration import Explorer, perturbed, softened
from swarm.learners.madrl.parts.mixers import Independent, Mixer
from swarm.learners.madrl.parts.replay import Replay, ReplayRecipe
from swarm.learners.madrl.parts.returns import retrace
from swarm.learners.madrl.parts.scales import Scales
from swarm.learners.properties import Properties
from swarm.learners.recipe import Learner
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena, Trajectory

Returns = Literal["td-lambda", "n-step", "retrace"]
Exploration = Literal["epsilon", "boltzmann", "noisy", "bootstrapped"]
Estimate = Literal["mean", "categorical", "quantile"]


@dataclass(frozen=True)
class QRecipe(ReplayRecipe):
    worlds: int = 128
    batch: int = 64
    returns: Returns = "td-lambda"  # type: ignore[assignment]
    exploration: Exploration = option("epsilon", "how actions other than the best are tried")
    epsilon: float = option(0.05, "the least chance of a random action", ge=0, le=1)
    temperature: float = option(0.1, "boltzmann's least, in typical rewards", ge=1e-6, le=1000)
    weight_noise: float = option(0.5, "noisy's deviation at first, over sqrt(fan-in)", ge=0, le=10)
    heads: int = option(10, "members of a bootstrapped ensemble", ge=1, le=256)
    prior: float = option(5.0, "scale of the fixed random network added to them", ge=0, le=1000)
    head: Estimate = option("mean", "what is learned of the distribution of returns")
    atoms: int = option(21, "returns or quantiles that describe it", ge=2, le=256)
    span: float = option(0.0, "the largest categorical return; 0 is 1 / (1 - gamma)", ge=0)
    dueling: bool = option(False, "learn a state's value apart from its actions' advantages")

    action_kinds = ("discrete",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.head != "mean" and self.returns != "n-step":
            raise UsageError(f"learner.head={self.head} needs learner.returns=n-step")
        if self.head != "mean" and self.exploration == "bootstrapped":
            raise UsageError("learner.exploration=bootstrapped needs learner.head=mean")

    @property
    def properties(self) -> Properties:
        shape = self.head != "mean"
        return replace(
            super().properties, method="value", exploration=self.exploration, distributional=shape
        )

    def network(self, spec: TeamSpec, seed: int) -> TeamNetwork:
        head = Head(dueling=self.dueling)
        if self.exploration == "bootstrapped":
            head = replace(head, count=self.heads, prior=self.prior, seed=seed)
        elif self.head == "quantile":
            head = replace(head, count=self.atoms)
        elif self.head == "categorical":
            span = self.span or 1 / max(1 - self.gamma, 0.01)
            head = replace(head, kind="categorical", count=self.atoms, span=span)
        return TeamNetwork(spec, self.design, head=head)

    def chances(self, values: Tensor, legal: Tensor, rashness: float = 0.0) -> Tensor:
        """`[choice, ...]`. Noisy weights and ensembles explore by being greedy."""
        if self.exploration == "boltzmann":
            return exploration.boltzmann(values, legal, max(self.temperature, rashness))
        epsilon = max(self.epsilon, rashness) if self.exploration == "epsilon" else 0
        return exploration.epsilon_greedy(values, legal, epsilon)

    def mixer(self, spec: TeamSpec) -> Mixer:
        return Independent()

    def fit(self, network: TeamNetwork, generator: torch.Generator) -> fits.Fit:
        if self.head == "categorical":
            return fits.Histogram(network.head)
        return fits.Quantiles() if self.head == "quantile" else fits.Fit()

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        return QLearning(self, arena, policy)


class QLearning(Stateful):
    """Its `weights` are the policy's, their noise's, the fingerprint's, then the mixer's."""

    saved = ("policy", "weights", "target", "adam", "replay", "scales", "fit", "generator")

    def __init__(self, recipe: QRecipe, arena: Arena, policy: NeuralPolicy) -> None:
        recipe.check_start(policy)
        self.recipe, self.policy = recipe, policy
        self.network = network = softened(policy).network
        self.generator = generator(arena.seed, "updates")
        self.mixer, self.fit = recipe.mixer(arena.spec), recipe.fit(network, self.generator)
        noisy = network.copies * (recipe.exploration == "noisy")
        noise = recipe.weight_noise * network.layers.deviations().repeat(noisy)
        marks = torch.zeros(len(recipe.fingerprint(0)) * network.copies * network.layers.parts[1])
        parts = [policy.weights, noise, marks, self.mixer.initial(self.generator)]
        self.sizes = [len(part) for part in parts]
        self.weights = self.target = torch.cat(parts)
        self.adam = Adam(self.weights, recipe.rate)
        blank = specimen(arena, policy, recipe.window)
        self.replay = Replay(self._windows(blank, list(blank.steps.reward), 0), recipe)
        state_size = arena.spec.state_size * self.mixer.uses_state
        self.scales = Scales(recipe, arena, state_size, recipe.scale_rewards)

    def improve(self, arena: Arena) -> dict[str, float]:
        recipe, now = self.recipe, arena.steps
        chances = partial(recipe.chances, rashness=recipe.rashness(now))
        explorer = Explorer(partial(self._explored_values, softened(self.policy)), chances)
        trajectory = arena.collect(
            explorer, recipe.window, recipe.worlds, state=self.mixer.uses_state
        )
        windows = self._windows(trajectory, explorer.drawn, now)
        self.replay.add(windows)
        self.policy = self.scales.see(windows.steps, self.policy)
        self.adam.rate = recipe.rate_at(now)
        for lesson in self.replay.lessons(self.lesson, self.generator, now):
            weights = tracked(self.weights)
            losses = self.losses(weights, lesson)
            loss = lesson.mean(losses)
            self.weights = descend(self.adam, weights, loss, recipe.max_norm)
            self.target = self.target.lerp(self.weights, recipe.polyak)
            self.replay.reprioritise(lesson, losses)
        own, _, marks, _ = self.weights.split_with_sizes(self.sizes)
        self.policy = self.policy.with_weights(self._marked(own, marks, recipe.fingerprint(now)))
        return {"loss": loss.item()}

    def lesson(self, batch: Windows) -> Lesson:
        """The online network chooses the next action, and the target network values it."""
        recipe, head, batch = self.recipe, self.network.head, self.scales(batch, self.policy)
        steps, reached = batch.steps, batch.steps.reached
        online, _ = self._split(self.weights, batch.notes)
        target, mixing = self._split(self.target, batch.notes)
        choosing, rows = (
            head.split(batch.ahead(self.network, weights)[1], reached.observation)
            for weights in (online, target)
        )
        # Each member of an ensemble has its own best action; a distribution has one.
        ensemble = recipe.exploration == "bootstrapped"
        choosing = choosing.movedim(-1, 0) if ensemble else head.summary(choosing)[None]
        mix = partial(self.mixer, mixing, view=reached)
        if recipe.returns != "retrace":
            following = mix(_at(rows, greedy(choosing, reached.legal).movedim(0, -1)))
            reward, discount, cut = _links(batch, recipe.gamma, following)
            return Lesson.of(batch, self.fit.target(recipe, reward, discount, following, cut))
        chances = recipe.chances(choosing, reached.legal.expand_as(choosing))
        chances = chances.movedim((0, 1), (-2, -1))
        following, action = mix((chances * rows).sum(-2)), steps.action.roll(-1, 0)[..., None]
        ratio = _at(chances, action) / batch.notes["chance"].roll(-1, 0)[..., None]
        ratio = ratio.where(reached.alive[..., None], 1)
        ratio = ratio if following.shape[-2] > 1 else ratio.prod(-2, keepdim=True)
        reward, discount, cut = _links(batch, recipe.gamma, following)
        taken = mix(_at(rows, action))
        return Lesson.of(
            batch, retrace(reward, discount, following, cut, recipe.trace, taken, ratio)
        )

    def losses(self, weights: Tensor, lesson: Lesson) -> Tensor:
        view, (online, mixing) = lesson.view, self._split(weights, lesson.notes)
        outputs, _ = self.network.unroll(online, view, lesson.memory)
        taken = _at(self.network.head.split(outputs, view.observation), lesson.action[..., None])
        return self.fit.loss(self.mixer(mixing, taken, view), lesson)

    def _explored_values(
        self, policy: NeuralPolicy, view: View, memory: Memory
    ) -> tuple[Tensor, Memory]:
        if self.recipe.exploration == "bootstrapped":
            return exploration.one_head(policy, view, memory)
        if self.recipe.exploration == "noisy":
            noise = self.weights.split_with_sizes(self.sizes)[1]
            policy = policy.with_weights(perturbed(policy.weights, noise, self.generator))
        return policy.outputs(view, memory)

    def _windows(self, trajectory: Trajectory, chances: list[Tensor], now: int) -> Windows:
        windows = Windows.of(trajectory, self.policy, self.mixer.uses_state)
        if self.recipe.fingerprints:
            marks = self.recipe.fingerprint(now).expand(1, trajectory.steps.reward.shape[1], -1)
            windows = windows.noting(fingerprint=marks)
        if self.recipe.returns == "retrace":
            windows = windows.noting(chance=torch.stack(chances).where(windows.steps.view.alive, 1))
        return self.fit.annotate(windows, self.policy, now)

    def _split(self, weights: Tensor, notes: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The network's weights for these windows, and the mixer's."""
        own, noise, marks, mixing = weights.split_with_sizes(self.sizes)
        own = perturbed(own, noise, self.generator)
        return self._marked(own, marks, notes["fingerprint"][0]) if len(marks) else own, mixing

    def _marked(self, own: Tensor, marks: Tensor, fingerprint: Tensor) -> Tensor:
        """A constant input only shifts the first biases, so the fingerprint is folded into them.

        The trained policy thus needs nothing but observations.
        """
        if not len(marks):
            return own
        return self.network.shifted(own, fingerprint @ marks.view(fingerprint.shape[-1], -1))


def _at(rows: Tensor, choice: Tensor) -> Tensor:
    """`[..., count]` from `rows [..., choice, count]` and `choice [..., count or 1]`."""
    index = choice.unsqueeze(-2).expand(*rows.shape[:-2], 1, rows.shape[-1])
    return rows.gather(-2, index).squeeze(-2)


def _links(batch: Windows, gamma: float, following: Tensor) -> list[Tensor]:
    return [link[..., None] for link in batch.links(gamma, following.shape[-2])]
