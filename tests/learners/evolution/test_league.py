"""Co-evolution: turns, ensembles and the hall of fame."""

import pytest
import torch

from swarm import Noise, UsageError
from swarm.io.storage import load_tree, save_tree
from swarm.learners.common.league import Ensemble

LEAGUE = {
    **{"scenario.horizon": 4, "turn": 2, "ensemble": 3, "hall_of_fame": 2},
    "opponent.prey": {"name": "openai-es", "population": 4, "episodes": 2},
}


def league(training, **changes):
    return training("predator_prey", "openai-es", LEAGUE | changes, population=4, episodes=2)


def weights(team):
    return [member.policy.weights for member in team.members]


def test_teams_alternate_and_evaders_take_turns(training):
    run = league(training)
    teams = [side.learner for side in run.trainer.sides.values()]
    moved = []
    for _ in range(12):
        before = [*weights(teams[0]), *weights(teams[1])]
        run.improve()
        after = [*weights(teams[0]), *weights(teams[1])]
        moved += [i for i in range(4) if not torch.equal(before[i], after[i])]
    assert moved == [0, 0, 1, 1, 0, 0, 2, 2, 0, 0, 3, 3]


def test_rivals_face_the_members_and_the_latest_of_their_past(training):
    run = league(training)
    prey = run.trainer.sides["prey"].learner
    first_turns = weights(run.improve(12).trainer.sides["prey"].learner)
    run.improve(13)
    faced = [policy.weights for policy in run.arena.match.opponents["prey"].policies]
    torch.testing.assert_close(faced, [*weights(prey), *first_turns[1:]])


@pytest.mark.parametrize("memory", ["none", "gru"])
def test_the_seed_of_an_episode_picks_its_evader(training, memory):
    run = league(training, **{"opponent.prey.memory": memory}).improve(12)
    policies = [member.policy for member in run.trainer.sides["prey"].learner.members]
    view = run.arena.match.env.reset(torch.tensor([5, 3, 4, 5]))["prey"]
    rng = Noise(view.seed, view.step)
    each = [policy.act(view, None, rng)[0] for policy in policies]
    expected = torch.stack([each[who][world] for world, who in enumerate([2, 0, 1, 2])])
    torch.testing.assert_close(Ensemble(tuple(policies)).act(view, None, rng)[0], expected)
    assert not torch.allclose(each[0], each[1], atol=0.01)


def test_a_league_resumes_exactly(training, tmp_path):
    original, restored = league(training).improve(17), league(training)
    save_tree(tmp_path / "file", "checkpoint", original.trainer.state_dict())
    restored.trainer.load_state_dict(load_tree(tmp_path / "file", "checkpoint"))
    for ours, theirs in zip(
        *(r.improve(8).trainer.policies for r in (original, restored)), strict=True
    ):
        assert torch.equal(ours.weights, theirs.weights)


def test_a_league_needs_an_opponent_that_learns(training):
    with pytest.raises(UsageError, match="ensemble needs an opponent that learns"):
        training("predator_prey", "openai-es", {"ensemble": 3})
