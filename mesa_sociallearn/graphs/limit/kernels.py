"""Compiled passes over a graph's strong components. Row k of every matrix here holds agent k's sources."""

import math

import numpy as np

from ...core.compiled import kernel
from ...core.types import Array, BoolArray, FloatArray, IntArray

#: Up to this size, dense elimination beats anything that has to be set up.
SMALL = 400


@kernel
def eliminate(weights: FloatArray, leak: FloatArray, values: FloatArray, transposed: bool) -> None:
    """Solve (D − W) x = values, or its transpose, in place; D holds each row's weights plus its leak.

    Each pivot is a sum and never a difference (Grassmann, Taksar and Heyman), so the slowest leak loses no digits.
    """
    size, width = values.shape
    for pivot in range(size):
        ahead = weights[pivot, pivot + 1 :]
        total = leak[pivot]
        for column in range(len(ahead)):
            total += ahead[column]
        weights[pivot, pivot] = total
        for row in range(pivot + 1, size):
            if weights[row, pivot] != 0:
                factor = weights[row, pivot] / total
                leak[row] += factor * leak[pivot]
                target = weights[row, pivot + 1 :]
                for column in range(len(ahead)):
                    target[column] += factor * ahead[column]
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = (weights[pivot, row] if transposed else weights[row, pivot]) / weights[pivot, pivot]
            for column in range(width):
                values[row, column] += factor * values[pivot, column]
    for pivot in range(size - 1, -1, -1):
        for row in range(pivot + 1, size):
            factor = weights[row, pivot] if transposed else weights[pivot, row]
            for column in range(width):
                values[pivot, column] += factor * values[row, column]
        for column in range(width):
            values[pivot, column] /= weights[pivot, pivot]


@kernel
def sweep(
    indptr: IntArray,
    indices: IntArray,
    data: FloatArray,
    starts: IntArray,
    values: FloatArray,
    transposed: bool,
) -> None:
    """Solve x = values + Q x, or its transpose, in place, for the components whose rows begin at ``starts``."""
    count, width = len(starts) - 1, values.shape[1]
    largest = 1
    for component in range(count):
        largest = max(largest, starts[component + 1] - starts[component])
    space, leak = np.empty(largest * largest), np.empty(largest)
    for turn in range(count):
        component = count - 1 - turn if transposed else turn
        first, last = starts[component], starts[component + 1]
        if not transposed:
            for row in range(first, last):
                for edge in range(indptr[row], indptr[row + 1]):
                    if indices[edge] < first:
                        for column in range(width):
                            values[row, column] += data[edge] * values[indices[edge], column]
        size = last - first
        if size > 1:
            for entry in range(size * size):
                space[entry] = 0
            for row in range(size):
                leak[row] = 0
                for edge in range(indptr[first + row], indptr[first + row + 1]):
                    if indices[edge] < first:
                        leak[row] += data[edge]
                    else:
                        space[row * size + indices[edge] - first] = data[edge]
            eliminate(space[: size * size].reshape(size, size), leak, values[first:last], transposed)
        if transposed:
            for row in range(first, last):
                for edge in range(indptr[row], indptr[row + 1]):
                    if indices[edge] < first:
                        for column in range(width):
                            values[indices[edge], column] += data[edge] * values[row, column]


@kernel
def spread(indptr: IntArray, indices: IntArray, order: IntArray, component: IntArray, bits: Array) -> None:
    """Add to each component's bits those of every component upstream; ``order`` lists the rows by component."""
    for word in range(bits.shape[1]):
        for row in order:
            heard = bits[component[row], word]
            for edge in range(indptr[row], indptr[row + 1]):
                heard |= bits[component[indices[edge]], word]
            bits[component[row], word] = heard


@kernel
def balance(indptr: IntArray, indices: IntArray, data: FloatArray, roots: IntArray, logs: FloatArray) -> BoolArray:
    """Find ln p from p_k A[l, k] = p_l A[k, l], and return for which of the roots' senders that holds on every edge.

    It holds on any undirected graph. ``logs`` comes filled with NaN, and the indices sorted.
    """
    balanced = np.empty(len(roots), dtype=np.bool_)
    queue = np.empty(len(logs), dtype=np.int64)
    for sender in range(len(roots)):
        queue[0], logs[roots[sender]] = roots[sender], 0.0
        done, found, holds = 0, 1, True
        while holds and done < found:
            row = queue[done]
            done += 1
            for edge in range(indptr[row], indptr[row + 1]):
                source = indices[edge]
                back, end = indptr[source], indptr[source + 1]
                while end - back > 1:
                    middle = back + (end - back) // 2
                    back, end = (middle, end) if indices[middle] <= row else (back, middle)
                implied = logs[row] + math.log(data[edge] / data[back])
                if math.isnan(logs[source]):
                    logs[source], queue[found] = implied, source
                    found += 1
                holds = holds and indices[back] == row and abs(implied - logs[source]) < 1e-12 * (1 + abs(implied))
        balanced[sender] = holds
    return balanced
