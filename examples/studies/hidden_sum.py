"""A task for credit assignment: the team's one reward is a sum of terms that no agent is told.

swarm train examples/studies/hidden_sum.py:HiddenSum pes-vd --steps 100k
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from swarm import Body, Drive, Outcome, Policy, Scenario, Scripted, Stage, World, option

STRIDE = 0.25  # metres a step, along each axis


@dataclass(frozen=True)
class HiddenSum(Scenario):
    """Each agent must walk to a spot of its own, and all are paid the mean of their costs."""

    horizon: int = 10
    agents: int = option(8, "number of agents", ge=1, le=1000)

    size_option = "agents"

    def stage(self) -> Stage:
        walker = Body("walker", 0.04, colour="blue", team="walkers", drive=Drive("holonomic", 1.0))
        return Stage((walker,) * self.agents, (3.0, 3.0), STRIDE, bounded=False)

    def spawn(self, world: World) -> World:
        return world.put("walkers", 2 * world.noise.uniform("start", self.agents, 2) - 1)

    def move(self, world: World) -> World:
        return world.put("walkers", world.position("walkers") + STRIDE * world.command)

    def observe(self, world: World) -> dict[str, Tensor]:
        return {"walkers": world.position("walkers")}

    def resolve(self, before: World, after: World) -> Outcome:
        terms = self.terms(after.position("walkers"))
        return Outcome(after, {"walkers": terms.sum(1, keepdim=True).expand_as(terms)})

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Scripted(self.walk)}

    def terms(self, position: Tensor) -> Tensor:
        """`[world, agent]` the hidden terms: each agent's distance, at a price of its own."""
        price = torch.linspace(0.5, 1.5, self.agents) / self.agents
        return -price * (position - self.spots()).norm(dim=-1)

    def spots(self) -> Tensor:
        angle = torch.arange(self.agents) * 2 * torch.pi / self.agents
        return 0.7 * torch.stack([angle.cos(), angle.sin()], -1)

    def walk(self, world: World) -> Tensor:
        return (self.spots() - world.position("walkers")) / STRIDE
