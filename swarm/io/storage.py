"""Files that are whole or absent, and hold no pickle."""

import contextlib
import json
import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy
import torch
from torch import Tensor

from swarm.core.errors import UsageError
from swarm.io.formats import FORMAT, check_format, expecting

DRAFT = ".draft"  # ends the name of the hidden folder in which a file is being written
PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0)  # seconds between attempts to replace a file that is in use


class FileInUse(UsageError):
    """Windows refuses to replace a file while another process reads it."""


def write_whole(path: Path, content: bytes) -> None:
    with _replacing(path) as draft:
        draft.write_bytes(content)


def save_tree(path: Path, kind: str, tree: Any) -> None:
    """Store nested dicts and lists of tensors and plain values as one safetensors file."""
    arrays: dict[str, Any] = {}  # views, since a replay may be much of the memory

    def refer(tensor: Tensor) -> dict[str, str]:
        if not isinstance(tensor, Tensor):
            raise UsageError(
                f"a {kind} holds tensors, numbers, text, and lists and dicts of them, "
                f"not a {type(tensor).__name__}; see what the learner saves"
            )
        name = str(len(arrays))
        arrays[name] = tensor.contiguous().numpy(force=True)
        return {"$tensor": name}

    header = json.loads(json.dumps({"format": FORMAT, "kind": kind, "tree": tree}, default=refer))
    header["crc32"] = _checksum(header, arrays.values())
    metadata = {"swarm": json.dumps(header)}  # several entries would be stored in any order
    with _replacing(path) as draft:
        safetensors.numpy.save_file(arrays, draft, metadata)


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
            text = (file.metadata() or {}).get("swarm", "{}")
            _verify(json.loads(text), file)
            header = json.loads(text, object_hook=fill)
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


def _verify(header: dict[str, Any], file: Any) -> None:
    """A file of format 1 has no checksum."""
    arrays = (file.get_tensor(str(index)).numpy() for index in range(len(file.keys())))
    if "crc32" in header and header.pop("crc32") != _checksum(header, arrays):
        raise ValueError("its contents do not match its checksum")


def _checksum(header: dict[str, Any], arrays: Iterable[Any]) -> str:
    checksum = zlib.crc32(json.dumps(header).encode())
    for array in arrays:
        checksum = zlib.crc32(array, checksum)
    return f"{checksum:08x}"


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Yields a draft that replaces a file in one step, so a crash or a full disk leaves the old.

    It lies in a folder of its own: safetensors writes through a private file beside it.
    """
    drafts = path.with_name(f".{path.name}{DRAFT}")
    draft = drafts / path.name
    try:
        drafts.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.chmod(drafts.stat().st_mode & 0o666)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        _replace(draft, path)
    except (OSError, safetensors.SafetensorError) as error:
        raise UsageError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from error
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def _replace(draft: Path, path: Path) -> None:
    """A reader such as the viewer soon lets go."""
    for pause in (0, *PAUSES):
        time.sleep(pause)
        with contextlib.suppress(PermissionError):
            draft.replace(path)
            return
    raise FileInUse(f"cannot replace {path}: it is open in another program, or is protected")
