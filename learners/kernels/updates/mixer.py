"""The team's value from its agents' values, and its gradient: VDN's sum, or the stock QMixer."""

import functools
import threading
from typing import NamedTuple

import torch
from torch import nn

from swarm.agents.kernels.tiles import LINEAR, RELU
from swarm.backend.kernel import ONE, ZERO, Array, device, f32, not_inlined
from swarm.backend.vector_math import exp_of_minus, magnitude
from swarm.backend.vectors import (
    REGISTER_LANES,
    Vector,
    at_least,
    load_first,
    store_first,
    total,
    where,
    width,
    zeros,
)
from swarm.learners.common.mixers import FlatMixer
from swarm.learners.kernels.updates.dense import (
    Dense,
    Layer,
    affine,
    affine_backward,
    dense_of,
    padded,
)
from swarm.learners.kernels.updates.steps import Steps, Views, read_state
from swarm.learners.marl.qmix import QMixer

UNMIXED, SUM, MONOTONIC = range(3)


class Mixer(NamedTuple):
    kind: int
    hypernetwork: Dense  # a row for each team; without layers unless it is MONOTONIC
    width: int
    skip: int  # 0 or 1
    hidden: Array  # [team, unit] of the mixing network
    q: Array  # [team, agent] 0 for the dead
    mixed: Array  # [team, agent or 1]
    by_q: Array
    by_mixed: Array


def mixer_of(mixer: FlatMixer | None, teams: int, agents: int) -> Mixer:
    return _mixer_of(mixer and mixer.module, teams, agents, threading.get_ident())


@functools.lru_cache(4)
def _mixer_of(module: nn.Module | None, teams: int, agents: int, thread: int) -> Mixer:
    kind, layers, units, row_size = UNMIXED if module is None else SUM, [], 0, 0
    if isinstance(module, QMixer):
        kind, units = MONOTONIC, module.width
        hidden, state = module.hyper_in.weight.shape
        terms = module.hyper_out.out_features
        hidden_at, terms_at = padded(state), padded(state) + padded(hidden)
        layers = [
            Layer(state, hidden, 0, hidden_at, first_wanted=0, wanted=0),
            Layer(hidden, terms, hidden_at, terms_at, first_wanted=0, wanted=hidden),
        ]
        row_size = terms_at + padded(terms)
    q, by_q = torch.empty(2, teams, agents)
    mixed, by_mixed = (q, by_q) if kind == UNMIXED else torch.empty(2, teams, 1)
    hypernetwork = dense_of(layers, [0], (1, teams, row_size))
    skip = isinstance(module, QMixer) and module.skip
    return Mixer(
        kind, hypernetwork, units, int(skip), torch.empty(teams, units), q, mixed, by_q, by_mixed
    )


@not_inlined
def mix(mixer: Mixer, steps: Steps, views: Views, time: int, teams: int) -> None:
    """From `q` to `mixed`, which are one array where there is no mixer."""
    if mixer.kind == SUM:
        for team in range(teams):
            mixer.mixed[team, 0] = ZERO
            for q in mixer.q[team]:
                mixer.mixed[team, 0] += q
    elif mixer.kind == MONOTONIC:
        dense = mixer.hypernetwork
        for team in range(teams):
            read_state(views, steps.block[time, team], dense.values[0], team * dense.columns)
        affine(dense, 0, 0, teams, RELU)
        affine(dense, 1, 0, teams, LINEAR)
        for team in range(teams):
            _mix(mixer, team)


@not_inlined
def mix_backward(mixer: Mixer, teams: int) -> None:
    """From `by_mixed` to `by_q`, and to the gradient by the hypernetwork's weights."""
    if mixer.kind == SUM:
        for team in range(teams):
            for agent in range(mixer.q.shape[1]):
                mixer.by_q[team, agent] = mixer.by_mixed[team, 0]
    elif mixer.kind == MONOTONIC:
        for team in range(teams):
            _mix_backward(mixer, team)
        affine_backward(mixer.hypernetwork, 1, 0, teams, LINEAR, learns=True)
        affine_backward(mixer.hypernetwork, 0, 0, teams, RELU, learns=True)


@device
def _places(mixer: Mixer, team: int) -> tuple[int, int, int, int]:
    """Of W1, b1, w2 and b2, among the hypernetwork's values."""
    w1 = team * mixer.hypernetwork.columns + mixer.hypernetwork.layers[1].output_at
    b1 = w1 + mixer.q.shape[1] * mixer.width
    return w1, b1, b1 + mixer.width, b1 + 2 * mixer.width


@device
def _mix(mixer: Mixer, team: int) -> None:
    """As `QMixer.mix`."""
    terms, units, agents = mixer.hypernetwork.values[0], mixer.width, mixer.q.shape[1]
    w1, b1, w2, b2 = _places(mixer, team)
    lanes = weighted = zeros(REGISTER_LANES)
    for i in range(0, units, width(lanes)):
        left = units - i
        x = lanes
        for agent in range(agents):
            weight = magnitude(ONE + load_first(lanes, terms, w1 + agent * units + i, left))
            x += weight * mixer.q[team, agent]
        x = x * (ONE / f32(agents)) + load_first(lanes, terms, b1 + i, left)
        hidden = where(x > ZERO, x, exp_of_minus(at_least(ZERO - x, ZERO)) - ONE)
        store_first(hidden, mixer.hidden, (team, i), left)
        hidden = load_first(lanes, mixer.hidden, (team, i), left)  # with zeros past its end
        weighted += hidden * magnitude(ONE + load_first(lanes, terms, w2 + i, left))
    mixer.mixed[team, 0] = total(weighted) / f32(units) + terms[b2]
    if mixer.skip:
        for q in mixer.q[team]:
            mixer.mixed[team, 0] += q / f32(agents)


@device
def _mix_backward(mixer: Mixer, team: int) -> None:
    terms, by_terms = mixer.hypernetwork.values[0], mixer.hypernetwork.by_values
    lanes, units, agents = zeros(REGISTER_LANES), mixer.width, mixer.q.shape[1]
    w1, b1, w2, b2 = _places(mixer, team)
    by_terms[b2] = mixer.by_mixed[team, 0]
    by_product = mixer.by_mixed[team, 0] / f32(units)
    for i in range(0, units, width(lanes)):
        left = units - i
        hidden = load_first(lanes, mixer.hidden, (team, i), left)
        weight = ONE + load_first(lanes, terms, w2 + i, left)
        store_first(_times_sign(by_product * hidden, weight), by_terms, w2 + i, left)
        by_x = by_product * magnitude(weight) * where(hidden > ZERO, ONE, hidden + ONE)
        store_first(by_x, by_terms, b1 + i, left)
    for agent in range(agents):
        by_q = lanes
        for i in range(0, units, width(lanes)):
            left, at = units - i, w1 + agent * units + i
            by_term = load_first(lanes, by_terms, b1 + i, left) * (ONE / f32(agents))
            weight = ONE + load_first(lanes, terms, at, left)
            store_first(_times_sign(by_term * mixer.q[team, agent], weight), by_terms, at, left)
            by_q += by_term * magnitude(weight)
        mixer.by_q[team, agent] = total(by_q)
        if mixer.skip:
            mixer.by_q[team, agent] += mixer.by_mixed[team, 0] / f32(agents)


@device
def _times_sign(value: Vector, of: Vector) -> Vector:
    return where(of < ZERO, ZERO - value, value)
