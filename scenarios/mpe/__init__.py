"""Batched versions of the multi-agent particle environments."""

from swarm.scenarios.mpe.speaker_listener import SpeakerListener
from swarm.scenarios.mpe.spread import Spread
from swarm.scenarios.mpe.tag import Tag
from swarm.simulation.scenario import Scenario

SCENARIOS: dict[str, type[Scenario]] = {
    "spread": Spread,
    "speaker_listener": SpeakerListener,
    "tag": Tag,
}
