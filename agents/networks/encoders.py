"""Encoders, which turn an agent's observation into the inputs of its hidden layers."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from swarm.agents.networks.design import Design
from swarm.agents.networks.embeddings import (
    AttentionEmbedding,
    ConvEmbedding,
    Embedding,
    MeanEmbedding,
)
from swarm.agents.networks.layers import Layers, inbox, team_affine, team_apply
from swarm.core.env import TeamSpec, View
from swarm.core.errors import UsageError
from swarm.core.layout import VECTOR, Layout, masked_mean

USUAL_LINKS = 4  # for estimates of memory


@dataclass(frozen=True)
class SliceEncoder:
    """Replaces some slices of an observation by their embeddings. The others pass unchanged.

    Its `weights` are `[size]` or `[candidate, agent or 1, size]`.
    """

    layout: Layout
    embeddings: dict[str, Embedding]  # by slice, in the layout's order

    @cached_property
    def layers(self) -> Layers:
        return Layers(sum((each.layers.shapes for each in self.embeddings.values()), ()))

    @cached_property
    def outputs(self) -> int:
        return sum(
            self.embeddings[name].width if name in self.embeddings else math.prod(shape)
            for name, shape in self.layout.slices
        )

    @property
    def units(self) -> int:
        return self.outputs + sum(each.units for each in self.embeddings.values())

    @property
    def inputs_in_words(self) -> str:
        """A set may have any number of slots."""
        return inputs_in_words(self.layout)

    def __call__(self, weights: Tensor, view: View) -> Tensor:
        """`[..., agent, output]`"""
        x, layout = view.observation, self.layout
        parts = {name: x[..., layout.span(name)] for name in layout.shapes}
        vectors = [parts[name] for name, shape in layout.slices if len(shape) == VECTOR]
        start = 0
        for name, embedding in self.embeddings.items():
            own = weights[..., start : start + embedding.layers.size]
            start += embedding.layers.size
            if isinstance(embedding, AttentionEmbedding):
                parts[name] = torch.cat([parts[name], *vectors], -1)
            parts[name] = team_apply(embedding, own, parts[name])
        return torch.cat([*parts.values()], -1)


@dataclass(frozen=True)
class GraphEncoder:
    """Message passing (Gilmer et al., 2017) between radio neighbours, for some `rounds`:

        h_i = relu(W x_i + b)
        m_i = the mean, over the agents j that i hears, of relu(W_own h_i + W_other h_j + b)
        h_i <- h_i + m_i

    x_i is the agent's observation, with its sets and images embedded. The output is [x_i, h_i].
    Unlike CommNet's, a message depends on its listener as well as on its sender.
    """

    local: SliceEncoder
    width: int
    rounds: int

    @cached_property
    def layers(self) -> Layers:
        return Layers(self.local.layers.shapes + self._graph_layers.shapes)

    @property
    def outputs(self) -> int:
        return self.local.outputs + self.width

    @property
    def units(self) -> int:
        return self.local.units + self.width * (1 + self.rounds * (2 + USUAL_LINKS))

    @property
    def inputs_in_words(self) -> str:
        return self.local.inputs_in_words

    def __call__(self, weights: Tensor, view: View) -> Tensor:
        sizes = [self.local.layers.size, self._graph_layers.size]
        local_weights, graph_weights = weights.split_with_sizes(sizes, -1)
        first, *rounds = self._graph_layers.unpack(graph_weights)
        x = self.local(local_weights, view).where(view.alive[..., None], 0)
        h = team_affine(x, *first).relu()
        for layer in rounds:
            own, other = team_affine(h, *layer).chunk(2, -1)
            messages = (own[..., None, :] + inbox(other, view.neighbours)).relu()
            h = h + masked_mean(messages, view.neighbours >= 0)
        return torch.cat([x, h], -1)

    @cached_property
    def _graph_layers(self) -> Layers:
        """One layer of a round has both W_own and W_other."""
        each_round = (self.width, 2 * self.width)
        return Layers(((self.local.outputs, self.width), *[each_round] * self.rounds))


Encoder = SliceEncoder | GraphEncoder


def make_encoder(design: Design, spec: TeamSpec) -> Encoder | None:
    kind, layout, width = design.encoder, spec.layout, design.embedding
    if kind == "none":
        return None
    _check_has_work(kind, spec)
    context_size = sum(shape[0] for shape in layout.shapes.values() if len(shape) == VECTOR)
    embeddings: dict[str, Embedding] = {}
    for name, shape in layout.slices:
        if name in layout.sets and kind == "attention":
            embeddings[name] = AttentionEmbedding(shape, width, context_size)
        elif name in layout.sets:
            embeddings[name] = MeanEmbedding(shape, width)
        elif name in layout.images and kind in ("cnn", "graph"):
            embeddings[name] = ConvEmbedding(shape, width)
    local = SliceEncoder(layout, embeddings)
    return GraphEncoder(local, width, design.hops) if kind == "graph" else local


def inputs_in_words(layout: Layout) -> str:
    """Such as "inputs [5, any x 6]". It leaves out the number of slots in each set."""
    words = [
        " x ".join(map(str, ("any", shape[1]) if name in layout.sets else shape))
        for name, shape in layout.slices
    ]
    return f"inputs [{', '.join(words)}]"


def _check_has_work(kind: str, spec: TeamSpec) -> None:
    if kind in ("mean", "attention") and not spec.layout.sets:
        wanted, sensor = "a set", "Neighbours"
    elif kind == "cnn" and not spec.layout.images:
        wanted, sensor = "an image", "TopDown"
    else:
        return
    raise UsageError(
        f"learner.encoder={kind} needs observations with {wanted}, such as the {sensor} sensor "
        f"gives, and those of {spec.name} have none: {', '.join(spec.layout.shapes)}"
    )
