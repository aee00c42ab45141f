from dataclasses import replace

import numpy as np
import pytest
import torch

from swarm import Scripted
from swarm.rollout.match import Match
from swarm.scenarios.catalog import Task, named_policies
from swarm.viz.driving import Keys
from swarm.viz.screen import PAUSE, Screen
from swarm.viz.source import Source

STILL = Scripted(lambda world: torch.zeros(1, 2, 4))
STILL_BY_CHOICE = Scripted(lambda world: torch.zeros(1, 2, dtype=torch.long))


def built_in(name, policy="scripted"):
    env = Task(name)()
    team, *others = env.teams
    match = Match(Task(name), team, {o: named_policies(env, o)["scripted"] for o in others})
    return Source(match, named_policies(env, team)[policy], policy, name)


def test_frames_between_two_steps_lie_between_them(screen):
    sandbox, east = screen.sandboxes[0], []
    for _ in range(8):
        screen.advance(0.05)
        east.append(sandbox.now().position[0, 0])
    assert east == pytest.approx(-0.5 + 0.2 * 0.05 * np.arange(1, 9), abs=1e-4)
    assert sandbox.steps == 2


def test_a_body_that_was_put_elsewhere_jumps_and_a_turn_takes_the_short_way(screen):
    before = replace(screen.sandboxes[0].now(), heading=np.full(4, 3.0))
    after = replace(before, position=before.position + 1, heading=np.full(4, -3.0))
    half = before.towards(after, 0.5, stride=0.1)
    assert (half.position == before.position).all()
    assert half.heading == pytest.approx(np.pi)


def test_the_episode_on_the_screen_is_the_one_that_is_scored():
    source = built_in("predator_prey")
    screen = Screen([source], 3, ())
    sandbox = screen.sandboxes[0]
    while not sandbox.finished:
        screen.advance(0.07)
    shown = sandbox.returns[-1], sandbox.steps, sandbox.metrics["success"]
    played = source.match.play(source.policy, sandbox.env.world.seed)
    scored = played.returns.mean(), played.steps, played.metrics["success"]
    assert shown == pytest.approx([float(figure) for figure in scored], abs=1e-4)


def test_tiles_start_alike_and_wait_for_each_other(yard):
    screen = Screen([yard(horizon=2), yard(STILL, horizon=10)], 0, ())
    starts = [sandbox.now().position for sandbox in screen.sandboxes]
    assert (starts[0] == starts[1]).all()
    screen.advance(1)
    screen.advance(PAUSE)
    assert not screen.over
    screen.advance(PAUSE)
    assert screen.over and [each.time for each in screen.playbacks] == pytest.approx([0.4, 2])
    screen.start(1)
    assert (screen.sandboxes[0].now().position != starts[0]).any()


def test_a_held_robot_stays_inside_the_walls_and_is_observed_there(screen):
    sandbox = screen.sandboxes[0]
    sandbox.hold(0, np.array([-5.0, 0.7]))
    screen.advance(0.5)
    assert sandbox.now().position[0] == pytest.approx([-0.92, 0.7])
    assert sandbox.views["rovers"].observation[0, 0].tolist() == pytest.approx([-0.92, 0.7])
    sandbox.held.clear()
    screen.advance(0.5)
    assert sandbox.now().position[0, 0] > -0.87


def test_a_disabled_robot_stands_while_its_teammate_goes_on(screen):
    sandbox = screen.sandboxes[0]
    sandbox.toggle_motors(0)
    screen.advance(1)
    assert sandbox.now().position[:2, 0] == pytest.approx([-0.5, -0.3], abs=1e-3)
    sandbox.toggle_motors(0)
    screen.advance(1)
    assert sandbox.now().position[0, 0] == pytest.approx(-0.3, abs=1e-3)


@pytest.mark.parametrize("policy", [STILL, STILL_BY_CHOICE], ids=["continuous", "discrete"])
@pytest.mark.parametrize(
    ("drive", "keys", "signs"),
    [
        ("differential", Keys(up=1), (1, 0, 0)),
        ("differential", Keys(right=1), (0, 0, -1)),
        ("differential", Keys(up=1, right=-1), (1, 1, 1)),
        ("differential", Keys(), (0, 0, 0)),
        ("holonomic", Keys(up=1, right=-1), (-1, 1, 0)),
    ],
)
def test_the_keys_drive_one_robot(yard, policy, drive, keys, signs):
    sandbox = Screen([yard(policy, drive=drive)], 0, ()).sandboxes[0]
    sandbox.selected, sandbox.keys, start = 1, replace(keys, signal=True), sandbox.env.world.pose
    sandbox.single_step()
    moves = (sandbox.env.world.pose - start)[0].round(decimals=4).sign()
    assert moves[:2].tolist() == [[0, 0, 0], list(signs)]
    assert sandbox.now().signal[:2].tolist() == [0, 1]


def test_the_keys_drive_an_agent_with_physics_of_its_own():
    sandbox = Screen([built_in("spread")], 0, ()).sandboxes[0]
    sandbox.selected, sandbox.keys = 0, Keys(right=-1)
    sandbox.advance(0.3)
    x, y = sandbox.env.world.velocity[0, 0, :2]
    assert x < -0.5 and abs(y) < 0.1


def test_a_newer_policy_takes_over_in_mid_episode(yard):
    news = [replace(yard(), label="other", curve=((0, 1),)), None]
    screen = Screen([replace(yard(STILL, "mine"), newer=news.pop)], 0, ())
    sandbox = screen.sandboxes[0]
    for expected in (-0.5, -0.42):
        sandbox.follow()
        screen.advance(0.4)
        assert sandbox.now().position[0, 0] == pytest.approx(expected, abs=1e-3)
    assert sandbox.source.curve and sandbox.source.label == "mine"
