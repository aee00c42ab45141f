"""Policy files."""

import tomllib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from swarm.agents.networks.design import Design
from swarm.agents.networks.heads import Head
from swarm.agents.networks.table import Table
from swarm.agents.networks.team import TeamNetwork
from swarm.agents.normaliser import Normaliser
from swarm.agents.policy import NeuralPolicy
from swarm.core.env import TeamSpec
from swarm.core.errors import UsageError, choose
from swarm.core.options import configure
from swarm.io.formats import expecting
from swarm.io.storage import load_tree, save_tree


def load_policy(path: str | Path, team: str | None = None) -> NeuralPolicy:
    """The policy in a file, or in a run folder: that of `team`, or else of the team it trained."""
    path = Path(path).expanduser()
    file = _in_run(path, team) if path.is_dir() else path
    stored = load_tree(file, "policy", _migrated)
    with expecting(file, "a Swarm policy"):
        spec = {k: tuple(v) if isinstance(v, list) else v for k, v in stored["spec"].items()}
        basis = TeamSpec(**spec), configure(Design, stored["design"])  # type: ignore[arg-type]
        head = Head(**stored.get("head", {}))
        network = TeamNetwork(*basis, head=head, last_action=stored.get("last_action", False))
        if "cell" in stored:
            network = Table(*basis, cell=stored["cell"])
        return assemble(network, stored)


def numbers_of(policy: NeuralPolicy) -> dict[str, Any]:
    """All of a policy but its network."""
    normaliser = policy.normaliser
    return {"weights": policy.weights, "moments": normaliser.moments, "scales": normaliser.scales}


def assemble(network: TeamNetwork, stored: Mapping[str, Any]) -> NeuralPolicy:
    """A policy from what `numbers_of` gave, which must be of this network."""
    weights, moments = stored["weights"], stored["moments"]
    if weights.shape != (network.size,):
        raise ValueError(f"{weights.numel():,} weights for a network of {network.size:,}")
    if moments.shape != (3, network.spec.observation_size):
        raise ValueError(f"moments of other than {network.spec.observation_size} observations")
    if not (weights.isfinite().all() and moments.isfinite().all()):
        raise ValueError("its weights or moments hold NaN or infinity")
    return NeuralPolicy(network, weights, Normaliser(moments, tuple(stored.get("scales", ()))))


def save_policy(policy: NeuralPolicy, folder: Path) -> None:
    """Write `TEAM.safetensors` in `folder`."""
    spec = policy.network.spec
    stored: dict[str, object] = {
        "spec": asdict(spec),
        "design": asdict(policy.network.design),
        "head": asdict(policy.network.head),
        "last_action": policy.network.last_action,
        **numbers_of(policy),
    }
    if isinstance(policy.network, Table):
        stored["cell"] = policy.network.cell
    save_tree(folder / f"{quote(spec.name, safe='')}.safetensors", "policy", stored)


def policy_files(folder: Path) -> dict[str, Path]:
    """By team, what `save_policy` wrote in `folder`."""
    files = sorted(folder.glob("*.safetensors"))
    # macOS puts a ._NAME beside each file that it copies to a stick or into an archive.
    return {unquote(file.stem): file for file in files if not file.name.startswith("._")}


def _migrated(stored: dict[str, Any], stored_format: int) -> dict[str, Any]:
    if stored_format < 2 and "head" in stored:
        stored["head"]["v_max"] = stored["head"].pop("span")
    return stored


def _in_run(run: Path, team: str | None) -> Path:
    files = policy_files(run / "policies")
    if not files:
        raise UsageError(
            f"{run} holds no policy: it is not a run folder, or the run stopped before its first"
        )
    if team is None and len(files) > 1:
        with expecting(run / "config.toml", "a run's config"):
            team = tomllib.loads((run / "config.toml").read_text("utf-8-sig"))["team"]
    return files[choose(team or next(iter(files)), files, f"trained team in {run}")]
