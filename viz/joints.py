"""Draws a stage's joints: a rod as a bar, a rope that bows when slack, a zigzag, and a pin."""

import numpy as np

from swarm.simulation.bodies import Stage
from swarm.viz.camera import Lens
from swarm.viz.canvas import Canvas
from swarm.viz.raster import Floats
from swarm.viz.snapshot import Snapshot

ALONG = np.linspace(0, 1, 21)  # the points of a joint's line, from one anchor to the other
ZIGZAG = np.array([0, 0, 0, *[1, -1] * 7, 1, 0, 0, 0])


class JointDrawing:
    def __init__(self, stage: Stage) -> None:
        self.ends = np.array(stage.joint_ends, int).reshape(-1, 2)
        anchors = [(complex(*joint.anchor_a), complex(*joint.anchor_b)) for joint in stage.joints]
        self.anchors = np.array(anchors).reshape(-1, 2)
        self.kinds = np.array([joint.kind for joint in stage.joints], str)
        self.lengths = np.array([joint.length for joint in stage.joints])

    def draw(self, canvas: Canvas, lens: Lens, now: Snapshot) -> None:
        shown = now.active[self.ends].all(1)
        if not shown.any():
            return
        width = min(max(0.008 * lens.scale, 1.2), 4 * canvas.pen)
        theme = canvas.theme
        hues = {"rod": theme.ink, "spring": theme.colour("yellow"), "rope": theme.muted}
        centres = now.position[self.ends] @ [1, 1j]  # points are complex numbers here
        anchors = centres + self.anchors * np.exp(1j * now.heading[self.ends])
        for kind, hue in hues.items():
            chosen = shown & (self.kinds == kind)
            if chosen.any():
                line = _pixels(lens, _line(kind, anchors[chosen], self.lengths[chosen]))
                starts, stops = line[:, :-1].reshape(-1, 2), line[:, 1:].reshape(-1, 2)
                canvas.lines(starts, stops, width if kind == "rod" else 0.6 * width, hue)
        pins = _pixels(lens, anchors[shown].ravel())
        canvas.discs(pins, 1.3 * width, theme.ink)
        canvas.discs(pins, 0.6 * width, theme.background)


def _line(kind: str, anchors: np.ndarray, lengths: Floats) -> np.ndarray:
    """`[joint, point]`"""
    start, span = anchors[:, :1], anchors[:, 1:] - anchors[:, :1]
    distance, length = np.abs(span).clip(1e-9), lengths[:, None]
    aside = np.zeros_like(ALONG)
    if kind == "spring":
        aside = ZIGZAG * 0.08 * np.where(length > 0, length, distance)
    if kind == "rope":  # a parabola of about the rope's length
        slack = (length - distance).clip(0)
        aside = 4 * ALONG * (1 - ALONG) * np.sqrt(3 / 8 * distance * slack + slack**2 / 4)
    return np.asarray(start + span * ALONG + 1j * span / distance * aside)


def _pixels(lens: Lens, points: np.ndarray) -> Floats:
    return lens.pixels(np.stack([points.real, points.imag], -1))
