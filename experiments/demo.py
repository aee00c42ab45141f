"""A first look: one team of each family learns to hunt, and both are shown."""

from swarm.experiments.comparison.comparing import compare
from swarm.experiments.runs.folder import new_folder
from swarm.experiments.watching.watch import has_display, watch

SCENARIO, LEARNERS, SECONDS = "predator_prey", ("idqn", "openai-es"), 35.0
FILM_SECONDS = 10.0


def demo(seconds: float | None = None, workers: int | None = None) -> None:
    seconds = SECONDS if seconds is None else seconds
    print(
        f"Three predators learn to catch a faster prey: by deep Q-learning ({LEARNERS[0]}) and by "
        f"an evolution strategy ({LEARNERS[1]}), for {seconds:g} CPU seconds each.",
        flush=True,
    )
    folder = new_folder("demo")
    try:
        compare(SCENARIO, LEARNERS, seeds=1, seconds=seconds, out=folder, workers=workers)
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()
    watch(folder, record=folder / "teams.gif", episodes=2, speed=2, duration=FILM_SECONDS)
    print(f"Plot: {folder / 'figures' / 'curves.png'}\nAnimation: {folder / 'teams.gif'}")
    if has_display():
        watch(folder)
