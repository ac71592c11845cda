"""Pieces that turn observations into log-likelihoods: ``weigh(evidence, observations, index, tile)``.

With log-ratios for beliefs, the evidence is a ratio to the first hypothesis too. An observation outside a family's
support gives NaN.
"""

import math
from typing import NamedTuple

import numpy as np

from ....core.compiled import inline
from ....core.types import Array
from .piece import Tile, row


class GivenEvidence(NamedTuple):
    """Evidence computed outside the kernel: a row for each step of the block and each row of the evidence."""

    table: Array

    def weigh(self, evidence: Array, observations: Array, index: int, tile: Tile) -> None:
        for hypothesis in range(len(evidence)):
            out, given = row(evidence, hypothesis, tile), row(self.table, index * len(evidence) + hypothesis, tile)
            for cell in range(tile[1]):
                out[cell] = given[cell]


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
