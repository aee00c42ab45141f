"""Gymnasium environments of several agents."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

from swarm import UsageError
from swarm.scenarios import make

LBF = "gym:lbforaging:Foraging-8x8-2p-2f-coop-v3"


class Pair(gymnasium.Env):
    """Each is paid its choice. With `apart`, the first finishes after one step."""

    observation_space = spaces.Tuple([spaces.Box(0, 9, (1,))] * 2)
    action_space = spaces.Tuple([spaces.Discrete(3)] * 2)

    def __init__(self, as_one=False, apart=False, extra_reward=False):
        self.as_one, self.apart, self.extra_reward = as_one, apart, extra_reward

    def reset(self, seed=None, options=None):
        self.time = 0
        return ([0], [1]), {"action_mask": (np.int8([0, 1, 1]), np.int8([1, 1, 0]))}

    def step(self, actions):
        self.time += 1
        rewards = sum(actions) if self.as_one else [*actions, *[0] * self.extra_reward]
        terminated = [True, self.time == 2] if self.apart else self.time == 2
        return ([2], [3]), rewards, terminated, False, {}


gymnasium.register("SwarmTestPair-v0", Pair)
PAIR = "gym:SwarmTestPair-v0"


@pytest.mark.parametrize(
    ("common", "paid"), [("none", [2, 1]), ("sum", [3, 3]), ("Mean", [1.5, 1.5]), (True, [3, 3])]
)
def test_each_part_is_an_agent_and_the_reward_may_be_common(common, paid):
    env = make(PAIR, common_reward=common)
    view = env.reset()["agents"]
    assert view.observation.tolist() == [[[0], [1]]]
    assert view.legal.tolist() == [[[0, 1, 1], [1, 1, 0]]]
    assert env.step({"agents": torch.tensor([[2, 1]])}).rewards["agents"].tolist() == [paid]


def test_a_common_reward_stays_within_a_team():
    env = make(PAIR, teams="us:agent_0,them:agent_1", common_reward="sum")
    rewards = env.step({"us": torch.tensor([[2]]), "them": torch.tensor([[1]])}).rewards
    assert (rewards["us"].item(), rewards["them"].item()) == (2, 1)


def test_tuple_spaces_with_one_reward_are_one_agent():
    spec = make(PAIR, as_one=True).teams["agents"]
    assert (spec.choices, spec.observation_size) == ((9,), 2)


def test_agents_may_finish_apart():
    env = make(PAIR, apart=True)
    first, second = (env.step({"agents": torch.tensor([[1, 1]])}) for _ in range(2))
    assert first.views["agents"].alive.tolist() == [[False, True]]
    assert (first.terminated.item(), second.terminated.item()) == (False, True)


def test_a_wrong_number_of_rewards_is_named():
    with pytest.raises(UsageError, match="3 rewards for 2 agents"):
        make(PAIR, extra_reward=True).step({"agents": torch.tensor([[1, 1]])})


@pytest.mark.parametrize(
    ("name", "options", "length"),
    [(LBF, {}, 50), (LBF, {"max_episode_steps": "60"}, 60), ("gym:rware:rware-tiny-2ag", {}, 500)],
)
def test_lbf_and_the_warehouse_run_to_their_own_limits(name, options, length):
    env = make(name, **options)
    steps = [env.step({"agents": torch.zeros(1, 2, dtype=torch.long)}) for _ in range(length)]
    assert [bool(step.terminated) for step in steps] == [False] * (length - 1) + [True]
