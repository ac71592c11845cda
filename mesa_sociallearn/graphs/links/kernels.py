"""Moving links in place, in any layout that keeps each listener's sources in order."""

from typing import NamedTuple

import numpy as np

from ...core.compiled import inline, kernel
from ...core.types import Array, BoolArray, FloatArray

# Up to this many sources, counting them all beats the mispredicted branches of a search.
_SHORT = 32


class LinkTable(NamedTuple):
    """Listener k's links are at ``range(*spans[k], stride)``. Spare places repeat its last source, at ``padding``."""

    spans: Array
    stride: int
    sources: Array
    weights: FloatArray
    padding: float


class Reweighing(NamedTuple):
    """What becomes of a listener's weights when two of its links merge. By default, the two add up."""

    #: For each listener, or for none: whether it gives itself as much as an average source.
    like_a_source: BoolArray = np.zeros(0, bool)
    #: Whether all sources weigh alike.
    alike: bool = False


@kernel
def move_links(table: LinkTable, reweighing: Reweighing, moves: Array, may_be_own: bool) -> bool:
    """Make the moves, whose rows are listeners, old sources and new ones, all at once. Weights must be positive.

    Return False, with nothing changed, if a link is missing or named twice, or is one's own and may not be.
    """
    listeners, count = moves[0], moves.shape[1]
    places = np.empty(count, np.int64)
    for move in range(count):
        places[move] = _find(table, listeners[move], moves[1, move])
    for move in range(count):
        place, is_own = places[move], listeners[move] in (moves[1, move], moves[2, move])
        if table.sources[place] != moves[1, move] or table.weights[place] <= 0 or (is_own and not may_be_own):
            table.weights[places[:move]] *= -1
            return False
        # The sign marks a link as taken.
        table.weights[place] = -table.weights[place]
    for move in range(count):
        table.sources[places[move]], table.weights[places[move]] = moves[2, move], -table.weights[places[move]]
    is_tidy = np.zeros(len(table.spans), np.bool_)
    for listener in listeners:
        if not is_tidy[listener]:
            is_tidy[listener] = True
            _tidy(table, reweighing, listener)
    return True


@inline
def _find(table: LinkTable, listener: int, source: int) -> int:
    """Return the place of a listener's first source that is not below this one, or else of its last."""
    start, stride = np.int64(table.spans[listener, 0]), table.stride
    low, high = 0, (table.spans[listener, 1] - start - 1) // stride
    while high - low > _SHORT:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if table.sources[start + middle * stride] < source else (low, middle)
    below = low
    for depth in range(low, high):
        below += table.sources[np.uint64(start + depth * stride)] < source
    return int(start + below * stride)


@inline
def _tidy(table: LinkTable, reweighing: Reweighing, listener: int) -> None:
    """Put a listener's sources back in order, and merge those that repeat."""
    sources, weights, stride = table.sources, table.weights, np.uint64(table.stride)
    start, stop = np.uint64(table.spans[listener, 0]), np.uint64(table.spans[listener, 1])
    end, repeats = start, False
    while end < stop and weights[end] != table.padding:
        source, weight, place = sources[end], weights[end], end
        while place > start and sources[place - stride] > source:
            sources[place], weights[place] = sources[place - stride], weights[place - stride]
            place -= stride
        sources[place], weights[place] = source, weight
        repeats = repeats or bool(place > start and sources[place - stride] == source)
        end += stride
    if repeats:
        last = start
        for later in range(start + stride, end, stride):
            if sources[later] == sources[last]:
                weights[last] += weights[later]
            else:
                last += stride
                sources[last], weights[last] = sources[later], weights[later]
        end = last + stride
        _reweigh(table, reweighing, listener, start, end)
    for spare in range(end, stop, stride):
        sources[spare], weights[spare] = sources[end - stride], table.padding


@inline
def _reweigh(table: LinkTable, reweighing: Reweighing, listener: int, start: np.uint64, end: np.uint64) -> None:
    like_a_source = len(reweighing.like_a_source) > 0 and reweighing.like_a_source[listener]
    if not (like_a_source or reweighing.alike):
        return
    places, count, total = range(start, end, np.uint64(table.stride)), 0, 0.0
    for place in places:
        if table.sources[place] != listener:
            count, total = count + 1, total + table.weights[place]
    share = count / (count + 1) if like_a_source else total
    for place in places:
        if table.sources[place] != listener:
            table.weights[place] = share / count if reweighing.alike else share * table.weights[place] / total
        elif like_a_source:
            table.weights[place] = 1 / (count + 1)
