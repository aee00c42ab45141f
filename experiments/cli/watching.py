"""The command that shows teams at play."""

import typer

app = typer.Typer()
