"""Pieces that give each cell an observation: ``observe(observations, spare, streams, index, step, tile)``.

``index`` counts steps within the block, and ``step`` from the model's start.
"""

import math
from typing import NamedTuple

from ....core.compiled import inline, kernel
from ....core.elementary import exp, log
from ....core.noise import bits, normal, uniform
from ....core.types import Array
from .piece import Tile, row

#: Drawing a count takes about this many passes, so NumPy is faster for larger rates.
LARGEST_POISSON_RATE = 150.0


class GivenObservations(NamedTuple):
    """Observations made outside the kernel: a row for each step of the block."""

    parameters: Array

    def observe(self, observations: Array, spare: Array, streams: Array, index: int, step: int, tile: Tile) -> None:
        x, given = row(observations, 0, tile), row(self.parameters, index, tile)
        for cell in range(tile[1]):
            x[cell] = given[cell]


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


class World(NamedTuple):
    """A truth that changes. With no rows in ``phases``, it does not."""

    #: (steps of the block, runs).
    phases: Array
    #: (phases, parameters, agents).
    parameters: Array
    #: The rows are each cell's run in the batch and its agent.
    places: Array


@inline
def follow_world(world: World, parameters: Array, index: int, tile: Tile) -> None:
    """Set each cell's true parameters to those of its run's phase."""
    run, agent = row(world.places, 0, tile), row(world.places, 1, tile)
    for term in range(len(parameters)):
        current = row(parameters, term, tile)
        for cell in range(tile[1]):
            current[cell] = world.parameters[world.phases[index, run[cell]], term, agent[cell]]


@kernel
def walk_markov_chain(cumulative: Array, start: Array, streams: Array, tick: int, path: Array) -> None:
    """Fill ``path`` (steps, runs) with each run's states after ``tick``."""
    for run in range(path.shape[1]):
        state = int(start[run])
        for index in range(path.shape[0]):
            level = uniform(bits(streams[run], tick + index + 1))
            following = 0
            while following < cumulative.shape[1] - 1 and level > cumulative[state, following]:
                following += 1
            path[index, run] = state = following
