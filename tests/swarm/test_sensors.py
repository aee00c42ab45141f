"""Sensors against worked answers, and against brute force with and without the grid."""

import math
from dataclasses import replace

import pymunk
import pytest
import torch
from scipy.sparse.csgraph import connected_components

from swarm.core.errors import UsageError
from swarm.physics.geometry import direction, in_frame
from swarm.sensors.camera import Camera, camera
from swarm.sensors.ground import ground
from swarm.sensors.neighbours import largest_cluster, nearest
from swarm.sensors.noise import noisy
from swarm.sensors.rays import Rays, line_of_sight, proximity
from swarm.sensors.reading import Reading, sense
from swarm.sensors.sound import Microphones, microphones
from swarm.simulation.bodies import Body, Drive, Stage
from swarm.simulation.placement import scatter
from swarm.simulation.world import World

R = 0.05
ROBOT = Body("robot", R, team="robots", drive=Drive("holonomic", 1), signal="speaker")
LAMP = Body("lamp", R, signal="led")
BLOCK = Body("block", corners=((-0.1, -0.1), (0.2, -0.1), (-0.1, 0.2)), fixed=True)
NEST = Body("nest", 0.4, fixed=True, solid=False)
RAYS = Rays((0, 0.8, -1.6, 3), 0.3)
EARS = Microphones((0, math.pi / 2, math.pi), 1.0)


def setting(*placed, **stage):
    world = World.blank(Stage(tuple(row[0] for row in placed), (4, 4), **stage), torch.tensor([7]))
    pose = torch.tensor([[row[1:] for row in placed]], dtype=torch.float32)
    return replace(world, pose=pose, active=~world.active, signal=world.signal + 1)


def crowd(robots):
    """Two worlds with a bit of everything, and a tenth of the robots gone."""
    side = 0.5 * math.sqrt(robots)
    bodies = (*[ROBOT] * robots, *[LAMP] * 5, BLOCK, BLOCK, NEST)
    stage = Stage(bodies, (side, 1.5 * side), walls=(((-0.7, -0.5), (0.6, 0.3)),))
    world = World.blank(stage, torch.tensor([3, 4]))
    for name in ("nest", "block", "lamp", "robots"):
        world = scatter(world, name)
    world = replace(world, signal=world.noise.uniform("signal", len(bodies)))
    return world.remove("robots", world.noise.uniform("gone", robots) < 0.1)


@pytest.fixture(params=[20, 55, 300], ids=["few", "many", "grid"], scope="module")
def world(request):
    return crowd(request.param)


def offsets(world):
    """From each robot to each other, and how far that is: infinite where one is gone."""
    position, present = world.position("robots"), world.present("robots")
    offset = in_frame(position[:, None] - position[:, :, None], world.heading("robots")[..., None])
    pairs = present[:, None] & present[..., None] & ~torch.eye(present.shape[1], dtype=torch.bool)
    return offset, offset.norm(dim=-1).masked_fill(~pairs, math.inf)


def ray_caster(world):
    """pymunk's ray casts in the last world: the index of what is met first, and how far off."""
    space, (x, y) = pymunk.Space(), (side / 2 for side in world.stage.size)
    box = [(-x, -y), (x, -y), (x, y), (-x, y)]
    for a, b in [*world.stage.walls, *zip(box, box[1:] + box[:1], strict=True)]:
        space.add(pymunk.Segment(space.static_body, a, b, 0))
    for index, body in enumerate(world.stage.bodies):
        if body.solid and world.active[-1, index]:
            rigid = pymunk.Body(body_type=pymunk.Body.STATIC)
            *position, rigid.angle = world.pose[-1, index].tolist()
            rigid.position = position
            shape = pymunk.Poly(rigid, body.corners) if body.corners else pymunk.Circle(rigid, R)
            shape.filter = pymunk.ShapeFilter(group=index + 1)
            space.add(rigid, shape)

    def cast(own, vector):
        start = world.pose[-1, own, :2]
        ends = start.tolist(), (start + vector).tolist()
        met = space.segment_query_first(*ends, 0, pymunk.ShapeFilter(group=own + 1))
        return (met.shape.filter.group - 1, met.alpha * float(vector.norm())) if met else (-1, 99)

    return cast


def present(world):
    return world.present("robots")[-1].nonzero()[:, 0].tolist()


@pytest.mark.parametrize(("k", "reach"), [(1, math.inf), (4, math.inf), (3, 0.5)])
def test_nearest_equals_brute_force(world, k, reach):
    offset, distance = offsets(world)
    distance, index = distance.topk(k, largest=False)
    seen = distance.isfinite() & (distance <= reach)
    bearing = offset.gather(2, index[..., None].expand(-1, -1, -1, 2)) / distance[..., None]
    reading = torch.where(seen[..., None], torch.cat([distance[..., None], bearing], -1), 0)
    sighting = nearest(world, "robots", "robots", k, reach)
    assert torch.equal(sighting.index, torch.where(seen, index, -1))
    assert torch.allclose(sighting.reading, reading, atol=1e-5)


def test_nearest_pads_when_there_are_too_few(world):
    sighting = nearest(world, "lamp", "robots", 400)
    assert torch.equal((sighting.index[:, 0] >= 0).sum(1), world.present("robots").sum(1))
    assert nearest(world, "robots", "lamp", 6).index.max() == 4


@pytest.mark.parametrize("link", [0.3, 0.6, 0.9])
def test_clusters_equal_connected_components(world, link):
    labels = connected_components(offsets(world)[1][1].numpy() <= link)[1]
    largest = torch.tensor(labels).bincount().max()

    def read(one_world, robots, readings):
        readings[0, 0] = largest_cluster(one_world, "robots", link)

    share = sense(world, "robots", Reading(read, 1))[1, 0, 0]
    assert share == pytest.approx(largest / len(present(world)))


def test_microphones_equal_brute_force(world):
    offset, distance = offsets(world)
    level = world.signal[:, None, : distance.shape[1]] * (1 - distance).clamp_min(0)
    cardioid = (1 + offset / distance[..., None] @ direction(torch.tensor(EARS.angles)).T) / 2
    heard = (level[..., None] * cardioid).sum(2)
    assert torch.allclose(microphones(world, "robots", EARS), heard / (1 + heard), atol=1e-5)


def test_proximity_equals_pymunks_ray_casts(world):
    cast, readings = ray_caster(world), proximity(world, "robots", RAYS)[-1]
    for own in present(world):
        rays = (R + RAYS.reach) * direction(world.pose[-1, own, 2] + torch.tensor(RAYS.angles))
        expected = [max(1 - (cast(own, ray)[1] - R) / RAYS.reach, 0) for ray in rays]
        assert readings[own].tolist() == pytest.approx(expected, abs=1e-3)
    assert readings.max() > 0.5 and not readings[~world.present("robots")[-1]].any()


def test_a_robot_that_is_not_solid_feels_the_others_and_is_not_felt():
    ghost = replace(ROBOT, kind="ghost", solid=False)
    world = setting((ghost, 0, 0, 0), (ROBOT, 0.25, 0, math.pi))
    readings = proximity(world, "robots", Rays((0, math.pi), 0.3))
    assert readings.flatten().tolist() == pytest.approx([0.5, 0, 0, 0], abs=1e-5)


def test_line_of_sight_equals_pymunks_ray_casts(world):
    cast, bits = ray_caster(world), line_of_sight(world, "robots", "robots")[-1]
    met = {own: cast(own, 30 * direction(world.pose[-1, own, 2]))[0] for own in present(world)}
    assert bits.nonzero()[:, 0].tolist() == [own for own in met if 0 <= met[own] < len(bits)]
    assert 0 < bits.sum() < len(met)


def test_the_camera_and_the_ground_sensor_are_the_same_on_the_grid(monkeypatch):
    def read():
        world = crowd(300)
        picture = camera(world, "robots", Camera(6, 1.0), ("robots", "nest", "block"))
        return picture, ground(world, "robots", ("nest",))

    gridded = read()
    monkeypatch.setattr("swarm.physics.scene.OVERSIZED", 10**9)  # so the grid stays empty
    for ours, brute in zip(gridded, read(), strict=True):
        assert torch.equal(ours, brute) and ours.any()


def test_a_camera_sorts_what_it_sees_by_sector_and_kind():
    world = setting(
        (ROBOT, 0, 0, math.pi / 2),
        (LAMP, 0.55, 0.1, 0),  # to the right
        (LAMP, 0, 0.3, 0),  # ahead, and dark
        (LAMP, 0, 0.6, 0),  # hidden behind that
        (LAMP, 0, -0.3, 0),  # out of the field
        (LAMP, -0.5, 0.2, 0),  # behind the wall
        (NEST, -0.6, 0.8, 0),
        walls=(((-0.3, 0), (-0.3, 0.2)),),
    )
    world.signal[0, 2] = 0
    picture = camera(world, "robots", Camera(3, 1.0, math.pi), ("lamp", "nest"))[0, 0]
    right = 1 - (math.hypot(0.55, 0.1) - R)
    assert torch.allclose(picture, torch.tensor([[right, 0, right], [0.75, 0, 0], [0, 0.4, 0]]))


def test_line_of_sight_stops_at_its_reach_and_needs_no_bounds():
    world = setting((ROBOT, 0, 0, 0), (ROBOT, 1, 0.04, 0), bounded=False)
    assert line_of_sight(world, "robots", "robots").tolist() == [[True, False]]
    assert not line_of_sight(world, "robots", "robots", reach=0.9).any()
    with pytest.raises(UsageError, match="finite reach"):
        proximity(world, "robots", Rays((0,), math.inf))


def test_the_ground_sensor_reads_discs_and_turned_polygons():
    patch = replace(BLOCK, kind="patch", solid=False)
    robots = [(ROBOT, x, y, 0) for x, y in [(0.39, 0), (0.41, 0), (0.87, 1.07), (1.15, 0.95)]]
    world = setting(*robots, (NEST, 0, 0, 0), (patch, 1, 1, math.pi))
    assert ground(world, "robots", ("nest", "patch"))[0].tolist() == [
        [1, 0],
        [0, 0],
        [0, 1],
        [0, 0],
    ]


def test_noise_has_its_deviation_and_belongs_to_its_purpose():
    world, reading = crowd(20), torch.ones(2, 5000)
    blurred = noisy(world, reading, 0.1, "rays")
    assert (blurred.mean(), blurred.std()) == pytest.approx((1, 0.1), abs=0.003)
    assert torch.equal(blurred, noisy(world, reading, 0.1, "rays"))
    assert not torch.equal(blurred, noisy(world, reading, 0.1, "ears"))
    assert noisy(world, reading, 0, "rays") is reading
