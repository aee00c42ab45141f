"""The normaliser's two passes over observations, each in one kernel."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from swarm.agents.normaliser import CLIP
from swarm.backend.kernel import Array, device, f32, launch

CHUNK = 256  # rows whose moments one index of the kernel sums


def moments(values: Tensor, counted: Tensor) -> Tensor:
    rows = values.contiguous().view(-1, values.shape[-1])
    sums = rows.new_zeros(math.ceil(len(rows) / CHUNK), 3, rows.shape[1], dtype=torch.float64)
    launch(_sum_moments, len(sums), rows, counted.contiguous().view(-1), sums)
    return sums.sum(0)


def standardise(x: Tensor, mean: Tensor, inv_std: Tensor) -> Any:
    if x.requires_grad or not x.numel():
        return NotImplemented
    rows = x.contiguous().view(-1, *mean.shape)
    out = torch.empty_like(rows)
    launch(_standardise, rows.shape[0], rows, mean, inv_std, out)
    return out.view(x.shape)


@device
def _standardise(row: int, x: Array, mean: Array, inv_std: Array, out: Array) -> None:
    for i in range(x.shape[1]):
        value = (x[row, i] - mean[i]) * inv_std[i]
        out[row, i] = f32(CLIP) if value > CLIP else f32(-CLIP) if value < -CLIP else value


@device
def _sum_moments(chunk: int, rows: Array, counted: Array, sums: Array) -> None:
    for row in range(chunk * CHUNK, min(chunk * CHUNK + CHUNK, len(rows))):
        sound = counted[row]
        for i in range(rows.shape[1]):
            sound &= math.isfinite(rows[row, i])
        for i in range(rows.shape[1] if sound else 0):
            value = np.float64(rows[row, i])
            sums[chunk, 0, i] += 1
            sums[chunk, 1, i] += value
            sums[chunk, 2, i] += value * value
