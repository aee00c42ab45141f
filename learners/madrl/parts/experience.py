"""Experience as updates want it: in windows, with no junk in dead slots."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import torch
from torch import Tensor

from swarm.agents.networks.team import TeamNetwork
from swarm.agents.policy import NeuralPolicy
from swarm.core.batch import Batch, map_tensors, stack
from swarm.core.env import View
from swarm.core.policy import Memory, Random
from swarm.rollout.arena import Arena, Trajectory
from swarm.rollout.match import Transition

B = TypeVar("B", bound=Batch)


@dataclass(frozen=True)
class Windows(Batch):
    """Runs of consecutive steps. Every tensor is `[time, window, ...]`."""

    steps: Transition
    memories: Memory  # one time only: what the policy had at the first step
    notes: dict[str, Tensor] = field(default_factory=dict)  # what a learner adds to each step

    @classmethod
    def of(cls, trajectory: Trajectory, policy: NeuralPolicy, state: bool) -> Self:
        """With zeros for all that belongs to dead agents, and the global state only on request."""
        steps, memory = trajectory.steps, trajectory.memory
        view, reached = (_cleaned(side, state) for side in (steps.view, steps.reached))
        action, reward = (living(x, view.alive) for x in (steps.action, steps.reward))
        memory = policy.network.blank_memory(view.step.shape[1]) if memory is None else memory
        steps = Transition(view, action, reward, steps.terminated, steps.truncated, reached)
        return cls(steps, None if memory is None else memory[None])

    @property
    def memory(self) -> Memory:
        return None if self.memories is None else self.memories[0]

    def ahead(self, network: TeamNetwork, weights: Tensor) -> tuple[Memory, Tensor, Memory]:
        """A network's memory after each step, then its outputs and memory at what that reached."""
        memories = self.memory
        if memories is not None:
            _, memories = network.unroll(weights, self.steps.view, memories)
        return memories, *network(weights, self.steps.reached, memories)

    def links(self, gamma: float, units: int) -> tuple[Tensor, Tensor, Tensor]:
        """Each step's reward, discount and cut by a time limit: `[time, window, unit or 1]`.

        A unit is an agent, whose death ends its rewards, or the one team, paid its members' mean.
        """
        steps = self.steps
        reward, alive = steps.reward, steps.view.alive
        if units < reward.shape[-1]:
            reward = reward.sum(-1, keepdim=True) / alive.sum(-1, keepdim=True).clamp_min(1)
        goes_on = present(steps.reached.alive, units) & ~steps.terminated[..., None]
        return reward, gamma * goes_on, steps.truncated[..., None]

    def noting(self, **notes: Tensor) -> Self:
        return replace(self, notes=self.notes | notes)


@dataclass(frozen=True)
class Lesson(Batch):
    """What updates need of some windows, worked out once for several. `[time, window, ...]`."""

    view: View
    memories: Memory  # at the first step
    action: Tensor
    target: Tensor  # of the values
    weight: Tensor  # [time, window, unit] of each term in a loss: 0 for the dead, 1 on average
    notes: dict[str, Tensor]

    @property
    def memory(self) -> Memory:
        return None if self.memories is None else self.memories[0]

    @classmethod
    def of(cls, batch: Windows, target: Tensor, **notes: Tensor) -> Self:
        """`target [time, window, unit, ...]`"""
        view = batch.steps.view
        weight = present(view.alive, target.shape[2]).float()
        weight = weight / weight.mean().clamp_min(1e-6) * batch.notes.get("importance", 1)
        return cls(view, batch.memories, batch.steps.action, target, weight, batch.notes | notes)

    def mean(self, terms: Tensor) -> Tensor:
        return (terms * self.weight).mean()


def deal(batch: B, parts: int) -> list[B]:
    """Its windows, in nearly equal parts. Equal ones are contiguous, which speeds their use."""

    def split(tensor: Tensor) -> Sequence[Tensor]:
        size, spare = divmod(tensor.shape[1], parts)
        if spare:
            return tensor.tensor_split(parts, 1)
        return tensor.unflatten(1, (parts, size)).transpose(0, 1).contiguous().unbind()

    pieces = zip(*map(split, tensors(batch)), strict=True)
    return [map_tensors(lambda _, piece=piece: next(piece), batch) for piece in map(iter, pieces)]


def tensors(batch: Batch) -> list[Tensor]:
    found: list[Tensor] = []

    def note(tensor: Tensor) -> Tensor:
        found.append(tensor)
        return tensor

    map_tensors(note, batch)
    return found


def living(values: Tensor, alive: Tensor) -> Tensor:
    """`values [..., agent]` or `[..., agent, feature]`, with zeros for the dead."""
    if alive.is_cpu and alive.all():  # looking would stall a GPU
        return values
    return values.where(alive if values.dim() == alive.dim() else alive[..., None], 0)


def present(alive: Tensor, units: int) -> Tensor:
    """Whether each agent is alive, or for one unit whether any is."""
    return alive if units == alive.shape[-1] else alive.any(-1, keepdim=True)


def specimen(arena: Arena, policy: NeuralPolicy, steps: int) -> Trajectory:
    """One world's trajectory with the shapes that `collect` will give. It takes no step."""
    views = arena.match.env.reset(torch.zeros(1, dtype=torch.int64))

    def standing(team: str, action: Tensor) -> Transition:
        view, never = replace(views[team], world=None), torch.tensor([False])
        return Transition(view, action, torch.zeros(view.alive.shape), never, never, view)

    # A team that learns too has no policy yet.
    anyone = {team: Random(spec) for team, spec in arena.match.env.teams.items()}
    actions, _ = replace(arena.match, opponents=dict(anyone)).act(policy, views, {})
    sides = {team: standing(team, action) for team, action in actions.items()}
    return Trajectory(stack([replace(sides.pop(arena.match.team), others=sides)] * steps), None)


def _cleaned(view: View, state: bool) -> View:
    return replace(
        view,
        observation=living(view.observation, view.alive),
        state=view.state if state else view.state[..., :0],
        neighbours=view.neighbours.where(view.alive[..., None], -1),
    )
