"""Rainbow (Hessel et al., 2018): the loss of `c51.py`, with three more options of its loop.

C51 here has double Q-learning and n-step targets already. It departs from the paper in these ways:

- A priority belongs to a sequence, and not to a step.
- Each weight has noise of its own, and one draw serves all worlds.
- The two dueling streams share all their hidden layers.
"""

from dataclasses import dataclass

from swarm.learners.loops.q_learning import Exploration
from swarm.learners.rl.c51 import C51


@dataclass(frozen=True)
class Rainbow(C51):
    """C51 with double Q, dueling, n-step returns, prioritized replay and noisy weights."""

    dueling: bool = True
    per_alpha: float = 0.5
    exploration: Exploration = "noisy"
