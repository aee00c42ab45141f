"""A population of state machines inside a compiled rollout.

It draws the same random numbers as the Controller that defines a machine.
"""

from swarm.agents.policy import NeuralPolicy
from swarm.backend.kernel import Record, device, u32
from swarm.backend.structs import nth, part
from swarm.core.env import TeamSpec
from swarm.core.noise import draw, purpose_id, stream
from swarm.epuck.machine import MEMORY, RANDOMS, SIZE, step_machine
from swarm.epuck.robot import INPUTS
from swarm.rollout.actors import Actor, Desk, SlowPath
from swarm.rules.scripts import controller_purpose


def machine_actor(policy: NeuralPolicy, spec: TeamSpec) -> Actor:
    if spec.observation_size != INPUTS or set(spec.commands) != {2}:  # it checks no bounds
        raise SlowPath(f"the state machine of {spec.name} was made for another robot")
    machines = policy.weights.reshape(-1, SIZE)
    return Actor(
        discrete=False,
        chooser=_run_machines,
        numbers=(machines,),
        integers=(len(machines), purpose_id(controller_purpose(spec.name))),
        memory=(spec.agents, MEMORY),
        work=RANDOMS,
    )


@device
def _run_machines(job: Record, arrays: Record, desk: Desk, number: int) -> None:
    actor, team, random = job.actors[number], arrays.teams[number], part(desk.work, 0, RANDOMS)
    worlds_each = len(job.over) // job.integers[actor.integers_at]
    for place in range(desk.count[0]):
        world, kept = nth(arrays, desk.slots[place]), job.memory[desk.worlds[place]]
        first = actor.numbers_at + SIZE * (desk.worlds[place] // worlds_each)
        episode = world.episode[0]
        key = stream(episode.seed, episode.step, job.integers[actor.integers_at + 1])
        for agent in range(team.stop - team.start):
            body, wheels = u32(team.start + agent), world.actions[u32(team.start + agent)]
            wheels[0] = wheels[1] = 0
            if not world.scene.shapes[body].active:
                continue
            for index in range(RANDOMS):
                random[index] = draw(key, agent * RANDOMS + index)
            seen, at = team.features_before + agent * INPUTS, actor.memory_at + agent * MEMORY
            readings, memory = (
                part(world.readings, seen, seen + INPUTS),
                part(kept, at, at + MEMORY),
            )
            step_machine(part(job.numbers, first, first + SIZE), readings, memory, wheels, random)
