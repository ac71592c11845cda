"""Pieces for observations and evidence that are made outside the kernel, and for a truth that changes."""

from typing import NamedTuple

from ....core.compiled import inline, kernel
from ....core.noise import bits, uniform
from ....core.types import Array
from .piece import Tile, row


class GivenObservations(NamedTuple):
    """Observations made outside the kernel: a row for each step of the block and each entry of a vector."""

    parameters: Array

    def observe(self, observations: Array, spare: Array, streams: Array, index: int, step: int, tile: Tile) -> None:
        for entry in range(len(observations)):
            x, given = row(observations, entry, tile), row(self.parameters, index * len(observations) + entry, tile)
            for cell in range(tile[1]):
                x[cell] = given[cell]


class GivenEvidence(NamedTuple):
    """Evidence computed outside the kernel: a row for each step of the block and each row of the evidence."""

    table: Array

    def weigh(self, evidence: Array, observations: Array, index: int, tile: Tile) -> None:
        for hypothesis in range(len(evidence)):
            out, given = row(evidence, hypothesis, tile), row(self.table, index * len(evidence) + hypothesis, tile)
            for cell in range(tile[1]):
                out[cell] = given[cell]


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
