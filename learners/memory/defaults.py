"""Smaller default buffers and batches, for teams that are too large for the usual ones.

They depend on the team alone, and not on the machine, so that a command means the same anywhere.
"""

from collections.abc import Container
from typing import Any

from swarm.core.env import TeamSpec
from swarm.learners.common.options import ReplayOptions
from swarm.learners.common.pooling import is_pooled
from swarm.learners.loops.on_policy import OnPolicyRecipe
from swarm.learners.marl.qmix import QMIX
from swarm.learners.memory.sizes import FLOAT
from swarm.learners.recipe import Recipe

SHRINKING = ("worlds", "batch_size", "buffer_size")
BUDGET = 1e9  # bytes for the replay buffer, and again for the steps of one update
OBSERVATION_COPIES, ACTIVATIONS = 8, 256  # the floats that an update holds for an agent's step
LINKS_BYTES = 32  # the indices of four radio neighbours


def shrunk_defaults(recipe: Recipe, spec: TeamSpec, given: Container[str]) -> dict[str, Any]:
    """Those options that are not `given` and must be halved, once or more, to fit the BUDGET.

    `worlds` and `batch_size` shrink together, so each step is replayed as often as before.
    """
    if not isinstance(recipe, ReplayOptions | OnPolicyRecipe):
        return {}
    sequences, factors = recipe.worlds, {}
    if isinstance(recipe, ReplayOptions):
        drawn = recipe.batch_size * min(recipe.updates, recipe.updates_per_target)
        sequences = max(sequences, drawn)
        factors["buffer_size"] = _factor(recipe.buffer_size * _stored_bytes(recipe, spec))
    step = spec.agents * FLOAT * (OBSERVATION_COPIES * spec.observation_size + ACTIVATIONS)
    factors["worlds"] = factors["batch_size"] = _factor(sequences * recipe.rollout_length * step)
    return {
        name: max(getattr(recipe, name) // factor, 1)
        for name, factor in factors.items()
        if factor > 1 and hasattr(recipe, name) and name not in given
    }


def _stored_bytes(recipe: Recipe, spec: TeamSpec) -> int:
    """Of one step in a replay buffer: the views before and after it, its actions and rewards."""
    agent = FLOAT * spec.observation_size + max(spec.choices) + LINKS_BYTES * recipe.uses_radio
    keeps_state = isinstance(recipe, QMIX) and not is_pooled(recipe, spec)
    state = FLOAT * spec.state_size if keeps_state else 0
    return 2 * (spec.agents * agent + state) + 4 * FLOAT * spec.agents


def _factor(size: float) -> int:
    factor = 1
    while size > factor * BUDGET:
        factor *= 2
    return factor
