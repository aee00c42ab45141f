"""Commands for writing a scenario or a learner of one's own."""

import keyword
import re
import shlex
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from swarm.core.errors import UsageError, choose
from swarm.experiments.cli import flags

app = typer.Typer()


@app.command()
def new(
    kind: Annotated[str, typer.Argument(help="scenario or learner.")],
    name: Annotated[str, typer.Argument(help="Such as my_task, which is written to my_task.py.")],
) -> None:
    """Write a short working scenario or learner to start from."""
    kind = choose(kind, ("scenario", "learner"), "kind of file")
    path = Path(re.sub(r"\.py$", "", name.strip(), flags=re.IGNORECASE) + ".py").expanduser()
    template = resources.files("swarm.experiments.authoring").joinpath(f"templates/{kind}.py")
    text, placeholder = template.read_text("utf-8"), f"My{kind.title()}"
    class_name = _class_name(path.name.removesuffix(".py"), kind, text.replace(placeholder, ""))
    usage = re.findall(r"^swarm .*", text, re.MULTILINE)
    text = text.replace(placeholder, class_name).replace("FILE", shlex.quote(path.name))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"cannot create {path}: {error.strerror}") from None
    typer.echo(f"Wrote {path}. Try:")
    for line in usage:
        typer.echo("  " + line.replace(f"FILE:{placeholder}", shlex.quote(f"{path}:{class_name}")))


@app.command()
def check(
    scenario: Annotated[str, typer.Argument(help="Such as my_task.py:MyTask.")],
    options: flags.Set = None,
    engine: flags.Engine = None,
) -> None:
    """Test a scenario's shapes, finiteness, seeding and batch independence, and show its teams."""
    from swarm.backend.threads import one_thread
    from swarm.experiments.authoring.checking import check_task
    from swarm.experiments.config.layers import assignments
    from swarm.experiments.evaluation.opponents import changed
    from swarm.scenarios.catalog import Task

    with one_thread():
        task = changed(Task(scenario), assignments(options, "--set"), engine)
        check_task(task)
    for spec in task().teams.values():
        roles = ", ".join(f"{spec.roles.count(role)} x {role}" for role in spec.role_names)
        kinds = (("commands", spec.commands), ("choices", spec.choices))
        actions = " or ".join(f"{max(sizes)} {kind}" for kind, sizes in kinds if all(sizes))
        typer.echo(f"{spec.name}: {roles}; {spec.observation_size} observations; {actions}")
    typer.echo(f"{scenario} passed.")


def _class_name(stem: str, kind: str, template: str) -> str:
    """MyTask for my_task or my-task."""
    name = "".join(word[:1].upper() + word[1:] for word in re.split(r"[-_ ]", stem))
    if not name.isidentifier():
        raise UsageError(f"{stem!r} cannot name a class; use letters, digits and _, a letter first")
    taken = keyword.iskeyword(name) or re.search(rf"\b{name}\b", template)
    return f"{name}{kind.title()}" if taken else name
