"""The card that lists the keys."""

from collections.abc import Set

from swarm.viz.canvas import Box, Canvas
from swarm.viz.overlays import OVERLAYS

TIME = {
    "Space": "pause",
    ".": "single step",
    "+  -": "faster, slower",
    "N": "a new episode",
    "R": "the same again",
}
VIEW = {
    "Wheel, Z X": "zoom",
    "Drag floor": "pan",
    "0": "the whole arena",
    "P": "save a screenshot",
    "Q, Esc": "quit",
}
ROBOTS = {
    "Click, Tab": "observation and action",
    "Drag": "move a robot or a load",
    "Right click, D": "disable or revive a robot",
}
DRIVING = {"Arrows": "drive the ringed robot", "L  G": "its LED or speaker; its gripper"}
WIDTH, HEIGHT = 48, 23  # in em


def draw_help(canvas: Canvas, overlays: Set[str], play: bool) -> None:
    em = min(canvas.box.width / (WIDTH + 1), canvas.box.height / (HEIGHT + 1), 18)
    x, y = canvas.box.centre
    card = Box(x - WIDTH * em / 2, y - HEIGHT * em / 2, x + WIDTH * em / 2, y + HEIGHT * em / 2)
    canvas.polygons(card.corners, canvas.theme.background, 0.94)
    canvas.outlines(card.corners, 1, canvas.theme.wall)
    switches = {
        overlay.key.upper(): overlay.about + (" ✓" if name in overlays else "")
        for name, overlay in OVERLAYS.items()
    }
    first = {"Time": TIME, "View": VIEW}
    second = {"Overlays": switches, "Robots": ROBOTS | (DRIVING if play else {})}
    for sections, left in ((first, card.left + 1.8 * em), (second, card.left + 20.5 * em)):
        for index, (title, keys) in enumerate(sections.items()):
            y = card.top + (2.2 + 10.2 * index) * em
            canvas.text(title, (left, y), 1.1 * em, canvas.theme.ink, bold=True)
            for key, meaning in keys.items():
                y += 1.6 * em
                canvas.text(key, (left, y), em, canvas.theme.accent)
                canvas.text(meaning, (left + 7.8 * em, y), em, canvas.theme.muted)
