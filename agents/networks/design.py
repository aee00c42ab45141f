"""The options that shape a policy, whichever learner trains it."""

from dataclasses import KW_ONLY, dataclass, fields
from typing import Literal

from swarm.core.errors import UsageError
from swarm.core.options import option
from swarm.io import classes

Control = Literal["decentralized", "networked", "grouped", "centralized"]


@dataclass(frozen=True)
class Design:
    hidden: tuple[int, ...] = option((64, 64), "widths of the hidden layers", ge=1, le=4096)
    activation: Literal["relu", "tanh"] = option("relu", "of the hidden layers")
    actions: Literal["auto", "continuous", "discrete"] = option(
        "auto", "commands, or a row of the table of motions; auto takes the learner's preference"
    )
    control: Control = option(
        "decentralized",
        "an agent acts on its own observation, on messages too, on its group's or on the team's",
    )
    sharing: Literal["team", "role", "none"] = option("team", "who shares one set of weights")
    ids: bool = option(False, "tell each agent its index, which ties a policy to one team size")
    normalise: bool = option(True, "standardise observations by their running moments")
    memory: Literal["none", "gru"] = option("none", "gru makes the last hidden layer recurrent")
    channel: Literal["vectors", "bits"] = option(
        "vectors", "hidden vectors within a step, or bits for the next", when="control=networked"
    )
    rounds: int = option(1, "exchanges of vectors in a step", ge=1, le=16, when="channel=vectors")
    bits: int = option(1, "length of a message", ge=1, le=64, when="channel=bits")
    _: KW_ONLY  # a subclass's own options keep their places as arguments
    encoder: Literal["none", "mean", "attention", "graph", "cnn"] = option(
        "none", "what reads sets, images or radio neighbours; none takes the numbers as they lie"
    )
    embedding: int = option(
        32, "the encoder's width", ge=1, le=1024, when="encoder=mean|attention|graph|cnn"
    )
    hops: int = option(2, "rounds of message passing", ge=1, le=16, when="encoder=graph")
    network_class: str = option("", "your own nn.Module for the policy, as FILE.py:Class")
    group_size: int = option(2, "agents that share a controller", ge=2, when="control=grouped")

    def __post_init__(self) -> None:
        object.__setattr__(self, "network_class", classes.name_of(self.network_class))
        if self.network_class and self.encoder != "none":
            raise UsageError("learner.network replaces the encoder too, so set only one of them")
        if self.network_class and self.control == "networked":
            raise UsageError("learner.network sends no messages, so control cannot be networked")
        if self.control == "grouped" and self.sharing == "role":
            raise UsageError("a group may mix roles, so grouped control takes sharing team or none")
        vectors = self.control == "networked" and self.channel == "vectors"
        if not (self.hidden or self.network_class) and (self.memory == "gru" or vectors):
            raise UsageError("memory and networked control need a hidden layer: set learner.hidden")

    @property
    def design(self) -> "Design":
        """These options alone, without those that a subclass adds."""
        return Design(**{field.name: getattr(self, field.name) for field in fields(Design)})

    @property
    def uses_radio(self) -> bool:
        return self.control == "networked" or self.encoder == "graph"
