"""NSR-ES (Conti et al., 2018): `ns_es.py` with a fixed reward weight of one half."""

from dataclasses import dataclass

from swarm.learners.es.ns_es import NSES, RewardWeight


@dataclass(frozen=True)
class NSRES(NSES):
    """NSR-ES: OpenAI-ES on the average of the ranks by reward and by novelty."""

    def reward_weight(self) -> RewardWeight:
        return RewardWeight(0.5)
