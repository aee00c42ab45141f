"""The `swarm` command. Its modules import torch only inside commands, so that help is quick."""

import logging
import os
import sys
from collections.abc import Sequence

import typer

from swarm.experiments.cli import (
    advising,
    authoring,
    comparing,
    listing,
    probing,
    training,
    watching,
)
from swarm.experiments.scope import command_scope
from swarm.io.failures import explain

app = typer.Typer(
    help="Train, watch and compare robot teams: multi-agent deep RL beside evolution strategies.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for group in (listing, advising, training, watching, comparing, probing, authoring):
    app.add_typer(group.app)


@command_scope()
def main(arguments: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("swarm").setLevel(logging.INFO)
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        return app(list(arguments) or ["--help"], "swarm", standalone_mode=False) or 0
    except typer.TyperException as error:
        typer.echo(f"error: {error.format_message()}", err=True)
    except Exception as error:
        if os.getenv("SWARM_TRACEBACK") == "1" or not (explanation := explain(error)):
            raise
        typer.echo(f"error: {explanation}", err=True)
    return 2
