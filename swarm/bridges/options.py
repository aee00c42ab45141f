"""The options that the bridge keeps for itself. All others go to the environment's constructor."""

from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor

from swarm.core.options import option

STEP_LIMIT = 10_000  # some environments never end an episode, and evaluation would hang


@dataclass(frozen=True)
class TeamOptions:
    teams: Any = option("", "such as adversary,agent or us:a_0+a_1,them:a_2")
    common_reward: Literal["none", "sum", "mean"] = option(
        "none", "every agent gets the sum or the mean of its team's rewards, or else its own"
    )

    def shared_out(self, rewards: Tensor) -> Tensor:
        """What each agent of a team gets of its `rewards [world, agent]`."""
        if self.common_reward == "none":
            return rewards
        common = rewards.sum(1) if self.common_reward == "sum" else rewards.mean(1)
        return common[:, None].repeat(1, rewards.shape[1])


@dataclass(frozen=True)
class InstanceOptions(TeamOptions):
    """For environments that have an instance for each world."""

    step_limit: int = option(STEP_LIMIT, "an episode is cut after this many steps", ge=1)
    global_state: Literal["env", "observations"] = option(
        "env", "what critics and mixers see: state(), or all observations joined"
    )
    image_size: int = option(
        0, "read arrays as images of at most so many pixels a side; 0 only if large", ge=0, le=512
    )
    frame_stack: int = option(1, "the latest observations that an agent sees at once", ge=1, le=64)
