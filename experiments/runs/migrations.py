"""Bringing a checkpoint of an earlier format up to date."""

from collections.abc import Callable
from typing import Any

from swarm.agents.files import numbers_of
from swarm.agents.policy import NeuralPolicy
from swarm.experiments.config.settings import Settings
from swarm.learners.catalog import stock_recipe

# From the keys of a stock learner's state in format 1 to those in format 2.
KEYS_OF_FORMAT_1 = {
    "balance": "reward_weight",
    "drift": "last_noise",
    "highest": "max_priority",
    "logarithm": "log_alpha",
    "relaxation": "action_transform",
    "returns": "return_normaliser",
    "rewards": "reward_normaliser",
    "scales": "preprocessor",
    "search": "strategy",
    "sigmas": "sigma",
    "states": "state_normaliser",
    "target": "target_weights",
    "trials": "evaluator",
}


def migrated_checkpoint(
    state: dict[str, Any],
    stored_format: int,
    settings: Settings,
    published: Callable[[], dict[str, NeuralPolicy]],
) -> Any:
    if stored_format < 2:
        for team, side in state["sides"].items():
            league, learner = side["learner"], settings.opponents.get(team, settings.learner)
            league["hall_of_fame"] = league.pop("famous")
            if stock_recipe(learner.name):  # a learner of one's own keeps its own keys
                league["members"] = [_of_format_1(member) for member in league["members"]]
            elif len(league["members"]) == 1 and "policy" not in league["members"][0]:
                policy = published().get(team)  # which may be the only copy
                league["policies"] = [policy and numbers_of(policy)]
    return state


def _of_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """A stock learner's state. Its estimate of what the dead are paid starts from nothing."""
    state = _renamed(state)
    gradient_learner = state.get("ddpg", state)
    gradient_learner.get("preprocessor", gradient_learner)["deaths"] = {}
    return state


def _renamed(tree: Any) -> Any:
    if isinstance(tree, list):
        return [_renamed(item) for item in tree]
    if not isinstance(tree, dict):
        return tree
    renamed = {KEYS_OF_FORMAT_1.get(key, key): _renamed(value) for key, value in tree.items()}
    return renamed | (renamed.pop("fit", None) or {})  # lenient-dqn's visits were in there
