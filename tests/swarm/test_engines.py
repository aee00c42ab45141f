"""Both engines against worked answers, and against each other."""

import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from swarm.physics.engines import ENGINES, make_engine
from swarm.physics.geometry import in_frame, steer
from swarm.simulation.bodies import GRAVITY, Body, Drive, Stage
from swarm.simulation.placement import scatter
from swarm.simulation.world import FRICTION, MASS, MOTOR, World

R, SPEED, AXLE = 0.037, 0.128, 0.051
WHEELS = Drive("differential", SPEED, AXLE, force=1.0)
ROBOT = Body("robot", R, mass=0.152, team="robots", drive=WHEELS)
NOISY = replace(ROBOT, drive=replace(WHEELS, noise=0.05))
HOLDER = replace(ROBOT, gripper=True)
PUCK = replace(ROBOT, drive=Drive("holonomic", SPEED, force=1.0))
FLYER = replace(ROBOT, drive=Drive("flyer", 0.3, turn_rate=2.0))
SQUARE = ((-0.15, -0.15), (0.15, -0.15), (0.15, 0.15), (-0.15, 0.15))
BOX = Body("box", corners=SQUARE, mass=0.5, ground_friction=0.3, grippable=True)
FOOD = Body("food", 0.025, mass=0.02, ground_friction=0.3, grippable=True)
BRAKE = BOX.mass * BOX.ground_friction * GRAVITY  # 1.47 N, against a robot's 1 N

both = pytest.mark.parametrize("engine", ENGINES)


def setting(*placed, size=(4, 4), **stage):
    """One world, from (body, x, y, heading) for each body."""
    world = World.blank(Stage(tuple(row[0] for row in placed), size, **stage), torch.tensor([7]))
    pose = torch.tensor([[row[1:] for row in placed]], dtype=torch.float32)
    return replace(world, pose=pose, active=~world.active)


def history(engine, world, command, steps):
    engine, worlds = make_engine(engine, world.stage), []
    for _ in range(steps):
        now = command() if callable(command) else torch.tensor(command)
        world = replace(world, command=torch.zeros_like(world.command) + now)
        world = replace(engine.step(world), step=world.step + 1)
        worlds.append(world)
    return worlds


def run(engine, world, command, steps):
    return history(engine, world, command, steps)[-1]


def jitter(world, seed=0):
    rng = torch.Generator().manual_seed(seed)
    return lambda: 2 * torch.rand(world.command.shape, generator=rng) - 1


def row(body, count, x):
    return [(body, x, 0.08 * (i - (count - 1) / 2), 0) for i in range(count)]


def closest(world):
    centres = world.pose[0, :, :2]
    return (torch.cdist(centres, centres) + 9 * torch.eye(len(centres))).min()


@both
def test_a_lone_robot_backs_round_gaucis_circle(engine):
    worlds = history(engine, setting((ROBOT, 0, 0, 0)), [-0.7, -1.0], 100)
    path = torch.cat([world.pose[0, :, :2] for world in worlds])
    assert (path - torch.tensor([0, 0.1445])).norm(dim=1) == pytest.approx(0.1445, abs=1e-5)
    assert worlds[-1].velocity[0, 0, 2] == pytest.approx(-0.753, abs=1e-3)
    assert max(world.pose[0, 0, 2].abs() for world in worlds) <= math.pi + 1e-6


@both
def test_a_holonomic_robot_keeps_its_heading_and_top_speed(engine):
    end = run(engine, setting((PUCK, 0, 0, math.pi / 2)), [1.0, 1.0], 10)
    side = SPEED / math.sqrt(2)
    assert end.pose[0, 0].tolist() == pytest.approx([-side, side, math.pi / 2], abs=1e-5)


@both
def test_a_flyer_steers_at_constant_speed(engine):
    end = run(engine, setting((FLYER, 0, 0, 0)), [0.5], 10)  # 1 rad round a circle of 0.3 m
    expected = [0.3 * math.sin(1), 0.3 * (1 - math.cos(1)), 1]
    assert end.pose[0, 0].tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("body", [NOISY, PUCK, FLYER])
def test_free_motion_agrees_within_a_tenth_of_a_millimetre_after_ten_seconds(body):
    world = setting((body, 0, 0, 1), size=(8, 8))
    ours, theirs = (run(engine, world, jitter(world), 100) for engine in ENGINES)
    assert ours.pose[0, 0, :2].norm() > 0.01
    assert torch.allclose(ours.pose, theirs.pose, atol=1e-4)


def test_wheel_noise_is_bounded_and_differs_by_world_and_step():
    world = setting((NOISY, 0, 0, 0))[torch.zeros(500, dtype=torch.long)]
    first, second = history("batched", replace(world, seed=torch.arange(500)), [0.0, 1.0], 2)
    factor = first.velocity[:, 0, 2] / (SPEED / AXLE)
    assert 0.95 <= factor.min() < 0.955 and 1.045 < factor.max() <= 1.05
    assert not torch.allclose(first.velocity[..., 2], second.velocity[..., 2], atol=0.01)


ROUGH, ROUGH_BOX = replace(ROBOT, friction=0.8), replace(BOX, friction=0.8, ground_friction=0.1)
WALL = (((0.2, -0.5), (0.2, 0.5)),)
CONTACTS = {
    "head on": setting((ROBOT, -0.1, 0, 0), (ROBOT, 0.1, 0, math.pi)),
    "glancing": setting((ROBOT, -0.1, 0, 0), (ROBOT, 0.1, 0.04, math.pi)),
    "along the bounds": setting((ROBOT, 1.85, 0, 0.6)),
    "along a wall": setting((ROBOT, 0.05, 0, 0.6), walls=WALL),
    "round a wall's end": setting((ROBOT, 0.05, 0.52, 0), walls=WALL),
    "round a pillar": setting((ROBOT, 0, 0.06, 0), (Body("pillar", 0.1, fixed=True), 0.2, 0, 0)),
    "along a block": setting((ROBOT, 0, 0.1, 0), (replace(BOX, fixed=True), 0.3, 0, 0.6)),
    "turning a box": setting((ROBOT, -0.2, 0.1, 0), (replace(BOX, mass=0.15), 0, 0, 0)),
    "a box with friction": setting((ROUGH, -0.2, 0.03, 0.3), (ROUGH_BOX, 0, 0, 0)),
    "a box against a box": setting(
        (ROBOT, -0.2, 0, 0), (ROUGH_BOX, 0, 0, 0), (replace(ROUGH_BOX, mass=0.1), 0.37, 0.1, 0.2)
    ),
    "a box against a wall": setting((ROBOT, -0.25, 0, 0), (ROUGH_BOX, -0.02, 0, 0.2), walls=WALL),
    "a box against the bounds": setting((ROBOT, 1.55, 0, 0), (ROUGH_BOX, 1.78, 0, 0.2)),
    "towing": setting((HOLDER, 0, 0, 0), (FOOD, -0.02, 0.06, 0)),
}


@pytest.mark.parametrize("case", CONTACTS)
def test_contacts_agree_within_eight_millimetres_and_a_degree(case):
    world = CONTACTS[case]
    ours, theirs = (run(engine, world, 1.0, 20) for engine in ENGINES)
    ghosts = tuple(replace(body, solid=False, grippable=False) for body in world.stage.bodies)
    untouched = run("batched", replace(world, stage=Stage(ghosts, (9, 9))), 1.0, 20)
    assert (ours.pose - untouched.pose)[..., :2].abs().max() > 0.015
    assert (ours.pose - theirs.pose)[..., :2].norm(dim=-1).max() < 0.008
    assert (ours.pose - theirs.pose)[..., 2].cos().min() > math.cos(math.radians(1))


@both
def test_contact_friction_stops_a_slide(engine):
    def slide(friction):
        block = replace(BOX, fixed=True, friction=1.0)
        world = setting((replace(PUCK, friction=friction), -0.15 - R, 0, 0), (block, 0, 0, 0))
        return run(engine, world, [0.8, 0.4], 10).pose[0, 0, 1] / SPEED

    assert [slide(0), slide(0.25), slide(0.6)] == pytest.approx([0.4, 0.2, 0], abs=0.02)


@both
@pytest.mark.parametrize("pushers", [2, 4])
def test_a_load_moves_as_fast_as_the_motors_and_friction_say(engine, pushers):
    end = run(engine, setting(*row(ROBOT, pushers, -0.19), (BOX, 0, 0, 0)), 1.0, 20)
    assert end.velocity[0, -1, 0] == pytest.approx(SPEED * (1 - BRAKE / pushers), rel=0.01)


@pytest.mark.parametrize(("engine", "creep"), [("batched", 0), ("pymunk", 1e-4)])
@pytest.mark.parametrize("offset", [0, 0.14])
def test_one_robot_cannot_push_turn_or_hammer_a_load(engine, creep, offset):
    world = setting((ROBOT, -0.25, offset, 0), (BOX, 0, 0, 0))
    blows = iter(([1.0] * 12 + [-1.0] * 3) * 10)
    worlds = history(engine, world, lambda: next(blows), 150)
    assert max(world.pose[0, 0, 0] for world in worlds) > -0.15 - R - 1e-3
    assert worlds[-1].pose[0, 1].abs().max() <= creep


@both
def test_a_thrown_load_stops_where_coulomb_says(engine):
    world = setting((ROBOT, 1, 1, 0), (replace(BOX, ground_friction=0.02), 0, 0, 0))
    world = replace(world, velocity=torch.tensor([[[0, 0, 0], [0.5, 0, 1]]]))
    end = run(engine, world, 0.0, 40)
    assert end.pose[0, 1, 0] == pytest.approx(0.5**2 / (2 * 0.02 * GRAVITY), rel=0.05)
    assert end.velocity.abs().max() < 1e-9


@both
@pytest.mark.parametrize(
    ("body", "column", "factor", "share"),
    [(2, MASS, 0.5, 1 - BRAKE / 4), (2, FRICTION, 1.5, 0), (slice(2), MOTOR, 1.5, 1.5 - BRAKE / 2)],
)
def test_gains_are_honoured(engine, body, column, factor, share):
    world = setting(*row(ROBOT, 2, -0.19), (BOX, 0, 0, 0))
    world.gain[0, body, column] = factor
    assert run(engine, world, 1.0, 20).velocity[0, 2, 0] / SPEED == pytest.approx(share, abs=0.01)


@both
def test_a_gripper_takes_tows_and_lets_go(engine):
    world = setting((HOLDER, 0, 0, 0), (FOOD, 0.07, 0, 0), (FOOD, 0, 0.1, 0))
    towed = run(engine, world, [-1.0, -0.8, 1.0], 20)
    assert towed.grip.tolist() == [[1, -1, -1]] and towed.pose[0, 1, 0] < -0.1
    assert (towed.pose[0, 0, :2] - towed.pose[0, 1, :2]).norm() == pytest.approx(0.062, abs=1e-3)
    left = run(engine, towed, [-1.0, -1.0, -1.0], 10)
    assert left.grip.max() == -1
    assert torch.allclose(left.pose[0, 1, :2], towed.pose[0, 1, :2], atol=0.005)


@both
def test_it_takes_two_holders_to_drag_a_load(engine):
    def drag(holders):
        world = setting(*row(HOLDER, holders, -0.195), (BOX, 0, 0, 0))
        return run(engine, world, [-1.0, -1.0, 1.0], 20)

    assert drag(1).grip[0, 0] == 1 and drag(1).pose[0, 1].abs().max() < 1e-4
    assert drag(2).velocity[0, 2, 0] == pytest.approx(-SPEED * (1 - BRAKE / 2), rel=0.02)


@both
def test_the_world_is_the_whole_truth(engine):
    world = setting((HOLDER, 0, 0, 0), (FOOD, 0.07, 0, 0))
    engine = make_engine(engine, world.stage)
    world = replace(world, command=torch.ones_like(world.command), step=world.step + 1)
    held = engine.step(world)
    assert held.grip[0, 0] == 1
    removed = engine.step(held.remove("food", torch.tensor(True)))
    assert removed.grip[0, 0] == -1 and torch.equal(removed.pose[0, 1], held.pose[0, 1])
    assert removed.velocity[0, 0, 0] == pytest.approx(SPEED, rel=0.01)
    engine.step(world)
    moved = engine.step(replace(held.put("food", torch.ones(2)), velocity=world.velocity))
    assert moved.grip[0, 0] == -1 and moved.pose[0, 1].tolist() == pytest.approx([1, 1, 0])


@both
def test_signals_follow_their_command(engine):
    bodies = replace(ROBOT, signal="speaker"), replace(ROBOT, signal="led")
    world = setting((bodies[0], 0, 0, 0), (bodies[1], 1, 0, 0), (ROBOT, 0, 1, 0))
    assert run(engine, world, [0, 0, 0.5], 1).signal.tolist() == [[0.75, 1, 0]]
    assert run(engine, world, [0, 0, -1.0], 1).signal.tolist() == [[0, 0, 0]]


@both
@pytest.mark.parametrize("speed", [0.128, 1.0, 10.0])
def test_nothing_tunnels_through_a_wall(engine, speed):
    bullet = replace(ROBOT, drive=replace(WHEELS, speed=speed))
    shots = [(bullet, -0.013 * i, 0.1 * i - 0.4, 0) for i in range(8)]
    worlds = history(engine, setting(*shots, walls=WALL), 1.0, 25)
    assert max(world.pose[0, :, 0].max() for world in worlds) < 0.2 - 0.9 * R
    assert worlds[-1].pose[0, :, 0].min() > 0.2 - 1.1 * R


@both
def test_coincident_bodies_part(engine):
    end = run(engine, setting(*[(ROBOT, 0, 0, 0)] * 6), 0.0, 30)
    assert closest(end) > 1.9 * R and end.pose[..., :2].abs().max() < 0.5


@both
@pytest.mark.parametrize("corner", ["bounds", "walls"])
def test_a_crowd_in_a_corner_stays_inside(engine, corner):
    crowd = [(ROBOT, 0.08 * (i % 6), 0.08 * (i // 6), math.pi / 4) for i in range(36)]
    walls = (((0.5, -1), (0.5, 0.5)), ((-1, 0.5), (0.5, 0.5)))
    world = setting(*crowd, size=(1, 1)) if corner == "bounds" else setting(*crowd, walls=walls)
    worlds = history(engine, world, 1.0, 60)
    assert max(world.pose[..., :2].max() for world in worlds) < 0.5 - 0.9 * R
    assert closest(worlds[-1]) > 1.7 * R


def jumble(seeds, robots=6):
    robot = replace(NOISY, gripper=True, friction=0.5)
    bodies = (*[robot] * robots, replace(ROUGH_BOX, mass=0.2), FOOD, FOOD)
    side = 0.4 * math.sqrt(robots)
    world = World.blank(Stage(bodies, (side, side), 0.3, (((0.3, -0.2), (0.3, 0.2)),)), seeds)
    return scatter(scatter(scatter(world, "box"), "food"), "robots")


@both
@given(seed=st.integers(0, 2**62), commands=st.lists(st.floats(-1, 1), min_size=18, max_size=18))
def test_bodies_stay_finite_and_inside_under_any_actions(engine, seed, commands):
    world = jumble(torch.tensor([seed]))
    room = world.stage.size[0] / 2 - torch.tensor([R] * 6 + [0.14, 0.025, 0.025])
    for moved in history(
        engine, world, lambda: torch.tensor(commands).view(6, 3)[[*range(6), 0, 0, 0]], 12
    ):
        assert moved.velocity.isfinite().all() and moved.pose.isfinite().all()
        assert (moved.pose[0, :, :2].abs() <= room[:, None] + 1e-6).all()


@both
def test_a_world_is_the_same_alone_or_in_a_batch(engine):
    batch, alone = jumble(torch.arange(4)), jumble(torch.tensor([2]))
    batch, alone = (run(engine, world, jitter(alone), 20) for world in (batch, alone))
    assert torch.equal(batch.pose[2], alone.pose[0]) and torch.equal(batch.grip[2], alone.grip[0])


def test_a_step_leaves_its_world_alone_and_the_engine_keeps_nothing():
    world = run("batched", jumble(torch.arange(4)), 1.0, 5)
    pose, engine = world.pose.clone(), make_engine("batched", world.stage)
    first = engine.step(world)
    engine.step(first)
    assert torch.equal(engine.step(world).pose, first.pose) and torch.equal(world.pose, pose)


def test_the_grid_finds_the_contacts_that_brute_force_does(monkeypatch):
    def step():
        return run("batched", jumble(torch.arange(2), robots=300), 1.0, 3)

    gridded = step()
    monkeypatch.setattr("swarm.physics.scene.OVERSIZED", 10**9)  # so the grid stays empty
    # The order of the contacts differs, and with it the solver's remaining error.
    assert (gridded.pose - step().pose)[..., :2].abs().max() < 2e-3


@pytest.mark.parametrize(
    ("robots", "goal", "steps"),
    [
        (100, 0, 150),
        (200, 0, 200),
        (200, 99, 400),
        (1000, 0, 450),
        pytest.param(1000, 99, 900, marks=pytest.mark.slow),
    ],
)
def test_a_crowd_that_presses_on_one_point_overlaps_by_under_a_tenth(robots, goal, steps):
    """The goal is the arena's centre, or lies beyond a corner."""
    side = 0.474 * math.sqrt(robots)
    stage = Stage((ROBOT,) * robots, (side, side), dt=0.2)
    world = scatter(World.blank(stage, torch.tensor([0])), "robots")
    engine = make_engine("batched", stage)
    nearest = math.inf
    for _ in range(steps):
        wheels = steer(in_frame(goal - world.position("robots"), world.heading("robots")), 1.0)
        world = engine.step(replace(world, command=wheels))
        nearest = min(nearest, torch.pdist(world.position("robots")[0]).min().item())
    assert world.velocity[..., :2].norm(dim=-1).mean() < 0.1 * SPEED  # they have all arrived
    assert 0.9 * 2 * R < nearest < 2 * R
