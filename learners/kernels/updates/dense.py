"""Affine layers and their gradients, on a block of rows that stays in the cache.

A row has the inputs and the outputs of all the layers side by side. The gradient of the loss by
each of those values lies at the same place in a second array.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from swarm.agents.kernels.tiles import LINEAR, WIDE, product, times_derivative
from swarm.backend.kernel import Array, Record, device, not_inlined, record
from swarm.backend.structs import columns, flat, matrix
from swarm.backend.vectors import (
    clear,
    copy,
    load_first,
    total,
    width,
    zeros,
)
from swarm.rollout.actors import CACHE_LINE

# A layer with so few outputs would leave most lanes idle, so its lanes lie along its inputs.
NARROW = 6


class Layer(NamedTuple):
    inputs: int
    outputs: int
    input_at: int  # columns of a row
    output_at: int
    first_wanted: int  # the backward pass needs the gradient by these of its inputs
    wanted: int


LAYER = record(longs=" ".join([*Layer._fields, "flat_at", "matrix_at", "transpose_at"]))


class Dense(NamedTuple):
    layers: Array  # a LAYER each
    copies: Array  # which copy of the weights each row has; the list repeats down the rows
    copy_size: int  # in the flat vector of weights
    columns: int
    values: Array  # [time, row x column]
    by_values: Array  # [row x column] for one time
    weights: Array  # [copy, number] each matrix with its bias, and its transpose, on cache lines
    by_weights: Array  # laid out alike
    ones: Array  # [1, row]


def padded(floats: int) -> int:
    """Up to whole cache lines."""
    return -(-floats // CACHE_LINE) * CACHE_LINE


def dense_of(layers: Sequence[Layer], copies: Sequence[int], shape: tuple[int, int, int]) -> Dense:
    """With room for values of this `shape`, which is (times, rows, columns)."""
    table, flat_size, size = [], 0, 0
    for layer in layers:
        transpose_at = size + (layer.inputs + 1) * padded(layer.outputs)
        table.append((*layer, flat_size, size, transpose_at))
        flat_size += (layer.inputs + 1) * layer.outputs
        size = transpose_at + layer.outputs * padded(layer.inputs)
    times, rows, row_size = shape
    return Dense(
        layers=np.array(table, LAYER),
        copies=np.array(copies),
        copy_size=flat_size,
        columns=row_size,
        values=torch.empty(times, rows * row_size),
        by_values=torch.zeros(rows * row_size),
        weights=torch.empty(max(copies) + 1, size),
        by_weights=torch.empty(max(copies) + 1, size),
        ones=torch.ones(1, rows),
    )


@device
def _padded(floats: int) -> int:
    return (floats + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE


@device
def _is_narrow(layer: Record) -> bool:
    return layer.outputs <= NARROW and layer.inputs >= CACHE_LINE


@not_inlined
def load_weights(dense: Dense, weights: Array, start: int) -> None:
    """Take them from the flat vector, from `start` on, and set their gradient to zero."""
    clear(flat(dense.by_weights))
    for number in range(len(dense.weights)):
        packed = dense.weights[number]
        for layer in dense.layers:
            inputs, outputs = layer.inputs, layer.outputs
            first = start + number * dense.copy_size + layer.flat_at
            for i in range(inputs + 1):  # the bias is one more row
                at = layer.matrix_at + i * _padded(outputs)
                copy(weights, first + i * outputs, packed, at, outputs)
            if layer.wanted or _is_narrow(layer):
                transpose = matrix(packed, layer.transpose_at, outputs, _padded(inputs))
                _transpose(matrix(weights, first, inputs, outputs), transpose, inputs, outputs)


@not_inlined
def store_gradient(dense: Dense, gradient: Array, start: int) -> None:
    """Write the gradient by the weights into the flat vector, from `start` on."""
    for number in range(len(dense.weights)):
        packed = dense.by_weights[number]
        for layer in dense.layers:
            inputs, outputs = layer.inputs, layer.outputs
            first = start + number * dense.copy_size + layer.flat_at
            for i in range(inputs + 1):
                at = layer.matrix_at + i * _padded(outputs)
                copy(packed, at, gradient, first + i * outputs, outputs)
            if _is_narrow(layer):
                transpose = matrix(packed, layer.transpose_at, outputs, _padded(inputs))
                _transpose(transpose, matrix(gradient, first, inputs, outputs), outputs, inputs)


@not_inlined
def affine(dense: Dense, number: int, time: int, rows: int, activation: int) -> None:
    """outputs = activation(inputs W + b), for the layer of this number."""
    layer, groups = dense.layers[number], len(dense.copies)
    values = matrix(dense.values[time], 0, rows // groups, groups * dense.columns)
    for group in range(groups):
        packed, first = dense.weights[dense.copies[group]], group * dense.columns
        x = columns(values, first + layer.input_at, first + layer.input_at + layer.inputs)
        out = columns(values, first + layer.output_at, first + layer.output_at + layer.outputs)
        stride = _padded(layer.outputs)
        bias = matrix(packed, layer.matrix_at + layer.inputs * stride, 1, stride)
        if _is_narrow(layer) and activation == LINEAR:
            transpose = matrix(packed, layer.transpose_at, layer.outputs, _padded(layer.inputs))
            _dot_products(out, x, transpose, bias)
        else:
            product(out, x, matrix(packed, layer.matrix_at, layer.inputs, stride), bias, activation)


@not_inlined
def affine_backward(
    dense: Dense, number: int, time: int, rows: int, activation: int, learns: bool
) -> None:
    """From the gradient by its outputs, that by its wanted inputs; if it `learns`, by W and b."""
    layer, groups = dense.layers[number], len(dense.copies)
    values = matrix(dense.values[time], 0, rows // groups, groups * dense.columns)
    by_values = matrix(dense.by_values, 0, rows // groups, groups * dense.columns)
    for group in range(groups):
        input_at = group * dense.columns + layer.input_at
        output_at = group * dense.columns + layer.output_at
        by_out = columns(by_values, output_at, output_at + layer.outputs)
        if activation != LINEAR:
            out = columns(values, output_at, output_at + layer.outputs)
            times_derivative(by_out, out, activation)
        if learns:
            x = columns(values, input_at, input_at + layer.inputs)
            _add_weight_gradient(dense, layer, dense.by_weights[dense.copies[group]], x, by_out)
        if layer.wanted:
            packed, first = dense.weights[dense.copies[group]], layer.first_wanted
            transpose = matrix(packed, layer.transpose_at, layer.outputs, _padded(layer.inputs))
            by_x = columns(by_values, input_at + first, input_at + first + layer.wanted)
            wanted_columns = columns(transpose, first, first + layer.wanted)
            product(by_x, by_out, wanted_columns, matrix(packed, 0, 0, 0), LINEAR)


@device
def _add_weight_gradient(
    dense: Dense, layer: Record, packed: Array, x: Array, by_out: Array
) -> None:
    inputs, outputs, stride = layer.inputs, layer.outputs, _padded(layer.outputs)
    if _is_narrow(layer):
        rows = matrix(packed, layer.transpose_at, outputs, _padded(inputs))
        by_transpose = columns(rows, 0, inputs)
        product(by_transpose, by_out.T, x, by_transpose, LINEAR)
    else:
        by_matrix = columns(matrix(packed, layer.matrix_at, inputs, stride), 0, outputs)
        product(by_matrix, x.T, by_out, by_matrix, LINEAR)
    by_bias = matrix(packed, layer.matrix_at + inputs * stride, 1, outputs)
    product(by_bias, columns(dense.ones, 0, len(x)), by_out, by_bias, LINEAR)


@device
def _dot_products(out: Array, x: Array, transpose: Array, bias: Array) -> None:
    lanes, inputs = zeros(WIDE), x.shape[1]
    for output in range(out.shape[1]):
        for i in range(0, inputs, width(lanes)):
            weights = load_first(lanes, transpose, (output, i), inputs - i)
            for row in range(len(out)):
                so_far = out[row, output] if i else bias[0, output]
                terms = weights * load_first(lanes, x, (row, i), inputs - i)
                out[row, output] = so_far + total(terms)


@device
def _transpose(source: Array, target: Array, rows: int, length: int) -> None:
    for column in range(length):
        for row in range(rows):
            target[column, row] = source[row, column]
