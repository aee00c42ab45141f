"""`swarm export`: a policy as ONNX, as C, or as a line for AutoMoDe."""

from pathlib import Path

from swarm.agents.export import c
from swarm.agents.export.datasheet import Robots
from swarm.agents.files import load_policy
from swarm.agents.networks.machine import MachineNetwork, is_machine_file
from swarm.agents.policy import NeuralPolicy
from swarm.bridges import is_outside
from swarm.core.errors import UsageError, choose
from swarm.epuck import automode
from swarm.epuck.robot import DT, epuck_body
from swarm.experiments.evaluation.opponents import stored_task
from swarm.experiments.runs.folder import Run, is_run
from swarm.io.storage import write_whole
from swarm.rules.scenario import Rules

FORMATS = ("onnx", "c", "fsm")


def format_of(asked: str | None, out: str | None) -> str:
    """By default, that of the name of `out`, or else ONNX."""
    suffix = Path(out or "").suffix.lower().removeprefix(".")
    return choose(asked, FORMATS, "format") if asked else suffix if suffix in FORMATS else "onnx"


def export_as_text(source: str, kind: str, out: str | None, team: str | None) -> list[Path]:
    """Write the policy of a run or a file as "c" or "fsm". Returns the files."""
    origin, policy = Path(source).expanduser(), load_policy(source, team)
    path = Path(out).expanduser() if out else origin if origin.is_dir() else origin.parent
    if path.is_dir():
        name = "policy" if team is None else Path(policy.network.spec.name).name
        path /= f"{name}.{kind}"
    if path.suffix.lower() != f".{kind}":
        raise UsageError(f"--out takes a folder or a name that ends in .{kind}, not {path}")
    if kind == "c":
        return [*c.export(policy, path, _robots(origin, policy))]
    if not isinstance(policy.network, MachineNetwork):
        raise UsageError("--format fsm is for state machines, and this policy is a network")
    if is_machine_file(source):  # writing could replace the file that it came from
        raise UsageError(f"{source} is in AutoMoDe's format already")
    write_whole(path, f"{automode.as_text(policy.weights.tolist())}\n".encode())
    return [path]


def _robots(origin: Path, policy: NeuralPolicy) -> Robots | None:
    """From the run's scenario. A policy file that still lies in its run has one too."""
    folder = origin if origin.is_dir() else origin.parent.parent
    if is_run(folder) and (origin.is_dir() or origin.parent.name == "policies"):
        task = stored_task(Run.open(folder))
        if is_outside(task.name):
            return None
        scenario = task.scenario()
        stage, repeat = scenario.stage(), getattr(scenario, "action_repeat", 1)
        bodies = stage.bodies[stage.span(policy.network.spec.name)]
        robots = Robots(bodies, stage.dt * repeat, isinstance(scenario, Rules))
        # A behaviour runs in every control step, and only its choice is held.
        if repeat > 1 and robots.choose_behaviours and policy.network.design.actions == "discrete":
            raise UsageError("C export cannot write a choice of behaviours under action_repeat")
        return robots
    return Robots((epuck_body(),), DT) if isinstance(policy.network, MachineNetwork) else None
