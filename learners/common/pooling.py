"""Whether a centralized critic or a mixer pools over the agents."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from swarm.core.env import TeamSpec
from swarm.core.options import option

LARGEST_UNPOOLED = 16  # agents


@dataclass(frozen=True)
class PoolingOptions:
    """A pooled form costs the same for each agent in any team, and its weights fit any team.

    It knows only what the agents observe, since the global state grows with the team.
    """

    _: KW_ONLY
    pooling: Literal["auto", "none", "mean"] = option(
        "auto",
        f"average over the agents, in place of the global state; auto does above {LARGEST_UNPOOLED}",
    )


def is_pooled(recipe: object, spec: TeamSpec) -> bool:
    if not isinstance(recipe, PoolingOptions):
        return False
    return spec.agents > LARGEST_UNPOOLED if recipe.pooling == "auto" else recipe.pooling == "mean"
