"""Networks, neural policies and their files."""

from swarm.agents.files import load_policy
from swarm.agents.policy import NeuralPolicy

__all__ = ["NeuralPolicy", "load_policy"]
