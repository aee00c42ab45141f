"""Outlines, regions, patches, lights and the sensors that read them."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from matplotlib.path import Path as Outline
from scipy import stats
from torch.testing import assert_close

from swarm import (
    Body,
    Disc,
    Drive,
    Floor,
    Light,
    LightSensors,
    Patch,
    Polygon,
    RangeAndBearing,
    Rays,
    Rectangle,
    RobotRules,
    Stage,
    UsageError,
    World,
    generator,
    scatter,
)  # fmt: skip
from swarm.backend.kernel import device, launch
from swarm.backend.vector_math import atan2, exp_of_minus
from swarm.backend.vectors import LANES, load, store, uniform_lanes, width, zeros
from swarm.core.noise import draw_nearly_normal, stream
from swarm.rules.simulation import simulate
from swarm.sensors.reading import sense

ROBOT = Body("robot", 0.035, team="robots", drive=Drive("differential", 0.2, 0.05))
ELL = Polygon(((-1, -1), (1, -1), (1, 0), (0, 0), (0, 1), (-1, 1)))
PENTAGON = Polygon.regular(5, 0.8)


@dataclass(frozen=True)
class Pen(RobotRules):
    layout: Stage = None

    def stage(self):
        return self.layout

    def start(self, world):
        world.scatter("robots")

    def rules(self, world):
        pass


def is_in(polygon, points):
    return Outline([*polygon.corners, (0, 0)], closed=True).contains_points(points.reshape(-1, 2))


def gap_to_sides(polygon, points):
    a = torch.tensor(polygon.corners)
    side, offset = a.roll(-1, 0) - a, points[..., None, :] - a
    share = ((offset * side).sum(-1) / side.square().sum(-1)).clamp(0, 1)
    return (offset - share[..., None] * side).norm(dim=-1).amin(-1)


@pytest.mark.parametrize("engine", ["batched", "pymunk"])
@pytest.mark.parametrize("outline", [ELL, PENTAGON], ids=["concave", "convex"])
def test_robots_start_and_stay_inside_an_outline_and_out_of_a_block(outline, engine):
    robot, block = replace(ROBOT, sensors=(Rays((0.0,), 0.1),)), Rectangle((-0.3, -0.3), (0.4, 0.3))
    stage = Stage((robot,) * 30, outline=outline, walls=(block,))
    env = simulate(Pen(layout=stage), worlds=2, engine=engine)
    for step in range(90):
        places = env.world.position("robots")
        assert is_in(outline, places).all() and not is_in(block, places).any()
        least = min(gap_to_sides(each, places).min() for each in (outline, block))
        assert least > (0.031 if step else 0.0349)
        env.step({"robots": torch.ones(2, 30, 2)})
    assert gap_to_sides(outline, places).median() < 0.04  # they did drive into the walls


@pytest.mark.parametrize("robots", [5, 80])
def test_rays_meet_a_convex_outline_as_they_meet_walls(robots):
    sides = tuple(zip(PENTAGON.corners, np.roll(PENTAGON.corners, -1, 0).tolist(), strict=True))
    stage, rays = Stage((ROBOT,) * robots, outline=PENTAGON), Rays((0.0, 1.0, 2.5, -2.0), 0.4)
    world = scatter(World.blank(stage, torch.arange(8)), "robots")
    walled = replace(world, stage=Stage(stage.bodies, (9.0, 9.0), walls=sides))
    assert_close(sense(world, "robots", rays), sense(walled, "robots", rays), atol=1e-4, rtol=0)


def test_scatter_is_uniform_in_the_intersection_of_its_regions():
    ghost = replace(ROBOT, solid=False)
    world = World.blank(Stage((ghost,) * 100, (9.0, 9.0)), torch.arange(30))
    half_disc = Disc((1.0, 1.0), 2.0), Rectangle((1.0, 3.0), (8.0, 4.0))
    x, y = (scatter(world, "robots", inside=half_disc).position("robots") - 1).flatten(0, 1).T
    assert stats.kstest((x**2 + y**2) / 4, "uniform").pvalue > 0.01
    assert stats.kstest(torch.atan2(y, x) / math.pi, "uniform").pvalue > 0.01
    with pytest.raises(UsageError, match="do not fit"):
        scatter(world, "robots", inside=(Disc((0, 0), 1), Disc((3, 0), 1)))


def test_the_floor_reads_the_topmost_patch_under_each_point():
    patches = (
        Patch(ELL, 1.0),
        Patch(Disc((0.0, 0.0), 0.5), 0.0),
        Patch(Rectangle((1, 1), (1, 2)), 0.2),
    )
    stage = Stage((ROBOT,) * 203, (3.0, 3.0), patches=patches)
    world = scatter(World.blank(stage, torch.arange(3)), "robots")
    turn = torch.polar(torch.ones(()), world.heading("robots"))
    point = world.position("robots") + torch.view_as_real(turn * (0.1 + 0.05j))
    expected = torch.where(torch.tensor(is_in(ELL, point)).view(3, -1), 1, 0.5)
    expected[point.norm(dim=-1) < 0.5] = 0
    expected[(point[..., 0] - 1).abs().lt(0.5) & (point[..., 1] - 1).abs().lt(1)] = 0.2
    assert sense(world, "robots", Floor(((0.0, 0.0), (0.1, 0.05))))[..., 1].equal(expected)
    error = sense(world, "robots", Floor(((0.1, 0.05),), noise=0.1))[..., 0] - expected
    assert stats.kstest(error[expected == 0.5], "uniform", (-0.1, 0.2)).pvalue > 0.01
    assert error[expected == 0].min() == 0 == error[expected == 1].max()


def blocked(world, start, end, spared):
    """`[world, robot, ...]` whether a third robot's disc lies on the way between two points."""
    way, offset = (
        (end - start)[..., None, :],
        world.position("robots")[:, None, None] - start[..., None, :],
    )
    share = ((offset * way).sum(-1) / way.square().sum(-1).clamp_min(1e-12)).clamp(0, 1)
    return (((offset - share[..., None] * way).norm(dim=-1) < 0.035) & ~spared).any(-1)


@pytest.mark.parametrize("robots", [20, 150])
def test_light_follows_its_formula_except_in_a_shadow(robots):
    stage = Stage((ROBOT,) * robots, (2.0, 2.0), lights=(Light((0.0, -1.25), 0.75, 5.0),))
    world, angles = scatter(World.blank(stage, torch.arange(4)), "robots"), (0.3, 2.0, -2.5)
    place = world.position("robots")
    way = torch.tensor([0, -1.25]) - place
    level = (-2 * (way.square().sum(-1) + 0.75**2).sqrt() / 5).exp()
    off = torch.atan2(way[..., 1], way[..., 0]) - world.heading("robots")
    off = (off[..., None] - torch.tensor(angles)).cos().acos()
    spared = torch.eye(robots, dtype=torch.bool)[:, None]
    shaded = blocked(world, place[:, :, None], (place + 0.101 * way)[:, :, None], spared)
    expected = level[..., None] * (1 - off / (math.pi / 2)).clamp_min(0) * ~shaded
    assert_close(sense(world, "robots", LightSensors(angles)), expected, atol=1e-3, rtol=0)
    assert 0 < shaded.float().mean() < 0.5


@pytest.mark.parametrize(("y", "is_lit"), [(0.05, False), (0.15, True)])
def test_a_wall_casts_a_short_shadow(y, is_lit):
    lights, wall = (Light((0.0, -1.25), 0.75, 5.0),), Rectangle((0.0, -0.02), (0.5, 0.04))
    stage = Stage((ROBOT,), (2.0, 2.0), walls=(wall,), lights=lights)
    world = World.blank(stage, torch.arange(1)).put("robots", (0.0, y), -math.pi / 2)
    assert (sense(world, "robots", LightSensors((0.0,))).item() > 0) == is_lit


def listening(robots, worlds=3, engine=None, walls=(), **options):
    robot = replace(ROBOT, sensors=(RangeAndBearing("robots", 0.7, **options),))
    stage = Stage((robot,) * robots, (2.0, 2.0), walls=walls)
    return simulate(Pen(layout=stage), worlds=worlds, engine=engine)


@pytest.mark.parametrize(("robots", "engine"), [(20, "batched"), (20, "pymunk"), (150, "batched")])
def test_packets_come_from_the_robots_in_range_that_nothing_blocks(robots, engine):
    env = listening(robots, engine=engine)
    found, world = env.reset()["robots"].observation, env.world
    place, own = world.position("robots"), torch.eye(robots, dtype=torch.bool)
    start, end = torch.broadcast_tensors(place[:, :, None], place[:, None])
    way = torch.view_as_complex((end - start).contiguous())
    heard = (way.abs() <= 0.7) & ~own & ~blocked(world, start, end, own[:, None] | own)
    turn = torch.polar(torch.ones(()), -world.heading("robots"))
    v = turn * (heard * way.sgn() / (1 + (100 * way.abs() - 7).clamp_min(0))).sum(-1)
    agrees = torch.isclose(found, torch.stack([heard.sum(-1), v.real, v.imag], -1), atol=1e-3).all(
        -1
    )
    assert agrees.float().mean() > 0.99  # a line may graze a disc


def test_packets_are_lost_by_chance_kept_for_some_steps_and_stopped_by_walls():
    still = {"robots": torch.zeros(200, 20, 2)}
    clear, lossy, longer = (
        listening(20, 200, **each) for each in ({}, {"loss": 0.85}, {"steps": 4})
    )
    for step in range(1, 7):
        whole, few, summed = (
            e.step(still).views["robots"].observation for e in (clear, lossy, longer)
        )
        assert few[..., 0].sum() / whole[..., 0].sum() == pytest.approx(0.15, abs=0.01)
        assert_close(summed[..., 1:], min(step + 1, 4) * whole[..., 1:], atol=1e-4, rtol=1e-4)
    for walls, count in (((), 1), ((((0.0, -0.1), (0.0, 0.1)),), 0)):
        env = listening(2, 1, walls=walls)
        env.world = env.world.put("robots", torch.tensor([[-0.2, 0.0], [0.2, 0.0]]))
        heard = env.step({"robots": torch.zeros(1, 2, 2)}).views["robots"].observation[0, :, 0]
        assert heard.tolist() == [count] * 2


@device
def functions(row, x, y, out):
    lanes = zeros(LANES)
    for at in range(0, x.shape[1], width(lanes)):
        a, b = load(lanes, x, (row, at)), load(lanes, y, (row, at))
        store(atan2(b, a), out, (0, at))
        store(exp_of_minus(a * a), out, (1, at))
        store(uniform_lanes(lanes, 12345, at), out, (2, at))
    for at in range(x.shape[1]):
        out[3, at] = draw_nearly_normal(stream(1, 2, 3), at)


def test_the_quick_functions_are_as_exact_as_they_say():
    (x, y), out = 2 * torch.randn(2, 1, 2**20, generator=generator(0)), torch.empty(4, 2**20)
    launch(functions, 1, x, y, out)
    assert_close(out[0], torch.atan2(y, x)[0], atol=1e-6, rtol=0)
    assert_close(out[1], (-x * x).exp()[0], atol=2e-6, rtol=0)
    assert out[2, :50].tolist() == [uniform_lanes(0, 12345, index) for index in range(50)]
    assert stats.kstest(out[2], "uniform").pvalue > 0.01
    assert abs(np.corrcoef(out[2, 1:], out[2, :-1])[0, 1]) < 0.005
    assert stats.kstest(out[3], "norm").statistic < 0.003


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Polygon(((0, 0), (1, 1), (2, 2))), "enclose an area"),
        (lambda: Light((0, 1, 0.75), 0.75, 5), "two numbers"),
        (lambda: Floor((0.03, 0.0)), "two numbers"),
        (lambda: Rectangle((0, 0), 0.5), "two numbers"),
        (lambda: Stage((ROBOT,), outline=Disc((0, 0), 1)), "a Rectangle or a Polygon"),
        (lambda: Stage((ROBOT,), walls=((0, 0), (1, 1))).all_walls, "a tuple of walls"),
        (lambda: Disc((0, 0), -1), "radius"),
        (lambda: Patch(Disc((0, 0), 1), 255), "from 0"),
        (lambda: Stage((ROBOT,), patches=Patch(ELL, 0)), "must be a tuple"),
        (lambda: Stage((ROBOT,), walls=(ELL,)).all_walls, "must be convex"),
        (lambda: RangeAndBearing("robots", 1, loss=85), "from 0 to 1"),
    ],
)
def test_a_part_that_means_nothing_is_refused(make, cause):
    with pytest.raises(UsageError, match=cause):
        make()
