from dataclasses import replace

import numpy as np
import pytest
import torch

from swarm import Body, Joint, Stage, UsageError, World
from swarm.scenarios import make
from swarm.scenarios.catalog import SCENARIOS
from swarm.viz.camera import Lens
from swarm.viz.canvas import Canvas
from swarm.viz.overlays import OVERLAYS
from swarm.viz.palette import colour
from swarm.viz.renderer import Renderer
from swarm.viz.scene import Scene
from swarm.viz.screen import Screen
from swarm.viz.snapshot import Snapshot

SIZE = (640, 480)
DRAWABLE = [name for name, scenario in SCENARIOS.items() if all(scenario().stage().size)]


def changed(first, second):
    return int((first != second).any(-1).sum())


@pytest.mark.parametrize("name", DRAWABLE)
def test_frames_show_each_scenario_and_change_with_its_world(name):
    env = make(name)
    renderer, first = Renderer(env.scenario, "rgb_array"), env.world
    env.reset(torch.tensor([5]))
    frame = renderer.render(first)
    assert frame.dtype == np.uint8 and frame.shape[2] == 3
    assert (frame == colour(env.stage.bodies[0].colour)).all(-1).any()
    assert changed(frame, renderer.render(env.world)) > 50
    assert changed(frame, renderer.render(first)) == 0


@pytest.mark.parametrize("kind", ["rod", "pivot", "spring", "rope"])
def test_a_joint_is_drawn_between_its_anchors_while_both_bodies_are_active(kind):
    sizes = {"pivot": {}, "spring": {"length": 1, "stiffness": 1}}.get(kind, {"length": 1.2})
    bodies = (Body("robot", 0.05, team="robots"), Body("post", 0.05, fixed=True))
    joint = Joint(kind, 0, 1, anchor_a=(0.2, 0), **sizes)

    def frame(joints, active=(True, True)):
        stage = Stage(bodies, (2, 2), joints=joints)
        pose = torch.tensor([[[-0.5, -0.2, np.pi / 2], [0.5, 0, 0]]])
        world = World.blank(stage, torch.tensor([0])).but(pose=pose, active=torch.tensor([active]))
        canvas = Canvas.blank(200, 200)
        Scene(stage).draw(canvas, Lens(canvas.box, np.zeros(2), 100), Snapshot.of(world))
        return canvas.pixels

    rows, columns = np.nonzero((frame((joint,)) != frame(())).any(-1))
    assert abs(columns.min() - 50) < 4 and abs(columns.max() - 150) < 4
    assert (len(set(columns)) > 90) == (kind != "pivot")
    assert (np.ptp(rows) > 12) == (kind in ("spring", "rope"))  # a zigzag, and a slack bow
    assert not changed(frame((joint,), (True, False)), frame((), (True, False)))


def test_a_body_is_drawn_where_it_is_with_north_up(screen, pixel_of):
    frame, env = screen.draw(SIZE).pixels, screen.sandboxes[0].env
    x, y = pixel_of(screen, (-0.55, 0.5), SIZE)
    assert (frame[y, x] == colour("blue")).all() and y < SIZE[1] / 2
    renderer = Renderer(env.scenario, "rgb_array")
    gone = renderer.render(env.world.remove("rovers", torch.tensor([[True, False]])))
    rows, _ = np.nonzero((gone == colour("blue")).all(-1))
    assert rows.min() > len(gone) / 2


@pytest.mark.parametrize(
    ("field", "index", "value"),
    [("pose", (0, 0, 2), 1.5), ("signal", (0, 0), 1), ("grip", (0, 0), 2), ("gain", (0, 0, 2), 0)],
    ids=["heading", "led", "grip", "dead motors"],
)
def test_a_robot_shows_its_state(screen, field, index, value):
    env = screen.sandboxes[0].env
    renderer, tensor = Renderer(env.scenario, "rgb_array"), getattr(env.world, field).clone()
    tensor[index] = value
    other = replace(env.world, **{field: tensor})
    assert changed(renderer.render(env.world), renderer.render(other)) > 50


def test_roles_and_loose_kinds_differ_by_more_than_colour():
    robots = [Body(kind, 0.1, team="robots") for kind in ("scout", "pusher")]
    scene = Scene(Stage((*robots, Body("food", 0.1), Body("poison", 0.1)), (1, 1)))
    emblems = {group.body.kind: group.emblem for group in scene.groups}
    assert emblems["scout"] != emblems["pusher"] and emblems["food"] != emblems["poison"]


def test_without_walls_the_view_widens_to_hold_everyone():
    stage = Stage((Body("dot", 0.1, team="dots"),), (2, 2), bounded=False)
    blank = World.blank(stage, torch.tensor([0]))
    near, far = (Snapshot.of(blank.put("dots", torch.tensor([x, 0.0]))) for x in (0.5, -5.0))
    assert Scene(stage).extent(near).tolist() == [2, 2]
    assert Scene(stage).extent(far)[0] > 10.2


@pytest.mark.parametrize("name", OVERLAYS)
def test_each_overlay_adds_to_the_picture(screen, name):
    screen.advance(1.5)
    plain = screen.draw(SIZE).pixels
    screen.overlays = {name}
    assert changed(plain, screen.draw(SIZE).pixels) > 50


def test_the_field_is_brighter_where_it_is_higher(yard, pixel_of):
    screen = Screen([yard()], 0, ["field"])
    frame = screen.draw(SIZE).pixels.astype(int)
    (west, y), (east, _) = (pixel_of(screen, (x, 0.9), SIZE) for x in (-0.9, 0.9))
    assert frame[y, east].sum() > frame[y, west].sum() + 50


def test_a_ray_stops_at_what_it_meets(yard, pixel_of):
    screen = Screen([yard()], 0, ["sensors"])
    screen.sandboxes[0].selected = 0
    screen.sandboxes[0].hold(2, np.array([0.0, 0.5]))
    screen.sandboxes[0].held.clear()
    x, y = pixel_of(screen, (-0.1, 0.5), SIZE)  # the crate's near side
    red = screen.draw(SIZE).pixels[y - 1 : y + 2, :, 0]
    assert red[:, x - 20].max() > 100 and red[:, x + 70].max() < 50


def test_messages_show_on_the_links(yard):
    class Talker:
        def __init__(self, word):
            self.word = word

        def act(self, view, memory, rng):
            return torch.zeros(1, 2, 4), torch.full((1, 2, 1), self.word)

        def messages(self, view, memory):
            return memory

    screens = [Screen([yard(Talker(word))], 0, ["radio"]) for word in (1.0, -1.0)]
    for screen in screens:
        screen.advance(0.2)
    assert changed(*(screen.draw(SIZE).pixels for screen in screens)) > 10


@pytest.mark.parametrize("size", [(160, 120), (320, 240), (300, 900), (2000, 200), (1920, 1080)])
@pytest.mark.parametrize("count", [1, 2, 7])
def test_tiles_fit_any_window_and_never_overlap(yard, size, count):
    screen = Screen([replace(yard(), curve=((0, 1), (5, 2))) for _ in range(count)], 0, OVERLAYS)
    screen.sandboxes[0].selected = 0
    canvas = screen.draw(size, "status")
    covered = np.zeros(size[::-1], int)
    for tile in screen.layout(canvas.box)[0]:
        left, top, right, bottom = map(round, tile.arena)
        assert 0 <= left <= right <= size[0] and 0 <= top <= bottom <= size[1]
        covered[top:bottom, left:right] += 1
    assert covered.max() == 1


def test_a_task_without_space_says_so():
    with pytest.raises(UsageError, match="nothing to draw"):
        Scene(Stage((Body("player", team="players"),)))
