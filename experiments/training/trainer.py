"""The state of a run in memory: its learners, their arenas, the budget spent and the curve."""

import math
from dataclasses import dataclass, field
from typing import Any

from swarm.agents.policy import NeuralPolicy
from swarm.backend.threads import working_time
from swarm.core.errors import UsageError
from swarm.core.noise import derive_seed, episode_seeds
from swarm.experiments.evaluation.evaluator import Evaluator
from swarm.experiments.parallel.shards import Shards
from swarm.experiments.training.plan import Plan
from swarm.learners.common.league import League
from swarm.rollout.arena import Arena
from swarm.rollout.match import Match


@dataclass
class Side:
    """A team that learns."""

    learner: League
    arena: Arena
    evaluator: Evaluator
    report: dict[str, float] = field(default_factory=dict)  # from its last improvement


class Trainer:
    """Teams that learn share one budget: the one with the fewest steps has the next turn."""

    def __init__(self, plan: Plan, shards: Shards | None = None) -> None:
        self.settings, self.seconds, self.shards = plan.settings, 0.0, shards or Shards()
        self.rows: list[dict[str, Any]] = []
        league = [
            name for name in ("turn", "ensemble", "hall_of_fame") if getattr(self.settings, name)
        ]
        if league and len(plan.recipes) == 1:
            raise UsageError(f"{league[0]} needs an opponent that learns: --opponent TEAM=LEARNER")
        self.sides = {team: _side(plan, team, self.shards) for team in plan.recipes}

    @property
    def steps(self) -> int:
        return sum(side.arena.steps for side in self.sides.values())

    @property
    def spent(self) -> float:
        """The share of the budget, which the last improvement may take past 1."""
        if self.settings.steps:
            return self.steps / self.settings.steps
        assert self.settings.seconds
        return self.seconds / self.settings.seconds

    @property
    def policies(self) -> list[NeuralPolicy]:
        return [side.learner.policy for side in self.sides.values()]

    def improve(self) -> None:
        team, side = min(
            self.sides.items(), key=lambda pair: (not pair[1].learner.mid_turn, pair[1].arena.steps)
        )
        for name, rival in self.sides.items():
            if name != team:
                side.arena.face(name, rival.learner.opponent)
        start, steps = working_time() + self.shards.seconds, side.arena.steps
        side.report = {name: float(v) for name, v in side.learner.improve(side.arena).items()}
        self.seconds += working_time() + self.shards.seconds - start
        if side.arena.steps == steps:
            raise UsageError(f"the learner of {team} took no step in the arena during improve()")
        weights, loss = side.learner.policy.weights, side.report.get("loss", 0.0)
        if not (math.isfinite(loss) and weights.isfinite().all()):
            raise UsageError(
                f"the learner of {team} reached NaN or infinity at step {self.steps:,}; the last "
                "good checkpoint is kept. Try a lower learning rate, and check the rewards"
            )

    def record(self) -> None:
        """Add a point to each team's curve. This is outside the budget."""
        for team, side in self.sides.items():
            scored = side.evaluator(side.learner.policy)
            spent = {"steps": self.steps, "seconds": round(self.seconds, 3)}
            self.rows.append({"team": team} | _finite(scored | spent))
            self.rows[-1]["learner"] = _finite(side.report)

    def state_dict(self) -> dict[str, Any]:
        sides = {
            team: {
                "learner": side.learner.state_dict(),
                "arena": side.arena.state_dict(),
                "report": side.report,
            }
            for team, side in self.sides.items()
        }
        return {"seconds": self.seconds, "rows": self.rows, "sides": sides}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.seconds, self.rows = state["seconds"], state["rows"]
        for team, side in self.sides.items():
            side.learner.load_state_dict(state["sides"][team]["learner"])
            side.arena.load_state_dict(state["sides"][team]["arena"])
            side.report = state["sides"][team]["report"]


def _side(plan: Plan, team: str, shards: Shards) -> Side:
    settings, recipe = plan.settings, plan.recipes[team]
    match = Match(plan.task, team, dict(plan.policies))
    arena = Arena(match, derive_seed(settings.seed, team), shards)
    others = range(1, 1 if team == settings.team else settings.ensemble or 1)
    # A learner takes its seed from the arena that it is built in; all then play in the first.
    homes = [arena, *(Arena(arena.match, derive_seed(arena.seed, index)) for index in others)]
    members = [
        recipe.build(home, plan.borrowed.get(team) or recipe.new_policy(arena.spec, home.seed))
        for home in homes
    ]
    assert plan.settings.episodes
    # The same seeds for every run, so that curves differ by their policies alone.
    evaluator = Evaluator(plan.task, team, episode_seeds(plan.settings.episodes, "curve"))
    return Side(League(members, settings.turn or 1, settings.hall_of_fame or 0), arena, evaluator)


def _finite(figures: dict[str, float]) -> dict[str, float]:
    """JSON has no NaN."""
    return {name: value for name, value in figures.items() if math.isfinite(value)}
