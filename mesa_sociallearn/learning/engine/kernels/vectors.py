"""The compiled pieces for observations that are vectors, with a row of ``observations`` for each entry."""

from typing import NamedTuple

from ....core.noise import bits, normal
from ....core.types import Array
from .piece import Tile, row


class GaussianVectorDraws(NamedTuple):
    """The rows are the mean, and then the lower triangle of the covariance's Cholesky factor, row by row."""

    parameters: Array

    def observe(self, observations: Array, spare: Array, streams: Array, index: int, step: int, tile: Tile) -> None:
        size, stream, total = len(observations), row(streams, 0, tile), row(spare, 0, tile)
        for entry in range(size):
            x = row(observations, entry, tile)
            for cell in range(tile[1]):
                x[cell] = normal(bits(bits(stream[cell], step), entry))
        # An entry depends on the draws up to its own, so the last is made first.
        for entry in range(size - 1, -1, -1):
            x, mean = row(observations, entry, tile), row(self.parameters, entry, tile)
            for cell in range(tile[1]):
                total[cell] = mean[cell]
            for other in range(entry + 1):
                draw = row(observations, other, tile)
                factor = row(self.parameters, size + entry * (entry + 1) // 2 + other, tile)
                for cell in range(tile[1]):
                    total[cell] += factor[cell] * draw[cell]
            for cell in range(tile[1]):
                x[cell] = total[cell]


class LinearEvidence(NamedTuple):
    """b · (x − centre) + c. The rows are the centre, and then b and c for each row of the evidence."""

    table: Array

    def weigh(self, evidence: Array, observations: Array, index: int, tile: Tile) -> None:
        size = len(observations)
        for hypothesis in range(len(evidence)):
            first = size + hypothesis * (size + 1)
            out, constant = row(evidence, hypothesis, tile), row(self.table, first + size, tile)
            for cell in range(tile[1]):
                out[cell] = constant[cell]
            for entry in range(size):
                x, centre = row(observations, entry, tile), row(self.table, entry, tile)
                slope = row(self.table, first + entry, tile)
                for cell in range(tile[1]):
                    out[cell] += slope[cell] * (x[cell] - centre[cell])


class ObservedEvidence(NamedTuple):
    """The observation is the log-likelihood of each hypothesis. The table is not read."""

    table: Array

    def weigh(self, evidence: Array, observations: Array, index: int, tile: Tile) -> None:
        skipped, first = len(observations) - len(evidence), row(observations, 0, tile)
        for hypothesis in range(len(evidence)):
            out, x = row(evidence, hypothesis, tile), row(observations, hypothesis + skipped, tile)
            for cell in range(tile[1]):
                out[cell] = x[cell] - first[cell] if skipped else x[cell]
