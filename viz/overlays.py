"""What can be laid over a scene, each on a key."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from swarm.viz.camera import Lens
from swarm.viz.canvas import Canvas
from swarm.viz.sandbox import Sandbox
from swarm.viz.sensing import draw_sensors
from swarm.viz.snapshot import Snapshot

BEADS = 4  # a message shows by its first few numbers
FIELD_SAMPLES = 56
# Ten shades for 256 levels, each running into the next over three levels to soften its edge.
BANDS = [round(255 / 9 * min(v // 26 + max(v % 26 - 23, 0) / 3, 9)) for v in range(256)]


def draw_field(canvas: Canvas, lens: Lens, sandbox: Sandbox, now: Snapshot) -> None:
    """Bands of equal value: the stronger the tint, the higher."""
    box = sandbox.scene.floor(lens).within(canvas.box)
    if not (box.width and box.height):
        return
    across = (np.arange(FIELD_SAMPLES) + 0.5) / FIELD_SAMPLES
    pixels = np.meshgrid(box.left + box.width * across, box.top + box.height * across)
    points = torch.tensor(lens.metres(np.stack(pixels, -1)), dtype=torch.float32)
    values = sandbox.env.scenario.field(sandbox.world_at(now), points.view(1, -1, 2))
    if values is None:
        return
    values = values.float().nan_to_num(0, 0, 0).reshape(points.shape[:2])
    level = (values - values.min()) / (values.max() - values.min()).clamp_min(1e-12)
    coarse = Image.fromarray(255 * level.sqrt().numpy())  # the root shows faint slopes
    fine = coarse.resize((int(box.width), int(box.height)), Image.Resampling.BICUBIC)
    canvas.stencil(
        np.asarray(fine.convert("L").point(BANDS)), box[:2], canvas.theme.colour("purple"), 0.4
    )


def draw_trails(canvas: Canvas, lens: Lens, sandbox: Sandbox, now: Snapshot) -> None:
    scene, past = sandbox.scene, [*list(sandbox.history)[:-1], now]
    path = np.array([then.position for then in past])
    lengths = np.hypot(*np.diff(path, axis=0).transpose(2, 0, 1))
    active = np.array([then.active for then in past])
    moved = active[:-1] & active[-1:] | active[:-1] & now.departed
    step, body = np.nonzero(moved & (lengths > 0) & (lengths <= sandbox.stride))
    age = (len(past) - 2 - step + sandbox.share) / (sandbox.history.maxlen or 1)
    width = (0.22 * lens.scale * scene.reach[body]).clip(canvas.pen, 3 * canvas.pen)
    start, end = lens.pixels(path[step, body]), lens.pixels(path[step + 1, body])
    hues = scene.colours(canvas.theme)[body]
    canvas.lines(start, end, width, hues, 0.6 * (1 - age).clip(0, 1))


def draw_radio(canvas: Canvas, lens: Lens, sandbox: Sandbox, now: Snapshot) -> None:
    """Who hears whom in the watched team; a message runs along its link as a row of beads."""
    team, env = sandbox.match.team, sandbox.env
    first = env.stage.span(team).start
    heard = env.scenario.neighbours(env.world, team)[0].numpy()
    hearer, slot = np.nonzero(heard >= 0)
    sender = heard[hearer, slot]
    start, end = (lens.pixels(now.position[first + agent]) for agent in (sender, hearer))
    canvas.lines(start, end, 1.2 * canvas.pen, canvas.theme.accent, 0.3)

    read = getattr(sandbox.source.policy, "messages", None)
    messages = read(sandbox.views[team], sandbox.memories.get(team)) if read else None
    if messages is None:
        return
    said = messages[0, :, :BEADS].numpy(force=True)[sender]  # [link, component]
    radius = min(max(0.2 * lens.scale * sandbox.scene.reach[first], 1), 3.5)
    along = (end - start) / np.linalg.norm(end - start, axis=-1, keepdims=True).clip(1e-9)
    head = start + (0.25 + 0.5 * sandbox.share) * (end - start) + radius * along[:, ::-1] * (1, -1)
    beads = head[:, None] - 2.3 * radius * np.arange(said.shape[1])[:, None] * along[:, None]
    hues = np.where(said[..., None] > 0, canvas.theme.glow, canvas.theme.accent)
    canvas.discs(beads, radius, hues, 0.25 + 0.75 * np.tanh(2 * np.abs(said)))


def draw_selection(canvas: Canvas, lens: Lens, sandbox: Sandbox, now: Snapshot) -> None:
    for body in {sandbox.selected, *sandbox.held}:
        if body is not None and now.active[body]:
            radius = lens.scale * sandbox.scene.reach[body] + 6
            canvas.rings(lens.pixels(now.position[body]), radius, 2, canvas.theme.ink)


class Overlay(NamedTuple):
    key: str
    about: str
    draw: Callable[[Canvas, Lens, Sandbox, Snapshot], None]


# In the order of painting, above the ground and beneath the bodies.
OVERLAYS = {
    "field": Overlay("f", "the scenario's field, such as danger", draw_field),
    "sensors": Overlay("s", "sensor rays and camera sectors", draw_sensors),
    "trails": Overlay("t", "trails", draw_trails),
    "radio": Overlay("m", "radio links and messages", draw_radio),
}
