"""The table of evolution strategies and their hybrids."""

from swarm.learners.evolution.cma_es import CmaEs
from swarm.learners.evolution.openai import OpenAiEs
from swarm.learners.recipe import Recipe

LEARNERS: dict[str, type[Recipe]] = {
    "openai-es": OpenAiEs,
    "cma-es": CmaEs,
}
