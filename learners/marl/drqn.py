"""Deep recurrent Q-learning (Hausknecht and Stone, 2015).

The loss is that of `idqn.py`, but Q reads the agent's history h through a GRU: Q(h_i, a_i).
Gradients pass through the steps of one replayed sequence. The paper has an LSTM whose state starts
from zero; here a sequence starts from the memory that the agent had when it played.
"""

from dataclasses import dataclass
from typing import Literal

from swarm.learners.loops.distributional import DistributionalOptions
from swarm.learners.loops.q_learning import QLearningRecipe


@dataclass(frozen=True)
class DRQN(DistributionalOptions, QLearningRecipe):
    """Independent Q-learning with a recurrent network, for what one observation does not show."""

    memory: Literal["none", "gru"] = "gru"
    hidden: tuple[int, ...] = (64, 32)  # a GRU costs as much as six plain layers

    fixed = ("memory",)
