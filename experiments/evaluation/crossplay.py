"""Every trained team against every trained opponent."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from swarm.backend.threads import one_thread
from swarm.core.errors import UsageError
from swarm.core.options import configure
from swarm.experiments.config.layers import merge
from swarm.experiments.config.settings import General
from swarm.experiments.evaluation.evaluator import usual_episodes
from swarm.experiments.evaluation.opponents import (
    Who,
    changed,
    choose_players,
    default_name,
    find_team,
    stored_task,
)
from swarm.experiments.evaluation.samples import Sample, check_out, labelled_runs, out_folder
from swarm.experiments.reporting.figures import INK, figure
from swarm.experiments.reporting.tables import print_table, write_csv

FILES = ("crossplay.csv", "crossplay.png", "crossplay.pdf")


def crossplay(
    *sources: str | Path,
    team: str | None = None,
    metric: str | None = None,
    episodes: int | str | None = None,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
) -> Path:
    """Print and draw the matrix of `team`'s results in the first run's world; return its folder."""
    general = configure(General, merge({"episodes": episodes, "seed": seed}))
    runs = labelled_runs(sources)
    check_out(out, *FILES)
    label, first = next(iter(runs.items()))
    task = changed(stored_task(first), options or {}, None)
    if len((env := task()).teams) < 2:
        raise UsageError(f"cross-play needs two teams, and {task.name} has one")
    if any(run.settings.scenario != first.settings.scenario for run in runs.values()):
        print(f"The runs' scenario options differ; all play with those of {label}.")
    team = find_team(env, team)
    others = [name for name in env.teams if name != team]
    trained = {label: run.policies() for label, run in runs.items()}

    def cast(name: str) -> dict[str, Who]:
        own: dict[str, Who] = {k: found[name] for k, found in trained.items() if name in found}
        return own | {default_name(env, name): default_name(env, name)}

    rivals = {
        label if len(others) == 1 else f"{name}: {label}": {name: who}
        for name in others
        for label, who in cast(name).items()
    }
    played = general.episodes or 4 * usual_episodes(task, team)
    samples: dict[str, dict[str, Sample]] = {}
    with one_thread():
        for label, who in cast(team).items():
            for rival, opponents in rivals.items():
                try:
                    players = choose_players(
                        first.path, who, options=options, team=team, opponents=opponents
                    )
                except UsageError as error:
                    raise UsageError(f"{label} against {rival}: {error}") from None
                sample = Sample.play(players, played, general.seed)
                samples.setdefault(label, {})[rival] = sample
                metric = sample.headline(metric)
    assert metric
    folder = out_folder(out, "crossplay", task.name)
    _publish(samples, metric, team, " or ".join(others), folder)
    return folder


def _publish(
    samples: dict[str, dict[str, Sample]], metric: str, team: str, against: str, folder: Path
) -> None:
    rows = [
        {"team": label, "opponent": rival} | sample.row(metric)
        for label, row in samples.items()
        for rival, sample in row.items()
    ]
    write_csv(folder / FILES[0], rows)
    labels, rivals = list(samples), list(next(iter(samples.values())))
    means = np.reshape([row[metric] for row in rows], (len(labels), len(rivals)))

    title = f"{metric} of {team} (rows) against {against} (columns)"
    print(f"{title}, in {rows[0]['episodes']} episodes")
    cells = ({r: f"{mean:.2f}" for r, mean in zip(rivals, row, strict=True)} for row in means)
    print_table([{"": label} | row for label, row in zip(labels, cells, strict=True)])
    print(f"\nPlot: {folder / FILES[1]}")

    names = 0.07 * max(map(len, labels + rivals))
    panel = (1.3 + names + 0.65 * len(rivals), 0.8 + names / 2 + 0.5 * len(labels))
    with figure(folder / "crossplay", panel=panel) as ((axes,),):
        limits = {"vmin": 0, "vmax": 1} if metric == "success" else {}
        image = axes.imshow(means, cmap="Blues", aspect="auto", **limits)
        for (row, column), mean in np.ndenumerate(means):
            colour = "white" if image.norm(mean) > 0.55 else INK
            axes.text(column, row, f"{mean:.2f}", ha="center", va="center", color=colour)
        axes.set_xticks(range(len(rivals)), rivals, rotation=30, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(labels)), labels)
        axes.set(xlabel=against, ylabel=team)
        axes.grid(False)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.figure.colorbar(image, label=f"{metric} of {team}").outline.set_visible(False)
