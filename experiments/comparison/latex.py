"""The final figures of a comparison as a LaTeX table."""

from collections.abc import Iterable

from swarm.experiments.comparison import diagnosis, fairness
from swarm.experiments.comparison.results import Results
from swarm.experiments.comparison.verdict import number_format

_ESCAPES = str.maketrans(
    {special: f"\\{special}" for special in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # At the start of a row, the line break before it would take these as its own argument.
    | {"[": "{[}", "*": "{*}"}
)


def latex_table(results: Results) -> str:
    """A row for each learner, and a column for each scenario."""
    places = results.by_scenario
    labels = dict.fromkeys([*results.estimates, *results.labels])
    lines = [
        r"% It needs \usepackage{booktabs}.",
        f"% Interquartile means with 95% intervals, after {fairness.budget(results)}.",
        *(["% Lower is better."] if results.criteria.lower_is_better else []),
        "% A dagger marks a learner that had not converged.",
        rf"\begin{{tabular}}{{l{'c' * len(places)}}}",
        r"\toprule",
        _row(["Learner", *(_escaped(f"{name} ({results.metric(name)})") for name in places)]),
        r"\midrule",
        *(_row([_escaped(x), *(_cell(here, x) for here in places.values())]) for x in labels),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _cell(results: Results, label: str) -> str:
    if label not in results.estimates:
        return "failed"
    figure = f"{results.estimates[label]:{number_format(results)}}".replace(" [", r"\;[")
    dagger = r"^\dagger" if diagnosis.why_unconverged(results, label) else ""
    return f"${figure}{dagger}$"


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escaped(text: str) -> str:
    return text.translate(_ESCAPES)
