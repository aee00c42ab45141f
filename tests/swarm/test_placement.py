import re
from dataclasses import replace

import pytest
import torch

from swarm.core.errors import UsageError
from swarm.simulation.bodies import Body, Drive, Stage
from swarm.simulation.placement import scatter
from swarm.simulation.world import World

R = 0.05
ROBOT = Body("robot", R, team="robots", drive=Drive("holonomic", 1))
FOOD = Body("food", 0.02)


def blank(*bodies, side=2, worlds=8, **stage):
    return World.blank(Stage(bodies, (side, side), **stage), torch.arange(worlds))


@pytest.mark.parametrize(("robots", "side"), [(30, 1), (1500, 6)])
def test_bodies_are_clear_of_each_other_and_inside(robots, side):
    world = scatter(blank(*[ROBOT] * robots, side=side, worlds=2), "robots")
    centres = world.position("robots").double()
    assert (torch.cdist(centres, centres) + torch.eye(robots)).min() >= 2 * R - 1e-6
    assert world.active.all() and side / 2 - 2 * R < centres.abs().max() <= side / 2 - R
    assert world.heading("robots").std() > 1.5


def test_walls_and_polygons_are_avoided_and_zones_are_not():
    block = Body("block", corners=((-0.4, -0.1), (0.4, -0.1), (0.4, 0.1), (-0.4, 0.1)), fixed=True)
    zone = Body("zone", 2, fixed=True, solid=False)
    world = blank(*[ROBOT] * 60, block, zone, walls=(((0.6, -1), (0.6, 1)),))
    world = scatter(world.put("block", torch.zeros(2)).put("zone", torch.zeros(2)), "robots")
    position = world.position("robots")
    to_block = (position.abs() - torch.tensor([0.4, 0.1])).clamp_min(0).norm(dim=-1)
    assert R <= to_block.min() < 1.5 * R and (position[..., 0] - 0.6).abs().min() >= R


def test_the_rectangle_and_the_distance_are_kept():
    world = blank(*[ROBOT] * 10, FOOD).put("food", torch.tensor([0.5, 0.0]))
    world = scatter(world, "robots", size=(2, 1), centre=(1, 0), away_from=("food", 0.3))
    position = world.position("robots") - torch.tensor([0.5, 0])
    assert position.abs().max() <= 0.5 - R + 1e-6 and position.norm(dim=-1).min() >= 0.3


def test_a_respawned_body_is_new_and_the_rest_are_untouched():
    world = scatter(scatter(blank(ROBOT, ROBOT, FOOD, FOOD), "robots"), "food")
    grip = torch.tensor([2, 3, -1, -1]).repeat(8, 1)
    world = replace(world, step=world.step + 1, velocity=world.velocity + 1, grip=grip)
    after = scatter(world.remove("food", torch.tensor([True, False])), "food")
    assert after.active.all() and after.grip[0].tolist() == [-1, 3, -1, -1]
    assert (after.pose != world.pose).any(-1)[0].tolist() == [False, False, True, False]
    assert after.velocity[0, :, 0].tolist() == [1, 1, 0, 1]


def test_too_many_are_refused_with_a_number_that_does_fit():
    with pytest.raises(UsageError, match=r"5000 bodies of 'robots' do not fit in 1 x 1 m") as error:
        scatter(blank(*[ROBOT] * 5000, side=1), "robots")
    fit = int(re.search(r"(\d+) do$", str(error.value))[1])
    assert fit >= 50 and scatter(blank(*[ROBOT] * fit, side=1, worlds=200), "robots").active.all()


def test_no_room_is_refused_at_the_start_and_waits_later():
    world = blank(ROBOT, Body("pillar", 2, fixed=True)).put("pillar", torch.zeros(2))
    with pytest.raises(UsageError, match="what is there already; 0 do"):
        scatter(world, "robots")
    assert not scatter(replace(world, step=world.step + 1), "robots").present("robots").any()
