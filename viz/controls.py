"""What the keys and the mouse do."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pygame
from PIL import Image

from swarm.viz.camera import Camera, Lens
from swarm.viz.canvas import Box
from swarm.viz.driving import Keys
from swarm.viz.overlays import OVERLAYS
from swarm.viz.raster import Floats
from swarm.viz.sandbox import Sandbox
from swarm.viz.screen import Screen

SLOWEST, FASTEST = 1 / 16, 16
SLACK = 6  # pixels by which a click may miss a body


class Grab(NamedTuple):
    """What the mouse has hold of: a body, or else the floor."""

    sandbox: Sandbox
    arena: Box
    body: int | None
    offset: Floats  # the body's centre less the pointer, or the point of the floor


class Controls:
    def __init__(self, screen: Screen, speed: float, play: bool) -> None:
        self.screen, self.speed, self.play = screen, speed, play
        self.open, self.paused, self.helping = True, False, False
        self.size, self.notice = (1, 1), ""  # of the window; what the last key has to say
        self._pointer = np.zeros(2)
        self._grab: Grab | None = None
        self._arrows: set[str] = set()
        self._keys = Keys()
        if play:
            self._select_next()
            self._drive()

    def handle(self, event: pygame.Event) -> None:
        if hasattr(event, "pos"):
            self._pointer = np.array(event.pos, float)
        match event.type:
            case pygame.QUIT | pygame.WINDOWCLOSE:
                self.open = False
            case pygame.KEYDOWN:
                self._press(pygame.key.name(event.key), getattr(event, "unicode", ""))
            case pygame.KEYUP:
                self._arrows.discard(pygame.key.name(event.key))
            case pygame.MOUSEWHEEL:
                self._zoom(1.2**event.y)
            case pygame.MOUSEBUTTONDOWN if event.button <= pygame.BUTTON_RIGHT:
                self._click(disable=event.button == pygame.BUTTON_RIGHT)
            case pygame.MOUSEMOTION:
                self._drag()
            case pygame.MOUSEBUTTONUP if event.button <= pygame.BUTTON_RIGHT:
                self._let_go()
        self._drive()

    def start(self, episode: int) -> None:
        self._let_go()
        self.screen.start(episode)

    def _press(self, name: str, character: str) -> None:
        """A key counts by the character that it types, where that has a meaning, or by its name."""
        if name in ("up", "down", "left", "right"):
            self._arrows.add(name)
        actions = self._actions()
        if action := actions.get(character) or actions.get(name):
            self.notice = ""
            action()

    def _actions(self) -> dict[str, Callable[[], None]]:
        screen = self.screen
        actions: dict[tuple[str, ...], Callable[[], None]] = {
            ("space",): lambda: setattr(self, "paused", not self.paused),
            (".",): self._single_step,
            ("+", "="): lambda: setattr(self, "speed", min(2 * self.speed, FASTEST)),
            ("-",): lambda: setattr(self, "speed", max(self.speed / 2, SLOWEST)),
            ("n",): lambda: self.start(screen.episode + 1),
            ("r",): lambda: self.start(screen.episode),
            ("z",): lambda: self._zoom(1.5),
            ("x",): lambda: self._zoom(1 / 1.5),
            ("0",): lambda: setattr(screen, "camera", Camera()),
            ("tab",): self._select_next,
            ("d",): self._disable_selected,
            ("l",): lambda: self._switch(signal=not self._keys.signal),
            ("g",): lambda: self._switch(grip=not self._keys.grip),
            ("p",): self._save_screenshot,
            ("h", "?", "f1"): lambda: setattr(self, "helping", not self.helping),
            ("escape",): self._back_out,
            ("q",): lambda: setattr(self, "open", False),
        }
        overlays = {each.key: partial(self._toggle, name) for name, each in OVERLAYS.items()}
        return {key: action for keys, action in actions.items() for key in keys} | overlays

    def _toggle(self, overlay: str) -> None:
        self.screen.overlays ^= {overlay}
        self.notice = f"{overlay} {'on' if overlay in self.screen.overlays else 'off'}"

    def _back_out(self) -> None:
        self.open, self.helping = self.helping, False

    def _single_step(self) -> None:
        self.paused = True
        for playback in self.screen.playbacks:
            playback.single_step()

    def _select_next(self) -> None:
        for sandbox in self.screen.sandboxes:
            sandbox.select_next()

    def _disable_selected(self) -> None:
        self.notice = "click a robot first"
        for sandbox in self.screen.sandboxes:
            if sandbox.selected is not None:
                sandbox.toggle_motors(sandbox.selected)
                self.notice = ""

    def _switch(self, **switches: bool) -> None:
        self._keys = replace(self._keys, **switches)

    def _drive(self) -> None:
        up, down, left, right = (key in self._arrows for key in ("up", "down", "left", "right"))
        for sandbox in self.screen.sandboxes if self.play else ():
            sandbox.keys = replace(self._keys, up=up - down, right=right - left)

    def _save_screenshot(self) -> None:
        names = (Path(f"swarm-{number:03}.png") for number in itertools.count(1))
        path = next(name for name in names if not name.exists())
        try:
            Image.fromarray(self.screen.draw(self.size).pixels).save(path)
            self.notice = f"saved {path}"
        except OSError as error:
            self.notice = f"cannot save {path}: {error.strerror}"

    def _under_pointer(self) -> tuple[Sandbox, Lens] | None:
        for playback, arena, _ in self.screen.layout(Box(0, 0, *self.size))[0]:
            if isinstance(playback, Sandbox) and arena.holds(self._pointer):
                return playback, self.screen.lens(playback, arena)
        return None

    def _zoom(self, factor: float) -> None:
        camera, found = self.screen.camera, self._under_pointer()
        camera.magnify(factor, found[1].metres(self._pointer) if found else camera.centre)

    def _click(self, disable: bool) -> None:
        self._let_go()
        if not (found := self._under_pointer()):
            return
        sandbox, lens = found
        point = lens.metres(self._pointer)
        body = sandbox.body_at(point, SLACK / lens.scale)
        agent = body if body is not None and sandbox.scene.agents[body] else None
        if disable:
            if agent is not None:
                sandbox.toggle_motors(agent)
            return
        if agent is not None or not self.play:
            sandbox.selected = agent
        if body is None or not sandbox.scene.movable[body]:
            self._grab = Grab(sandbox, lens.box, None, point)
        else:
            self._grab = Grab(sandbox, lens.box, body, sandbox.now().position[body] - point)

    def _drag(self) -> None:
        if not self._grab:
            return
        (sandbox, arena, body, offset), camera = self._grab, self.screen.camera
        lens = self.screen.lens(sandbox, arena)
        if body is None:
            camera.centre = camera.centre + offset - lens.metres(self._pointer)
        else:
            pointer = self._pointer.clip(arena[:2], arena[2:])
            sandbox.hold(body, lens.metres(pointer) + offset)

    def _let_go(self) -> None:
        if self._grab:
            self._grab.sandbox.held.clear()
        self._grab = None
