"""Sequences of steps as the kernels read them, and their lambda-returns.

The kernels read experience where it is stored. A `cell` is a step's place in that store. A `slot`
is its place among the sequences that were drawn for the updates, which is sequence x length + time.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from swarm.agents.kernels.actors import numbers_of
from swarm.agents.kernels.network import standardise
from swarm.agents.networks.base import Network
from swarm.agents.normaliser import Normaliser
from swarm.agents.policy import NeuralPolicy
from swarm.backend.kernel import ONE, ZERO, Array, device, f32, not_inlined
from swarm.backend.structs import flat
from swarm.backend.vectors import copy
from swarm.core.env import View
from swarm.core.errors import UsageError
from swarm.learners.common.batches import Sequences
from swarm.rollout.steps import Transition


class Views(NamedTuple):
    """The fields of a View, by cell, and room for two of them once they are standardised."""

    observation: Array
    state: Array
    alive: Array
    legal: Array
    neighbours: Array
    seed: Array
    step: Array
    standard_observation: Array  # [slot, agent x feature]
    standard_state: Array  # [slot, feature]


class Steps(NamedTuple):
    seen: Views  # `Transition.view`; numba keeps that name for arrays
    reached: Views
    choice: Array  # [cell, agent] discrete actions, or empty
    command: Array  # [cell, agent, command] continuous ones, or empty
    reward: Array
    terminated: Array
    truncated: Array
    first_memory: Array  # [sequence of a replay buffer, controller x feature], or empty
    observation_normaliser: Array  # for a whole team's
    state_normaliser: Array
    features: int  # in an agent's observation
    length: int
    cells: Array  # [slot]
    posthumous: Array  # [slot, agent], or empty
    block: Array  # [time, team] the slots whose rows are in the networks now


def steps_of(
    stored: Sequences, cells: Tensor, policy: NeuralPolicy, state_normaliser: Normaliser,
    posthumous: Tensor | None, block: tuple[int, int],
) -> Steps:  # fmt: skip
    """`cells [sequence, time]` count along the first two axes of `stored`, whichever those are.

    `posthumous` is `[time, sequence, agent]`, as `Sequences` has it.
    """
    steps, memory = stored.steps, stored.first_memory
    _check_fit(steps, policy.network, state_normaliser)
    action, is_discrete = _by_cell(steps.action), not steps.action.is_floating_point()
    return Steps(
        seen=_views(steps.view, cells.numel()),
        reached=_views(steps.reached, cells.numel()),
        choice=action if is_discrete else torch.empty(0, 0, dtype=torch.int64),
        command=torch.empty(0, 0, 0) if is_discrete else action,
        reward=_by_cell(steps.reward),
        terminated=_by_cell(steps.terminated),
        truncated=_by_cell(steps.truncated),
        first_memory=torch.empty(0, 0) if memory is None else _by_cell(memory).flatten(1),
        observation_normaliser=_repeated(numbers_of(policy.normaliser), steps.reward.shape[-1]),
        state_normaliser=numbers_of(state_normaliser),
        features=steps.view.observation.shape[-1],
        length=cells.shape[1],
        cells=_by_cell(cells),
        posthumous=torch.empty(0, 0)
        if posthumous is None
        else _by_cell(posthumous.transpose(0, 1)),
        block=torch.empty(block, dtype=torch.int64),
    )


def _check_fit(steps: Transition, network: Network, state_normaliser: Normaliser) -> None:
    """The kernels check no bounds."""
    spec, view = network.spec, steps.view
    is_discrete = network.design.actions == "discrete"
    per_action = view.legal if is_discrete else steps.action
    found = view.observation.shape[2:], view.state.shape[2], per_action.shape[3:]
    wanted = (
        (spec.agents, spec.observation_size),
        state_normaliser.moments.shape[1],
        (network.outputs,),
    )
    if found != wanted or is_discrete == steps.action.is_floating_point():
        raise UsageError(
            f"the policy, which has {network.signature}, does not fit the steps of team {spec.name}"
        )


def _views(view: View, slots: int) -> Views:
    observation, state = _by_cell(view.observation).flatten(1).float(), _by_cell(view.state).float()
    others = map(_by_cell, (view.alive, view.legal, view.neighbours, view.seed, view.step))
    room = (torch.empty(slots, raw.shape[1]) for raw in (observation, state))
    return Views(observation, state, *others, *room)


def _repeated(normaliser: Tensor, agents: int) -> Tensor:
    clip, statistics = normaliser[:1], normaliser[1:].view(2, -1)
    return torch.cat([clip, statistics.repeat(1, agents).flatten()])


def _by_cell(tensor: Tensor) -> Tensor:
    return tensor.flatten(0, 1).contiguous()


@device
def blocks_in(steps: Steps, sequences: Array) -> int:
    return -(-len(sequences) * steps.length // steps.block.size)


@not_inlined
def take_block(steps: Steps, sequences: Array, number: int) -> int:
    """Fill the block with that part of these sequences, and return how many teams it has.

    For a network with memory, a team stays in the block for its whole sequence. For any other, each
    step counts as a team of its own.
    """
    times, room = steps.block.shape
    taken = number * room
    teams = min(room, len(sequences) * steps.length // times - taken)
    for team in range(teams):
        sequence, start = divmod((taken + team) * times, steps.length)
        for time in range(times):
            steps.block[time, team] = sequences[sequence] * steps.length + start + time
    return teams


@device
def cell_of(steps: Steps, time: int, team: int) -> int:
    return steps.cells[steps.block[time, team]]


@not_inlined
def standardise_views(steps: Steps, views: Views, start: int, stop: int) -> None:
    """Those of these slots. In a loop of its own, the waits for the store's memory overlap."""
    for slot in range(start, stop):
        observation = views.observation[steps.cells[slot]]
        standardise(observation, steps.observation_normaliser, views.standard_observation[slot])
    for slot in range(start, stop):
        state = views.state[steps.cells[slot]]
        standardise(state, steps.state_normaliser, views.standard_state[slot])


@device
def read_observation(steps: Steps, views: Views, slot: int, agent: int, out: Array, at: int) -> int:
    """Write it, standardised, into `out` from `at` on. Returns where it ends."""
    rows, size = views.standard_observation, steps.features
    copy(flat(rows), slot * rows.shape[1] + agent * size, out, at, size)
    return at + size


@device
def read_state(views: Views, slot: int, out: Array, at: int) -> int:
    """The same for the state."""
    size = views.standard_state.shape[1]
    copy(flat(views.standard_state), slot * size, out, at, size)
    return at + size


@device
def is_alive(views: Views, cell: int, agent: int, as_team: bool) -> bool:
    """A team lives as long as any of its agents does."""
    if not as_team:
        return views.alive[cell, agent]
    anyone = False
    for member in views.alive[cell]:
        anyone |= member
    return anyone


@device
def is_truncated(steps: Steps, slot: int, agent: int) -> bool:
    """As `Sequences.truncated`, for any step but a sequence's last."""
    cell = steps.cells[slot]
    leaves = steps.reached.alive[cell, agent] and not steps.seen.alive[steps.cells[slot + 1], agent]
    return steps.truncated[cell] or (leaves and not steps.terminated[cell])


@not_inlined
def lambda_returns(
    steps: Steps, values: Array, gamma: float, td_lambda: float, reward_scale: float, as_team: bool
) -> None:
    """Turn each next value in `values [slot, agent or 1]` into the step's return.

    It is `losses.lambda_returns` of `Sequences.td_inputs`.
    """
    members = steps.reward.shape[1] if as_team else 1
    for first in range(0, len(values), steps.length):
        last = first + steps.length - 1
        for slot in range(last, first - 1, -1):
            cell = steps.cells[slot]
            for column in range(values.shape[1]):
                survives = is_alive(steps.reached, cell, column, as_team)
                reward, stops = ZERO, slot == last
                for agent in range(column, column + members):
                    reward += steps.reward[cell, agent]
                    if len(steps.posthumous) and not survives:
                        reward += steps.posthumous[slot, agent]
                    stops = stops or is_truncated(steps, slot, agent)
                discount = gamma if survives and not steps.terminated[cell] else ZERO
                later = values[slot, column]
                if not stops:
                    later = (ONE - td_lambda) * later + td_lambda * values[slot + 1, column]
                values[slot, column] = reward * reward_scale / f32(members) + discount * later


@not_inlined
def living_share(steps: Steps, as_team: bool) -> float:
    """Of all the slots. `TrainBatch.weight` is 1 over this for the living."""
    columns, living = 1 if as_team else steps.reward.shape[1], 0
    for cell in steps.cells:
        for column in range(columns):
            living += is_alive(steps.seen, cell, column, as_team)
    return f32(max(living / (len(steps.cells) * columns), 1e-6))
