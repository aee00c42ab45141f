"""Level-based foraging (Albrecht and Ramamoorthy, 2013), by the rules of lbforaging 2.0.

The extras are `agent_cells` and `food_cells`, `[world, body, (row, column)]`, and `agent_levels`
and `food_levels`, `[world, body]`. Food that is gone has level 0. Food is kept in reading order.
"""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from swarm.core.errors import UsageError
from swarm.core.options import option
from swarm.core.policy import Policy, Scripted
from swarm.simulation.bodies import Body, Controls, Stage
from swarm.simulation.scenario import Outcome, Scenario
from swarm.simulation.world import World

TEAM = "agents"
NONE, NORTH, SOUTH, WEST, EAST, LOAD = CHOICES = range(6)
HIGHEST_LEVEL = 2  # of an agent
CELL = 0.2  # metres in the picture


@dataclass(frozen=True)
class LevelBasedForaging(Scenario):
    """Agents on a grid load food, which takes as many levels between them as it has (LBF)."""

    horizon: int = 50
    size: int = option(8, "rows and columns of the grid", ge=5, le=50)
    agents: int = option(2, "number of agents", ge=2, le=16)
    food: int = option(2, "items of food, as far as they find room", ge=1, le=16)
    coop: bool = option(True, "all food has the highest level, so that nobody loads it alone")
    sight: int = option(0, "cells that an agent sees in each direction; 0 is all", ge=0, le=50)
    common_reward: Literal["sum", "mean", "none"] = option(
        "sum", "every agent gets the sum or the mean of all rewards, or else its own"
    )

    fits_learners = True

    def __post_init__(self) -> None:
        if self.agents >= (self.size - 2) ** 2:
            raise UsageError(f"{self.agents} agents may leave no room for food on so small a grid")

    def stage(self) -> Stage:
        controls = Controls(0, tuple((float(choice),) for choice in CHOICES))
        agent = Body("agent", 0.4 * CELL, colour="blue", team=TEAM, custom_controls=controls)
        food = Body("food", 0.3 * CELL, fixed=True, colour="red")
        side = self.size * CELL
        return Stage((*[agent] * self.agents, *[food] * self.food), (side, side), dt=0.2)

    def spawn(self, world: World) -> World:
        lots = world.noise.uniform("agents' cells", self.size**2)
        agent_cells = self._cells(lots.topk(self.agents).indices)
        agent_levels = 1 + (HIGHEST_LEVEL * world.noise.uniform("levels", self.agents)).long()

        places, has_room = self._food_places(world, agent_cells)
        highest = agent_levels.sort().values[:, :3].sum(1, keepdim=True)
        drawn = 1 + (highest * world.noise.uniform("food levels", self.food)).long()
        food_levels = (highest if self.coop else drawn) * has_room
        places, order = places.sort(stable=True)
        return self._shown(
            world.remember(
                agent_cells=agent_cells,
                agent_levels=agent_levels,
                food_cells=self._cells(places),
                food_levels=food_levels.gather(1, order),
                spawned=food_levels.sum(1),
            )
        )

    def observe(self, world: World) -> dict[str, Tensor]:
        """(row, column, level) of the food in sight, of the agent, and of the others in sight.

        Cells are counted from the corner of what it sees, which ends at the grid's edge.
        """
        extras, sight = world.extras, self.sight or self.size
        own = extras["agent_cells"][:, :, None]
        corner = (own - sight).clamp_min(0)

        food, food_levels = extras["food_cells"][:, None], extras["food_levels"][:, None]
        sees_food = ((food - own).abs() <= sight).all(-1) & (food_levels > 0)

        index = torch.arange(self.agents, device=own.device)
        self_first = (index != index[:, None]).argsort(stable=True)
        agents = extras["agent_cells"][:, self_first] - corner
        # So near the top or the left edge, it sees other agents further than it sees food.
        sees_agent = ((agents >= 0) & (agents <= 2 * sight)).all(-1)

        parts = (
            _listed(food - corner, food_levels, sees_food),
            _listed(agents, extras["agent_levels"][:, self_first], sees_agent),
        )
        return {TEAM: torch.cat(parts, -1)}

    def state(self, world: World) -> Tensor:
        extras = world.extras
        food = _listed(extras["food_cells"], extras["food_levels"], extras["food_levels"] > 0)
        agents = _listed(extras["agent_cells"], extras["agent_levels"], world.present(TEAM))
        return torch.cat([food, agents], -1)

    def resolve(self, before: World, after: World) -> Outcome:
        choice, extras = after.command[:, : self.agents, 0].long(), after.extras
        cells, food_levels = extras["agent_cells"], extras["food_levels"]

        wanted = cells + _move(choice)
        wanted = wanted.where(self._is_open(after, wanted)[..., None], cells)
        is_contested = (_steps_between(wanted, wanted) == 0).sum(-1) > 1
        cells = cells.where(is_contested[..., None], wanted)

        loads = (choice == LOAD)[..., None] & (_steps_between(cells, extras["food_cells"]) == 1)
        effort = loads * extras["agent_levels"][..., None]  # [world, agent, food]
        loaded = food_levels * (effort.sum(1) >= food_levels)
        share = effort / effort.sum(1, keepdim=True).clamp_min(1)
        reward = (share * loaded[:, None]).sum(-1) / extras["spawned"][:, None]
        if self.common_reward != "none":
            total = reward.sum(1, keepdim=True).expand_as(reward)
            reward = total if self.common_reward == "sum" else total / self.agents

        world = self._shown(after.remember(agent_cells=cells, food_levels=food_levels - loaded))
        is_cleared = ~world.present("food").any(1)
        return Outcome(world, {TEAM: reward}, is_cleared, {"success": is_cleared})

    def policies(self, team: str) -> dict[str, Policy]:
        return {"scripted": Scripted(self._gather_round)}

    def _gather_round(self, world: World) -> Tensor:
        """All walk to the first food and load it. Chance gets them past what is in their way."""
        cells, extras = world.extras["agent_cells"], world.extras
        first = world.present("food").long().argmax(1)[:, None, None]
        food = extras["food_cells"].take_along_dim(first, 1)
        moves = _move(torch.arange(LOAD, device=cells.device))
        options = (cells[:, :, None] + moves).flatten(1, 2)
        is_free = self._is_open(world, options) & (_steps_between(options, cells) > 0).all(-1)
        lots = world.noise.uniform("detour", self.agents * LOAD)
        cost = _steps_between(options, food)[..., 0] + 4 * lots
        move = cost.where(is_free, math.inf).unflatten(1, (self.agents, LOAD)).argmin(-1)
        return move.where(_steps_between(cells, food)[..., 0] > 1, LOAD)

    def _food_places(self, world: World, agent_cells: Tensor) -> tuple[Tensor, Tensor]:
        """`[world, food]` the index of each item's cell, and whether it found room.

        Food keeps off the edge, and more than two steps from other food.
        """
        grid = self._cells(torch.arange(self.size**2, device=agent_cells.device))[None]
        is_inside = ((grid > 0) & (grid < self.size - 1)).all(-1)
        is_free = is_inside & (_steps_between(grid, agent_cells) > 0).all(-1)
        lots = world.noise.uniform("food's cells", self.size**2)
        places, has_room = [], []
        for _ in range(self.food):
            places.append(lots.where(is_free, -1).argmax(1))
            has_room.append(is_free.any(1))
            is_free = is_free & (_steps_between(grid, self._cells(places[-1])[:, None])[..., 0] > 2)
        return torch.stack(places, 1), torch.stack(has_room, 1)

    def _is_open(self, world: World, cells: Tensor) -> Tensor:
        """Whether each of `cells` is on the grid and has no food."""
        is_there = _steps_between(cells, world.extras["food_cells"]) == 0
        has_food = (is_there & (world.extras["food_levels"][:, None] > 0)).any(-1)
        return ((cells >= 0) & (cells < self.size)).all(-1) & ~has_food

    def _cells(self, index: Tensor) -> Tensor:
        return torch.stack([index // self.size, index % self.size], -1)

    def _shown(self, world: World) -> World:
        """With the bodies in their cells."""
        for name, cells in ((TEAM, "agent_cells"), ("food", "food_cells")):
            row, column = (CELL * (world.extras[cells] - (self.size - 1) / 2)).unbind(-1)
            world = world.put(name, torch.stack([column, -row], -1))
        return world.remove("food", world.extras["food_levels"] == 0)


def _move(choice: Tensor) -> Tensor:
    """`[..., (row, column)]`. A table of moves would have to be copied to a GPU at each step."""
    row = (choice == SOUTH).long() - (choice == NORTH).long()
    column = (choice == EAST).long() - (choice == WEST).long()
    return torch.stack([row, column], -1)


def _steps_between(these: Tensor, those: Tensor) -> Tensor:
    """`[world, these, those]` Manhattan distances."""
    row, column = (these[:, :, None] - those[:, None]).abs().unbind(-1)
    return row + column


def _listed(cells: Tensor, levels: Tensor, is_seen: Tensor) -> Tensor:
    """(row, column, level) for each thing that is seen, in order, and then (-1, -1, 0)."""
    entries = torch.cat([cells.where(is_seen[..., None], -1), (levels * is_seen)[..., None]], -1)
    seen_first = (~is_seen).argsort(stable=True)
    return entries.take_along_dim(seen_first[..., None], -2).flatten(-2).float()
