import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from swarm import UsageError
from swarm.bridges.observations import Observations
from swarm.bridges.spaces import Actions
from swarm.bridges.teams import form_teams, infer_roles

INF, F32 = np.inf, np.float32
LEAVES = st.sampled_from(
    [
        spaces.Discrete(3),
        spaces.Discrete(4, start=-2),
        spaces.MultiDiscrete([2, 3], start=[5, -1]),
        spaces.MultiDiscrete([[2, 2], [3, 2]]),
        spaces.MultiBinary(2),
        spaces.Box(0.1, 0.7, ()),
        spaces.Box(-3, 8, (2, 2)),
        spaces.Box(0, 255, (2,), np.uint8),
        spaces.Box(F32([-INF, 20, -INF, 1]), F32([INF, INF, -30, 1])),
    ]
)
SPACES = st.recursive(
    LEAVES,
    lambda parts: (
        st.lists(parts, min_size=1, max_size=2).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("ab"), parts, min_size=1).map(spaces.Dict)
    ),
    max_leaves=4,
)


@given(SPACES, st.integers(0, 1000))
def test_every_action_lies_in_its_space(space, seed):
    codec, rng = Actions(space, "a"), np.random.default_rng(seed)
    commands = rng.normal(size=codec.commands).clip(-1, 1).astype(F32)
    assert space.contains(codec.from_commands(commands, None))
    if codec.choices:
        assert space.contains(codec.from_choice(rng.integers(codec.choices)))


@given(SPACES)
def test_observations_flatten_to_their_declared_size(space):
    space.seed(0)
    codec = Observations(space, "a")
    assert codec.flatten(space.sample()).shape == (codec.size,)


def test_commands_span_the_bounds_and_an_open_side_reaches_ten():
    codec = Actions(spaces.Box(F32([2, -INF, 20, -INF]), F32([6, INF, INF, -30])), "a")
    assert codec.from_commands(np.full(4, -1), None).tolist() == [2, -10, 20, -40]
    assert codec.from_commands(np.zeros(4), None).tolist() == [4, 0, 25, -35]
    assert codec.from_commands(np.ones(4), None).tolist() == [6, 10, 30, -30]


def test_a_multidiscrete_space_is_a_table_of_its_combinations_with_their_masks():
    codec = Actions(spaces.MultiDiscrete([2, 3]), "a")
    table = [codec.from_choice(row).tolist() for row in range(codec.choices)]
    assert table == [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [1, 2]]
    for mask in [(np.array([0, 1]), np.array([1, 0, 1])), np.array([0, 1, 1, 0, 1])]:
        assert codec.legal(mask).nonzero()[0].tolist() == [3, 5]
    assert codec.legal(np.zeros(5)).all()


def test_too_many_combinations_become_commands_that_respect_the_mask():
    codec = Actions(spaces.MultiDiscrete([50, 50]), "a")
    assert (codec.choices, codec.commands) == (0, 100)
    mask = np.arange(100) != 49
    assert codec.from_commands(np.linspace(-1, 1, 100), mask).tolist() == [48, 49]


@pytest.mark.parametrize(
    ("codec", "space", "named"),
    [
        (Actions, spaces.Text(5), "Text"),
        (Observations, spaces.Dict(a=spaces.Sequence(spaces.Discrete(2))), "Sequence"),
        (Observations, spaces.Box(0, 1, (10_001,)), "10,001 numbers"),
    ],
)
def test_what_cannot_be_supported_is_refused_by_name(codec, space, named):
    with pytest.raises(UsageError, match=f"archer_1.*{named}"):
        codec(space, "archer_1")


def test_roles_follow_names_and_spaces():
    names = ["scout_0", "scout_1", "tank-0", "scout_2", "7"]
    assert infer_roles(names, "aaaba") == ["scout", "scout", "tank", "scout.2", "agent"]


NAMES = ["red_0", "red_1", "blue_0", "judge"]


@pytest.mark.parametrize(
    ("wish", "teams"),
    [
        ("", {"agents": [0, 1, 2, 3]}),
        ("Blue, red", {"blue": [2], "red": [0, 1], "others": [3]}),
        ("['blue', 'red']", {"blue": [2], "red": [0, 1], "others": [3]}),
        (["red"], {"red": [0, 1], "others": [2, 3]}),
        ("us:red_1+judge,them=blue+red_0", {"us": [1, 3], "them": [0, 2]}),
        ({"us": ["red_1", "judge"], "them": "blue+red_0"}, {"us": [1, 3], "them": [0, 2]}),
    ],
)
def test_teams_as_people_name_them(wish, teams):
    assert list(form_teams(NAMES, wish).items()) == list(teams.items())


@pytest.mark.parametrize(
    ("wish", "reason"),
    [
        ("redd", "did you mean 'red'"),
        ("red,red_1", "red_1 in two teams"),
        ("a:red,a:blue", "name of its own"),
        ("../a:red", "letters"),
    ],
)
def test_mistakes_in_teams(wish, reason):
    with pytest.raises(UsageError, match=reason):
        form_teams(NAMES, wish)
