"""Pieces that form ψ, and what is told of it."""

import math
from typing import NamedTuple, Protocol

from ....core.compiled import inline
from ....core.elementary import exp, log
from ....core.types import Array
from .piece import Tile, row

# A sum of probabilities below this may have lost terms to underflow.
_UNRELIABLE = 1e-280


@inline
def find_largest(values: Array, spare: Array, floor: float, tile: Tile) -> int:
    """Put each cell's largest value, or NaN, in ``spare[0]``; return the first cell where it is not finite, or −1."""
    top = row(spare, 0, tile)
    for cell in range(tile[1]):
        top[cell] = floor
    for hypothesis in range(len(values)):
        value = row(values, hypothesis, tile)
        for cell in range(tile[1]):
            top[cell] = value[cell] if (value[cell] > top[cell]) | (value[cell] != value[cell]) else top[cell]
    finite = 0
    for cell in range(tile[1]):
        finite += abs(top[cell]) < math.inf
    if finite < tile[1]:
        for cell in range(tile[1]):
            if not abs(top[cell]) < math.inf:
                return tile[0] + cell
    return -1


@inline
def all_below_infinity(values: Array, tile: Tile) -> bool:
    """Return whether no value is NaN or +∞, which is quicker to tell than where the largest ones are."""
    below = 0
    for hypothesis in range(len(values)):
        value = row(values, hypothesis, tile)
        for cell in range(tile[1]):
            below += value[cell] < math.inf
    return below == len(values) * tile[1]


@inline
def subtract(values: Array, spare: Array, tile: Tile) -> None:
    """Take ``spare[0]`` from every row."""
    amount = row(spare, 0, tile)
    for hypothesis in range(len(values)):
        value = row(values, hypothesis, tile)
        for cell in range(tile[1]):
            value[cell] -= amount[cell]


@inline
def normalise(values: Array, spare: Array, tile: Tile) -> None:
    """Make log-beliefs whose largest is 0 sum to 1."""
    total = row(spare, 0, tile)
    for cell in range(tile[1]):
        total[cell] = 0.0
    for hypothesis in range(len(values)):
        value = row(values, hypothesis, tile)
        for cell in range(tile[1]):
            total[cell] += exp(value[cell])
    for cell in range(tile[1]):
        total[cell] = log(total[cell])
    subtract(values, spare, tile)


@inline
def _copy(out: Array, values: Array, tile: Tile) -> None:
    for hypothesis in range(len(out)):
        new, old = row(out, hypothesis, tile), row(values, hypothesis, tile)
        for cell in range(tile[1]):
            new[cell] = old[cell]


class Updating(Protocol):
    """A piece that fills ``out`` with log ψ. Neither it nor ``belief`` need be normalised."""

    def update(self, out: Array, belief: Array, evidence: Array, spare: Array, tile: Tile) -> None: ...


class Sharing(Protocol):
    """A piece that fills ``out`` with what agents tell."""

    @property
    def reads_belief(self) -> bool: ...

    def share(self, out: Array, intermediate: Array, belief: Array, spare: Array, tile: Tile) -> None: ...


class NoUpdate(NamedTuple):
    """ψ = μ."""

    unused: bool = True

    def update(self, out: Array, belief: Array, evidence: Array, spare: Array, tile: Tile) -> None:
        _copy(out, belief, tile)


@inline
def _bayes(keep: float, log_belief: float, gain: float, evidence: float) -> float:
    # Forgetting everything forgets a zero too.
    return (keep * log_belief if keep else 0.0) + gain * evidence


class Bayes(NamedTuple):
    """log ψ = keep · log μ + gain · log L."""

    keep: float
    gain: float

    def update(self, out: Array, belief: Array, evidence: Array, spare: Array, tile: Tile) -> None:
        for hypothesis in range(len(out)):
            new, old, seen = row(out, hypothesis, tile), row(belief, hypothesis, tile), row(evidence, hypothesis, tile)
            for cell in range(tile[1]):
                new[cell] = _bayes(self.keep, old[cell], self.gain, seen[cell])


class BayesByAgent(NamedTuple):
    """``Bayes`` with each cell's own weights, whose rows are ``keep`` and ``gain``."""

    table: Array

    def update(self, out: Array, belief: Array, evidence: Array, spare: Array, tile: Tile) -> None:
        keep, gain = row(self.table, 0, tile), row(self.table, 1, tile)
        for hypothesis in range(len(out)):
            new, old, seen = row(out, hypothesis, tile), row(belief, hypothesis, tile), row(evidence, hypothesis, tile)
            for cell in range(tile[1]):
                new[cell] = _bayes(keep[cell], old[cell], gain[cell], seen[cell])


class MarkovBayes(NamedTuple):
    """log ψ = log(μ T) + gain · log L."""

    transition: Array
    log_transition: Array
    gain: float

    def update(self, out: Array, belief: Array, evidence: Array, spare: Array, tile: Tile) -> None:
        find_largest(belief, spare, -math.inf, tile)
        top, size = row(spare, 0, tile), len(out)
        for origin in range(size):
            old, mass = row(belief, origin, tile), row(spare, 1 + origin, tile)
            for cell in range(tile[1]):
                mass[cell] = exp(old[cell] - top[cell])
        for target in range(size):
            new, seen = row(out, target, tile), row(evidence, target, tile)
            for cell in range(tile[1]):
                new[cell] = 0.0
            for origin in range(size):
                chance, mass = self.transition[origin, target], row(spare, 1 + origin, tile)
                if chance:
                    for cell in range(tile[1]):
                        new[cell] += chance * mass[cell]
            doubtful = 0
            for cell in range(tile[1]):
                doubtful += new[cell] < _UNRELIABLE
                new[cell] = math.nan if new[cell] < _UNRELIABLE else log(new[cell])
            for cell in range(tile[1] if doubtful else 0):
                if math.isnan(new[cell]):
                    new[cell] = _log_inflow(self.log_transition, belief, target, tile[0] + cell) - top[cell]
            for cell in range(tile[1]):
                new[cell] += self.gain * seen[cell]


@inline
def _log_inflow(log_transition: Array, belief: Array, target: int, cell: int) -> float:
    """Return log(μ T) for one hypothesis, however small it is."""
    top, total = -1e308, 0.0
    for origin in range(len(belief)):
        top = max(top, belief[origin, cell] + log_transition[origin, target])
    for origin in range(len(belief)):
        total += exp(belief[origin, cell] + log_transition[origin, target] - top)
    return top + log(total)


class ShareIntermediate(NamedTuple):
    """Tell ψ, which the kernel sends from where it is."""

    reads_belief: bool = False

    def share(self, out: Array, intermediate: Array, belief: Array, spare: Array, tile: Tile) -> None:
        pass


class SharePrevious(NamedTuple):
    """Tell the belief from before the update."""

    reads_belief: bool = True

    def share(self, out: Array, intermediate: Array, belief: Array, spare: Array, tile: Tile) -> None:
        _copy(out, belief, tile)


class ShareOne(NamedTuple):
    """Tell ψ for one hypothesis, the speaker's best if ``shared`` is −1, with the rest spread evenly."""

    shared: int
    reads_belief: bool = False

    def share(self, out: Array, intermediate: Array, belief: Array, spare: Array, tile: Tile) -> None:
        kept, top, rest, size = row(spare, 0, tile), row(spare, 1, tile), row(spare, 2, tile), len(out)
        for cell in range(tile[1]):
            kept[cell], top[cell] = max(self.shared, 0), -math.inf
        for hypothesis in range(size if self.shared < 0 else 0):
            value = row(intermediate, hypothesis, tile)
            for cell in range(tile[1]):
                kept[cell] = hypothesis if value[cell] > top[cell] else kept[cell]
                top[cell] = value[cell] if value[cell] > top[cell] else top[cell]
        # The rest is summed in its own scale: 1 − ψ would round to 0 as soon as an agent is sure.
        for cell in range(tile[1]):
            top[cell], rest[cell] = -1e308, 0.0
        for hypothesis in range(size):
            value = row(intermediate, hypothesis, tile)
            for cell in range(tile[1]):
                top[cell] = value[cell] if (value[cell] > top[cell]) & (kept[cell] != hypothesis) else top[cell]
        for hypothesis in range(size):
            value = row(intermediate, hypothesis, tile)
            for cell in range(tile[1]):
                mass = exp(value[cell] - top[cell])
                rest[cell] += mass if kept[cell] != hypothesis else 0.0
        for cell in range(tile[1]):
            rest[cell] = top[cell] + log(rest[cell] / (size - 1))
        for hypothesis in range(size):
            told, value = row(out, hypothesis, tile), row(intermediate, hypothesis, tile)
            for cell in range(tile[1]):
                whole, spread = value[cell], rest[cell]
                told[cell] = whole if kept[cell] == hypothesis else spread
