"""What is written about a finished comparison: figures, data, and one page that holds it all."""

import base64
import importlib.metadata
from pathlib import Path
from typing import Any

import jinja2

from swarm.experiments.comparison import fairness, films, plots, summary, verdict
from swarm.experiments.comparison.data import write_data
from swarm.experiments.comparison.folder import RECORD
from swarm.experiments.comparison.latex import latex_table
from swarm.experiments.comparison.results import Results
from swarm.experiments.comparison.study import Study
from swarm.experiments.reporting.figures import FILE_KINDS
from swarm.io.storage import write_whole

REPORT = "report.html"


def write_report(results: Results, study: Study, folder: Path, command: str) -> None:
    write_data(results, study, folder)
    write_whole(folder / "table.tex", latex_table(results).encode())
    figures = _draw(results, study, folder / "figures")
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = pages.get_template(REPORT).render(
        results=results,
        budget=fairness.budget(results),
        verdict=verdict.verdict(results),
        warnings=list(verdict.warnings(results)),
        tables={name: summary.table(here) for name, here in results.by_scenario.items()},
        duels=summary.duel_table(results),
        families=summary.family_table(results),
        equal=fairness.equal(results),
        unequal=fairness.unequal(results),
        figures=figures,
        films=_films(results),
        command=command,
        study=(folder / RECORD).read_text("utf-8"),
        versions={name: importlib.metadata.version(name) for name in ("swarm-workbench", "torch")},
    )
    write_whole(folder / REPORT, page.encode(errors="replace"))


def _draw(results: Results, study: Study, folder: Path) -> dict[str, str]:
    """By name, the figures that there are results for. Others, from an earlier study, go."""
    drawn = {}
    for name, draw, subject in (
        ("curves", plots.draw_curves, results.finished),
        ("final", plots.draw_final, results.ranking),
        ("improvement", plots.draw_improvement, results.ranking[1:]),
        ("sweep", plots.draw_sweep, study.sweep and results.finished),
    ):
        for kind in FILE_KINDS:
            (folder / f"{name}.{kind}").unlink(missing_ok=True)
        if subject:
            draw(results, study, folder / name)
            drawn[name] = _inline(folder / f"{name}.png")
    return drawn


def _films(results: Results) -> list[dict[str, Any]]:
    files = ((run, run.entry.run.path / films.FILM) for run in films.shown_runs(results))
    return [{"entry": run.entry, "source": _inline(file)} for run, file in files if file.exists()]


def _inline(picture: Path) -> str:
    return (
        f"data:image/{picture.suffix[1:]};base64,{base64.b64encode(picture.read_bytes()).decode()}"
    )
