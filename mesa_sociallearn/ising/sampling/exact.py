"""Exact answers for small systems, by enumeration.

The spins are split in two halves, so that a block of states is one matrix product and memory stays small.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...core.limits import require_memory
from ...core.types import Array, FloatArray, IntArray, Label
from .system import SpinSystem

if TYPE_CHECKING:
    import pandas as pd

#: The most free spins that are enumerated.
EXACT_LIMIT = 25
_BLOCK_STATES = 2**16


def _states(count: int) -> Array:
    """Return every state of this many spins, counting in binary."""
    return 2 * ((np.arange(2**count)[:, None] >> np.arange(count - 1, -1, -1)) & 1) - 1


class Enumeration:
    """All states of a system, as a table with a row for each state of its first spins and a column for the others."""

    def __init__(self, system: SpinSystem) -> None:
        if len(system) > EXACT_LIMIT:
            raise ValueError(
                f"Exact answers enumerate every state, which is limited to {EXACT_LIMIT} free nodes; this distribution "
                f"has {len(system):,}. Estimate from sample() instead, or clamp some nodes."
            )
        coupling, field, split = system.coupling.toarray(), system.field, len(system) // 2
        head, tail = self.head, self.tail = _states(split).astype(float), _states(len(system) - split).astype(float)
        head_weights = head @ field[:split] + ((head @ coupling[:split, :split]) * head).sum(axis=1) / 2
        tail_weights = tail @ field[split:] + ((tail @ coupling[split:, split:]) * tail).sum(axis=1) / 2
        self._left = np.column_stack([head @ coupling[:split, split:], head_weights, np.ones(len(head))])
        self._right = np.vstack([tail.T, np.ones(len(tail)), tail_weights])

    def blocks(self, rows: IntArray | None = None) -> Iterator[tuple[IntArray, FloatArray]]:
        """Yield some of these rows at a time, or of all rows, with their states' log-weights."""
        rows = np.arange(len(self.head)) if rows is None else rows
        stride = max(_BLOCK_STATES // len(self.tail), 1)
        for start in range(0, len(rows), stride):
            part = rows[start : start + stride]
            yield part, self._left[part] @ self._right

    @cached_property
    def _row_weights(self) -> tuple[float, FloatArray]:
        """The largest log-weight, and each row's total weight relative to it."""
        peaks, totals = np.empty((2, len(self.head)))
        for rows, weights in self.blocks():
            peaks[rows] = weights.max()
            totals[rows] = _exp(weights, peaks[rows[0]]).sum(axis=1)
        return float(peaks.max()), totals * np.exp(peaks - peaks.max())

    @property
    def log_partition(self) -> float:
        """ln Z."""
        peak, totals = self._row_weights
        return peak + float(np.log(totals.sum()))

    def probabilities(self) -> Iterator[tuple[IntArray, FloatArray]]:
        """Yield the blocks as probabilities."""
        peak, totals = self._row_weights
        for rows, weights in self.blocks():
            yield rows, _exp(weights, peak) / totals.sum()

    def moments(self) -> tuple[FloatArray, FloatArray]:
        """Return E x and E x xᵀ."""
        head, tail = self.head, self.tail
        columns, cross = np.zeros(len(tail)), np.zeros((head.shape[1], tail.shape[1]))
        for part, chances in self.probabilities():
            columns += chances.sum(axis=0)
            cross += head[part].T @ (chances @ tail)
        rows = self._row_weights[1] / self._row_weights[1].sum()
        means = np.append(rows @ head, columns @ tail)
        return means, np.block([[(rows * head.T) @ head, cross], [cross.T, (columns * tail.T) @ tail]])

    def count_law(self) -> FloatArray:
        """Return the probability that 0, 1, … of the spins are +1."""
        head, tail = ((half > 0).sum(axis=1) for half in (self.head, self.tail))
        by_count = np.eye(tail[-1] + 1)[tail]
        table = np.vstack([chances @ by_count for _, chances in self.probabilities()])
        return np.asarray(np.bincount((head[:, None] + np.arange(tail[-1] + 1)).ravel(), table.ravel()), float)

    def products(self, subsets: IntArray) -> FloatArray:
        """Return E Π x over each subset of the spins, given as a binary number whose highest bit is the first spin."""
        signs, places = [], []
        for half, parts in zip((self.head, self.tail), np.divmod(subsets, len(self.tail)), strict=True):
            distinct, place = np.unique(parts, return_inverse=True)
            minuses = np.bitwise_count(~np.arange(len(half))[:, None] & distinct)
            signs.append(1.0 - 2 * (minuses & 1))
            places.append(place.reshape(subsets.shape))
        by_row = np.vstack([chances @ signs[1] for _, chances in self.probabilities()])
        return np.asarray((signs[0].T @ by_row)[places[0], places[1]])

    def draw(self, draws: int, generator: np.random.Generator) -> Array:
        """Return independent draws: a row by its total weight, then a column within it."""
        totals = self._row_weights[1]
        counts = generator.multinomial(draws, totals / totals.sum())
        numbers = []
        for rows, weights in self.blocks(np.flatnonzero(counts)):
            running = _exp(weights, weights.max(axis=1, keepdims=True)).cumsum(axis=1)
            for row, sums in zip(rows, running, strict=True):
                numbers.append(sums.searchsorted(sums[-1] * generator.random(counts[row]), "right"))
        order = generator.permutation(draws)
        rows, columns = np.repeat(np.arange(len(counts)), counts)[order], np.concatenate(numbers)[order]
        return np.hstack([self.head.astype(np.int8)[rows], self.tail.astype(np.int8)[columns]])


def _exp(weights: FloatArray, peak: float | FloatArray) -> FloatArray:
    """Return exp(weights − peak), in the same memory."""
    weights -= peak
    return np.exp(weights, out=weights)


class Exact:
    """A distribution's exact answers, each computed when first read. Arrays are in the order of its nodes."""

    def __init__(self, nodes: list[Label], free: SpinSystem, clamps: Array, clamped_weight: float) -> None:
        self._table, self._clamps, self._clamped_weight = Enumeration(free), clamps, clamped_weight
        self._nodes, self._free = nodes, np.flatnonzero(clamps == 0)

    def __repr__(self) -> str:
        return f"<Exact answers over {2 ** len(self._free):,} states of {len(self._nodes):,} nodes>"

    @property
    def log_partition(self) -> float:
        """ln Σ exp(−energy / temperature), over the states that the clamps allow."""
        return self._table.log_partition + self._clamped_weight

    @cached_property
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        return self._table.moments()

    @cached_property
    def _means(self) -> FloatArray:
        means = self._clamps.astype(np.float64)
        means[self._free] = self._moments[0]
        return means

    @property
    def means(self) -> "pd.Series":
        """E x_i, as a Series by node."""
        import pandas as pd

        return pd.Series(self._means, pd.Index(self._nodes, tupleize_cols=False), name="mean", copy=True)

    @cached_property
    def correlations(self) -> FloatArray:
        """E x_i x_j, shape (nodes, nodes). The means are not subtracted."""
        require_memory(8 * len(self._clamps) ** 2, "The table of correlations", "Read the means only.")
        products = np.outer(self._means, self._means)
        products[np.ix_(self._free, self._free)] = self._moments[1]
        return products

    @cached_property
    def probabilities(self) -> FloatArray:
        """The probability of each of ``states``."""
        require_memory(8 * 2 ** len(self._free), "Every state's probability", "Read the moments only.")
        table = np.empty((len(self._table.head), len(self._table.tail)))
        for rows, chances in self._table.probabilities():
            table[rows] = chances
        return table.ravel()

    @cached_property
    def states(self) -> IntArray:
        """Every state that the clamps allow, shape (states, nodes), counting in binary from all −1 to all +1."""
        require_memory(24 * 2 ** len(self._free) * len(self._clamps), "The table of states", "Read the moments only.")
        states = np.tile(self._clamps.astype(np.int64), (2 ** len(self._free), 1))
        states[:, self._free] = _states(len(self._free))
        return states
