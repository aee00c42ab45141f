"""Rows of a comparison that do not train: scripted, stored and pretrained policies."""

from collections.abc import Mapping

from swarm.backend.threads import one_thread
from swarm.core.errors import UsageError
from swarm.experiments.comparison.final import Scored, final_figures
from swarm.experiments.evaluation.opponents import choose_players
from swarm.experiments.training.plan import Plan


def score_fixed(policies: Mapping[str, str], plans: Mapping[str, Plan]) -> list[Scored]:
    """Each policy, by its label, on each scenario's final episodes."""
    with one_thread():
        return [
            _scored(scenario, plan, label, who)
            for scenario, plan in plans.items()
            for label, who in policies.items()
        ]


def _scored(scenario: str, plan: Plan, label: str, who: str) -> Scored:
    task, team = plan.task, plan.settings.team
    options = {f"scenario.{name}": value for name, value in task.options.items()}
    try:
        players = choose_players(task.name, who, options=options, engine=task.engine, team=team)
        figures = final_figures(players.task, plan.settings, players.policy)
    except UsageError as error:
        raise UsageError(f"the policy {label} on {scenario}: {error}") from error
    return Scored(scenario=scenario, label=label, **figures)
