"""Pieces for who takes part in a step, and what weight each gives its sources in it.

Pooling follows ``EdgeLayout.live`` and ``weights``. These pieces rewrite both, a tile at a time, just before it does.
"""

import math
from typing import NamedTuple

import numpy as np

from ....core.compiled import inline, kernel
from ....core.elementary import exp
from ....core.noise import bits, uniform
from ....core.types import Array
from .piece import Tile, row
from .pooling import EdgeLayout, gangs_of, transpose
from .updating import find_largest
from .vector import distance, load

_START = (0, 0)
# Each turns a cell's stream into another, so that these draws are independent of its observations.
_RESTING, _CHOOSING = np.uint64(0xD1B54A32D192ED03), np.uint64(0x8CB92BA72F3D8DD7)


class EveryoneActive(NamedTuple):
    """All agents take part in every step."""

    unused: bool = True

    def remember(self, belief: Array, streams: Array, step: int, spare: Array, tile: Tile) -> None:
        pass

    def put_back(self, out: Array, spare: Array, tile: Tile) -> None:
        pass


@inline
def _rests(stream: np.uint64, step: int, activity: float) -> bool:
    return uniform(bits(stream ^ _RESTING, step)) >= activity


@kernel
def resting_cells(streams: Array, step: int, activity: Array) -> Array:
    """Return which cells sit this step out."""
    return np.array([_rests(streams[cell], step, activity[cell]) for cell in range(len(streams))])


class RandomActivity(NamedTuple):
    """Each cell takes part with its own probability, and otherwise keeps its belief.

    The beliefs wait in the second half of ``spare``, which pooling leaves alone, since it may overwrite them in place.
    """

    #: One row.
    activity: Array

    def remember(self, belief: Array, streams: Array, step: int, spare: Array, tile: Tile) -> None:
        stream, activity, rests = row(streams, 0, tile), row(self.activity, 0, tile), row(spare, len(belief), tile)
        for cell in range(tile[1]):
            rests[cell] = _rests(stream[cell], step, activity[cell])
        for hypothesis in range(len(belief)):
            kept, old = row(spare, len(belief) + 1 + hypothesis, tile), row(belief, hypothesis, tile)
            for cell in range(tile[1]):
                kept[cell] = old[cell]

    def put_back(self, out: Array, spare: Array, tile: Tile) -> None:
        rests = row(spare, len(out), tile)
        for hypothesis in range(len(out)):
            kept, value = row(spare, len(out) + 1 + hypothesis, tile), row(out, hypothesis, tile)
            for cell in range(tile[1]):
                old, new = kept[cell], value[cell]
                value[cell] = old if rests[cell] else new


class AllSources(NamedTuple):
    """Agents hear all their sources."""

    unused: bool = True

    def choose(self, network: EdgeLayout, graph: int, streams: Array, step: int, spare: Array, tile: Tile) -> None:
        pass


class OneSource(NamedTuple):
    """Each agent hears one source, drawn by weight. It has two edges: its own, and one turned to that source."""

    #: (graphs, agents + 1): where each agent's links start in the next two, which have one row each.
    starts: Array
    sources: Array
    #: The share of the agent's weight on others that lies before each link.
    before: Array
    #: (graphs, agents): whether the agent keeps no weight, so that both of its edges are turned.
    deaf_to_itself: Array
    link_loss: float
    #: One row: the link that each edge now stands for.
    links: Array

    def choose(self, network: EdgeLayout, graph: int, streams: Array, step: int, spare: Array, tile: Tile) -> None:
        stream, chance = row(streams, 0, tile), row(spare, 0, tile)
        for cell in range(tile[1]):
            # One draw decides both whether the link is down, which makes this negative, and which link it is.
            draw = uniform(bits(stream[cell] ^ _CHOOSING, step))
            chance[cell] = (draw - self.link_loss) * (1 / (1 - self.link_loss))
        starts, deaf = row(self.starts, graph, _START), row(self.deaf_to_itself, graph, _START)
        sources, before = row(self.sources, 0, _START), row(self.before, 0, _START)
        live, links, size = row(network.live, 0, _START), row(self.links, 0, _START), len(network.gang)
        edges, _, gangs = gangs_of(network, graph, tile)
        agents = self.deaf_to_itself.shape[1]
        agent = tile[0] % agents
        # All have two edges, so gangs are in the order of the cells.
        for cell in range(tile[1]):
            link, left, listener = starts[agent], starts[agent + 1] - starts[agent], tile[0] + cell
            hears = (left > 0) & (chance[cell] >= 0)
            while left > 1:
                half = left >> 1
                link += half * (before[link + half] <= chance[cell])
                left -= half
            own, edge = listener + network.own_offset, edges[0] + 2 * cell - cell % size
            source = sources[link] + (listener - agent) if hears else own
            live[edge], live[edge + size] = source if deaf[agent] else own, source
            links[edge] = links[edge + size] = link
            agent = agent + 1 if agent + 1 < agents else 0
        # The last gang is filled up with its last member.
        for cell in range(tile[1], gangs * size):
            edge = edges[0] + 2 * cell - cell % size
            for place in (edge, edge + size):
                live[place], links[place] = live[place - 1], links[place - 1]


class FullTrust(NamedTuple):
    """Weights stay as they are."""

    unused: bool = True

    def show(self, belief: Array, spare: Array, tile: Tile) -> None:
        pass

    def reweigh(self, network: EdgeLayout, graph: int, tile: Tile) -> None:
        pass


class Opinions(NamedTuple):
    """Each cell's probabilities from before the step, as a row that is padded with zeros to whole vectors."""

    table: Array
    hypotheses: int
    #: Tuples whose lengths, known when compiling, are a vector's floats and a row's vectors.
    vector: tuple[int, ...]
    vectors: tuple[int, ...]


@inline
def _write_opinions(opinions: Opinions, belief: Array, spare: Array, tile: Tile) -> None:
    size, total = opinions.hypotheses, row(spare, 0, tile)
    # A state has a row fewer than the hypotheses for log-ratios, and a row more for probabilities.
    absent, in_logs = max(size - len(belief), 0), len(belief) <= size
    find_largest(belief, spare, 0.0 if absent else -math.inf, tile)
    for hypothesis in range(size):
        mass, value = row(spare, 1 + hypothesis, tile), row(belief, max(hypothesis - absent, 0), tile)
        for cell in range(tile[1]):
            raw = value[cell]
            mass[cell] = exp((raw if hypothesis >= absent else 0.0) - total[cell]) if in_logs else raw
    for cell in range(tile[1]):
        total[cell] = 0.0
    for hypothesis in range(size):
        mass = row(spare, 1 + hypothesis, tile)
        for cell in range(tile[1]):
            total[cell] += mass[cell]
    for hypothesis in range(size):
        mass = row(spare, 1 + hypothesis, tile)
        for cell in range(tile[1]):
            mass[cell] /= total[cell]
    table = opinions.table
    transpose(row(spare, 1, tile), spare.shape[1], row(table, tile[0], _START), table.shape[1], size, tile[1])


@inline
def _within(opinions: Opinions, first: int, second: int, radius: float) -> bool:
    """Return whether two cells' beliefs differ by at most the radius in total variation."""
    table, like, apart = row(opinions.table, 0, _START), opinions.vector, 0.0
    width = len(like) * len(opinions.vectors)
    for column in range(0, width, len(like)):
        apart += distance(load(table, first * width + column, like), load(table, second * width + column, like))
    # Beliefs typed as exactly the radius apart must not be parted by rounding.
    return apart <= radius * (2 + 1e-12)


@kernel
def within_radius(opinions: Opinions, listeners: Array, sources: Array, radius: float) -> Array:
    """Return whether each of these listeners trusts its source."""
    return np.array([_within(opinions, listeners[link], sources[link], radius) for link in range(len(sources))])


class Trust(NamedTuple):
    """Each link's weight is multiplied by a factor, and each listener's weights are normalised again.

    The factor is the given one, if there are any, and otherwise whether the two beliefs are within the radius.
    """

    #: One row each: every edge's source and weight before trust, and its position among the factors.
    sources: Array
    weights: Array
    links: Array
    #: (runs, links), or no rows.
    factors: Array
    opinions: Opinions
    radius: float
    #: A message that adds nothing. Dropped links turn to it, because a weight of 0 times −∞ would be NaN.
    silence: int

    def show(self, belief: Array, spare: Array, tile: Tile) -> None:
        if not len(self.factors):
            _write_opinions(self.opinions, belief, spare, tile)

    def reweigh(self, network: EdgeLayout, graph: int, tile: Tile) -> None:
        # Each call is compiled for its constant.
        if len(self.factors):
            _reweigh(self, network, graph, tile, True)
        else:
            _reweigh(self, network, graph, tile, False)


@kernel
def write_opinions(opinions: Opinions, belief: Array, spare: Array) -> None:
    """Fill in all cells' opinions."""
    for cell in range(0, belief.shape[1], spare.shape[1]):
        _write_opinions(opinions, belief, spare, (cell, min(spare.shape[1], belief.shape[1] - cell)))


@inline
def _reweigh(trust: Trust, network: EdgeLayout, graph: int, tile: Tile, given: bool) -> None:
    sources, stock, links = row(trust.sources, 0, _START), row(trust.weights, 0, _START), row(trust.links, 0, _START)
    live, weights, size = row(network.live, 0, _START), row(network.weights, 0, _START), len(network.gang)
    starts, members, gangs = gangs_of(network, graph, tile)
    agents = len(trust.opinions.table) // max(len(trust.factors), 1)
    for member in range(gangs * size):
        listener, first, end = (
            tile[0] + members[member],
            starts[member // size] + member % size,
            starts[member // size + 1],
        )
        own, total = listener + network.own_offset, 0.0
        factors = row(trust.factors, listener // agents if len(trust.factors) > 1 else 0, _START)
        edge = first
        while edge < end:
            source = sources[edge]
            if given:
                factor = factors[links[edge]]
                weight = stock[edge] * (1.0 if source == own else factor)
            else:
                weight = stock[edge] * _within(
                    trust.opinions, listener, listener if source == own else source, trust.radius
                )
            weights[edge] = weight
            total += weight
            edge += size
        edge, scale = first, 1 / total if total else 0.0
        while edge < end:
            # Given factors can be so small that the total has no reciprocal.
            weights[edge] = weight = weights[edge] / total if given else weights[edge] * scale
            source = sources[edge]
            live[edge] = source if weight > 0 else trust.silence
            edge += size
        if not total:
            for edge in range(first, end, size):
                weights[edge] = 0.0
            live[first], weights[first] = own, 1.0


class Listening(NamedTuple):
    """Who takes part, whom they hear, and how far they trust them."""

    activity: EveryoneActive | RandomActivity = EveryoneActive()
    choice: AllSources | OneSource = AllSources()
    trust: FullTrust | Trust = FullTrust()
