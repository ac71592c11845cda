"""Pieces that pool what sources tell: ``send`` lays it out, ``survey`` looks it over, and ``pool`` gathers it.

A *speaker* is one agent in all its lanes. Its message is one row of ``messages``, with an
entry for each hypothesis and lane, so that following an edge costs one index and a few vector operations.

Short messages are gathered for a *gang* of four listeners at once. Their edges are interleaved, and no sum waits for
another. A tile's listeners form gangs by their numbers of sources, so that few edges are padding.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from ....core.compiled import inline
from ....core.elementary import LN2, exp, log
from ....core.noise import bits, uniform
from ....core.types import Array
from .piece import Tile, row
from .updating import normalise
from .vector import filled, load, maximum, multiply_add, prefetch, scaled_down, store, transpose_four

LOWEST_EXPONENT = -1e300
_START = (0, 0)
# Messages of more floats than this have left the second-level cache, and are fetched so many edges ahead.
_CACHED, AHEAD = 2**17, 64


class EdgeLayout(NamedTuple):
    """The edges, by gang, and the messages that travel along them."""

    #: (graphs, gangs + 1): where each gang's edges start.
    starts: Array
    #: (graphs, gangs × their size): each member's position among its tile's listeners.
    members: Array
    #: One row each; the sources have ``AHEAD`` spare entries at the end.
    sources: Array
    weights: Array
    #: The graph at each step of the block; with none, the first.
    phases: Array
    #: The sources with lost links turned back on their listeners; ``sources`` itself if no link is ever lost.
    live: Array
    link_loss: float
    #: For each edge that can be lost: the key of its draws, and its listener's own message.
    link_keys: Array
    listeners: Array
    #: Whether everyone listens to everyone, so that listeners can share each message that is loaded.
    complete: bool
    #: Where the messages start that self-aware agents keep for themselves, or 0.
    own_offset: int
    messages: Array
    #: For ``Arithmetic``, (what is shared or kept, tiles, hypotheses): the exponent that a whole tile has, or NaN.
    common: Array
    #: Tuples whose lengths, known when compiling, are the runs side by side, a gang's size and a vector's floats.
    lanes: tuple[int, ...]
    gang: tuple[int, ...]
    vector: tuple[int, ...]


@inline
def gangs_of(network: EdgeLayout, graph: int, tile: Tile) -> tuple[Array, Array, int]:
    """Return the starts of a tile's gangs, their members, and their number."""
    first, size = tile[0] // len(network.lanes), len(network.gang)
    starts, members = row(network.starts, graph, (first // size, 0)), row(network.members, graph, (first, 0))
    return starts, members, (tile[1] // len(network.lanes) + size - 1) // size


@inline
def lose_links(network: EdgeLayout, graph: int, step: int, tile: Tile) -> None:
    """Draw the links into a tile that are down at this step. Needs one lane."""
    starts, _, gangs = gangs_of(network, graph, tile)
    for edge in range(np.uint64(starts[0]), np.uint64(starts[gangs])):
        source, listener = network.sources[0, edge], network.listeners[edge]
        network.live[0, edge] = listener if uniform(bits(network.link_keys[edge], step)) < network.link_loss else source


@inline
def transpose(source: Array, source_stride: int, target: Array, target_stride: int, rows: int, columns: int) -> None:
    """Copy a block of rows into columns. A stride is the distance between an array's rows."""
    whole_rows, whole_columns = rows & ~3, columns & ~3
    for j in range(0, whole_columns, 4):
        for i in range(0, whole_rows, 4):
            transpose_four(
                source, (i * source_stride + j, source_stride), target, (j * target_stride + i, target_stride)
            )
    for j in range(whole_columns, columns):
        for i in range(whole_rows):
            target[j * target_stride + i] = source[i * source_stride + j]
    for i in range(whole_rows, rows):
        for j in range(columns):
            target[j * target_stride + i] = source[i * source_stride + j]


@inline
def _pack(network: EdgeLayout, values: Array, first_row: int, rows: int, offset: int, tile: Tile) -> None:
    """Copy rows of cells into the speakers' messages, counted from ``offset``."""
    lanes, width, stride = len(network.lanes), network.messages.shape[1], values.shape[1]
    messages, cells = row(network.messages, offset + tile[0] // lanes, _START), row(values, first_row, tile)
    if lanes == 1:
        transpose(cells, stride, messages, width, rows, tile[1])
        return
    for speaker in range(tile[1] // lanes):
        for hypothesis in range(rows):
            runs = load(cells, hypothesis * stride + speaker * lanes, network.lanes)
            store(messages, speaker * width + hypothesis * lanes, runs)


@inline
def _unpack(network: EdgeLayout, results: Array, out: Array, rows: int, tile: Tile) -> None:
    """Copy listeners' results, laid out like messages, into rows of cells."""
    lanes, width, stride, cells = len(network.lanes), network.messages.shape[1], out.shape[1], row(out, 0, tile)
    if lanes == 1:
        transpose(results, width, cells, stride, tile[1], rows)
        return
    for listener in range(tile[1] // lanes):
        for hypothesis in range(rows):
            runs = load(results, listener * width + hypothesis * lanes, network.lanes)
            store(cells, hypothesis * stride + listener * lanes, runs)


@inline
def _sum_edges(
    network: EdgeLayout, graph: int, results: Array, tile: Tile, width: int, far: bool, complete: bool
) -> None:
    messages, live = row(network.messages, 0, _START), row(network.live, 0, _START)
    weights, like, size = row(network.weights, 0, _START), network.vector, len(network.gang)
    starts, members, gangs = gangs_of(network, graph, tile)
    for gang in range(gangs):
        for column in range(0, width, len(like)):
            a = b = c = d = filled(0.0, like)
            edge = starts[gang]
            while edge < starts[gang + 1]:
                for member in range(size if far else 0):
                    prefetch(messages, live[edge + member + AHEAD] * width)
                first = load(messages, live[edge] * width + column, like)
                a = multiply_add(filled(weights[edge], like), first, a)
                if size > 1:
                    second = first if complete else load(messages, live[edge + 1] * width + column, like)
                    third = first if complete else load(messages, live[edge + 2] * width + column, like)
                    fourth = first if complete else load(messages, live[edge + 3] * width + column, like)
                    b = multiply_add(filled(weights[edge + 1], like), second, b)
                    c = multiply_add(filled(weights[edge + 2], like), third, c)
                    d = multiply_add(filled(weights[edge + 3], like), fourth, d)
                edge += size
            store(results, members[gang * size] * width + column, a)
            if size > 1:
                store(results, members[gang * size + 1] * width + column, b)
                store(results, members[gang * size + 2] * width + column, c)
                store(results, members[gang * size + 3] * width + column, d)


@inline
def _weighted_sums(network: EdgeLayout, graph: int, results: Array, tile: Tile) -> None:
    """Give each listener the weighted sum of its sources' messages."""
    width, length = network.messages.shape[1], len(network.vector)
    # Each call is compiled for its constants. For most models a message is one vector, which saves a loop.
    if width > length:
        _sum_edges(network, graph, results, tile, width, False, False)
    elif network.complete:
        _sum_edges(network, graph, results, tile, length, False, True)
    elif network.messages.size > _CACHED:
        _sum_edges(network, graph, results, tile, length, True, False)
    else:
        _sum_edges(network, graph, results, tile, length, False, False)


class Pooling(Protocol):
    """A piece that pools. ``prepare`` gets log ψ whose largest is 0, and a message has ``parts`` rows."""

    @property
    def parts(self) -> int: ...

    def prepare(self, values: Array, spare: Array, tile: Tile) -> None: ...


class Geometric(NamedTuple):
    """log μ = Σ weight · log ψ. Weights are never 0, so a −∞ reaches listeners only."""

    parts: int = 1

    def prepare(self, values: Array, spare: Array, tile: Tile) -> None:
        pass

    def send(self, network: EdgeLayout, values: Array, offset: int, spare: Array, tile: Tile) -> None:
        _pack(network, values, 0, len(values), offset, tile)

    def survey(self, network: EdgeLayout) -> bool:
        return True

    def pool(
        self, network: EdgeLayout, graph: int, alike: bool, out: Array, pooled: Array, spare: Array, tile: Tile
    ) -> None:
        results = row(pooled, 0, _START)
        _weighted_sums(network, graph, results, tile)
        _unpack(network, results, out, len(out), tile)


class Arithmetic(NamedTuple):
    """μ = Σ weight · ψ. So that none underflows, a probability travels as a mantissa and a power of two.

    The exponents fill the second half of the messages. They move in large steps, so that for most of a run everyone
    has the same ones and pooling is a plain weighted sum.
    """

    parts: int = 2

    def prepare(self, values: Array, spare: Array, tile: Tile) -> None:
        normalise(values, spare, tile)

    def send(self, network: EdgeLayout, values: Array, offset: int, spare: Array, tile: Tile) -> None:
        size = len(values)
        for hypothesis in range(size):
            value = row(values, hypothesis, tile)
            exponent, mantissa = row(spare, hypothesis, tile), row(spare, size + hypothesis, tile)
            first, same = _exponent(value[0]), 0
            for cell in range(tile[1]):
                power = _exponent(value[cell])
                # Far enough down the remainder is all rounding, which must not turn into a zero or an overflow.
                remainder = exp(min(max(value[cell] - power * LN2, -400.0), 2.0))
                exponent[cell], mantissa[cell] = power, remainder if value[cell] > -math.inf else 0.0
                same += power == first
            common = first if same == tile[1] else math.nan
            network.common[min(offset, 1), tile[0] // spare.shape[1], hypothesis] = common
        _pack(network, spare, size, size, offset, tile)
        _pack(network, spare, 0, size, offset + len(network.messages) // 2, tile)

    def survey(self, network: EdgeLayout) -> bool:
        """Return whether all speakers have the same exponents."""
        for kind in range(network.common.shape[0]):
            for tile in range(network.common.shape[1]):
                for hypothesis in range(network.common.shape[2]):
                    if network.common[kind, tile, hypothesis] != network.common[0, 0, hypothesis]:
                        return False
        return True

    def pool(
        self, network: EdgeLayout, graph: int, alike: bool, out: Array, pooled: Array, spare: Array, tile: Tile
    ) -> None:
        totals, tops = row(pooled, 0, _START), row(pooled, len(pooled) // 2, _START)
        if alike:
            _weighted_sums(network, graph, totals, tile)
        else:
            _scaled_sums(network, graph, totals, tops, tile)
            _unpack(network, tops, spare, len(out), tile)
        _unpack(network, totals, out, len(out), tile)
        for hypothesis in range(len(out)):
            value, exponent, common = (
                row(out, hypothesis, tile),
                row(spare, hypothesis, tile),
                network.common[0, 0, hypothesis],
            )
            for cell in range(tile[1]):
                own = exponent[cell]
                value[cell] = log(value[cell]) + (common if alike else own) * LN2


@inline
def _exponent(log_value: float) -> float:
    """Return the multiple of 512 doublings that leaves a mantissa between 2⁻⁵¹¹ and 2."""
    return float(512.0 * np.ceil(max(log_value * (1.0 / (512 * LN2)) - 1.0 / 512, LOWEST_EXPONENT / 512)))


@inline
def _scaled_sums(network: EdgeLayout, graph: int, totals: Array, tops: Array, tile: Tile) -> None:
    """Give each listener its sources' largest exponent, and the weighted sum of their messages in that scale."""
    width, like = network.messages.shape[1], network.vector
    mantissas, exponents = row(network.messages, 0, _START), row(network.messages, len(network.messages) // 2, _START)
    starts, members, gangs = gangs_of(network, graph, tile)
    live, weights, size = row(network.live, 0, _START), row(network.weights, 0, _START), len(network.gang)
    for member in range(gangs * size):
        listener, first, end = members[member], starts[member // size] + member % size, starts[member // size + 1]
        for column in range(0, width, len(like)):
            top, total = filled(LOWEST_EXPONENT, like), filled(0.0, like)
            for edge in range(first, end, size):
                top = maximum(load(exponents, live[edge] * width + column, like), top)
            for edge in range(first, end, size):
                place = live[edge] * width + column
                mass = scaled_down(load(mantissas, place, like), load(exponents, place, like), top)
                total = multiply_add(filled(weights[edge], like), mass, total)
            store(tops, listener * width + column, top)
            store(totals, listener * width + column, total)
