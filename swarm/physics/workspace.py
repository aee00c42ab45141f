"""The batched engine's tables and working memory."""

from typing import NamedTuple

import numpy as np

from swarm.backend.kernel import Array, f32, record
from swarm.backend.vectors import REGISTER_LANES
from swarm.physics.actuators import EQUIPMENT, equipment_of
from swarm.physics.contacts import CONTACT
from swarm.physics.joints import JOINT, TIE, joint_table
from swarm.physics.materials import MATERIAL, joint_substeps, materials, thinnest
from swarm.physics.scene import PAIR, members
from swarm.physics.shapes import outlines
from swarm.physics.solver import MOVER
from swarm.simulation.bodies import Stage

# In units of the thinnest moving body's radius: a substep's travel, the most that being shoved
# may make of it, the overlap or error that is let stand, and the overlap that a crowd may keep.
STRIDE, LONGEST_MOVE, SLOP, CRUSH = map(f32, (0.6, 0.8, 0.001, 0.1))
MAX_SUBSTEPS = 256
SWEEPS_PER_JOINT, MAX_SWEEPS = 8, 256

_SETTINGS = record("dt thinnest largest", "sweeps least_substeps")
_ENTRY = record(indices="slot index")  # a world of the block, and a body in it
ARC_ROWS = 6


class Physics(NamedTuple):
    settings: Array  # one record; `largest` goes with `solids`, as in `Members`
    equipment: Array
    materials: Array
    solids: Array
    movers: Array
    busy: Array  # indices of bodies
    pairs: Array  # shapes that may touch in this control step; `a` is movable
    contacts: Array
    queue: Array  # the robots that coast, from all the worlds of a block
    arcs: Array  # [row, place in the queue]
    joints: Array
    ties: Array  # their state in a substep


def make_physics(stage: Stage, slots: int) -> Physics:
    """For a block of `slots` worlds."""
    table, (solids, largest) = materials(stage), members(stage, solids=True, inner=True)
    # Whether a load gives way depends on the forces on it, which take more sweeps to settle.
    sweeps = 24 if table["braking"].any() else 4
    sweeps = max(sweeps, min(SWEEPS_PER_JOINT * len(stage.joints), MAX_SWEEPS))
    substeps = min(joint_substeps(stage), MAX_SUBSTEPS)
    shapes, edges = map(len, outlines(stage))
    return Physics(
        settings=np.array([(stage.dt, thinnest(stage), largest, sweeps, substeps)], _SETTINGS),
        equipment=equipment_of(stage),
        materials=table,
        solids=solids,
        movers=np.zeros(shapes, MOVER),
        busy=np.empty(shapes, np.uint32),
        pairs=np.empty(shapes * min(shapes, 64), PAIR),
        contacts=np.empty(16 * shapes + 2 * edges, CONTACT),
        queue=np.zeros(slots * shapes, _ENTRY),
        arcs=np.zeros((ARC_ROWS, slots * shapes + REGISTER_LANES), np.float32),
        joints=joint_table(stage),
        ties=np.zeros(len(stage.joints), TIE),
    )


def no_physics() -> Physics:
    """For a kernel that moves nothing."""
    kinds = _SETTINGS, EQUIPMENT, MATERIAL, np.int64, MOVER, np.uint32, PAIR, CONTACT, _ENTRY
    arcs, joints, ties = np.empty((0, 0), np.float32), np.empty(0, JOINT), np.empty(0, TIE)
    return Physics._make([*(np.empty(0, kind) for kind in kinds), arcs, joints, ties])
