"""The table of learners that follow gradients of a value or a policy."""

from swarm.learners.madrl import recipes
from swarm.learners.recipe import Recipe

LEARNERS: dict[str, type[Recipe]] = {
    "idqn": recipes.IDQN,
    "drqn": recipes.DRQN,
    "vdn": recipes.VDN,
    "qmix": recipes.QMIX,
}
