"""The ground sensor."""

from torch import Tensor

from swarm.backend.kernel import ZERO, Array, device, launch
from swarm.physics.scene import Scene, arrange, make_scene, search
from swarm.physics.shapes import clearance
from swarm.sensors.watchers import Watchers, spans, watchers
from swarm.simulation.world import World


def ground(world: World, observers: str, zones: tuple[str, ...]) -> Tensor:
    """`[world, observer, zone]`: 1 where its centre is on a zone of that kind, else 0."""
    zones = (zones,) if isinstance(zones, str) else tuple(zones)
    who, out = watchers(world, observers, len(zones))
    scene = make_scene(world.stage, *zones)
    launch(_ground, len(out), who, spans(world.stage, zones), out, scratch=scene)
    return out


@device
def _ground(w: int, who: Watchers, zones: Array, out: Array, scene: Scene) -> None:
    arrange(scene, who.pose[w], who.active[w])
    for own in range(who.start, who.stop):
        if not who.active[w, own]:
            continue
        x, y = who.pose[w, own, 0], who.pose[w, own, 1]
        for slot in range(search(scene, x, y, ZERO)):
            other = scene.found[slot]
            if other != own and clearance(scene.shapes[other], scene.edges, x, y)[0] <= 0:
                for zone in range(len(zones)):
                    if zones[zone, 0] <= other < zones[zone, 1]:
                        out[w, own - who.start, zone] = 1
