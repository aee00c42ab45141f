"""A learner for Swarm.

swarm check FILE:MyLearner
swarm list FILE:MyLearner
swarm train spread FILE:MyLearner --steps 2M
"""

from dataclasses import dataclass

import torch

from swarm import Arena, episode_seeds, generator, option
from swarm.agents import NeuralPolicy
from swarm.learners import Learner, Recipe, Stateful


@dataclass(frozen=True)
class MyLearner(Recipe):
    """Try random changes of the weights, and move to the mean of the best."""

    # Each field is an option, as in --set learner.sigma=0.2. Recipe has those of the network.
    hidden: tuple[int, ...] = (16,)
    population: int = option(64, "candidates in a generation", ge=4)
    episodes: int = option(4, "episodes that each candidate plays", ge=1)
    sigma: float = option(0.1, "size of the changes", gt=0)

    family = "es"
    last_gain = 0.1  # a new policy starts with small outputs

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        return Search(self, policy)


class Search(Stateful):
    saved = ("policy", "generation")  # what `swarm resume` restores

    def __init__(self, options: MyLearner, policy: NeuralPolicy) -> None:
        self.options, self.policy, self.generation = options, policy, 0

    def improve(self, arena: Arena) -> dict[str, float]:
        """One update. To learn from single steps, call arena.collect(policy, steps, worlds)."""
        options, weights = self.options, self.policy.weights
        # Only the run's seed is used, so that a run repeats and resumes exactly.
        rng = generator(arena.seed, "changes", self.generation)
        seeds = episode_seeds(options.episodes, arena.seed, "episodes", self.generation)

        changes = torch.randn(options.population, len(weights), generator=rng)
        candidates = weights + options.sigma * changes
        returns = arena.play(self.policy, candidates, seeds).returns  # [candidate, episode, agent]
        fitness = returns.mean((1, 2))
        best = fitness.topk(options.population // 4).indices

        self.policy = self.policy.with_weights(candidates[best].mean(0))
        self.generation += 1
        return {"fitness": fitness.mean().item()}  # logged in metrics.jsonl
