"""What was equal among the variants of a comparison, and what was not."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

from swarm.agents.networks.design import Design
from swarm.bridges import is_outside
from swarm.experiments.comparison.results import Results
from swarm.experiments.config.layers import merge
from swarm.experiments.training.curve import CURVE_POINTS
from swarm.experiments.training.plan import Plan
from swarm.scenarios.helpers.shaping import ShapedScenario

ALWAYS_SHOWN = ("actions", "hidden", "activation", "control", "sharing", "memory")
NOTABLE_OVERSHOOT = 0.05


def budget(results: Results) -> str:
    """There are several if it is swept."""
    axis, _ = results.entries[0].budget
    amounts = dict.fromkeys(entry.budget[1] for entry in results.entries)
    if axis == "steps":
        return " or ".join(f"{amount:,}" for amount in amounts) + " steps"
    unit = " CPU second" if list(amounts) == [1] else " CPU seconds"
    return " or ".join(f"{amount:g}" for amount in amounts) + unit


def equal(results: Results) -> list[str]:
    seeds = sorted({entry.seed for entry in results.entries})
    span = f"{seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f"{seeds[0]}"
    episodes = {entry.scenario: entry.plan.settings.episodes for entry in results.entries}
    finals = {s: int(runs[0].final["episodes"]) for s in episodes if (runs := results.runs(s))}
    same = [text for text, alike in _settings(results) if alike]
    return [
        f"The budget: {budget(results)} a run, without start-up, compilation and scoring.",
        f"The training seeds: {span}.",
        f"The curves: at each 1/{CURVE_POINTS} of the budget and more often early on, on the same "
        f"held-out episodes ({_grouped(episodes)}).",
        "The final figure: the last policy of each run, never the best one seen, on further "
        f"episodes that are the same for all ({_grouped(finals)}).",
        "The scenario's options, the team and the physics engine.",
        *([f"The policy: {'; '.join(same)}."] if same else []),
    ]


def unequal(results: Results) -> list[str]:
    axis, _ = results.entries[0].budget
    other = "The steps taken" if axis == "seconds" else "The CPU time"
    most = {variant: f"{share:.1%}" for variant, share in overshoots(results).items()}
    return [
        *(f"{text}." for text, alike in _settings(results) if not alike),
        *_objectives(results),
        f"{other} and the number of parameters: see the table.",
        f"A run ends with the update that spends its budget, and overshot by at most "
        f"{_grouped(most)}.",
        "Each learner's own options, which are its defaults unless the study sets them. "
        "swarm tune gives each an equal search.",
    ]


def overshoots(results: Results) -> dict[str, float]:
    """By variant, the largest share of the budget by which a run went past it."""
    most: dict[str, float] = defaultdict(float)
    for run in results.finished:
        axis, amount = run.entry.budget
        most[run.entry.variant] = max(most[run.entry.variant], run.curve[-1][axis] / amount - 1)
    return dict(most)


def _objectives(results: Results) -> Iterator[str]:
    """Discounting, where the variants differ in it. It also changes what shaping rewards."""
    gammas = {
        entry.variant: entry.plan.settings.learner.options.get("gamma", 1)
        for entry in results.entries
    }
    if len(set(gammas.values())) == 1:
        return
    yield (
        f"What is optimised: the return with a discount of {_grouped(gammas)}. "
        "The return that is scored has no discount."
    )
    shaped = [s for s, here in results.by_scenario.items() if _is_shaped(here.entries[0].plan)]
    if shaped:
        yield (
            f"The effect of shaping in {' and '.join(shaped)}. It is the change of a potential, "
            "without a discount. A learner that discounts is in effect paid for the potential at "
            "every step, and one that does not is paid only for the last. "
            "scenario.reward=sparse removes the shaping."
        )


def _is_shaped(plan: Plan) -> bool:
    if is_outside(plan.task.name):
        return False
    scenario = plan.task.scenario()
    return isinstance(scenario, ShapedScenario) and scenario.reward == "dense"


def _settings(results: Results) -> Iterator[tuple[str, bool]]:
    """Settings that every learner has, each with whether it was alike within each scenario."""
    values: dict[str, dict[tuple[str, str], Any]] = defaultdict(dict)
    shared = {f"learner.{field.name}" for field in fields(Design)}
    plans = {(entry.scenario, entry.variant): entry.plan for entry in results.entries}
    for pair, plan in plans.items():
        for key, value in merge(plan.settings.table()).items():
            if key in shared or not key.startswith(("learner", "seed")):
                values[key.removeprefix("learner.")][pair] = value
    for key, given in values.items():
        places = [
            {
                variant: _typed(given.get((scenario, variant), "unset"))
                for variant in results.variants
            }
            for scenario in results.scenarios
        ]
        if differing := [place for place in places if len(set(place.values())) > 1]:
            yield f"{key}: {'; '.join(dict.fromkeys(map(_grouped, differing)))}", False
        elif key in ALWAYS_SHOWN:
            yield f"{key} {' or '.join(dict.fromkeys(map(_grouped, places)))}", True


def _grouped(values: Mapping[str, object]) -> str:
    """`3`, or `3 for a and b, 4 for c`."""
    groups = defaultdict(list)
    for name, value in values.items():
        groups[value].append(name)
    if len(groups) == 1:
        return str(*groups)
    return ", ".join(f"{value} for {' and '.join(names)}" for value, names in groups.items())


def _typed(value: object) -> str:
    return str(list(value) if isinstance(value, tuple) else value)
