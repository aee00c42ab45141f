import numpy as np
import pygame
import pytest
from PIL import Image

from swarm.viz.screen import Screen
from swarm.viz.window import Window

SIZE = (640, 480)


@pytest.fixture
def open_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def make(screen, **options):
        window = Window(screen, size=SIZE, **options)
        window.show(0)
        return window

    yield make
    pygame.display.quit()


@pytest.fixture
def window(open_window, screen):
    return open_window(screen)


def send(window, kind, **fields):
    pygame.event.post(pygame.Event(kind, fields))
    window.update(0)


def press(window, *names):
    for name in names:
        send(window, pygame.KEYDOWN, key=pygame.key.key_code(name))


def test_pause_single_step_and_speed(window):
    sandbox = window.screen.sandboxes[0]
    press(window, "space")
    window.update(0.1)
    assert sandbox.time == 0
    press(window, ".", ".")
    assert (sandbox.steps, sandbox.share) == (2, 1)
    press(window, "space", "=", "=", "-")
    window.update(0.1)
    assert sandbox.time == pytest.approx(0.6)


def test_a_key_counts_by_what_it_types(window):
    send(window, pygame.KEYDOWN, key=pygame.K_1, unicode="+")
    send(window, pygame.KEYDOWN, key=pygame.K_t, unicode="T")
    assert window.controls.speed == 2 and window.screen.overlays == {"trails"}


def test_the_same_episode_again_a_new_one_and_the_next_by_itself(window):
    sandbox = window.screen.sandboxes[0]
    start = sandbox.now().position
    window.update(0.1)
    press(window, "r")
    assert (sandbox.now().position == start).all()
    press(window, "n")
    assert (sandbox.now().position != start).any()
    for _ in range(35):
        window.update(0.1)
    assert window.screen.episode == 2


def test_zoom_keeps_the_point_under_the_pointer_and_the_floor_pans(window, pixel_of):
    screen, spot = window.screen, (0.7, 0.7)
    at = pixel_of(screen, spot, SIZE)
    send(window, pygame.MOUSEMOTION, pos=at)
    send(window, pygame.MOUSEWHEEL, y=3)
    assert screen.camera.zoom > 1.5 and pixel_of(screen, spot, SIZE) == pytest.approx(at, abs=1)
    send(window, pygame.MOUSEBUTTONDOWN, pos=at, button=1)
    send(window, pygame.MOUSEMOTION, pos=(200, 300))
    assert pixel_of(screen, spot, SIZE) == pytest.approx((200, 300), abs=1)
    press(window, "0")
    assert pixel_of(screen, spot, SIZE) == at


def test_a_load_is_dragged_in_its_own_tile_only(open_window, yard, pixel_of):
    screen = Screen([yard(), yard()], 0, ())
    window, start = open_window(screen), screen.sandboxes[1].now().position[2]
    send(window, pygame.MOUSEBUTTONDOWN, pos=pixel_of(screen, start, SIZE, 1), button=1)
    send(window, pygame.MOUSEMOTION, pos=pixel_of(screen, (0.6, 0.6), SIZE, 1))
    send(window, pygame.MOUSEBUTTONUP, pos=(0, 0), button=1)
    ends = [sandbox.env.world.position("crate")[0, 0].tolist() for sandbox in screen.sandboxes]
    assert ends == [pytest.approx(start), pytest.approx([0.6, 0.6], abs=0.02)]
    assert not screen.sandboxes[1].held


def test_a_click_inspects_and_a_right_click_disables(window, pixel_of):
    screen, sandbox = window.screen, window.screen.sandboxes[0]
    at, panel = pixel_of(screen, (-0.5, -0.5), SIZE), np.s_[:, 450:]
    before = screen.draw(SIZE).pixels[panel]
    send(window, pygame.MOUSEBUTTONDOWN, pos=at, button=1)
    assert sandbox.selected == 1 and (screen.draw(SIZE).pixels[panel] != before).any()
    send(window, pygame.MOUSEBUTTONDOWN, pos=at, button=3)
    press(window, "tab", "d")
    assert sandbox.now().broken[:2].all()


def test_play_drives_while_an_arrow_is_down(open_window, screen):
    window, sandbox = open_window(screen, play=True), screen.sandboxes[0]
    press(window, "down", ".")
    send(window, pygame.KEYUP, key=pygame.K_DOWN)
    press(window, ".")
    assert sandbox.now().position[:2, 0] == pytest.approx([-0.54, -0.42], abs=1e-3)


def test_screenshots_overwrite_nothing(window, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "swarm-001.png").write_text("mine")
    press(window, "p")
    assert (tmp_path / "swarm-001.png").read_text() == "mine"
    assert (np.asarray(Image.open("swarm-002.png")) == window.screen.draw(SIZE).pixels).all()


def test_escape_closes_the_help_before_the_window(window):
    press(window, "h")
    window.show(0)
    press(window, "escape")
    assert window.controls.open and not window.controls.helping
    press(window, "escape")
    assert not window.controls.open
