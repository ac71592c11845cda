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
from .pooling import AHEAD, EdgeLayout, gangs_of, transpose
from .updating import find_largest
from .vector import distance, filled, load, multiply_add, prefetch, store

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


@kernel
def alias_tables(starts: Array, weights: Array) -> tuple[Array, Array]:
    """Return tables with which one uniform number draws a listener's link by weight (Walker 1977).

    Each link has an equal slot. Up to its cut, the slot stands for that link, and beyond it for the link's alias.
    Each listener's last entry is no link, and is left alone.
    """
    cuts, aliases = np.ones(len(weights)), np.arange(len(weights)).astype(np.uint32)
    for listener in range(len(starts) - 1):
        first, end = starts[listener], starts[listener + 1] - 1
        total = weights[first:end].sum()
        for link in range(first, end):
            cuts[link] = weights[link] / total * (end - first)
        heavy = first
        for link in range(first, end):
            light = link
            # A link that gives away too much turns light itself, and is filled at once if the scan has passed it.
            while light <= link and cuts[light] < 1 and aliases[light] == light:
                while heavy < end and cuts[heavy] <= 1:
                    heavy += 1
                if heavy == end:
                    break
                aliases[light] = heavy
                cuts[heavy] -= 1 - cuts[light]
                light = heavy
    return cuts, aliases


class OneSource(NamedTuple):
    """Each agent hears one source, drawn by weight. It has two edges: its own, and one turned to that source."""

    #: (graphs, cells) each: the cell's first slot, its number of links, and whether it keeps no weight for itself.
    first_slots: Array
    counts: Array
    deaf_to_itself: Array
    #: One row each, with an entry for each slot. After an agent's links comes a slot for its own message.
    sources: Array
    cuts: Array
    aliases: Array
    numbers: Array
    #: Two rows: what each cell's run adds to the number of a source, and to that of a link.
    offsets: Array
    link_loss: float
    #: For ``Trust``, one row: the link that each edge now stands for.
    links: Array

    def choose(self, network: EdgeLayout, graph: int, streams: Array, step: int, spare: Array, tile: Tile) -> None:
        stream, places, counts = row(streams, 0, tile), row(spare, 0, tile), row(self.counts, graph, tile)
        for cell in range(tile[1]):
            # One draw decides both whether the link is down, which makes this negative, and which link it is.
            chance = (uniform(bits(stream[cell] ^ _CHOOSING, step)) - self.link_loss) * (1 / (1 - self.link_loss))
            places[cell] = counts[cell] * (chance if chance >= 0 else 1.0)
        firsts, deaf = row(self.first_slots, graph, tile), row(self.deaf_to_itself, graph, tile)
        sources, cuts, aliases = row(self.sources, 0, _START), row(self.cuts, 0, _START), row(self.aliases, 0, _START)
        live, links, numbers = row(network.live, 0, _START), row(self.links, 0, _START), row(self.numbers, 0, _START)
        source_offset, link_offset = row(self.offsets, 0, tile), row(self.offsets, 1, tile)
        first_edge, size = gangs_of(network, graph, tile)[0][0], len(network.gang)
        for cell in range(tile[1]):
            whole = int(places[cell])
            slot = firsts[cell] + whole
            # All ones beyond the cut. A branch on a random draw would be mispredicted half the time.
            beyond = np.float64(cuts[slot] - (places[cell] - whole)).view(np.int64) >> 63
            slot += (aliases[slot] - slot) & beyond
            # All have two edges, so gangs are in the order of the cells.
            second = first_edge + 2 * cell - (cell & (size - 1)) + size
            also = second - size * deaf[cell]
            live[second - size] = tile[0] + cell + network.own_offset
            live[second] = live[also] = sources[slot] + source_offset[cell]
            if len(self.links):
                links[second] = links[also] = numbers[slot] + link_offset[cell]
        # The last gang is filled up with its last member.
        for cell in range(tile[1], tile[1] + -tile[1] % size):
            for edge in (first_edge + 2 * cell - cell % size, first_edge + 2 * cell - cell % size + size):
                live[edge] = live[edge - 1]
                if len(self.links):
                    links[edge] = links[edge - 1]


class FullTrust(NamedTuple):
    """Weights stay as they are."""

    unused: bool = True

    def show(self, belief: Array, spare: Array, tile: Tile) -> None:
        pass

    def reweigh(self, network: EdgeLayout, graph: int, scratch: Array, tile: Tile) -> None:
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
def _distance(opinions: Opinions, first: int, second: int) -> float:
    table, like = row(opinions.table, 0, _START), opinions.vector
    width = len(like) * len(opinions.vectors)
    apart: float = distance(load(table, first * width, like), load(table, second * width, like))
    for column in range(len(like), width, len(like)):
        apart += distance(load(table, first * width + column, like), load(table, second * width + column, like))
    return apart


class Trust(NamedTuple):
    """Each link's weight is multiplied by a factor, and each listener's weights are normalised again.

    The factor is the given one, if there are any, and otherwise whether the two beliefs are within reach.
    """

    #: One row each. For every edge: its listener's own message, its source and weight before trust, and its factor.
    own: Array
    sources: Array
    weights: Array
    links: Array
    #: (runs, links and some to spare), or no rows.
    factors: Array
    opinions: Opinions
    reach: float
    #: A message that adds nothing. Dropped links turn to it, because a weight of 0 times −∞ would be NaN.
    silence: int

    def show(self, belief: Array, spare: Array, tile: Tile) -> None:
        if not len(self.factors):
            _write_opinions(self.opinions, belief, spare, tile)

    def reweigh(self, network: EdgeLayout, graph: int, scratch: Array, tile: Tile) -> None:
        starts, _, gangs = gangs_of(network, graph, tile)
        edges, count = (starts[0], 0), starts[gangs] - starts[0]
        sources, own, live = row(self.sources, 0, edges), row(self.own, 0, edges), row(network.live, 0, edges)
        stock, weights = row(self.weights, 0, edges), row(network.weights, 0, edges)
        given = len(self.factors) > 0
        if given:
            factors, links = row(self.factors, 0, _START), row(self.links, 0, edges)
            for edge in range(count):
                weights[edge] = factors[links[edge]]
        else:
            table, width = row(self.opinions.table, 0, _START), len(self.opinions.vector) * len(self.opinions.vectors)
            for edge in range(count):
                prefetch(table, sources[edge + AHEAD] * width)
                weights[edge] = _distance(self.opinions, own[edge] - network.own_offset, sources[edge])
        for edge in range(count):
            factor = weights[edge] if given else 1.0 * (weights[edge] <= self.reach)
            weights[edge] = stock[edge] * (1.0 if sources[edge] == own[edge] else factor)
        alone = _normalise(network, starts, gangs, row(scratch, 0, _START))
        silence = np.uint32(self.silence)
        for edge in range(count):
            source = sources[edge]
            live[edge] = source if weights[edge] > 0 else silence
        for edge in range(count if alone else 0):
            if weights[edge] < 0:
                live[edge], weights[edge] = own[edge], 1.0


@inline
def _normalise(network: EdgeLayout, starts: Array, gangs: int, scales: Array) -> bool:
    """Make each listener's weights sum to 1. Return whether any has none left, and mark its first edge with −1."""
    weights, like, size, alone = row(network.weights, 0, _START), network.gang, len(network.gang), False
    for gang in range(gangs):
        first, end, totals = starts[gang], starts[gang + 1], filled(0.0, like)
        for edge in range(first, end, size):
            totals = multiply_add(filled(1.0, like), load(weights, edge, like), totals)
        store(scales, 0, totals)
        for member in range(size):
            total = scales[member]
            if total < 1e-300:
                # This total has no reciprocal.
                for edge in range(first + member, end, size):
                    weights[edge] = weights[edge] / total if total else -1.0 * (edge < first + size)
                alone, total = alone or not total, 1.0
            # Normalising weights that are already so would only round them.
            scales[member] = 1.0 if abs(total - 1) < 1e-14 else 1 / total
        scale = load(scales, 0, like)
        for edge in range(first, end, size):
            store(weights, edge, multiply_add(scale, load(weights, edge, like), filled(0.0, like)))
    return alone


class Listening(NamedTuple):
    """Who takes part, whom they hear, and how far they trust them."""

    activity: EveryoneActive | RandomActivity = EveryoneActive()
    choice: AllSources | OneSource = AllSources()
    trust: FullTrust | Trust = FullTrust()
