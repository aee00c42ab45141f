"""How many episodes each point of the curve may play, where scoring would outlast training."""

from dataclasses import dataclass

from swarm.bridges.outside import Outside
from swarm.experiments.parallel.split import SplitEnv
from swarm.rollout.match import Match

FIRST_SHARE, LAST_SHARE = 0.1, 0.3  # of the allowance, for the first and the last point
FEWEST_EPISODES = 4  # with fewer, a point between them is left out
# Scoring plays few worlds at a time, which costs more for each step than training's batches do.
STEP_COST = 2
SMALLEST_BATCH = 64  # worlds; a batched environment takes about as long to step fewer


@dataclass
class ScoringAccount:
    """Its figures are in the budget's unit. So under a budget in steps, the curve repeats."""

    spent: float = 0.0
    episode_cost: float = 0.0  # at the last point

    def affordable(self, allowance: float, progress: float, fewest: int) -> int:
        """The episodes of a point at this share of the run, whose curve may cost `allowance`."""
        share = 1 if progress >= 1 else max(progress * (1 - LAST_SHARE), FIRST_SHARE)
        episodes = int((share * allowance - self.spent) / self.episode_cost)
        if progress >= 1:
            return max(episodes, fewest)
        return episodes if episodes >= max(fewest, FEWEST_EPISODES) else 0

    def charge(self, cost: float, episodes: int) -> None:
        self.spent += cost
        self.episode_cost = max(cost, 1e-6) / episodes


def is_batched(match: Match) -> bool:
    """Then fewer episodes would save no time."""
    return not isinstance(match.env, Outside | SplitEnv)


def cost_in_steps(match: Match, played: float) -> float:
    """The steps of training that take as long as the `played` steps of a Match's last episodes."""
    return STEP_COST * max(played, SMALLEST_BATCH * match.time if is_batched(match) else 0)
