"""Batched versions of the multi-agent particle environments."""

from swarm.scenario import Scenario
from swarm.scenarios.mpe.speaker_listener import SpeakerListener
from swarm.scenarios.mpe.spread import Spread
from swarm.scenarios.mpe.tag import Tag

SCENARIOS: dict[str, type[Scenario]] = {
    "spread": Spread,
    "speaker_listener": SpeakerListener,
    "tag": Tag,
}
