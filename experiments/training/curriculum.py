"""How far a run has come in its curriculum, and when a stage is over."""

from collections.abc import Sequence
from dataclasses import dataclass

from swarm.core.errors import UsageError
from swarm.core.noise import episode_seeds
from swarm.core.policy import Policy
from swarm.experiments.config.curriculum import CurriculumStage
from swarm.experiments.evaluation.evaluator import figures, play
from swarm.rollout.arena import Arena

TEST_EPISODES = 32
TRAINING_PER_TEST = 10  # steps of training between two tests, for each step that a test took


@dataclass
class CurriculumProgress:
    """Plain values, which a checkpoint stores. None depends on the run's budget."""

    stage: int = 0  # past the last one, the run trains on its own task
    first_step: int = 0  # of the run, when this stage began
    first_second: float = 0.0
    next_test: int = 0  # of the success rate, in the steps of the run's own team

    def is_spent(self, stages: Sequence[CurriculumStage], steps: int, seconds: float) -> bool:
        stage = stages[self.stage]
        by_steps = stage.steps is not None and steps - self.first_step >= stage.steps
        by_seconds = stage.seconds is not None and seconds - self.first_second >= stage.seconds
        return by_steps or by_seconds

    def is_mastered(self, stages: Sequence[CurriculumStage], arena: Arena, policy: Policy) -> bool:
        """The tests steer the training, so their steps count towards its budget."""
        wanted = stages[self.stage].success
        if wanted is None or arena.steps < self.next_test:
            return False
        seeds = episode_seeds(TEST_EPISODES, arena.seed, "curriculum", arena.steps)
        result = figures(play(arena.match, policy, seeds))
        if "success" not in result:
            raise UsageError(
                "this task reports no success, so its curriculum's stages must end by steps or "
                "seconds"
            )
        arena.steps += int(result["steps"])
        self.next_test = arena.steps + TRAINING_PER_TEST * int(result["steps"])
        return result["success"] >= wanted
