"""Whether a centralized critic or a mixer pools over the agents."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, Self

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
        f"mean averages over the agents, and needs no global state; auto: over {LARGEST_UNPOOLED}",
    )

    def for_team(self, spec: TeamSpec) -> Self:
        recipe = super().for_team(spec)  # type: ignore[misc]
        return replace(recipe, pooling="mean" if is_pooled(self, spec) else "none")


def is_pooled(recipe: object, spec: TeamSpec) -> bool:
    if not isinstance(recipe, PoolingOptions):
        return False
    return spec.agents > LARGEST_UNPOOLED if recipe.pooling == "auto" else recipe.pooling == "mean"
