"""The compiled families: pieces that ``observe`` by drawing, and pieces that ``weigh`` observations into evidence.

``index`` counts steps within the block, and ``step`` from the model's start. With log-ratios for beliefs, the evidence
is a ratio to the first hypothesis too. An observation outside a family's support gives NaN.
"""

import math
from typing import NamedTuple

import numpy as np

from ....core.compiled import inline
from ....core.elementary import exp, log
from ....core.noise import bits, normal, uniform
from ....core.types import Array
from .piece import Tile, row


class GaussianDraws(NamedTuple):
    """The rows are the mean and the standard deviation."""

    parameters: Array

    def observe(self, observations: Array, spare: Array, streams: Array, index: int, step: int, tile: Tile) -> None:
        x, stream = row(observations, 0, tile), row(streams, 0, tile)
        mean, sd = row(self.parameters, 0, tile), row(self.parameters, 1, tile)
        for cell in range(tile[1]):
            x[cell] = mean[cell] + sd[cell] * normal(bits(stream[cell], step))


class LaplaceDraws(NamedTuple):
    """The rows are the location and the scale."""

    parameters: Array

    def observe(self, observations: Array, spare: Array, streams: Array, index: int, step: int, tile: Tile) -> None:
        x, stream = row(observations, 0, tile), row(streams, 0, tile)
        loc, scale = row(self.parameters, 0, tile), row(self.parameters, 1, tile)
        for cell in range(tile[1]):
            signed = 2.0 * uniform(bits(stream[cell], step)) - 1.0
            x[cell] = loc[cell] + scale[cell] * math.copysign(log(abs(signed)), signed)


class CategoricalDraws(NamedTuple):
    """The rows are the cumulative probabilities of every outcome but the last."""

    parameters: Array

    def observe(self, observations: Array, spare: Array, streams: Array, index: int, step: int, tile: Tile) -> None:
        x, level = row(observations, 0, tile), row(spare, 0, tile)
        _start_inversion(observations, spare, streams, step, tile)
        for outcome in range(len(self.parameters)):
            cumulative = row(self.parameters, outcome, tile)
            for cell in range(tile[1]):
                x[cell] += 1.0 if level[cell] > cumulative[cell] else 0.0


class PoissonDraws(NamedTuple):
    """The one row is the rate."""

    parameters: Array

    def observe(self, observations: Array, spare: Array, streams: Array, index: int, step: int, tile: Tile) -> None:
        x, rate = row(observations, 0, tile), row(self.parameters, 0, tile)
        level, mass = row(spare, 0, tile), row(spare, 1, tile)
        _start_inversion(observations, spare, streams, step, tile)
        for cell in range(tile[1]):
            mass[cell] = exp(-rate[cell])
        count, counting = 0, 1
        while counting:
            count += 1
            counting, inverse = 0, 1.0 / count
            for cell in range(tile[1]):
                level[cell] -= mass[cell]
                # Rounding can leave a level above the whole tail, whose mass then runs out.
                goes_on = (level[cell] > 0.0) & (mass[cell] > 1e-100)
                x[cell] += 1.0 if goes_on else 0.0
                mass[cell] = mass[cell] * rate[cell] * inverse if goes_on else 0.0
                counting += goes_on


@inline
def _start_inversion(observations: Array, spare: Array, streams: Array, step: int, tile: Tile) -> None:
    x, level, stream = row(observations, 0, tile), row(spare, 0, tile), row(streams, 0, tile)
    for cell in range(tile[1]):
        x[cell] = 0.0
        level[cell] = uniform(bits(stream[cell], step))


@inline
def _quadratic(y: float, a: float, b: float, c: float) -> float:
    return (a * y + b) * y + c


class QuadraticEvidence(NamedTuple):
    """a y² + b y + c with y = x − centre: Gaussian and Poisson. The rows are the centre, then each a, b and c."""

    table: Array
    counts_only: bool
    #: Whether all cells have the same terms, which can then stay in registers.
    alike: bool

    def weigh(self, evidence: Array, observations: Array, index: int, tile: Tile) -> None:
        x, centre, size = row(observations, 0, tile), row(self.table, 0, tile), len(evidence)
        for hypothesis in range(size):
            out = row(evidence, hypothesis, tile)
            a = row(self.table, 1 + hypothesis, tile)
            b = row(self.table, 1 + size + hypothesis, tile)
            c = row(self.table, 1 + 2 * size + hypothesis, tile)
            terms = centre[0], a[0], b[0], c[0]
            for cell in range(tile[1]):
                if self.alike:
                    out[cell] = _quadratic(x[cell] - terms[0], terms[1], terms[2], terms[3])
                else:
                    out[cell] = _quadratic(x[cell] - centre[cell], a[cell], b[cell], c[cell])
        if self.counts_only:
            out = row(evidence, 0, tile)
            for cell in range(tile[1]):
                out[cell] = out[cell] if x[cell] == np.floor(abs(x[cell])) else math.nan


class LaplaceEvidence(NamedTuple):
    """c − b |x − a|, less the same for the first hypothesis. The rows are each a, b and c, for all hypotheses."""

    table: Array

    def weigh(self, evidence: Array, observations: Array, index: int, tile: Tile) -> None:
        x, size = row(observations, 0, tile), len(self.table) // 3
        first_a, first_b = row(self.table, 0, tile), row(self.table, size, tile)
        for position in range(len(evidence)):
            out, hypothesis = row(evidence, position, tile), position + size - len(evidence)
            a = row(self.table, hypothesis, tile)
            b = row(self.table, size + hypothesis, tile)
            c = row(self.table, 2 * size + hypothesis, tile)
            for cell in range(tile[1]):
                # Two separate sums, so that a hypothesis equal to the first gives exactly 0 when they are fused.
                own = c[cell] - b[cell] * abs(x[cell] - a[cell])
                out[cell] = own - (1.0 - first_b[cell] * abs(x[cell] - first_a[cell]))


class CategoricalEvidence(NamedTuple):
    """A look-up: a row for each row of the evidence and each outcome."""

    table: Array

    def weigh(self, evidence: Array, observations: Array, index: int, tile: Tile) -> None:
        x, outcomes = row(observations, 0, tile), len(self.table) // len(evidence)
        for hypothesis in range(len(evidence)):
            out = row(evidence, hypothesis, tile)
            for cell in range(tile[1]):
                out[cell] = math.nan
            for outcome in range(outcomes):
                value = row(self.table, hypothesis * outcomes + outcome, tile)
                for cell in range(tile[1]):
                    out[cell] = value[cell] if x[cell] == outcome else out[cell]
