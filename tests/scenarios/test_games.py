import pytest
import torch

from swarm.core.errors import UsageError
from swarm.rollout.match import Match
from swarm.scenarios import make
from swarm.scenarios.catalog import Task, named_policies


def played(name, policy, episodes):
    match = Match(Task(name), "players", {})
    return match.play(named_policies(match.env, "players")[policy], torch.arange(episodes))


def step(env, *choices):
    return env.step({"players": torch.tensor(choices)})


@pytest.mark.parametrize(
    ("name", "best", "success"),
    [
        ("two_step", 8, 1),
        ("climbing", 11, 1),
        ("levers", 1, 1),
        ("deep_sea", 0.99, 1),
        ("switch_riddle", *[540 / 729] * 2),
    ],
)
def test_scripted_players_reach_the_optimum(name, best, success):
    episodes = played(name, "scripted", 729)
    assert episodes.returns.mean() == pytest.approx(best)
    assert episodes.metrics["success"].mean() == pytest.approx(success)


def test_chance_on_the_levers():
    assert played("levers", "random", 5000).returns.mean() == pytest.approx(0.59, abs=0.01)


def test_dithering_finds_the_treasure_once_in_two_to_the_size():
    match = Match(Task("deep_sea", {"size": 4}), "players", {})
    episodes = match.play(named_policies(match.env, "players")["random"], torch.arange(20_000))
    assert episodes.metrics["success"].mean() == pytest.approx(1 / 16, abs=0.005)
    assert episodes.returns.mean() == pytest.approx(1 / 16 - 0.005, abs=0.005)


def test_no_one_choice_goes_right_everywhere_in_the_deep_sea():
    env = make("deep_sea", worlds=2)
    assert sum(step(env, [0], [1]).rewards["players"] for _ in range(10)).max() < 0


def test_the_pool_must_fill_a_game():
    with pytest.raises(UsageError, match="pool"):
        make("levers", pool=4)


def test_climbing_pays_by_row_and_column():
    result = step(make("climbing", worlds=4), [0, 1], [1, 2], [2, 1], [2, 2])
    assert result.rewards["players"][:, 0].tolist() == [-30, 0, 6, 5]
    assert result.terminated.all()


def test_the_first_player_picks_the_second_game():
    env = make("two_step", worlds=4)
    first = step(env, [0, 1], [1, 0], [1, 0], [1, 1])
    assert not first.rewards["players"].any() and not first.terminated.any()
    second = step(env, [1, 1], [0, 0], [0, 1], [1, 1])
    assert second.rewards["players"][:, 1].tolist() == [7, 0, 1, 8]
    assert second.terminated.all()


def test_only_todays_visitor_may_tell_and_hears_yesterdays():
    env = make("switch_riddle", radio=True)
    first = env.reset(torch.tensor([2 + 3 * 0 + 9 * 2]))["players"]  # visitors 2, 0, 2
    assert (first.neighbours == -1).all()
    result = step(env, [1, 1, 0])
    second = result.views["players"]
    assert not result.terminated.any()
    assert second.observation.flatten().tolist() == second.legal[0, :, 1].tolist() == [1, 0, 0]
    assert second.neighbours.flatten().tolist() == [2, -1, -1]
    too_soon = step(env, [1, 0, 0])
    assert too_soon.terminated.all() and (too_soon.rewards["players"] == -1).all()
