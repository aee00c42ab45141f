"""The state of each robot that runs a state machine."""

import numpy as np
from numpy.typing import NDArray

from swarm.viz.camera import Lens
from swarm.viz.canvas import Canvas, text_width
from swarm.viz.raster import Floats
from swarm.viz.sandbox import Sandbox
from swarm.viz.snapshot import Snapshot

HUES = ("sky", "red", "green", "yellow", "purple", "orange")
MOST_NUMBERED = 200  # robots


def states_of(sandbox: Sandbox) -> tuple[tuple[str, ...], NDArray[np.int64]]:
    """The names of the watched policy's states, if it has any, and each robot's state."""
    names, team = getattr(sandbox.source.policy, "states", ()), sandbox.match.team
    memory, agents = sandbox.memories.get(team), sandbox.env.teams[team].agents
    if not names or memory is None:
        return names, np.zeros(agents, np.int64)
    return names, memory[0, :, 0].long().clamp(0, len(names) - 1).numpy()


def draw_states(canvas: Canvas, lens: Lens, sandbox: Sandbox, now: Snapshot) -> None:
    """A badge with its state's colour and number on each robot."""
    names, states = states_of(sandbox)
    if not names:
        return
    span = sandbox.env.stage.span(sandbox.match.team)
    active = now.active[span]
    at, states = lens.pixels(now.position[span][active]), states[active]
    radius = 0.62 * lens.scale * sandbox.scene.reach[span.start]
    draw_badges(canvas, at, states, max(radius, 1.5))


def draw_state_counts(canvas: Canvas, sandbox: Sandbox, em: float) -> None:
    """A key to the badges, with the number of robots in each state."""
    names, states = states_of(sandbox)
    if not names:
        return
    states = states[sandbox.now().active[sandbox.env.stage.span(sandbox.match.team)]]
    y, size = canvas.box.top + 0.8 * em, 0.75 * em
    left = canvas.box.right - 1.4 * em - max(text_width(f"{name} 00", size) for name in names)
    for state, name in enumerate(names):
        words = f"{name} {(states == state).sum()}"
        end = left + 0.7 * em + text_width(words, size)
        canvas.lines([(left, y)], [(end, y)], 1.15 * em, canvas.theme.background, 0.75)
        draw_badges(canvas, np.array([(left, y)]), np.array([state]), 0.45 * em)
        canvas.text(words, (left + 0.7 * em, y), size, canvas.theme.ink)
        y += 1.2 * em


def draw_badges(canvas: Canvas, at: Floats, states: NDArray[np.int64], radius: float) -> None:
    hues = np.array([canvas.theme.colour(hue) for hue in HUES])
    canvas.discs(at, radius, hues[states % len(hues)])
    if radius >= 5 and len(at) <= MOST_NUMBERED:
        for place, state in zip(at, states, strict=True):
            canvas.text(
                str(state), place, 1.6 * radius, canvas.theme.background, align=0.5, bold=True
            )
