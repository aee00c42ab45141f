"""NSRA-ES (Conti et al., 2018): `ns_es.py` with a reward weight w that adapts.

w starts at 1. It rises by `shift` on a new best return, and falls by as much after `patience`
generations without one. The paper's weight moves in smaller steps, and waits longer.
"""

from dataclasses import dataclass

from swarm.core.options import option
from swarm.learners.es.ns_es import NSES, RewardWeight


@dataclass(frozen=True)
class NSRAES(NSES):
    """NSRA-ES: follows the reward while it improves, and turns to novelty when it stalls."""

    shift: float = option(0.1, "change of the reward's weight at a time", gt=0, le=1)
    patience: int = option(3, "generations without a new best before it is lowered", ge=1)

    def reward_weight(self) -> RewardWeight:
        return RewardWeight(1.0, self.shift, self.patience)
