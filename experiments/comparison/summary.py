"""A comparison in a table and in plain words."""

from collections.abc import Iterable

import numpy as np

from swarm.experiments.comparison import fairness
from swarm.experiments.comparison.results import Duel, Results
from swarm.experiments.reporting import statistics
from swarm.viz.charts import short

FAMILIES = {"madrl": "MADRL", "es": "ES", "hybrid": "hybrid"}


def table(results: Results) -> list[dict[str, str]]:
    """A row for each variant of one scenario, the best first."""
    (scenario,) = results.scenarios
    rows, planned = [], len(results.entries) // len(results.variants)
    metric = results.metric(scenario)
    heading = f"{metric} [95% interval]" if planned > 1 else metric
    for variant in dict.fromkeys([*results.ranking, *results.variants]):
        runs = results.runs(scenario, variant)
        failed = f" ({planned - len(runs)} failed)" if len(runs) < planned else ""
        row = {"learner": variant, "family": FAMILIES[results.family(variant)]}
        row["runs"] = f"{len(runs)}{failed}"
        if runs:
            row[heading] = f"{results.ranking[variant]:.{_digits(results)}f}"
            for name in ("success", "return"):
                if name != metric and all(name in run.final for run in runs):
                    values = np.array([run.final[name] for run in runs])
                    row[name] = f"{statistics.interquartile_mean([values]).value:.2f}"
            row["steps"] = short(np.mean([run.curve[-1]["steps"] for run in runs]))
            row["seconds"] = f"{np.mean([run.curve[-1]['seconds'] for run in runs]):.1f}"
            row["params"] = f"{runs[0].parameters:,}"
            row["memory"] = f"{max(run.peak_memory for run in runs) / 1e6:,.0f} MB"
        rows.append(row)
    return rows


def duel_table(results: Results) -> list[dict[str, str]]:
    return [{"ahead": d.better, "behind": d.worse} | _odds(d) for d in shown_duels(results)]


def shown_duels(results: Results) -> list[Duel]:
    """Each pair; beyond five variants, only the pairs of the leader."""
    few, leader = len(results.ranking) <= 5, next(iter(results.ranking), None)
    return [duel for duel in results.duels if few or leader in (duel.better, duel.worse)]


def family_table(results: Results) -> list[dict[str, str]]:
    """A row for each scenario in which both families have a result."""
    rows = []
    for scenario in results.scenarios:
        if duel := champions(here := results.only(scenario)):
            best = {here.family(v): _listed(here, [v]) for v in (duel.better, duel.worse)}
            row = {"scenario": scenario, "best MADRL": best["madrl"], "best ES": best["es"]}
            ahead = (
                FAMILIES[here.family(duel.better)] if duel.improvement.value > 0.5 else "neither"
            )
            rows.append(row | {"ahead": ahead} | _odds(duel))
    return rows


def verdict(results: Results) -> str:
    """What the leader has been shown to beat, and what it has not."""
    if not results.ranking:
        return "There is no result: no learner finished a run in every scenario."
    (leader, *others), metric = results.ranking, results.overall_metric
    if not others:
        return f"{leader} reached a {metric} of {_value(results, leader)}, with none to compare."
    duels = {other: results.duel((leader, other)) for other in others}
    beaten = [other for other, duel in duels.items() if duel.clear and duel.better == leader]
    level, value = [other for other in others if other not in beaten], _value(results, leader)
    if not level:
        return f"{leader} ({metric} {value}) is better than {_listed(results, beaten)}."
    text = f"There is no clear difference in {metric} between {leader} ({value}) "
    text += f"and {_listed(results, level, 'or')}."
    return text + (f" {leader} is better than {_listed(results, beaten)}." if beaten else "")


def champions(results: Results) -> Duel | None:
    """The best MADRL variant against the best ES, if both families took part."""
    best = {results.family(variant): variant for variant in reversed(results.ranking)}
    return results.duel((best["madrl"], best["es"])) if {"madrl", "es"} <= set(best) else None


def family_verdict(results: Results) -> str | None:
    if not (duel := champions(results)):
        return None
    ahead, behind = (FAMILIES[results.family(variant)] for variant in (duel.better, duel.worse))
    claim = f"MADRL or ES: {f'{ahead} wins' if duel.clear else 'no clear difference'}."
    if len(results.finished) <= len(results.variants):
        return claim
    return (
        f"{claim} The best {ahead} learner, {duel.better}, ended above the best {behind} learner, "
        f"{duel.worse}, in {duel.improvement.value:.0%} of the pairs of runs "
        f"(p = {duel.p_value:.2g})."
    )


def warnings(results: Results) -> list[str]:
    found = []
    seeds = min((len(runs) for strata in results.strata.values() for runs in strata), default=0)
    needed = statistics.seeds_needed(len(results.duels), len(results.scenarios))
    if 0 < seeds < max(needed, statistics.ENOUGH_SEEDS):
        effects = ["there is no interval" if seeds == 1 else "the intervals are too narrow"]
        effects = effects * (seeds < statistics.ENOUGH_SEEDS)
        effects += ["even a large difference may not be shown"] * (seeds < needed)
        found.append(
            f"Too few seeds: with {seeds}, {' and '.join(effects)}. "
            f"Use --seeds {max(needed, statistics.ENOUGH_SEEDS)} or more."
        )
    if results.failures and results.finished:
        found.append("Failed runs are left out, which may flatter the learners that had them.")
    for variant, share in fairness.overshoots(results).items():
        if share > fairness.NOTABLE_OVERSHOOT:
            found.append(
                f"{variant} overshot the budget by up to {share:,.0%} with its last update."
            )
    return found


def _odds(duel: Duel) -> dict[str, str]:
    return {
        "probability": f"{duel.improvement:.2f}",
        "p": f"{duel.p_value:.2g}",
        "difference": "clear" if duel.clear else "not clear",
    }


def _digits(results: Results) -> int:
    return 2 if results.overall_metric == "return" else 3


def _value(results: Results, variant: str) -> str:
    return f"{results.ranking[variant].value:.{_digits(results)}f}"


def _listed(results: Results, variants: Iterable[str], last: str = "and") -> str:
    *most, final = (f"{variant} ({_value(results, variant)})" for variant in variants)
    return f"{', '.join(most)} {last} {final}" if most else final
