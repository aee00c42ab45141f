"""The table of learners that follow gradients of a value or a policy."""

from swarm.learners.madrl import recipes, rial
from swarm.learners.recipe import Recipe

LEARNERS: dict[str, type[Recipe]] = {
    "idqn": recipes.IDQN,
    "drqn": recipes.DRQN,
    "lenient-dqn": recipes.LenientDQN,
    "vdn": recipes.VDN,
    "qmix": recipes.QMIX,
    "ippo": recipes.IPPO,
    "mappo": recipes.MAPPO,
    "iddpg": recipes.IDDPG,
    "maddpg": recipes.MADDPG,
    "commnet": recipes.CommNet,
    "dial": recipes.DIAL,
    "rial": rial.RIAL,
}
