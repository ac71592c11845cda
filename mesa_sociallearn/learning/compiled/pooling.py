"""Pieces that pool what sources tell: ``send`` lays it out by speaker, and ``pool`` gathers it for each listener.

A *speaker* is one agent in ``lanes`` runs that sit side by side. Its message is one row of ``messages``, with an
entry for each hypothesis and lane, so that following an edge costs one index and a few vector operations.
"""

from typing import NamedTuple

import numpy as np

from ...core.compiled import inline
from ...core.elementary import LN2, exp, log
from ...core.noise import bits, uniform
from ...core.types import Array
from .piece import Tile, row
from .vector import filled, load, maximum, multiply_add, scaled_down, store

_LOWEST_EXPONENT = -1e300


class Network(NamedTuple):
    """The edges, by listener, and the messages that travel along them."""

    #: (graphs, speakers + 1): where each listener's edges start.
    starts: Array
    sources: Array
    weights: Array
    #: The graph at each step of the block; with none, the first.
    phases: Array
    #: The sources with lost links turned back on their listeners; ``sources`` itself if no link is ever lost.
    live: Array
    link_loss: float
    directed: bool
    #: Where the messages start that self-aware agents keep for themselves, or 0.
    own_offset: int
    messages: Array
    #: Tuples whose lengths, known when compiling, are the runs side by side and the floats in a vector.
    lanes: tuple[int, ...]
    vector: tuple[int, ...]


@inline
def lose_links(network: Network, streams: Array, graph: int, step: int, tile: Tile) -> None:
    """Draw the links that are down at this step. An undirected link is down both ways at once. Needs one lane."""
    asymmetry = np.uint64(3 if network.directed else 1)
    speakers = streams.shape[1]
    for listener in range(tile[0], tile[0] + tile[1]):
        for edge in range(network.starts[graph, listener], network.starts[graph, listener + 1]):
            source = network.sources[edge]
            pair = streams[0, listener] + asymmetry * streams[0, min(source, speakers - 1)]
            lost = (uniform(bits(bits(pair, 0), step)) < network.link_loss) & (source < speakers)
            network.live[edge] = listener + network.own_offset if lost else source


@inline
def _pack(network: Network, values: Array, first_row: int, rows: int, offset: int, column: int, tile: Tile) -> None:
    """Copy rows of cells into the speakers' messages."""
    lanes, width = len(network.lanes), network.messages.shape[1]
    messages = row(network.messages, offset + tile[0] // lanes, (0, 0))
    for hypothesis in range(rows):
        value = row(values, first_row + hypothesis, tile)
        for speaker in range(tile[1] // lanes):
            place = speaker * width + column + hypothesis * lanes
            if lanes > 1:
                store(messages, place, load(value, speaker * lanes, network.lanes))
            else:
                messages[place] = value[speaker]


@inline
def _unpack(network: Network, pooled: Array, column: int, out: Array, rows: int, tile: Tile) -> None:
    """Copy listeners' results, laid out like messages, into rows of cells."""
    lanes, width, results = len(network.lanes), network.messages.shape[1], row(pooled, 0, (0, 0))
    for hypothesis in range(rows):
        value = row(out, hypothesis, tile)
        for listener in range(tile[1] // lanes):
            place = listener * width + column + hypothesis * lanes
            if lanes > 1:
                store(value, listener * lanes, load(results, place, network.lanes))
            else:
                value[listener] = results[place]


class Geometric(NamedTuple):
    """log μ = Σ weight · log ψ. Weights are never 0, so a −∞ reaches listeners only."""

    unused: bool = True

    def send(self, network: Network, values: Array, offset: int, spare: Array, tile: Tile) -> None:
        _pack(network, values, 0, len(values), offset, 0, tile)

    def pool(self, network: Network, graph: int, out: Array, pooled: Array, spare: Array, tile: Tile) -> None:
        lanes, width, like = len(network.lanes), network.messages.shape[1], network.vector
        messages, results = row(network.messages, 0, (0, 0)), row(pooled, 0, (0, 0))
        starts = row(network.starts, graph, (tile[0] // lanes, 0))
        # Telling the compiler that a message is one vector, as it is for most models, saves a loop for each listener.
        if width == len(like):
            for listener in range(tile[1] // lanes):
                total = _weighted_sum(network, messages, len(like), 0, starts[listener], starts[listener + 1])
                store(results, listener * len(like), total)
        else:
            for listener in range(tile[1] // lanes):
                for column in range(0, width, len(like)):
                    total = _weighted_sum(network, messages, width, column, starts[listener], starts[listener + 1])
                    store(results, listener * width + column, total)
        _unpack(network, pooled, 0, out, len(out), tile)


@inline
def _weighted_sum(network: Network, messages: Array, width: int, column: int, first: int, last: int) -> object:
    total = filled(0.0, network.vector)
    for edge in range(first, last):
        message = load(messages, np.intp(network.live[edge]) * width + column, network.vector)
        total = multiply_add(filled(network.weights[edge], network.vector), message, total)
    return total


class Arithmetic(NamedTuple):
    """μ = Σ weight · ψ. A message holds each probability as a power of two and a mantissa, so none underflows."""

    unused: bool = True

    def send(self, network: Network, values: Array, offset: int, spare: Array, tile: Tile) -> None:
        size = len(values)
        for hypothesis in range(size):
            value = row(values, hypothesis, tile)
            exponent, mantissa = row(spare, hypothesis, tile), row(spare, size + hypothesis, tile)
            for cell in range(tile[1]):
                power = np.floor(max(value[cell] * (1.0 / LN2), _LOWEST_EXPONENT))
                # Beyond 2⁵³ the remainder is all rounding, which must not turn into a zero or an overflow.
                remainder = exp(min(max(value[cell] - power * LN2, -1.0), 1.0))
                exponent[cell], mantissa[cell] = power, remainder if power > _LOWEST_EXPONENT else 0.0
        _pack(network, spare, 0, size, offset, 0, tile)
        _pack(network, spare, size, size, offset, network.messages.shape[1] // 2, tile)

    def pool(self, network: Network, graph: int, out: Array, pooled: Array, spare: Array, tile: Tile) -> None:
        lanes, width, like = len(network.lanes), network.messages.shape[1], network.vector
        messages, results = row(network.messages, 0, (0, 0)), row(pooled, 0, (0, 0))
        starts, half = row(network.starts, graph, (tile[0] // lanes, 0)), width // 2
        for listener in range(tile[1] // lanes):
            for column in range(0, half, len(like)):
                top, total = filled(_LOWEST_EXPONENT, like), filled(0.0, like)
                for edge in range(starts[listener], starts[listener + 1]):
                    top = maximum(load(messages, np.intp(network.live[edge]) * width + column, like), top)
                for edge in range(starts[listener], starts[listener + 1]):
                    place = np.intp(network.live[edge]) * width + column
                    mass = scaled_down(load(messages, place + half, like), load(messages, place, like), top)
                    total = multiply_add(filled(network.weights[edge], like), mass, total)
                store(results, listener * width + column, top)
                store(results, listener * width + column + half, total)
        _unpack(network, pooled, 0, spare, len(out), tile)
        _unpack(network, pooled, half, out, len(out), tile)
        for hypothesis in range(len(out)):
            value, exponent = row(out, hypothesis, tile), row(spare, hypothesis, tile)
            for cell in range(tile[1]):
                value[cell] = log(value[cell]) + exponent[cell] * LN2
