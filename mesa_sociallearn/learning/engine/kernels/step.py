"""The one kernel that steps beliefs: for a whole run, a batch of runs, one thread's share, or one agent's stage."""

import math
from typing import Any, NamedTuple

from ....core.compiled import inline, kernel_without_allocation
from ....core.types import Array
from .observing import World, follow_world
from .piece import Tile, method, row
from .pooling import Network, lose_links
from .updating import all_below_infinity, find_largest, normalise, subtract

OBSERVE, WEIGH, UPDATE, SHARE, SEND, POOL = (1 << stage for stage in range(6))
BEFORE_POOLING = POOL - 1

observe, weigh, update, share = map(method, ("observe", "weigh", "update", "share"))
send, survey, pool = map(method, ("send", "survey", "pool"))


class Pieces(NamedTuple):
    """What a step does."""

    source: Any
    likelihood: Any
    updating: Any
    sharing: Any
    pooling: Any
    world: World
    network: Network
    #: One row: the key of each cell's random draws.
    streams: Array
    #: The cells of stubborn agents, in order.
    stubborn: Array
    #: Whether the state is log-beliefs, which can drift or all be ruled out, and not log-ratios or probabilities.
    in_logs: bool
    #: None, or True if pooling needs ψ to sum to 1; the type decides whether that code is compiled.
    normalises: bool | None


class Workspace(NamedTuple):
    """Where a step works. All but the beliefs and observations may be one tile wide."""

    #: The beliefs before the first step of the call.
    before: Array
    after: Array
    #: The beliefs that stubborn agents keep; never the same array as ``after``.
    held: Array
    observations: Array
    evidence: Array
    intermediate: Array
    #: ``intermediate`` itself, if agents tell all of it.
    shared: Array
    spare: Array
    pooled: Array


@inline
def _hold(stubborn: Array, first: int, before: Array, out: Array, tile: Tile) -> int:
    """Put back the beliefs of the stubborn cells in this tile, from position ``first``; return where the next start."""
    while first < len(stubborn) and stubborn[first] < tile[0] + tile[1]:
        for hypothesis in range(len(out)):
            row(out, hypothesis, tile)[stubborn[first] - tile[0]] = before[hypothesis, stubborn[first]]
        first += 1
    return first


@inline
def _normalise_if(wanted: bool | None, values: Array, spare: Array, tile: Tile) -> None:
    if wanted is not None:
        normalise(values, spare, tile)


@kernel_without_allocation
def advance(
    pieces: Pieces, space: Workspace, history: Array, plan: tuple[int, int, int, int, int, int, int, int, int]
) -> tuple[int, int, int]:
    """Run some stages for some cells and steps; return the step, stage and cell of the first failure, or −1s.

    ``plan`` holds: the stages; the first cell and the end; the steps taken before this block; the first index in the
    block and the end; the index of the first step to copy into ``history``, and the gap to the next; and the position
    in ``pieces.stubborn`` of the first stubborn cell in range.
    """
    stages, start, stop, tick, first_index, end_index, first_record, every, first_stubborn = plan
    network, spare, after = pieces.network, space.spare, space.after
    belief, floor = space.before, -math.inf if pieces.in_logs else 0.0
    failure = (-1, -1, -1)
    for index in range(first_index, end_index):
        step, held = tick + index + 1, first_stubborn
        for cell in range(start, stop if stages & BEFORE_POOLING else start, spare.shape[1]):
            tile = (cell, min(spare.shape[1], stop - cell))
            if stages & OBSERVE:
                if len(pieces.world.phases):
                    follow_world(pieces.world, pieces.source.parameters, index, tile)
                observe(pieces.source, space.observations, spare, pieces.streams, index, step, tile)
            if stages & WEIGH:
                weigh(pieces.likelihood, space.evidence, space.observations, index, tile)
            if stages & UPDATE:
                update(pieces.updating, space.intermediate, belief, space.evidence, spare, tile)
                held = _hold(pieces.stubborn, held, belief, space.intermediate, tile)
                if pieces.in_logs or not all_below_infinity(space.intermediate, tile):
                    failed = find_largest(space.intermediate, spare, floor, tile)
                    failure = (step, UPDATE, failed) if failed >= 0 and failure[0] < 0 else failure
                if pieces.in_logs:
                    subtract(space.intermediate, spare, tile)
                    _normalise_if(pieces.normalises, space.intermediate, spare, tile)
            if stages & SHARE:
                share(pieces.sharing, space.shared, space.intermediate, belief, spare, tile)
            for own in range(1 + (network.own_offset > 0) if stages & SEND else 0):
                told = space.intermediate if own else space.shared
                send(pieces.pooling, network, told, own * network.own_offset, spare, tile)

        held, alike = first_stubborn, stages & POOL > 0 and survey(pieces.pooling)
        graph = network.phases[index] if len(network.phases) else 0
        record, late = divmod(index - first_record, every)
        for cell in range(start, stop if stages & POOL else start, spare.shape[1]):
            tile = (cell, min(spare.shape[1], stop - cell))
            if network.link_loss:
                lose_links(network, graph, step, tile)
            pool(pieces.pooling, network, graph, alike, after, space.pooled, spare, tile)
            held = _hold(pieces.stubborn, held, space.held, after, tile)
            if pieces.in_logs:
                failed = find_largest(after, spare, floor, tile)
                failure = (step, POOL, failed) if failed >= 0 and failure[0] < 0 else failure
            for hypothesis in range(len(after) if len(history) and record >= 0 and not late else 0):
                copy, value = row(history, record * len(after) + hypothesis, tile), row(after, hypothesis, tile)
                for offset in range(tile[1]):
                    copy[offset] = value[offset]
        if failure[0] >= 0:
            break
        belief = after
    return failure
