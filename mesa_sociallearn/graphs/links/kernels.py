"""Moving links in place, in any layout that keeps each listener's sources in order."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.compiled import inline, kernel_without_allocation
from ...core.types import Array, BoolArray, FloatArray, Sparse

# Up to this many sources, counting them all beats the mispredicted branches of a search.
_SHORT = 32


class LinkTable(NamedTuple):
    """Listener k's links run from ``spans[k, 0]`` to ``spans[k, 1]``. Spare ones repeat the last, at ``padding``."""

    spans: Array
    stride: int
    sources: Array
    weights: FloatArray
    padding: float

    def to_matrix(self) -> Sparse:
        """Return the links as a CSC matrix."""
        size = len(self.spans)
        starts, sources, weights = (
            np.zeros(size + 1, np.int32),
            np.empty(len(self.weights), np.int32),
            np.empty(len(self.weights)),
        )
        _gather(*self, starts, sources, weights)
        return sparse.csc_array((weights[: starts[-1]], sources[: starts[-1]], starts), shape=(size, size))


class Reweighing(NamedTuple):
    """What becomes of a listener's weights when two of its links merge. By default, the two add up."""

    #: For each listener, or for none: whether it gives itself as much as an average source.
    like_a_source: BoolArray = np.zeros(0, bool)
    #: Whether all sources weigh alike.
    alike: bool = False


def move_links(table: LinkTable, reweighing: Reweighing, moves: Array, may_be_own: bool) -> bool:
    """Make the moves, whose rows are listeners, old sources and new ones, all at once. Weights must be positive.

    Return False, with nothing changed, if a link is missing or named twice, or is one's own and may not be.
    """
    places, counts = np.empty((2, moves.shape[1]), np.uint64), np.zeros(len(table.spans), np.uint8)
    return _move(*table, *reweighing, moves, may_be_own, places, counts)


@kernel_without_allocation
def _move(
    spans: Array,
    stride: int,
    sources: Array,
    weights: FloatArray,
    padding: float,
    like_a_source: BoolArray,
    alike: bool,
    moves: Array,
    may_be_own: bool,
    places: Array,
    counts: Array,
) -> bool:
    table, count = LinkTable(spans, stride, sources, weights, padding), moves.shape[1]
    for move in range(count):
        listener, old, new = moves[0, move], moves[1, move], moves[2, move]
        place, target = _find(table, listener, old, new)
        is_own = (listener == old) | (listener == new)
        if sources[place] != old or weights[place] <= 0 or (is_own and not may_be_own):
            for earlier in range(move):
                weights[places[0, earlier]] *= -1
            return False
        # The sign marks a link as taken. A count of 1 marks a listener with this one move, and no merge.
        weights[place], places[0, move], places[1, move] = -weights[place], place, target
        is_padded = weights[spans[listener, 1]] == padding
        counts[listener] = 1 + (counts[listener] > 0 or sources[target] == new or is_padded)
    for move in range(count):
        place, new = places[0, move], moves[2, move]
        weight = -weights[place]
        if counts[moves[0, move]] == 1:
            place = _shift(table, place, places[1, move], new)
        sources[place], weights[place] = new, weight
    for move in range(count):
        if counts[moves[0, move]] == 2:
            counts[moves[0, move]] = 0
            _tidy(table, Reweighing(like_a_source, alike), moves[0, move])
    return True


@kernel_without_allocation
def _gather(
    spans: Array, stride: int, sources: Array, weights: Array, padding: float, starts: Array, rows: Array, values: Array
) -> None:
    end = 0
    for listener in range(len(spans)):
        place = spans[listener, 0]
        while place <= spans[listener, 1] and weights[place] != padding:
            rows[end], values[end] = sources[place], weights[place]
            end, place = end + 1, place + np.uint64(stride)
        starts[listener + 1] = end


@inline
def _find(table: LinkTable, listener: int, old: int, new: int) -> tuple[np.uint64, np.uint64]:
    """For each of two sources, return the place of the listener's first that is not below it, or else of its last."""
    start, last, stride = table.spans[listener, 0], table.spans[listener, 1], np.uint64(table.stride)
    if last - start > _SHORT * stride:
        return _search(table, start, last, old), _search(table, start, last, new)
    place, below_old, below_new = start, np.uint64(0), np.uint64(0)
    while place < last:
        below_old += np.uint64(table.sources[place] < old)
        below_new += np.uint64(table.sources[place] < new)
        place += stride
    return start + below_old * stride, start + below_new * stride


@inline
def _search(table: LinkTable, start: np.uint64, last: np.uint64, source: int) -> np.uint64:
    low, high = 0, int(last - start) // table.stride
    while low < high:
        middle = (low + high) // 2
        is_below = table.sources[start + np.uint64(middle * table.stride)] < source
        low, high = (middle + 1, high) if is_below else (low, middle)
    return start + np.uint64(low * table.stride)


@inline
def _shift(table: LinkTable, place: np.uint64, target: np.uint64, new: int) -> np.uint64:
    """Close the gap that a link leaves, and return the place that this frees for the new source."""
    stride = np.uint64(table.stride)
    target -= stride * np.uint64((target > place) & (table.sources[target] > new))
    step = stride if target > place else np.uint64(0) - stride
    while place != target:
        table.sources[place], table.weights[place] = table.sources[place + step], table.weights[place + step]
        place += step
    return place


@inline
def _tidy(table: LinkTable, reweighing: Reweighing, listener: int) -> None:
    """Put a listener's sources back in order, and merge those that repeat."""
    sources, weights, stride = table.sources, table.weights, np.uint64(table.stride)
    start, stop = table.spans[listener, 0], table.spans[listener, 1] + stride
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
