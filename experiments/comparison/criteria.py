"""What a comparison ranks by. It can be changed without training again."""

from dataclasses import dataclass, replace
from typing import Self

from swarm.bridges import is_outside
from swarm.core.errors import choose
from swarm.core.noise import episode_seeds
from swarm.core.options import option
from swarm.core.policy import Random
from swarm.experiments.evaluation.evaluator import Evaluator
from swarm.experiments.training.plan import Plan
from swarm.scenarios.catalog import named_policies

USUAL_MARGIN = 0.02  # of the metric's range
NOT_METRICS = ("team", "learner", "episodes", "steps", "seconds")


@dataclass(frozen=True)
class Criteria:
    metric: str | None = option(None, "what to rank by; by default the score, or else the return")
    lower_is_better: bool = option(False, "for a metric such as a distance")
    margin: float | None = option(None, "the smallest difference that matters", ge=0)

    @property
    def sign(self) -> int:
        """Times a figure, it gives one in which more is better."""
        return -1 if self.lower_is_better else 1

    def checked(self, scenario: str, plan: Plan) -> Self:
        """With the metric as the task spells it. One that it lacks is refused before training."""
        if self.metric is None:
            return self
        assert plan.settings.team
        evaluator = Evaluator(plan.task, plan.settings.team, episode_seeds(2, "evaluation", 0))
        known = [name for name in evaluator(Random(evaluator.spec)) if name not in NOT_METRICS]
        if "scripted" in named_policies(evaluator.match.env, plan.settings.team):
            known.append("score")
        if is_outside(plan.task.name):  # it may report a success only when there is one
            known.append("success")
        return replace(self, metric=choose(self.metric, known, f"metric of {scenario}"))
