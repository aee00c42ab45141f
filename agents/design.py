"""The options that shape a policy, whichever learner trains it."""

from dataclasses import dataclass, fields
from typing import Literal

from swarm.options import option


@dataclass(frozen=True)
class Design:
    hidden: tuple[int, ...] = option((64, 64), "widths of the hidden layers", ge=1, le=4096)
    activation: Literal["relu", "tanh"] = option("relu", "of the hidden layers")
    actions: Literal["auto", "continuous", "discrete"] = option(
        "auto", "commands, or a row of the table of motions; auto takes the learner's preference"
    )
    control: Literal["decentralized", "centralized"] = option(
        "decentralized", "whose observations an agent's action depends on"
    )
    sharing: Literal["team", "role", "none"] = option("team", "who shares one set of weights")
    ids: bool = option(False, "tell each agent its index, which ties a policy to one team size")
    normalise: bool = option(True, "standardise observations by their running moments")

    @property
    def design(self) -> "Design":
        """These options alone, without those that a subclass adds."""
        return Design(**{field.name: getattr(self, field.name) for field in fields(Design)})

    @property
    def uses_radio(self) -> bool:
        return str(self.control) == "networked"
