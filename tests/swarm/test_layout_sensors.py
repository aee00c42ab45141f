"""The sensors that give sets and images, and the layout that follows from a robot's sensors."""

import math
from dataclasses import dataclass, replace

import pytest
import torch
from torch.testing import assert_close

from swarm import (
    Blank,
    Body,
    Compass,
    Layout,
    Neighbours,
    Reading,
    Stage,
    TopDown,
    UsageError,
    World,
    generator,
)  # fmt: skip
from swarm.scenarios import make
from swarm.scenarios.catalog import Task
from swarm.scenarios.games.matrices import Climbing
from swarm.sensors.layout import team_layout
from swarm.sensors.reading import sense
from swarm.simulation.simulation import Simulation

ROBOT = Body("robot", 0.05, team="robots")


def crowd(robots):
    world = World.blank(Stage((ROBOT,) * robots, (10.0, 10.0)), torch.arange(3))
    draws = torch.rand(3, robots, 6, generator=generator(robots))
    world = world.put("robots", 10 * draws[..., :2] - 5, 6 * draws[..., 2] - 3)
    return world.remove("robots", draws[..., 3] < 0.2).but(velocity=draws[..., 3:].contiguous())


@pytest.mark.parametrize("robots", [1, 9, 300])
@pytest.mark.parametrize(("reach", "torus"), [(2.0, 0.0), (math.inf, 0.0), (3.0, 10.0)])
def test_neighbours_are_the_nearest_in_range(robots, reach, torus):
    world, sensor = crowd(robots), Neighbours("robots", 6, reach, velocity=True, torus=torus)
    place, velocity = (
        torch.view_as_complex(x[..., :2].contiguous()) for x in (world.pose, world.velocity)
    )
    way = place[:, None] - place[:, :, None]
    if torus:
        way = torch.view_as_complex((torch.view_as_real(way) + 5) % 10 - 5)
    seen = world.active[:, None] & world.active[:, :, None] & (way.abs() <= reach)
    seen &= ~torch.eye(robots, dtype=torch.bool)
    turn = torch.polar(torch.ones(()), -world.heading("robots"))[..., None]
    relative = [turn * way.sgn(), turn * (velocity[:, None] - velocity[:, :, None])]
    slots = torch.cat(
        [seen[..., None], way.abs()[..., None], *map(torch.view_as_real, relative)], -1
    )
    order = way.abs().where(seen, math.inf).argsort(-1)[..., :6, None].expand(-1, -1, -1, 6)
    expected = (slots * seen[..., None]).gather(2, order)
    found = sense(world, "robots", sensor).unflatten(-1, sensor.shape)
    assert_close(found[:, :, :robots], expected, atol=1e-3, rtol=0)
    assert not found[:, :, robots:].any()


def test_neighbours_can_come_in_the_stages_order():
    places = torch.tensor([[0.0, 0.0], [3.0, 0.0], [4.0, 0.0], [1.0, 0.0], [2.0, 0.0]])
    world = World.blank(Stage((ROBOT,) * 5, (10.0, 10.0)), torch.arange(1)).put("robots", places)
    slots = sense(world, "robots", Neighbours("robots", 3, nearest_first=False))[0, 0].view(3, 4)
    assert slots[:, 1].tolist() == [3, 1, 2]


def test_the_image_shows_bodies_and_walls_with_the_robot_facing_its_top():
    box = Body("box", corners=((0.3, 0.1), (-0.3, 0.1), (-0.3, -0.1), (0.3, -0.1)))
    bodies = ROBOT, Body("crumb", 0.01), box, Body("unseen", 0.3)
    stage = Stage(bodies, (4.0, 1.6), walls=(((-0.7, -0.1), (-0.7, 0.1)),))
    world = World.blank(stage, torch.arange(1)).put("robots", (0.0, 0.0), math.pi / 2)
    world = world.put("crumb", (-0.5, 0.3)).put("box", (0.4, -0.5)).put("unseen", (0.5, 0.4))
    sensor = TopDown(("crumb", "box", "robots"), 10, 1.0)
    crumb, boxes, robots, walls = sense(world, "robots", sensor).view(sensor.shape)
    assert (crumb > 0.5).nonzero().tolist() == [[3, 2]] and crumb.max() == 1
    assert (boxes > 0.99).nonzero().tolist() == [[7, column] for column in range(5, 9)]
    assert not robots.any()
    expected = torch.zeros(10, 10, dtype=torch.bool)
    expected[[0, -1]], expected[4:6, 1] = True, True
    assert (walls > 0.99).equal(expected)


def test_sensors_name_the_slices():
    layout = make("predator_prey").teams["predators"].layout
    names = ["nearest prey", "nearest predators", "heading of prey", "arenas centre"]
    assert list(layout.shapes) == names
    assert make("aggregation", inputs="image").teams["robots"].layout.shapes == {
        "rays": (8,),
        "top down": (2, 16, 16),
    }


def test_roles_share_a_layout_only_where_their_sensors_line_up():
    def layout(*kits):
        return team_layout(Stage(tuple(replace(ROBOT, sensors=kit) for kit in kits)), "robots")

    mates = Neighbours("robots", 2)
    full = Compass(), mates, Compass()
    expected = Layout({"compass": (2,), "robots": (2, 4), "compass 2": (2,)})
    assert layout((Blank(10), Compass()), full, (Compass(),)) == expected
    assert layout(full, (mates, Compass())) == Layout()
    with pytest.raises(UsageError, match="holds 6 numbers"):
        layout((Reading(print, 5, shape=(2, 3)),))


@pytest.mark.parametrize("engine", ["batched", "pymunk"])
def test_sensor_noise_leaves_masks_and_empty_slots_alone(engine):
    options = {"inputs": "neighbours", "hearing": 0.5, "engine": engine}
    clean, noisy = (make("aggregation", 4, sensor_noise=std, **options) for std in (0, 2))
    layout = clean.teams["robots"].layout
    before, after = (
        env.step({"robots": torch.zeros(4, 10, 2)}).views["robots"].observation
        for env in (clean, noisy)
    )
    assert (after != before).equal(layout.is_measured(before))
    assert 0.05 < layout.members(before, "robots")[1].float().mean() < 0.5


def test_a_tensor_scenario_declares_its_layout():
    size = next(iter(Task("climbing")().teams.values())).observation_size

    @dataclass(frozen=True)
    class Named(Climbing):
        extra: int = 0

        def observation_layout(self, team):
            return Layout({"bias": (size + self.extra,)})

    assert list(next(iter(Simulation(Named()).teams.values())).layout.shapes) == ["bias"]
    with pytest.raises(UsageError, match=r"Named\.observation_layout"):
        Simulation(Named(extra=1))
