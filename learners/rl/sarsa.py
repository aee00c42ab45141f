"""SARSA on a table (Rummery and Niranjan, 1994).

    Q(s, a) += lr (r + gamma Q(s', a') - Q(s, a))

where a' is the action that is played next, even if it explores. `q_learning.py` has the update.
"""

from dataclasses import dataclass

from swarm.learners.rl.q_learning import TabularQ


@dataclass(frozen=True)
class SARSA(TabularQ):
    """A table of the exploring policy's own action values, which makes it keep from danger."""

    on_policy = True
