"""Files that are whole or absent, and hold no pickle."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy
import torch
from torch import Tensor

from swarm.core.errors import UsageError
from swarm.io.formats import FORMAT, check_format, expecting


def write_whole(path: Path, content: bytes) -> None:
    with _replacing(path) as draft:
        draft.write_bytes(content)


def save_tree(path: Path, kind: str, tree: Any) -> None:
    """Store nested dicts and lists of tensors and plain values as one safetensors file."""
    arrays: dict[str, Any] = {}  # views, since a replay may be much of the memory

    def refer(tensor: Tensor) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = tensor.contiguous().numpy(force=True)
        return {"$tensor": name}

    header = json.dumps({"format": FORMAT, "kind": kind, "tree": tree}, default=refer)
    with _replacing(path) as draft:
        safetensors.numpy.save_file(arrays, draft, {"swarm": header})


def load_tree(path: Path, kind: str, migrate: Callable[[Any, int], Any] | None = None) -> Any:
    """What `save_tree` stored, with lists for tuples, on torch's default device.

    `migrate(tree, format)` brings a tree of an earlier format up to date.
    """
    device = torch.get_default_device()

    def fill(node: dict[str, Any]) -> Any:
        # A copy is aligned as a fresh tensor is, and so gives the same last bits.
        return file.get_tensor(node["$tensor"]).to(device, copy=True) if "$tensor" in node else node

    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("swarm", "{}"), object_hook=fill)
    except FileNotFoundError:
        raise UsageError(f"there is no file {path}") from None
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise UsageError(f"{path} is damaged, or is not a Swarm {kind} ({error})") from error
    check_format(header.get("format"), path)
    if header["kind"] != kind:
        raise UsageError(f"{path} is a {header['kind']}, not a {kind}")
    if migrate and header["format"] < FORMAT:
        with expecting(path, f"a Swarm {kind}"):
            return migrate(header["tree"], header["format"])
    return header["tree"]


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Yields a draft that replaces a file in one step, so a crash or a full disk leaves the old.

    It lies in a folder of its own: safetensors writes through a private file beside it.
    """
    drafts = path.with_name(f".{path.name}.draft")
    draft = drafts / path.name
    try:
        drafts.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.chmod(drafts.stat().st_mode & 0o666)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise UsageError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from error
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
