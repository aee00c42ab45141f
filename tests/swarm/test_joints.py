"""Joints in both engines, against worked answers and against each other."""

import math
from dataclasses import replace

import pytest
import torch

from swarm import Body, Drive, Joint, Stage, UsageError, World
from swarm.physics.engines import ENGINES, make_engine
from swarm.simulation.bodies import GRAVITY

SPEED, FORCE, DT = 0.128, 1.0, 0.1
ROBOT = Body("robot", 0.037, team="robots", drive=Drive("holonomic", SPEED, force=FORCE))
POST = Body("post", 0.02, fixed=True)
PUCK = Body("puck", 0.02, mass=0.1)
SLED = replace(PUCK, mass=0.2, ground_friction=0.25)
BEAD = Body("bead", 0.02, mass=0.02, ground_friction=0.1)
PLANK = Body("plank", corners=((0.2, 0.02), (-0.2, 0.02), (-0.2, -0.02), (0.2, -0.02)), mass=0.2)
LINK = Body(
    "link",
    corners=((0.03, 0.01), (-0.03, 0.01), (-0.03, -0.01), (0.03, -0.01)),
    mass=0.02,
    ground_friction=0.1,
)
IDLE = (ROBOT, -1.9, -1.9)  # a stage needs an agent

both = pytest.mark.parametrize("engine", ENGINES)


def setting(placed, joints, **stage):
    """One world, from (body, x, y) and perhaps a velocity (vx, vy, spin) for each body."""
    stage = Stage(tuple(row[0] for row in placed), (4, 4), DT, joints=tuple(joints), **stage)
    world = World.blank(stage, torch.tensor([7]))
    pose = torch.tensor([[(*row[1:3], 0.0) for row in placed]])
    velocity = torch.tensor([[row[3:] or (0.0, 0.0, 0.0) for row in placed]])
    return replace(world, pose=pose.float(), velocity=velocity.float(), active=~world.active)


def poses(engine, world, steps, command=(0.0, 0.0)):
    """`[step, body, (x, y, heading)]` after each step. A command may be a function of the step."""
    engine, seen = make_engine(engine, world.stage), []
    for step in range(steps):
        now = torch.tensor(command(step) if callable(command) else command)
        world = replace(world, command=torch.zeros_like(world.command) + now)
        world = replace(engine.step(world), step=world.step + 1)
        seen.append(world.pose[0])
    return torch.stack(seen)


def times(steps):
    return DT * torch.arange(1, steps + 1)


def anchor(pose, point):
    x, y = point
    cos, sin = pose[..., 2].cos(), pose[..., 2].sin()
    return pose[..., :2] + torch.stack([cos * x - sin * y, sin * x + cos * y], -1)


def errors(stage, seen):
    """`[step, joint]` how much further apart each joint's anchors are than its length."""
    return torch.stack(
        [
            (anchor(seen[:, a], joint.anchor_a) - anchor(seen[:, b], joint.anchor_b)).norm(dim=-1)
            - joint.length
            for joint, (a, b) in zip(stage.joints, stage.joint_ends, strict=True)
        ],
        1,
    )


@both
@pytest.mark.parametrize("kind", ["rod", "rope"])
def test_a_puck_circles_a_post_at_its_first_speed(engine, kind):
    world = setting([IDLE, (POST, 0, 0), (PUCK, 0.3, 0, 0, 0.3, 0)], [Joint(kind, 1, 2, 0.3)])
    angle = times(60)  # at 1 rad/s
    circle = 0.3 * torch.stack([angle.cos(), angle.sin()], 1)
    assert (poses(engine, world, 60)[:, 2, :2] - circle).norm(dim=1).max() < 0.015


@both
def test_a_plank_swings_round_a_pivot_at_its_end(engine):
    hinge = Joint("pivot", "post", "plank", anchor_b=(-0.2, 0))
    world = setting([IDLE, (POST, 0, 0), (PLANK, 0.2, 0, 0, 0.2, 1)], [hinge])
    seen = poses(engine, world, 30)
    assert seen[:, 2, 2].tolist() == pytest.approx(times(30).tolist(), abs=0.03)
    assert errors(world.stage, seen).max() < 1e-3


@both
@pytest.mark.parametrize("damping", [0.0, 0.2])
def test_a_spring_swings_a_puck_as_a_damped_oscillator(engine, damping):
    spring = Joint("spring", "post", "puck", 0.3, stiffness=2.5, damping=damping)
    seen = poses(engine, setting([IDLE, (POST, 0, 0), (PUCK, 0.4, 0)], [spring]), 40)
    decay, t = damping / (2 * PUCK.mass), times(40)
    omega = math.sqrt(2.5 / PUCK.mass - decay**2)
    stretch = 0.1 * (-decay * t).exp() * ((omega * t).cos() + decay / omega * (omega * t).sin())
    assert (seen[:, 2, 0] - 0.3 - stretch).abs().max() < 0.004


@both
def test_a_robot_stretches_a_spring_by_its_force_over_the_stiffness(engine):
    spring = Joint("spring", "robot", "post", 0.3, stiffness=10)
    seen = poses(engine, setting([(ROBOT, 0.3, 0), (POST, 0, 0)], [spring]), 80, (1.0, 0.0))
    assert seen[-1, 0, 0] == pytest.approx(0.3 + FORCE / 10, abs=5e-4)


@both
@pytest.mark.parametrize("kind, way", [("rod", 1.0), ("rod", -1.0), ("rope", 1.0)])
def test_a_sled_slows_the_robot_that_moves_it_by_its_friction(engine, kind, way):
    world = setting([(ROBOT, 0.3, 0), (SLED, 0, 0)], [Joint(kind, 0, 1, 0.3)])
    seen = poses(engine, world, 20, (way, 0.0))
    speed = SPEED * (1 - SLED.mass * SLED.ground_friction * GRAVITY / FORCE)
    assert (seen[-1, :, 0] - seen[-11, :, 0]).tolist() == pytest.approx([way * speed] * 2, rel=0.01)


@both
def test_a_sled_that_is_too_heavy_stays_put(engine):
    world = setting([(ROBOT, 0.3, 0), (replace(SLED, mass=0.5), 0, 0)], [Joint("rod", 0, 1, 0.3)])
    assert (poses(engine, world, 50, (1.0, 0.0))[-1] - world.pose[0]).abs().max() < 1e-3


@both
def test_a_rope_neither_pushes_nor_pulls_while_it_is_slack(engine):
    world = setting([(ROBOT, 0.3, 0), (SLED, 0, 0)], [Joint("rope", 0, 1, 0.3)])
    seen = poses(engine, world, 20, lambda step: (-1.0 if step < 10 else 1.0, 0.0))
    assert seen[9, 0, 0] == pytest.approx(0.3 - SPEED, abs=1e-4)
    assert seen[:, 1, :2].abs().max() < 1e-4


@both
def test_a_joint_to_an_inactive_body_does_nothing(engine):
    world = setting([(ROBOT, 0.3, 0), (POST, 0, 0)], [Joint("rod", 0, 1, 0.3)])
    world = replace(world, active=torch.tensor([[True, False]]))
    assert poses(engine, world, 10, (1.0, 0.0))[-1, 0, 0] == pytest.approx(0.3 + SPEED, abs=1e-4)


@both
@pytest.mark.parametrize("start", [0.1, 0.6])
def test_a_rod_of_the_wrong_length_mends_without_flinging_its_bodies(engine, start):
    world = setting([IDLE, (SLED, 0, 0), (SLED, start, 0)], [Joint("rod", 1, 2, 0.3)])
    seen = poses(engine, world, 200)
    assert errors(world.stage, seen)[-1].abs() < 1e-3
    assert (seen[:, 1:, 0].mean(1) - start / 2).abs().max() < 0.01
    assert seen[:, 1:, :2].diff(dim=0).norm(dim=-1).max() < 0.05


def chain(kind):
    """A robot, and behind it 20 links of 6 cm. A wall's end stands beside them."""
    walls = (((-0.1, 0.05), (-0.1, 1.5)),)
    if kind == "pivot":
        links = [(LINK, -0.07 - 0.06 * index, 0) for index in range(20)]
        joints = [Joint(kind, 0, 1, anchor_b=(0.07, 0))]
        ends = {"anchor_a": (-0.03, 0), "anchor_b": (0.03, 0)}
        joints += [Joint(kind, index, index + 1, **ends) for index in range(1, 20)]
    else:
        links = [(BEAD, -0.06 * (index + 1), 0) for index in range(20)]
        joints = [Joint(kind, index, index + 1, 0.06) for index in range(20)]
    return setting([(ROBOT, 0, 0), *links], joints, walls=walls * (kind == "pivot"))


@pytest.mark.parametrize("kind", ["rod", "rope", "pivot"])
def test_a_chain_of_twenty_follows_a_robot_round_a_corner_alike_in_both_engines(kind):
    world = chain(kind)
    ours, theirs = (
        poses(engine, world, 60, lambda step: (1.0, 0.0) if step < 15 else (0.0, 1.0))
        for engine in ENGINES
    )
    assert ours[-1, 0, 1] > 0.3 and ours[-1, -1, 0] - world.pose[0, -1, 0] > 0.15
    for seen in (ours, theirs):
        assert errors(world.stage, seen).clamp_min(0).sum(1).max() < 0.012  # 1% of its length
    assert (ours - theirs)[..., :2].norm(dim=-1).max() < 0.01


@both
def test_a_chain_of_twenty_holds_a_robot_that_pulls_with_all_its_force(engine):
    loose = chain("rod").stage
    placed = [(body, -0.06 * index, 0) for index, body in enumerate((*loose.bodies[:-1], POST))]
    seen = poses(engine, setting(placed, loose.joints), 30, (1.0, 0.0))
    assert seen[:, 0, 0].max() < 0.012 and seen[-10:, :, :2].std(0).max() < 1e-3


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: Joint("hinge", 0, 1), "kind of joint"),
        (lambda: Joint("rod", 0, 1), "length of a rod must be above 0"),
        (lambda: Joint("spring", 0, 1, 0.2), "stiffness of a spring must be above 0"),
        (lambda: Joint("pivot", 0, 1, 0.2), "a pivot has no length"),
        (lambda: Joint("rope", 0, 1, 1, anchor_a=0.2), "anchor_a of a rope must be a point"),
        (lambda: Stage((ROBOT,), joints=Joint("pivot", 0, 1)), "joints must be a tuple"),
        (lambda: Stage((ROBOT,), joints=(Joint("pivot", 0, 1),)), "the bodies are 0 to 0"),
        (lambda: Stage((ROBOT,), joints=(Joint("pivot", 0, "robot"),)), "to itself"),
        (lambda: Stage((ROBOT,) * 3, joints=(Joint("pivot", 0, "robot"),)), "give the index"),
    ],
)
def test_a_joint_that_makes_no_sense_is_refused_with_the_cause(build, message):
    with pytest.raises(UsageError, match=message):
        build()
