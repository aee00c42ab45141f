"""What is checked only of Rules: that Python can run them too, and that only the rules write."""

from collections.abc import Iterator

import torch

from swarm.core.noise import Noise, episode_seeds
from swarm.core.policy import Random
from swarm.rules.apply import apply, run_phases
from swarm.rules.arrays import SENSE, STATE
from swarm.rules.program import uncompiled
from swarm.rules.scenario import Rules, program_of
from swarm.rules.scripts import Script
from swarm.simulation.simulation import Simulation
from swarm.simulation.world import World

# The methods that a user wrote, by the batched ones that run them.
WRITTEN_AS = {
    "spawn": "start",
    "move": "dynamics",
    "resolve": "rules",
    "observe": "sensors",
    "state": "global_state",
}
MOST_BODIES_IN_PYTHON = 200


def play_uncompiled(scenario: Rules) -> None:
    """One step. Python raises for some mistakes that compiled code passes over."""
    if len(scenario.stage().bodies) > MOST_BODIES_IN_PYTHON:
        return
    with uncompiled(), torch.device("cpu"):
        env = Simulation(scenario)
        views, actions = env.reset(episode_seeds(1, "check")), {}
        for team, view in views.items():
            for policy in (*scenario.policies(team).values(), Random(env.teams[team])):
                actions[team], _ = policy.act(view, None, Noise(view.seed, view.step, team))
        env.step(actions)


def writers(scenario: Rules, world: World) -> Iterator[str]:
    """The methods that change the world, although only `start`, `dynamics` and `rules` may."""
    program = program_of(scenario, world.seed.is_cpu)
    for name, phase in (("sensors", SENSE), ("global_state", STATE)):
        if _differ(world, run_phases(program, phase, phase, world, changes=True).world):
            yield name
    for team in world.stage.teams:
        for name, policy in scenario.policies(team).items():
            if isinstance(policy, Script):
                after = apply(world, policy.part(0, 0), changes=True, extras=True).world
                if _differ(world, after):
                    yield f"policies({team!r})[{name!r}]"


def _differ(before: World, after: World) -> bool:
    old, new = (vars(world) | world.extras for world in (before, after))
    return any(
        isinstance(value, torch.Tensor) and not value.equal(new[key]) for key, value in old.items()
    )
