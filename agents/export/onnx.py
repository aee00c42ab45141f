"""A trained policy as an ONNX model, which runs without Swarm or torch."""

import contextlib
import json
import logging
import warnings
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from swarm.agents.arrays import fits_any_size
from swarm.agents.files import load_policy
from swarm.agents.networks.base import Network
from swarm.agents.networks.machine import MachineNetwork
from swarm.agents.policy import NeuralPolicy, act_on_tensors
from swarm.backend.threads import one_thread
from swarm.core.errors import UsageError
from swarm.io.extras import require
from swarm.io.storage import write_whole

OPSET = 18


def export(run: str | Path, out: str | Path | None = None, team: str | None = None) -> Path:
    """Write the policy of a run, or of a policy file, with its normaliser and its memory."""
    require("export")
    source, policy = Path(run).expanduser(), load_policy(run, team)
    if isinstance(policy.network, MachineNetwork):
        raise UsageError("ONNX cannot hold a state machine; use --format c or --format fsm")
    name = "policy.onnx" if team is None else f"{Path(policy.network.spec.name).name}.onnx"
    path = Path(out).expanduser() if out else source if source.is_dir() else source.parent
    path = path / name if path.is_dir() else path
    if path.suffix.lower() != ".onnx":
        raise UsageError(f"--out takes a folder or a name that ends in .onnx, not {path}")

    network, inputs = policy.network, _examples(policy.network)
    with one_thread(), _quiet():
        module = _Module(policy, list(inputs)).eval()
        module(*inputs.values())  # fills the policy's caches with real tensors, not the tracer's
        program = torch.onnx.export(
            module,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=["action", "next_memory"][: 1 + ("memory" in inputs)],
            dynamic_shapes=(tuple(_free_axes(network, name) for name in inputs),),
            opset_version=OPSET,
            verbose=False,
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with this machine's paths
    about = {"team": asdict(network.spec), "design": asdict(network.design)}
    model.metadata_props.add(key="swarm", value=json.dumps(about))
    write_whole(path, model.SerializeToString())
    return path


def signature(path: Path) -> list[dict[str, str]]:
    """A row for each input and output of a model."""
    import onnx

    graph = onnx.load(path, "protobuf").graph
    return [
        {
            "": side,
            "name": value.name,
            "type": onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type).name,
            "shape": ", ".join(
                axis.dim_param or str(axis.dim_value) for axis in value.type.tensor_type.shape.dim
            ),
        }
        for side, values in (("input", graph.input), ("output", graph.output))
        for value in values
    ]


class _Module(torch.nn.Module):
    def __init__(self, policy: NeuralPolicy, names: list[str]) -> None:
        super().__init__()
        self.policy, self.names = policy, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        action, memory = act_on_tensors(self.policy, **dict(zip(self.names, inputs, strict=True)))
        return (action,) if memory is None else (action, memory)


def _examples(network: Network) -> dict[str, Tensor]:
    """Of the inputs that this network reads. No free axis is 1 long, or it would be fixed."""
    design, spec = network.design, network.spec
    rows = (2, max(spec.agents, 3) if fits_any_size(network) else spec.agents)
    inputs = {"observation": torch.zeros(*rows, spec.observation_size)}
    if network.memory_size:
        controllers = rows[1] // network.group_size
        inputs["memory"] = torch.zeros(rows[0], controllers, network.memory_size)
    if network.hides_dead:
        inputs["alive"] = torch.ones(rows, dtype=torch.bool)
    if design.actions == "discrete":
        inputs["legal"] = torch.ones(*rows, network.outputs, dtype=torch.bool)
    if design.uses_radio:
        inputs["neighbours"] = torch.zeros(*rows, 5, dtype=torch.int64)
    return inputs


def _free_axes(network: Network, name: str) -> dict[int, Any]:
    axes = {0: "world"} | ({1: "agent"} if fits_any_size(network) else {})
    return axes | ({2: "link"} if name == "neighbours" else {})


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter talks of torch's own affairs."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
