from types import SimpleNamespace

import pytest
import torch

from swarm.core.errors import UsageError
from swarm.core.noise import generator
from swarm.learners.common.batches import Sequences
from swarm.learners.common.replay import ReplayBuffer
from swarm.learners.marl.idqn import IDQN
from swarm.rollout.steps import Transition


def numbered(first, count):
    """Sequences of two steps, whose rewards are their number and its negative."""
    reward = torch.arange(first, first + count) * torch.tensor([[1], [-1]])
    return Sequences(Transition(None, None, reward, None, None, None), None)


def drawn(replay):
    first, second = replay.sample(200, generator()).steps.reward
    assert torch.equal(first, -second)
    return first.unique().tolist()


def test_it_holds_the_latest_sequences_whole():
    replay = ReplayBuffer(numbered(0, 1), IDQN(buffer_size=10))
    replay.add(numbered(1, 3))
    assert drawn(replay) == [1, 2, 3]
    replay.add(numbered(4, 4))
    assert drawn(replay) == [3, 4, 5, 6, 7]
    restored = ReplayBuffer(numbered(0, 1), IDQN(buffer_size=10))
    restored.load_state_dict(replay.state_dict())
    restored.add(numbered(8, 1))
    assert drawn(restored) == [4, 5, 6, 7, 8]


def test_sequences_are_drawn_by_priority_and_weighted_against_it():
    replay = ReplayBuffer(numbered(0, 1), IDQN(buffer_size=6, per_alpha=0.5))
    replay.add(numbered(0, 3))
    batch = SimpleNamespace(weight=torch.ones(1), index=torch.tensor([[0, 1, 2]]))
    replay.update_priorities(batch, torch.tensor([1.0, 3**4, 4**4])[None, :, None])
    batch = replay.sample(20_000, generator())
    numbers, importance = batch.steps.reward[0], batch.importance.flatten()
    assert (numbers.bincount() / 20_000).tolist() == pytest.approx([1 / 8, 3 / 8, 4 / 8], abs=0.01)
    assert (numbers.bincount(importance) / 20_000).tolist() == pytest.approx([1 / 3] * 3, abs=0.02)


def test_the_estimate_is_what_a_full_buffer_takes_and_it_grows_no_more(trial):
    run = trial(
        "levers", "qmix", buffer_size=200_000, worlds=64, rollout_length=8, updates=1
    ).train(1)
    replay, used = run.learner.replay, []
    sequences = replay.sample(500, generator())
    for _ in range(2):
        for _ in range(replay.capacity // 500):
            replay.add(sequences)
        used.append(sum(t.untyped_storage().nbytes() for t in replay.state_dict()["tensors"]))
    assert used == [replay.bytes] * 2


@pytest.mark.parametrize("name", ["idqn", "maddpg", "rial"])
def test_one_that_cannot_fit_is_refused_before_any_step(trial, name):
    with pytest.raises(UsageError, match=r"GB .* lower learner\.buffer_size"):
        trial("levers", name, buffer_size=10**10)
