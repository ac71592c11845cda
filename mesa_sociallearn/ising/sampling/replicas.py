"""How spins respond to each other, from pairs of independent draws, with noise that does not grow with the graph.

Where two draws x and x′ differ, τ = (x − x′) / 2 is itself an Ising model, with couplings 2J and as its field the
difference of the two draws' fields. So any of its random clusters that feels no such field is as likely to have one
sign as the other, and adds nothing to an expectation. Leaving those out removes the noise of all the distant nodes.
"""

import numpy as np

from ...core.compiled import inline, kernel
from ...core.noise import bits, uniform
from ...core.types import Array, BoolArray, FloatArray
from .clusters import bond_chances, join
from .system import SpinSystem, SweepRows, rows_of


def bond_rows(system: SpinSystem) -> SweepRows:
    """Return every node's row, in order, with the signed chance of a bond between disagreements for each coupling."""
    rows = rows_of(system.coupling, np.arange(len(system)))
    return rows._replace(couplings=bond_chances(2 * rows.couplings))


@inline
def _clusters(rows: SweepRows, gaps: Array, counted: BoolArray, key: np.uint64, roots: Array, sums: FloatArray) -> None:
    """Fill in each node's cluster of disagreements, and at each root the sum of τ over the nodes that count."""
    for node in range(len(gaps)):
        roots[node], sums[node] = node, 0.0
    for node in range(len(gaps)):
        if gaps[node]:
            for entry in range(rows.starts[node], rows.starts[node + 1]):
                other = rows.neighbours[entry]
                chance = rows.couplings[entry] * gaps[node] * gaps[other] * (other < node)
                if chance > 0 and uniform(bits(key, entry)) < chance:
                    join(roots, np.uint32(node), other)
    for node in range(len(gaps)):
        roots[node] = roots[roots[node]]
        sums[roots[node]] += gaps[node] * counted[node]


@kernel
def followers(
    rows: SweepRows, counted: BoolArray, spins: Array, ups: FloatArray, downs: FloatArray, key: np.uint64
) -> FloatArray:
    """Return two sums for each node, whose ratio is how many more others are at +1 when it is +1 than when it is −1.

    Each draw is paired with the one before. ``ups`` and ``downs`` are each spin's chances given the rest of its draw,
    which let a node that seldom flips be measured in pairs where it did not.
    """
    nodes = spins.shape[1]
    totals = np.zeros((2, nodes), np.float64)
    gaps, roots, sums = np.empty(nodes, np.int8), np.empty(nodes, np.uint32), np.empty(nodes, np.float64)
    last_joined = np.zeros((2, nodes), np.int64)
    for draw in range(len(spins)):
        pair_key = bits(key, draw)
        for node in range(nodes):
            gaps[node] = (spins[draw, node] - spins[draw - 1, node]) // 2
        _clusters(rows, gaps, counted, pair_key, roots, sums)
        for node in range(nodes):
            rising, falling = ups[draw, node] * downs[draw - 1, node], downs[draw, node] * ups[draw - 1, node]
            totals[1, node] += rising + falling
            if gaps[node]:
                totals[0, node] += (rising + falling) * (gaps[node] * sums[roots[node]] - counted[node])
                continue
            visit = draw * nodes + node + 1
            for entry in range(rows.starts[node], rows.starts[node + 1]):
                other = rows.neighbours[entry]
                chance = rows.couplings[entry] * gaps[other]
                if chance != 0 and uniform(bits(pair_key, entry)) < abs(chance):
                    side, root = int(chance > 0), roots[other]
                    if last_joined[side, root] != visit:
                        last_joined[side, root] = visit
                        totals[0, node] += (rising if side else -falling) * sums[root]
    return totals


@kernel
def changes(
    rows: SweepRows, counted: BoolArray, treated: BoolArray, after: Array, before: Array, key: np.uint64
) -> FloatArray:
    """Return, for each pair of draws, an unbiased estimate of how many more nodes are at +1 ``after``.

    The two distributions must differ only in the fields and clamps of the ``treated`` nodes.
    """
    nodes = after.shape[1]
    totals = np.zeros(len(after), np.float64)
    gaps, roots, sums = np.empty(nodes, np.int8), np.empty(nodes, np.uint32), np.empty(nodes, np.float64)
    for draw in range(len(after)):
        for node in range(nodes):
            gaps[node] = (after[draw, node] - before[draw, node]) // 2
        _clusters(rows, gaps, counted, bits(key, draw), roots, sums)
        for node in range(nodes):
            if treated[node]:
                totals[draw] += sums[roots[node]]
                sums[roots[node]] = 0.0
    return totals
