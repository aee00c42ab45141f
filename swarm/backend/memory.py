"""Refusing what cannot fit in memory, before any is taken."""

import psutil
import torch

from swarm.core.errors import UsageError


def check_memory(size: float, what: str, remedy: str, device: torch.device | None = None) -> None:
    """`size` is in bytes, on torch's default device unless another is given."""
    on_gpu = (device or torch.get_default_device()).type == "cuda"
    free = torch.cuda.mem_get_info()[0] if on_gpu else psutil.virtual_memory().available
    if size > free:
        raise UsageError(
            f"{what} needs {size / 1e9:,.1f} GB{' on the GPU' * on_gpu}, "
            f"and {free / 1e9:.1f} GB are free: lower {remedy}"
        )
