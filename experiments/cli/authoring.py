"""Commands for writing a scenario or a learner of one's own."""

import typer

app = typer.Typer()
