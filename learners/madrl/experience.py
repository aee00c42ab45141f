"""Experience as updates want it: no junk in dead slots, and every input on one scale."""

from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor

from swarm.agents.network import TeamNetwork
from swarm.agents.normaliser import Normaliser, moments
from swarm.agents.policy import NeuralPolicy
from swarm.arena import Arena, Trajectory
from swarm.batch import Batch, stack
from swarm.env import View
from swarm.learners.madrl.returns import lambda_returns
from swarm.learners.stateful import Stateful
from swarm.match import Transition
from swarm.policy import Memory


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

    def returns(self, following: Tensor, gamma: float, trace: float) -> Tensor:
        """TD(lambda) targets, from the value of what each step reached: `[time, window, unit]`.

        A unit is an agent, whose death ends its rewards, or the one team, paid its members' mean.
        """
        steps, units = self.steps, following.shape[-1]
        reward, alive = steps.reward, steps.view.alive
        if units < reward.shape[-1]:
            reward = reward.sum(-1, keepdim=True) / alive.sum(-1, keepdim=True).clamp_min(1)
        goes_on = present(steps.reached.alive, units) & ~steps.terminated[..., None]
        return lambda_returns(reward, gamma * goes_on, following, steps.truncated[..., None], trace)

    def noting(self, **notes: Tensor) -> Self:
        return replace(self, notes=self.notes | notes)


class Scales(Stateful):
    """Standardises states, and divides rewards by their root mean square.

    Rewards keep their sign: a shift would change how much an early ending is worth.
    """

    saved = ("states", "rewards")

    def __init__(self, state_size: int, scale_rewards: bool) -> None:
        self.states, self.rewards = Normaliser.blank(state_size), Normaliser.blank(1)
        self.scale_rewards = scale_rewards

    def see(self, steps: Transition, policy: NeuralPolicy) -> NeuralPolicy:
        """Count these steps in, here and in the policy's own normaliser."""
        view = steps.view
        self.rewards = self.rewards.including(moments(steps.reward[..., None], view.alive))
        if view.state.shape[-1]:
            self.states = self.states.including(moments(view.state, view.alive.any(-1)))
        return policy.having_seen(moments(view.observation, view.alive))

    def __call__(self, windows: Windows, policy: NeuralPolicy) -> Windows:
        def scaled(view: View) -> View:
            observation = policy.normaliser(view.observation)
            return replace(view, observation=observation, state=self.states(view.state))

        steps = windows.steps
        steps = replace(steps, view=scaled(steps.view), reached=scaled(steps.reached))
        return replace(windows, steps=replace(steps, reward=steps.reward / self.reward_unit))

    @property
    def reward_unit(self) -> float:
        count, _, squares = self.rewards.moments[:, 0].tolist()
        return float((squares / count) ** 0.5) if self.scale_rewards and squares else 1.0


def living(values: Tensor, alive: Tensor) -> Tensor:
    """`values [..., agent]` or `[..., agent, feature]`, with zeros for the dead."""
    return values.where(alive if values.dim() == alive.dim() else alive[..., None], 0)


def living_mean(values: Tensor, alive: Tensor) -> Tensor:
    """The mean of `values [..., unit]` over the units that are there."""
    counted = present(alive, values.shape[-1])
    return values.where(counted, 0).sum() / counted.sum().clamp_min(1)


def present(alive: Tensor, units: int) -> Tensor:
    """Whether each agent is alive, or for one unit whether any is."""
    return alive if units == alive.shape[-1] else alive.any(-1, keepdim=True)


def specimen(arena: Arena, policy: NeuralPolicy, steps: int) -> Trajectory:
    """One world's trajectory with the shapes that `collect` will give. It takes no step."""
    views = arena.match.env.reset(torch.zeros(1, dtype=torch.int64))

    def standing(team: str, action: Tensor) -> Transition:
        view, never = replace(views[team], world=None), torch.tensor([False])
        return Transition(view, action, torch.zeros(view.alive.shape), never, never, view)

    actions, _ = arena.match.act(policy, views, {})
    sides = {team: standing(team, action) for team, action in actions.items()}
    return Trajectory(stack([replace(sides.pop(arena.match.team), others=sides)] * steps), None)


def _cleaned(view: View, state: bool) -> View:
    return replace(
        view,
        observation=living(view.observation, view.alive),
        state=view.state if state else view.state[..., :0],
        neighbours=view.neighbours.where(view.alive[..., None], -1),
    )
