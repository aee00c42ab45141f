"""The state of a run in memory: its learners, their arenas, the budget spent and the curve."""

import logging
import math
from dataclasses import dataclass, field
from typing import Any

from swarm.agents.policy import NeuralPolicy
from swarm.backend.memory import free_memory
from swarm.backend.threads import working_time
from swarm.core.errors import UsageError
from swarm.core.noise import derive_seed, episode_seeds
from swarm.experiments.evaluation.evaluator import Evaluator
from swarm.experiments.parallel.shards import Shards
from swarm.experiments.training.plan import Plan
from swarm.experiments.training.protocol import check_built, check_policy, figures_of
from swarm.io.notices import say_once
from swarm.learners.common.league import League
from swarm.learners.common.transfer import CriticState, critic_state_of
from swarm.learners.memory.peak import check_peak, needs_of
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
        self._has_warned = False
        league = [
            name for name in ("turn", "ensemble", "hall_of_fame") if getattr(self.settings, name)
        ]
        if league and len(plan.recipes) == 1:
            raise UsageError(f"{league[0]} needs an opponent that learns: --opponent TEAM=LEARNER")
        free_at_first = free_memory()
        self.sides = {team: _side(plan, team, self.shards) for team in plan.recipes}
        self.needs = [
            need
            for side in self.sides.values()
            for member in side.learner.members
            for need in needs_of(member, side.arena)
        ]
        check_peak(self.needs, *free_at_first)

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

    @property
    def critics(self) -> dict[str, CriticState]:
        """By team, for those whose learners have one."""
        states = {team: critic_state_of(side.learner.latest) for team, side in self.sides.items()}
        return {team: state for team, state in states.items() if state}

    def improve(self) -> None:
        team, side = min(
            self.sides.items(), key=lambda pair: (not pair[1].learner.mid_turn, pair[1].arena.steps)
        )
        for name, rival in self.sides.items():
            if name != team:
                side.arena.face(name, rival.learner.opponent)
        start, steps = working_time() + self.shards.seconds, side.arena.steps
        side.arena.candidates = side.arena.non_finite = 0
        report = side.learner.improve(side.arena)
        side.report = figures_of(side.learner.latest, report)
        self.seconds += working_time() + self.shards.seconds - start

        check_policy(side.learner.latest, after="improve")
        self._check_returns(team, side.arena)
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
            if not math.isfinite(scored["return"]):
                self._warn(f"The curve of {team} has no return at step {self.steps:,}")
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

    def _check_returns(self, team: str, arena: Arena) -> None:
        """A search can avoid a few candidates whose worlds blow up, but it needs others to rank."""
        if arena.non_finite == arena.candidates > 0:
            raise UsageError(
                f"every candidate of {team} got a reward of NaN or infinity by step "
                f"{self.steps:,}; the last good checkpoint is kept. Check the rewards"
            )
        if arena.non_finite:
            self._warn(f"{arena.non_finite} of {arena.candidates} candidates of {team} rank last")

    def _warn(self, effect: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            logging.getLogger("swarm").warning(f"{effect}: a reward was NaN or infinite.")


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
    for member in members:
        check_built(recipe, member)
    if plan.critic and team == settings.team:
        _carry_critic(plan.critic, members[0])
    assert plan.settings.episodes
    # The same seeds for every run, so that curves differ by their policies alone.
    evaluator = Evaluator(plan.task, team, episode_seeds(plan.settings.episodes, "curve"))
    return Side(League(members, settings.turn or 1, settings.hall_of_fame or 0), arena, evaluator)


def _carry_critic(critic: CriticState, learner: Any) -> None:
    own = critic_state_of(learner)
    if own and own.fits(critic):
        learner.adopt_critic(critic)
        say_once("The critic or mixer starts from that run's too.")
    elif own:
        say_once(
            "The critic or mixer starts anew, because that of the run to start from has another "
            "form. A centralized one fits another team size only under learner.pooling=mean."
        )


def _finite(figures: dict[str, float]) -> dict[str, float]:
    """JSON has no NaN."""
    return {name: value for name, value in figures.items() if math.isfinite(value)}
