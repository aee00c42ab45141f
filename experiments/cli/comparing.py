"""The commands that set learners side by side."""

from typing import Annotated

import typer

from swarm import experiments
from swarm.experiments.cli import flags
from swarm.experiments.config.layers import assignments

app = typer.Typer()


@app.command()
def compare(
    scenarios: Annotated[str | None, typer.Argument(metavar="SCENARIO[,...]")] = None,
    learners: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="Learners, a study's variants, or config files."),
    ] = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="N", help="Runs of each learner; 5 unless given.")
    ] = None,
    steps: flags.Steps = None,
    seconds: flags.Seconds = None,
    seed: Annotated[int | None, typer.Option(metavar="K", help="The first seed.")] = None,
    out: flags.Out = None,
    options: flags.Set = None,
    config: Annotated[
        str | None, typer.Option(metavar="STUDY.toml", help="A study, which flags override.")
    ] = None,
    control: flags.Control = None,
    sharing: flags.Sharing = None,
    actions: flags.Actions = None,
    team: flags.Team = None,
    opponent: flags.Opponent = None,
    init: flags.Init = None,
    engine: flags.Engine = None,
    device: flags.Device = None,
    workers: flags.Workers = None,
    cluster: flags.Cluster = None,
    tensorboard: flags.TensorBoard = False,
    trust: flags.Trust = None,
    accept_edits: flags.AcceptEdits = False,
) -> None:
    """Compare learners over several seeds on one budget, and write a report.

    Repeat the command to go on after an interruption, or to add learners or seeds.
    """
    experiments.compare(
        scenarios,
        learners,
        seeds=seeds,
        steps=steps,
        seconds=seconds,
        seed=seed,
        out=out,
        options=assignments(options, "--set"),
        config=config,
        control=control,
        sharing=sharing,
        actions=actions,
        team=team,
        opponents=assignments(opponent, "--opponent"),
        init=init,
        engine=engine,
        device=device,
        workers=workers,
        cluster=cluster,
        tensorboard=tensorboard,
        accept_edits=accept_edits,
    )


@app.command()
def demo(seconds: flags.Seconds = None, workers: flags.Workers = None) -> None:
    """Train a MADRL and an ES team in about a minute, compare them and show them."""
    from swarm.experiments.demo import demo

    demo(seconds, workers)
