"""Commands for writing a scenario, a learner or a network of one's own."""

import keyword
import re
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

import typer

from swarm.bridges import is_outside
from swarm.core.errors import UsageError, choose
from swarm.experiments.cli import flags
from swarm.experiments.config.layers import assignments, merge
from swarm.io import shell
from swarm.io.plugins import is_plugin, load_class

app = typer.Typer()

TRIAL_SCENARIO = "spread"  # small, and it takes both kinds of action
# A network is tried with a learner of each family, briefly.
TRIAL_LEARNERS: list[dict[str, Any]] = [
    {"name": "mappo", "worlds": 4, "minibatches": 2},
    {"name": "openai-es", "population": 4, "episodes": 1, "first_horizon": 16},
]


@app.command()
def new(
    kind: Annotated[str, typer.Argument(help="scenario, learner or network.")],
    name: Annotated[str, typer.Argument(help="Such as my_task, which is written to my_task.py.")],
) -> None:
    """Write a short working scenario, learner or network to start from."""
    kind = choose(kind, ("scenario", "learner", "network"), "kind of file")
    path = Path(re.sub(r"\.py$", "", name.strip(), flags=re.IGNORECASE) + ".py").expanduser()
    template = resources.files("swarm.experiments.authoring").joinpath(f"templates/{kind}.py")
    text, placeholder = template.read_text("utf-8"), f"My{kind.title()}"
    class_name = _class_name(path.name.removesuffix(".py"), kind, text.replace(placeholder, ""))
    usage = re.findall(r"^swarm (.*)", text, re.MULTILINE)
    text = text.replace(placeholder, class_name).replace("FILE", shell.quote(path.name))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"cannot create {path}: {error.strerror}") from None
    typer.echo(f"Wrote {path}. Try:")
    for line in usage:
        words = (
            word.replace(f"FILE:{placeholder}", f"{path}:{class_name}") for word in line.split()
        )
        typer.echo(f"  {shell.command(*words)}")


@app.command()
def check(
    scenario: Annotated[
        str, typer.Argument(help="Such as my_task.py:MyTask; or a learner or network alone.")
    ],
    learner: Annotated[
        str | None,
        typer.Argument(help="A learner or a network, such as my_net.py:MyNet, to try on it."),
    ] = None,
    options: flags.Set = None,
    engine: flags.Engine = None,
) -> None:
    """Test a scenario's shapes and seeding, a learner's updates and resuming, or a network."""
    from swarm.backend.threads import one_thread

    if not learner and (_is_learner(scenario) or _is_network(scenario)):
        scenario, learner = TRIAL_SCENARIO, scenario
    changes = merge(assignments(options, "--set"))
    with one_thread():
        of_scenario = {k: v for k, v in changes.items() if not learner or k.startswith("scenario.")}
        _check_scenario(scenario, of_scenario, engine)
        trials: list[dict[str, Any]] = [{"learner": learner}] if learner else []
        if learner and _is_network(learner):
            trials = [{"learner": each | {"network": learner}} for each in TRIAL_LEARNERS]
        for trial in trials:
            _check_learner(merge(trial, changes, {"scenario": scenario, "engine": engine}))
    typer.echo(f"{learner} passed on {scenario}." if learner else f"{scenario} passed.")


def _check_scenario(name: str, options: dict[str, Any], engine: str | None) -> None:
    from swarm.experiments.authoring.checking import check_task
    from swarm.experiments.evaluation.opponents import changed
    from swarm.scenarios.catalog import Task

    task = changed(Task(name), options, engine)
    if doubts := check_task(task):
        raise UsageError("\n".join(doubts))
    for spec in task().teams.values():
        roles = ", ".join(f"{spec.roles.count(role)} x {role}" for role in spec.role_names)
        kinds = (("commands", spec.commands), ("choices", spec.choices))
        actions = " or ".join(f"{max(sizes)} {kind}" for kind, sizes in kinds if all(sizes))
        typer.echo(f"{spec.name}: {roles}; {spec.observation_size} observations; {actions}")


def _check_learner(settings: dict[str, Any]) -> None:
    from swarm.experiments.config.settings import Settings
    from swarm.experiments.training.plan import make_plan
    from swarm.experiments.training.trial import check_learner

    plan = make_plan(Settings.parse(settings))
    plan.settings.table()  # refuses an option that cannot be stored
    network = check_learner(plan).network
    typer.echo(f"policy: {network.size:,} weights; {network.design.actions} actions")


def _is_learner(name: str) -> bool:
    from swarm.learners.catalog import stock_recipe
    from swarm.learners.recipe import Recipe

    if is_plugin(name) and not is_outside(name):
        return issubclass(load_class(name, object), Recipe)
    return stock_recipe(name) is not None


def _is_network(name: str) -> bool:
    from torch import nn

    return (
        is_plugin(name) and not is_outside(name) and issubclass(load_class(name, object), nn.Module)
    )


def _class_name(stem: str, kind: str, template: str) -> str:
    """MyTask for my_task or my-task."""
    name = "".join(word[:1].upper() + word[1:] for word in re.split(r"[-_ ]", stem))
    if not name.isidentifier():
        raise UsageError(f"{stem!r} cannot name a class; use letters, digits and _, a letter first")
    taken = keyword.iskeyword(name) or re.search(rf"\b{name}\b", template)
    return f"{name}{kind.title()}" if taken else name
