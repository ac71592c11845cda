"""Cluster moves, through the Fortuin–Kasteleyn representation.

Given the spins, each satisfied edge (J x_i x_j > 0) is a bond with probability 1 − e^(−2|J|). Given the bonds, each
cluster keeps its spins with probability σ(2 Σ h_i x_i), and otherwise flips. Swendsen and Wang's move does this for
every cluster, and Wolff's for the cluster of one random node.
"""

import dataclasses

import numpy as np
from scipy import sparse

from ...core.compiled import inline, kernel
from ...core.elementary import exp
from ...core.noise import bits, uniform
from ...core.types import Array, FloatArray, IntArray
from .system import SpinSystem, SweepRows


def bond_chances(couplings: FloatArray) -> FloatArray:
    """Return each edge's probability of a bond when it is satisfied, with the sign of its coupling."""
    return np.asarray(np.copysign(np.expm1(-2 * np.abs(couplings)), couplings))


@dataclasses.dataclass(frozen=True, eq=False)
class RandomCluster:
    """A joint draw of spins and bonds. Nodes are given by their position in the distribution's ``nodes``.

    Attributes:
        spins: The spins, shape (nodes,).
        bonds: The two ends of each bond, shape (bonds, 2).
        clusters: Each node's cluster. Clusters are numbered from the largest down.
    """

    spins: IntArray
    bonds: IntArray
    clusters: IntArray

    @property
    def sizes(self) -> IntArray:
        """The number of nodes in each cluster, largest first."""
        return np.bincount(self.clusters)

    @property
    def largest(self) -> IntArray:
        """The nodes of the largest cluster."""
        return np.flatnonzero(self.clusters == 0)


def draw_bonds(system: SpinSystem, spins: Array, generator: np.random.Generator) -> RandomCluster:
    """Draw the bonds given the spins."""
    from scipy.sparse.csgraph import connected_components

    first, second, couplings = system.edges
    bonded = generator.random(len(first)) < bond_chances(couplings) * spins[first] * spins[second]
    bonds = np.column_stack([first[bonded], second[bonded]]).astype(np.int64)
    _, labels = connected_components(sparse.coo_array((bonded[bonded], bonds.T), system.coupling.shape), directed=False)
    ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    return RandomCluster(spins.astype(np.int64), bonds, ranks[labels])


@inline
def _keeps(alignment: float, random_bits: np.uint64) -> bool:
    return uniform(random_bits) * (1.0 + exp(-2.0 * alignment)) < 1.0


@inline
def join(parents: Array, one: np.uint32, other: np.uint32) -> None:
    """Merge two trees by Rem's algorithm, which keeps every parent below its child."""
    while parents[one] != parents[other]:
        high = one if parents[one] > parents[other] else other
        other = np.uint32(one ^ other ^ high)
        one = parents[high]
        parents[high] = parents[other]


@kernel
def swendsen_wang(
    first: Array,
    second: Array,
    chances: FloatArray,
    field: FloatArray,
    block: Array,
    keys: Array,
    start: int,
    stop: int,
) -> None:
    """Move each chain of a block of shape (nodes, chains) once a tick."""
    nodes, edges = len(field), len(first)
    spins, signs, lucky = np.empty(nodes, np.int8), np.empty(nodes, np.int8), np.empty(edges, np.int8)
    parents, bonds = np.empty(nodes, np.uint32), np.empty(edges, np.uint32)
    alignments = np.empty(nodes, np.float64)
    for lane in range(len(keys)):
        for node in range(nodes):
            spins[node] = block[node, lane]
        for tick in range(start, stop):
            key = bits(keys[lane], tick)
            # The product of spins that would make each edge a bond, or 0 for none; then the bonds, with no branch.
            for edge in range(edges):
                chance = uniform(bits(key, edge))
                lucky[edge] = np.int8(chance < chances[edge]) - np.int8(chance < -chances[edge])
            count = np.uint64(0)
            for edge in range(edges):
                bonds[count] = edge
                count += np.uint64(lucky[edge] == spins[first[edge]] * spins[second[edge]])
            for node in range(nodes):
                parents[node] = node
                alignments[node] = 0.0
            for bond in range(count):
                join(parents, first[bonds[bond]], second[bonds[bond]])
            for node in range(nodes):
                root = parents[node] = parents[parents[node]]
                alignments[root] += field[node] * spins[node]
            for node in range(nodes):
                signs[node] = 1 if _keeps(alignments[node], bits(key, edges + node)) else -1
            for node in range(nodes):
                spins[node] *= signs[parents[node]]
        for node in range(nodes):
            block[node, lane] = spins[node]


@kernel
def wolff(rows: SweepRows, field: FloatArray, moves: int, block: Array, keys: Array, start: int, stop: int) -> None:
    """Move ``moves`` clusters of each chain once a tick. The rows are in node order and hold ``bond_chances``."""
    nodes = len(field)
    spins, held, members = np.empty(nodes, np.int8), np.empty(nodes + 1, np.int8), np.empty(nodes + 1, np.uint32)
    for lane in range(len(keys)):
        for node in range(nodes):
            spins[node] = block[node, lane]
        for move in range(start * moves, stop * moves):
            key = bits(keys[lane], move)
            # A member's spin is set aside and reads 0 meanwhile, so that no bond to it forms again.
            seed = np.uint32(uniform(bits(key, 0)) * nodes)
            members[0], held[0], spins[seed] = seed, spins[seed], 0
            size, done, alignment = np.uint64(1), np.uint64(0), 0.0
            while done < size:
                member, spin = members[done], held[done]
                done += np.uint64(1)
                alignment += field[member] * spin
                for entry in range(rows.starts[member], rows.starts[member + np.uint64(1)]):
                    neighbour = rows.neighbours[entry]
                    other = spins[neighbour]
                    bonded = uniform(bits(key, entry + np.uint64(2))) < rows.couplings[entry] * (spin * other)
                    members[size], held[size] = neighbour, other
                    spins[neighbour] = other * np.int8(not bonded)
                    size += np.uint64(bonded)
            sign = 1 if _keeps(alignment, bits(key, 1)) else -1
            for at in range(size):
                spins[members[at]] = sign * held[at]
        for node in range(nodes):
            block[node, lane] = spins[node]
