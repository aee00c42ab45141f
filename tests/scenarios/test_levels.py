"""The levels of the four main scenarios."""

from dataclasses import asdict, dataclass

import pytest

from swarm import Arena, Camera, Controller, Microphones, Rays
from swarm.experiments.evaluation.opponents import choose_players
from swarm.scenarios import make
from swarm.scenarios.catalog import SCENARIOS, Task, named_policies

MAIN = ("predator_prey", "aggregation", "foraging", "transport")
every_scenario = pytest.mark.parametrize("name", MAIN)
every_level = pytest.mark.parametrize("level", ["medium", "hard"])


def first_team(env):
    return next(iter(env.teams))


@every_scenario
@every_level
def test_a_team_with_only_its_own_sensors_succeeds_and_a_random_one_does_not(play, name, level):
    env = make(name, level=level)
    assert isinstance(named_policies(env, first_team(env))["scripted"], Controller)
    assert play(name, episodes=64, level=level).metrics["success"].mean() >= 0.6
    assert play(name, "random", episodes=64, level=level).metrics["success"].mean() <= 0.05


@every_scenario
@every_level
def test_no_sensor_reaches_past_half_a_metre(name, level):
    env = make(name, level=level)
    sensors = env.stage.bodies[0].sensors
    if name == "foraging":
        sensors = sensors[:-1]  # whether it holds food
    assert all(isinstance(sensor, Rays | Camera | Microphones) for sensor in sensors)
    assert max(sensor.reach for sensor in sensors) == 0.5


@every_scenario
def test_hard_has_obstacles_twice_the_robots_and_one_rare_reward(name):
    easy, medium, env = make(name), make(name, level="medium"), make(name, level="hard")
    team = first_team(env)
    assert env.scenario.obstacles and env.teams[team].agents >= 2 * easy.teams[team].agents
    assert env.teams[team].observation_size == medium.teams[team].observation_size
    assert (medium.scenario.reward, env.scenario.reward) == ("dense", "sparse")
    players = choose_players(name, options={"scenario.level": "hard"})
    rewards = Arena(players.match, 0).collect(players.policy, env.scenario.horizon, 8).steps.reward
    assert (rewards == rewards[..., :1]).all() and 0 < (rewards != 0).float().mean() < 0.5


@every_scenario
def test_easy_is_the_default(name):
    assert SCENARIOS[name]() == SCENARIOS[name](level="easy")
    assert not SCENARIOS[name]().fits_learners and SCENARIOS[name](level="medium").fits_learners


def test_a_given_option_overrides_the_level_even_at_its_usual_default():
    foraging = SCENARIOS["foraging"]
    assert (foraging(level="hard").robots, foraging(level="hard", robots=4).robots) == (8, 4)
    assert foraging(150, level="hard").horizon == 150
    resolved = Task("foraging", {"Level": "HARD", "reward": "dense"}).resolved()
    assert resolved.options == asdict(foraging(level="hard", reward="dense"))
    assert resolved.resolved() == resolved


def test_a_change_of_level_keeps_only_what_was_not_the_old_levels():
    stored = Task("foraging", {"level": "medium", "poison": 2, "horizon": 50}).resolved()
    changed = stored.but({"level": "hard", "food": 3}).scenario()
    assert changed == SCENARIOS["foraging"](level="hard", poison=2, horizon=50, food=3)
    assert stored.but({"food": 3}).scenario().inputs == "short-range"


def test_a_subclass_may_have_a_level_of_its_own():
    @dataclass(frozen=True)
    class Mine(SCENARIOS["foraging"]):
        level: int = 1

    assert Mine(level=3).robots == 4 and not Mine(level=3).fits_learners
