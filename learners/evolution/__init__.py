"""The table of evolution strategies and their hybrids."""

from swarm.learners.evolution.breeding import Ga, MuLambda
from swarm.learners.evolution.cma_es import CmaEs
from swarm.learners.evolution.elite import Cem, Ses
from swarm.learners.evolution.hybrids import CemRl, Erl
from swarm.learners.evolution.novelty import NsEs, NsraEs, NsrEs
from swarm.learners.evolution.one_plus_one import OnePlusOne
from swarm.learners.evolution.openai import OpenAiEs
from swarm.learners.evolution.pes_vd import PesVd
from swarm.learners.evolution.separable import Pepg, Snes
from swarm.learners.recipe import Recipe

LEARNERS: dict[str, type[Recipe]] = {
    "openai-es": OpenAiEs,
    "cma-es": CmaEs,
    "pes-vd": PesVd,
    "one-plus-one": OnePlusOne,
    "mu-lambda": MuLambda,
    "snes": Snes,
    "pepg": Pepg,
    "ses": Ses,
    "ga": Ga,
    "cem": Cem,
    "nsra-es": NsraEs,
    "nsr-es": NsrEs,
    "ns-es": NsEs,
    "cem-rl": CemRl,
    "erl": Erl,
}
