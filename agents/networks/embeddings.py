"""From one set or image of an observation to a vector of fixed length.

Each takes `weights [..., size]` and its flat slice `x [..., rows, numbers]`, with the same leading
axes, and gives `[..., rows, width]`.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import conv2d

from swarm.agents.networks.layers import Layers, affine
from swarm.backend.accelerate import accelerated_by
from swarm.core.layout import Shape, masked, masked_mean

CHANNELS = 16  # of each convolution
KERNEL, STRIDE = 3, 2
SMALLEST_SIDE = 4  # convolutions go on until no side of the image is longer


@dataclass(frozen=True)
class MeanEmbedding:
    """Hüttenrauch, Šošić and Neumann (2019): the mean over the members x_j of relu(W x_j + b).

    An empty set gives 0.
    """

    shape: Shape  # (slots, 1 + features)
    width: int

    @cached_property
    def layers(self) -> Layers:
        return Layers(((self.shape[1] - 1, self.width),))

    @property
    def units(self) -> int:
        return self.width  # its kernel keeps nothing for each member

    @accelerated_by("swarm.agents.kernels.embedding.mean_embedding")
    def __call__(self, weights: Tensor, x: Tensor) -> Tensor:
        (layer,) = self.layers.unpack(weights)
        return masked_mean(*_embed_members(x, self.shape, *layer))


@dataclass(frozen=True)
class AttentionEmbedding:
    """Scaled dot-product attention (Vaswani et al., 2017) with one head, over a set's members:

        e_j = relu(W x_j + b),   q = W_q [context, the mean of e_j] + b_q
        output = sum_j softmax_j(q . e_j / sqrt(width)) e_j

    Here `x` has the set and then the context, which is the agent's own vectors. Keys need no
    matrix of their own, since W_q can take it in.
    """

    shape: Shape
    width: int
    context_size: int

    @cached_property
    def layers(self) -> Layers:
        query = (self.context_size + self.width, self.width)
        return Layers(((self.shape[1] - 1, self.width), query))

    @property
    def units(self) -> int:
        return 2 * self.shape[0] * self.width

    def __call__(self, weights: Tensor, x: Tensor) -> Tensor:
        member_layer, query_layer = self.layers.unpack(weights)
        slots, context = x.split_with_sizes([math.prod(self.shape), self.context_size], -1)
        e, mask = _embed_members(slots, self.shape, *member_layer)
        query = affine(torch.cat([context, masked_mean(e, mask)], -1), *query_layer)
        scores = (e * query[..., None, :]).sum(-1) / math.sqrt(self.width)
        # Not minus infinity, whose softmax is NaN for an empty set.
        attention = scores.where(mask, torch.finfo(scores.dtype).min).softmax(-1) * mask
        return (e * attention[..., None]).sum(-2)


@dataclass(frozen=True)
class ConvEmbedding:
    """3 x 3 convolutions of stride 2, and then one dense layer, all with ReLU."""

    shape: Shape  # (channels, height, width)
    width: int

    @cached_property
    def feature_maps(self) -> list[Shape]:
        """The image's shape, and its shape after each convolution."""
        maps = [self.shape]
        while len(maps) == 1 or max(maps[-1][1:]) > SMALLEST_SIDE:
            maps.append((CHANNELS, *(math.ceil(side / STRIDE) for side in maps[-1][1:])))
        return maps

    @cached_property
    def layers(self) -> Layers:
        *inputs, last = self.feature_maps
        convolutions = [(channels * KERNEL**2, CHANNELS) for channels, _, _ in inputs]
        return Layers((*convolutions, (math.prod(last), self.width)))

    @property
    def units(self) -> int:
        return sum(map(math.prod, self.feature_maps))

    def __call__(self, weights: Tensor, x: Tensor) -> Tensor:
        # Each set of weights is one group of a grouped convolution.
        groups, rows = math.prod(weights.shape[:-1]), x.shape[:-1]
        *convolutions, dense = self.layers.unpack(weights.reshape(groups, -1))
        images = x.reshape(groups, -1, *self.shape).transpose(0, 1).flatten(1, 2)
        for matrix, bias in convolutions:
            filters = matrix.transpose(1, 2).reshape(groups * CHANNELS, -1, KERNEL, KERNEL)
            images = conv2d(images, filters, bias.flatten(), STRIDE, 1, groups=groups).relu()
        features = images.flatten(1).unflatten(1, (groups, -1)).transpose(0, 1)
        return affine(features, *dense).relu().reshape(*rows, self.width)


Embedding = MeanEmbedding | AttentionEmbedding | ConvEmbedding


def _embed_members(x: Tensor, shape: Shape, matrix: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """relu(W x_j + b) as `[..., rows, slot, width]`, and the mask."""
    features, mask = masked(x.unflatten(-1, shape))
    embedded = affine(features.flatten(-3, -2), matrix, bias).relu_()
    return embedded.unflatten(-2, (-1, shape[0])), mask
