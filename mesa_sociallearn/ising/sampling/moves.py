"""The Markov chain methods behind one interface: each sweeps a block of chains of shape (replicas, nodes, chains)."""

import math
from typing import ClassVar

import numpy as np

from ...core.types import Array
from . import clusters, glauber, tempering
from .system import SpinSystem, rows_of

#: Chains in a block, enough to fill the vector unit.
LANES = 32


class Move:
    """One method, prepared for one system. Replica 0 of each chain follows the system's distribution."""

    name: ClassVar[str]
    #: From this many chains on, a block of ``LANES`` is faster than one chain at a time.
    lanes_from: ClassVar[float] = 16 * LANES
    #: The rough time of a sweep, against a Glauber sweep in lanes.
    slowness: ClassVar[float] = 1
    #: Draws are this many times further apart than records that just look independent.
    margin: ClassVar[int] = 3
    replicas = 1

    def __init__(self, system: SpinSystem) -> None:
        self.system = system

    @classmethod
    def cost_of(cls, system: SpinSystem) -> float:
        """Return the rough time of one sweep of one chain, in vectorised updates of a spin with no neighbours."""
        return cls.slowness * cls.replicas * (len(system) + int(system.coupling.nnz) / 12 + 2)

    @property
    def cost(self) -> float:
        """``cost_of`` this system, now that the number of replicas is known."""
        return self.cost_of(self.system) * self.replicas / type(self).replicas

    def sweep(self, block: Array, keys: Array, ticks: range) -> None:
        """Sweep each chain once a tick, in place."""
        raise NotImplementedError


class Glauber(Move):
    """Every spin once, in a fixed order."""

    name = "glauber"
    lanes_from: ClassVar[float] = 16

    def __init__(self, system: SpinSystem) -> None:
        super().__init__(system)
        self._rows = system.rows

    def sweep(self, block: Array, keys: Array, ticks: range) -> None:
        if len(keys) == 1:
            glauber.sweep_chain(self._rows, self.system.field, 1.0, block.reshape(-1), keys[0], ticks)
        else:
            glauber.sweep_lanes(self._rows, self.system.field, 1.0, block[0], keys, ticks.start, ticks.stop)


class RandomGlauber(Glauber):
    """As many updates as there are spins, each at a site drawn afresh."""

    name = "glauber-random"
    lanes_from = math.inf
    slowness = 8

    def sweep(self, block: Array, keys: Array, ticks: range) -> None:
        for lane, key in enumerate(keys):
            spins = block[0, :, lane].copy()
            glauber.sweep_chain(self._rows, self.system.field, 1.0, spins, key, ticks, at_random=True)
            block[0, :, lane] = spins


class SwendsenWang(Move):
    """Every cluster once."""

    name = "swendsen-wang"
    slowness = 8

    def __init__(self, system: SpinSystem) -> None:
        super().__init__(system)
        first, second, couplings = system.edges
        self._edges = first, second, clusters.bond_chances(couplings)

    def sweep(self, block: Array, keys: Array, ticks: range) -> None:
        clusters.swendsen_wang(*self._edges, self.system.field, block[0], keys, ticks.start, ticks.stop)


class Wolff(Move):
    """A fixed number of single clusters, enough to cover the graph about once.

    Stopping once they had in fact covered it would favour states with large clusters, so a trial run sets the number.
    """

    name = "wolff"
    slowness = 14

    def __init__(self, system: SpinSystem) -> None:
        super().__init__(system)
        rows = rows_of(system.coupling, np.arange(len(system)))
        self._rows = rows._replace(couplings=clusters.bond_chances(rows.couplings))
        trial, generator = np.ones((1, len(system), 1), np.int8), np.random.default_rng(0)
        SwendsenWang(system).sweep(trial, np.zeros(1, np.uint64), range(20))
        sizes = (clusters.draw_bonds(system, trial.ravel(), generator).sizes for _ in range(4))
        self.moves = math.ceil(len(system) ** 2 / np.mean([size @ size for size in sizes]))

    def sweep(self, block: Array, keys: Array, ticks: range) -> None:
        clusters.wolff(self._rows, self.system.field, self.moves, block[0], keys, ticks.start, ticks.stop)


class Tempering(Move):
    """A Glauber sweep at every rung of a ladder of temperatures, then swaps between neighbouring rungs."""

    name = "tempering"
    lanes_from = 6
    slowness = 1.4
    # Swaps hide most of the correlation at once, but the rest lasts until replicas have been to the hot end and back.
    margin = 6
    # A guess, until the ladder is built.
    replicas = 16

    def __init__(self, system: SpinSystem) -> None:
        super().__init__(system)
        self._betas = tempering.ladder(system)
        self.replicas = len(self._betas)

    def sweep(self, block: Array, keys: Array, ticks: range) -> None:
        system = self.system
        tempering.temper(system.rows, system.edges, system.field, self._betas, block, keys, ticks.start, ticks.stop)


MOVES: dict[str, type[Move]] = {move.name: move for move in (Glauber, RandomGlauber, SwendsenWang, Wolff, Tempering)}
