from functools import partial

import pytest

from swarm import Script, Scripted, nearest, steer
from swarm.scenarios import make
from swarm.scenarios.helpers import pushing, rover


@pytest.mark.parametrize("shape", ["box", "triangle", "disc"])
def test_one_robot_cannot_move_the_load_and_two_can(play, shape):
    alone, pair = (play("transport", episodes=16, robots=n, shape=shape) for n in (1, 2))
    assert alone.metrics["distance"].tolist() == pytest.approx([0.9] * 16, abs=0.005)
    assert pair.metrics["distance"].mean() < 0.5


def test_scouts_cannot_push(play):
    def everyone_rams(world):
        return steer(nearest(world, "robots", "load").reading[:, :, 0, 1:], rover.TURN_PER_STEP)

    episodes = play("transport", Scripted(everyone_rams), 16, robots=1, scouts=6)
    assert episodes.metrics["distance"].tolist() == pytest.approx([0.9] * 16, abs=0.005)


@pytest.mark.parametrize("inputs", ["positions", "local"])
def test_only_scouts_see_the_goal(inputs):
    env = make("transport", 32, scouts=2, inputs=inputs)
    assert env.teams["robots"].roles == ("pusher",) * 4 + ("scout",) * 2
    moved = env.world.put("goal", -env.world.position("goal").flip(-1))
    changed = env.scenario.observe(env.world)["robots"] != env.scenario.observe(moved)["robots"]
    assert changed.any(-1).any(0).tolist() == [False] * 4 + [True] * 2


def test_pushers_are_lost_if_the_scout_stays_where_it_is(play):
    policy = Script("robots", partial(pushing.from_behind, beacon="scout"))  # the scout is idle
    assert play("transport", policy, scouts=1).metrics["success"].mean() <= 0.2


@pytest.mark.parametrize("shape", ["box", "triangle", "disc"])
def test_the_occlusion_controller_delivers_convex_loads(play, shape):
    episodes = play("transport", "occlusion", 50, shape=shape, horizon=300)
    assert episodes.metrics["success"].mean() >= 0.8
