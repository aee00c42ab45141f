"""How many episodes each point of the curve may play, where scoring would outlast training."""

from dataclasses import dataclass

FEWEST_AT_THE_ENDS, FEWEST_BETWEEN = 2, 4  # episodes; with fewer, a point between is left out
# Scoring plays few worlds at a time, which costs more for each step than training's batches do.
STEP_COST = 2


@dataclass
class ScoringAccount:
    """Its figures are in the budget's unit. So under a budget in steps, the curve repeats."""

    spent: float = 0.0
    episode_cost: float = 0.0  # at the last point

    def affordable(self, allowance: float, is_at_an_end: bool) -> int:
        """The episodes of the next point, if all points so far may cost `allowance` together."""
        if not self.episode_cost:
            return FEWEST_AT_THE_ENDS
        episodes = int((allowance - self.spent) / self.episode_cost)
        if is_at_an_end:
            return max(episodes, FEWEST_AT_THE_ENDS)
        episodes -= FEWEST_AT_THE_ENDS  # the last point must have its own
        return episodes if episodes >= FEWEST_BETWEEN else 0

    def charge(self, cost: float, episodes: int) -> None:
        self.spent += cost
        self.episode_cost = max(cost, 1e-6) / episodes
