"""Which bodies of a world may meet something in a control step. Those are `busy`."""

from swarm.backend.kernel import TWO, ZERO, Record, device, f32, i64, u32
from swarm.physics.joints import are_pivoted, wake_joined
from swarm.physics.motion import set_off
from swarm.physics.scene import Scene, all_pairs, arrange, pairings
from swarm.physics.shapes import clearance, facing, is_polygon
from swarm.physics.workspace import LONGEST_MOVE, MAX_SUBSTEPS, STRIDE, Physics


@device
def make_plan(scene: Scene, physics: Physics, bodies: int) -> tuple[int, int, float, int]:
    """List the busy bodies and their pairs, once the robots' aims are set.

    Returns the lengths of the two lists, the longest way of any body, and the number of substeps.
    """
    settings, movers, materials = physics.settings[0], physics.movers, physics.materials
    solids, travel = arrange(scene, (physics.solids, settings.largest)), ZERO
    gripping = False
    for own in range(bodies):
        material, shape, mover = materials[own], scene.shapes[own], movers[own]
        mover.busy = False
        if shape.active and material.movable:
            set_off(material, shape, mover, settings.dt)
            travel, gripping = max(travel, mover.travel), gripping | (shape.grip >= 0)
            if is_polygon(shape) or not material.driven:
                facing(shape)
                mover.busy = mover.vx != 0 or mover.vy != 0 or mover.spin != 0
                mover.busy |= _room(scene, shape) < 0
    for own in range(bodies if gripping else 0):
        shape, held = scene.shapes[own], scene.shapes[own].grip
        if held >= 0 and scene.shapes[held].active and shape.active and materials[own].movable:
            movers[own].busy, movers[held].busy = True, materials[held].movable
            facing(scene.shapes[held])
    if len(physics.joints):
        sprung = wake_joined(scene, physics.joints, physics.ties, movers, materials, settings.dt)
        travel = max(travel, sprung)
    strides = travel / (STRIDE * settings.thinnest)
    substeps = int(strides) + 1 if strides < MAX_SUBSTEPS else MAX_SUBSTEPS
    substeps = max(substeps, i64(settings.least_substeps))
    shoved = LONGEST_MOVE * settings.thinnest * f32(substeps)
    pairs = _spread_busy(physics, _find_pairs(scene, physics, solids, TWO * travel, shoved))
    busy = 0
    for own in range(bodies):
        physics.busy[u32(busy)], busy = own, busy + movers[own].busy
    return busy, pairs, travel, substeps


@device
def _find_pairs(scene: Scene, physics: Physics, solids: int, closing: float, shoved: float) -> int:
    """List the solid shapes that may meet, and mark as busy those that may do so by themselves.

    Once pushed, two bodies may come `closing` nearer to each other. Towards what is fixed, one is
    trusted only to stay within `shoved`.
    """
    movers, materials, done, count = physics.movers, physics.materials, 0, 0
    while done < pairings(scene, solids):
        done, near = all_pairs(scene, done, solids, max(closing, shoved))
        for index in range(near):
            a, b = scene.pairs[index].a, scene.pairs[index].b
            if not materials[a].movable or (is_polygon(scene.shapes[a]) and materials[b].movable):
                a, b = b, a  # the gap is from the circle around `a` to the outline of `b`
            if not materials[a].movable or count == len(physics.pairs):
                continue
            if len(physics.joints) and are_pivoted(physics.joints, i64(a), i64(b)):
                continue
            shape, pair = scene.shapes[a], physics.pairs[u32(count)]
            gap = clearance(scene.shapes[b], scene.edges, shape.x, shape.y)[0] - shape.radius
            movers[a].busy |= gap <= movers[a].travel + movers[b].travel
            pair.a, pair.b = a, b
            count += gap <= (closing if materials[b].movable else shoved)
    return count


@device
def _spread_busy(physics: Physics, pairs: int) -> int:
    """Whatever a busy body may meet is busy too. Moves their pairs to the front and counts them."""
    movers, kept, before = physics.movers, 0, -1
    while kept > before:
        before = kept
        for index in range(before, pairs):
            pair, first = physics.pairs[u32(index)], physics.pairs[u32(kept)]
            a, b = pair.a, pair.b
            if movers[a].busy | movers[b].busy:
                movers[a].busy, movers[b].busy = True, physics.materials[b].movable
                pair.a, pair.b = first.a, first.b
                first.a, first.b, kept = a, b, kept + 1
    return kept


@device
def _room(scene: Scene, shape: Record) -> float:
    """From a shape's circle to the nearest side of the arena."""
    grid = scene.grid[0]
    return min(grid.half_width - abs(shape.x), grid.half_height - abs(shape.y)) - shape.radius
