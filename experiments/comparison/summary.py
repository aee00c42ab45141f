"""A comparison's tables, as they are shown."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from swarm.experiments.comparison import diagnosis
from swarm.experiments.comparison.duels import Duel
from swarm.experiments.comparison.results import Finished, Results
from swarm.experiments.comparison.verdict import FAMILIES, champions, number_format, with_values
from swarm.viz.charts import short


def table(results: Results) -> list[dict[str, str]]:
    """A row for each variant and each fixed policy of one scenario, the best first."""
    (scenario,) = results.scenarios
    rows, planned = [], len(results.entries) // len(results.variants)
    metric = results.metric(scenario)
    heading = f"{metric} [95% interval]" if planned > 1 or results.fixed else metric
    for label in dict.fromkeys([*results.estimates, *results.variants]):
        runs, scored = results.runs(scenario, label), results.scored(scenario, label)
        failed = f" ({planned - len(runs)} failed)" if len(runs) < planned else ""
        row = {"learner": label, "family": FAMILIES[results.family(label)]}
        row["runs"] = f"{len(runs)}{failed}" if label in results.variants else "fixed"
        if scored:
            row[heading] = f"{results.estimates[label]:{number_format(results)}}"
            for name in ("success", "return"):
                if name != metric and all(name in one.final for one in scored):
                    row[name] = f"{stats.trim_mean([x.final[name] for x in scored], 0.25):.2f}"
        if runs:
            row["converged"] = "no" if diagnosis.why_unconverged(results, label) else "yes"
            row |= _costs(runs)
        rows.append(row)
    return rows


def duel_table(results: Results) -> list[dict[str, str]]:
    duels = shown_duels(results)
    return [{"ahead": d.ahead, "behind": d.behind} | _evidence(results, d) for d in duels]


def shown_duels(results: Results) -> list[Duel]:
    """Each pair; beyond five rows, only the pairs of the best learner."""
    few, leader = len(results.estimates) <= 5, next(iter(results.ranking), None)
    return [duel for duel in results.duels if few or leader in (duel.ahead, duel.behind)]


def family_table(results: Results) -> list[dict[str, str]]:
    """A row for each scenario in which both families have a result."""
    rows = []
    for scenario, here in results.by_scenario.items():
        if duel := champions(here):
            best = {here.family(v): with_values(here, [v]) for v in (duel.ahead, duel.behind)}
            row = {"scenario": scenario, "best MADRL": best["madrl"], "best ES": best["es"]}
            ahead = FAMILIES[here.family(duel.ahead)] if duel.lead.value else "neither"
            rows.append(row | {"ahead": ahead} | _evidence(here, duel))
    return rows


def _costs(runs: Sequence[Finished]) -> dict[str, str]:
    return {
        "steps": short(np.mean([run.curve[-1]["steps"] for run in runs])),
        "seconds": f"{np.mean([run.curve[-1]['seconds'] for run in runs]):.1f}",
        "params": f"{runs[0].parameters:,}",
        "memory": f"{max(run.peak_memory for run in runs) / 1e6:,.0f} MB",
    }


def _evidence(results: Results, duel: Duel) -> dict[str, str]:
    return {
        "lead": f"{duel.lead:{number_format(results)}}",
        "probability": f"{duel.improvement:.2f}" if duel.improvement else "",
        "p": f"{duel.p_value:.2g}" if duel.p_value else "",
        "verdict": duel.outcome,
    }
