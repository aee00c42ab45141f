"""AutoMoDe-Chocolate (Francesca et al., 2015): iterated racing over state machines.

In each round of a race, all the machines that are left play the same new episodes. From the fifth
round on, one drops out when a paired t-test finds it worse than the leader. The race ends when a
few are left, or after `max_rounds`. Those few enter the next race, whose other machines are
drawn around them, the better ones more often, and ever more closely (Lopez-Ibanez et al., 2016).

It departs from irace, which the paper uses, in these ways:

- It uses irace's t-test, and not its default Friedman test.
- The races are of one size, and the draws narrow by a fixed factor, since no schedule may depend on
  the budget. The survivors' earlier results are not kept.
- A category is drawn anew with a chance that shrinks, and has no learned distribution.
"""

from dataclasses import dataclass, replace

import scipy  # it imports its slow parts only when they are used
import torch
from torch import Tensor

from swarm.agents.networks.base import Network
from swarm.agents.networks.machine import (
    MachineNetwork,
    epuck_team,
    parameter_ranges,
    random_machines,
)
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import TeamSpec
from swarm.core.errors import UsageError
from swarm.core.noise import generator
from swarm.core.options import option
from swarm.learners.loops.evolution import EvolutionRecipe
from swarm.learners.recipe import Learner
from swarm.learners.stateful import Stateful
from swarm.rollout.arena import Arena

FIRST_TEST, SIGNIFICANCE, SURVIVORS = 5, 0.05, 6
NARROWING, NARROWEST = 0.9, 0.25  # a factor on `sigma` after each race, and its least share


@dataclass(frozen=True)
class Chocolate(EvolutionRecipe):
    """AutoMoDe-Chocolate: a race among state machines of six behaviours, for e-pucks."""

    hidden: tuple[int, ...] = ()
    normalise: bool = False
    population: int = option(64, "machines that enter a race", ge=SURVIVORS + 2, le=100_000)
    episodes: int = option(1, "episodes in a round", ge=1, le=10_000)
    sigma: float = option(
        0.3, "how far new machines are drawn, as a share of each range", gt=0, le=1
    )
    max_rounds: int = option(15, "rounds after which a race ends", ge=FIRST_TEST, le=1000)

    action_kinds = ("continuous",)
    fixed = (
        *("hidden", "normalise", "control", "sharing", "ids", "memory", "encoder"),
        *("network_class", "orthogonal", "trainable"),
    )
    unused = ("activation", "channel", "rounds", "bits")

    def network(self, spec: TeamSpec, seed: int) -> Network:
        network = MachineNetwork(spec, self.design)
        if network.signature != replace(network, spec=epuck_team()).signature:
            raise UsageError("chocolate needs the e-pucks of a mission, such as epuck_foraging")
        return network

    def strategy(self, mean: Tensor, seed: int) -> "Race":
        return Race(self, mean, seed)

    def build(self, arena: Arena, policy: NeuralPolicy) -> Learner:
        if not isinstance(policy.network, MachineNetwork):
            raise UsageError("chocolate can start only from a state machine")
        return super().build(arena, policy)


class Race(Stateful):
    """Each `ask` and `tell` is one round."""

    saved = ("runners", "results", "mean", "races")

    def __init__(self, options: Chocolate, start: Tensor, seed: int) -> None:
        self.options, self.seed, self.mean, self.races = options, seed, start, 0
        others = random_machines(options.population - 1, generator(seed, "machines"))
        self.runners = torch.cat([start[None], others])
        self.results = torch.empty(0, options.population)  # [round, runner]

    @property
    def sigma(self) -> float:
        return self.options.sigma * max(NARROWING**self.races, NARROWEST)

    def ask(self) -> Tensor:
        return self.runners

    def tell(self, fitness: Tensor) -> None:
        self.results = torch.cat([self.results, fitness[None]])
        order = self.results.mean(0).argsort(descending=True, stable=True)
        self.runners, self.results = self.runners[order], self.results[:, order]
        if not self.races:  # later, the answer is the last race's winner
            self.mean = self.runners[0]
        if len(self.results) < FIRST_TEST:
            return
        stays = ~is_worse_than_first(self.results)
        self.runners, self.results = self.runners[stays], self.results[:, stays]
        if len(self.runners) <= SURVIVORS or len(self.results) >= self.options.max_rounds:
            self._next_race(self.runners[:SURVIVORS])

    def _next_race(self, elites: Tensor) -> None:
        rng, count = generator(self.seed, "race", self.races), self.options.population - len(elites)
        by_rank = torch.arange(len(elites), 0, -1).float()
        parents = elites[torch.multinomial(by_rank, count, replacement=True, generator=rng)]
        self.runners = torch.cat([elites, drawn_around(parents, self.sigma, rng)])
        self.results = torch.empty(0, self.options.population)
        self.mean, self.races = elites[0], self.races + 1


def is_worse_than_first(results: Tensor) -> Tensor:
    """`[runner]` by a two-sided paired t-test on `results [round, runner]`."""
    shortfall, rounds = results[:, :1] - results, len(results)
    critical = float(scipy.stats.t.ppf(1 - SIGNIFICANCE / 2, rounds - 1))
    return shortfall.mean(0) > critical * shortfall.std(0) / rounds**0.5


def drawn_around(parents: Tensor, sigma: float, rng: torch.Generator) -> Tensor:
    """Numbers get normal noise of sigma x their range. A category changes with chance sigma / 2."""
    low, high, is_whole, is_category = parameter_ranges()
    moved = parents + sigma * (high - low) * torch.randn(parents.shape, generator=rng)
    moved = moved.round().where(is_whole, moved).clamp(low, high)
    is_redrawn = torch.rand(parents.shape, generator=rng) < sigma / 2
    categories = random_machines(len(parents), rng).where(is_redrawn, parents)
    return categories.where(is_category, moved)
