"""The one kernel that steps beliefs: for a whole run, a batch of runs, one thread's share, or one agent's stage."""

import math
from typing import Any, NamedTuple

from ....core.compiled import inline, kernel_without_allocation
from ....core.types import Array
from .listening import Listening
from .observing import World, follow_world
from .piece import Tile, method, row
from .pooling import EdgeLayout, Pooling, lose_links
from .updating import Sharing, Updating, all_below_infinity, find_largest, subtract

OBSERVE, WEIGH, UPDATE, SHARE, SEND, POOL = (1 << stage for stage in range(6))
BEFORE_POOLING = POOL - 1

observe, weigh, update, share = map(method, ("observe", "weigh", "update", "share"))
prepare, send, survey, pool = map(method, ("prepare", "send", "survey", "pool"))
remember, put_back, choose, show, reweigh = map(method, ("remember", "put_back", "choose", "show", "reweigh"))


class Pieces(NamedTuple):
    """What a step does."""

    source: Any
    likelihood: Any
    updating: Updating
    sharing: Sharing
    pooling: Pooling
    world: World
    network: EdgeLayout
    listening: Listening
    #: One row: the key of each cell's random draws.
    streams: Array
    #: The cells of stubborn agents, in order.
    stubborn: Array
    #: Whether the state is log-beliefs, which can drift or all be ruled out, and not log-ratios or probabilities.
    in_logs: bool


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


class StepPlan(NamedTuple):
    """Which stages a call runs, for which cells, and for which steps of a block."""

    stages: int
    start: int
    stop: int
    #: The steps taken before this block.
    tick: int
    first_index: int = 0
    end_index: int = 1
    #: The index of the first step to copy into the history, and the gap to the next.
    first_record: int = 0
    every: int = 1
    #: The position in ``Pieces.stubborn`` of the first stubborn cell from ``start`` on.
    first_stubborn: int = 0


@kernel_without_allocation
def advance(pieces: Pieces, workspace: Workspace, history: Array, plan: StepPlan) -> tuple[int, int, int]:
    """Carry out a plan; return the step, stage and cell of the first failure, or −1s."""
    stages, start, stop, tick, first_index, end_index, first_record, every, first_stubborn = plan
    network, spare, after = pieces.network, workspace.spare, workspace.after
    belief, floor = workspace.before, -math.inf if pieces.in_logs else 0.0
    activity, choice, trust = pieces.listening
    failure = (-1, -1, -1)
    for index in range(first_index, end_index):
        step, held = tick + index + 1, first_stubborn
        for cell in range(start, stop if stages & BEFORE_POOLING else start, spare.shape[1]):
            tile = (cell, min(spare.shape[1], stop - cell))
            if stages & OBSERVE:
                if len(pieces.world.phases):
                    follow_world(pieces.world, pieces.source.parameters, index, tile)
                observe(pieces.source, workspace.observations, spare, pieces.streams, index, step, tile)
            if stages & WEIGH:
                weigh(pieces.likelihood, workspace.evidence, workspace.observations, index, tile)
            if stages & UPDATE:
                update(pieces.updating, workspace.intermediate, belief, workspace.evidence, spare, tile)
                held = _hold(pieces.stubborn, held, belief, workspace.intermediate, tile)
                remember(activity, belief, pieces.streams, step, spare, tile)
                put_back(activity, workspace.intermediate, spare, tile)
                if pieces.in_logs or not all_below_infinity(workspace.intermediate, tile):
                    failed = find_largest(workspace.intermediate, spare, floor, tile)
                    failure = (step, UPDATE, failed) if failed >= 0 and failure[0] < 0 else failure
                if pieces.in_logs:
                    subtract(workspace.intermediate, spare, tile)
                    prepare(pieces.pooling, workspace.intermediate, spare, tile)
            if stages & SHARE:
                share(pieces.sharing, workspace.shared, workspace.intermediate, belief, spare, tile)
            for own in range(1 + (network.own_offset > 0) if stages & SEND else 0):
                told = workspace.intermediate if own else workspace.shared
                send(pieces.pooling, network, told, own * network.own_offset, spare, tile)
            if stages & SEND:
                show(trust, belief, spare, tile)

        held, alike = first_stubborn, stages & POOL > 0 and survey(pieces.pooling, network)
        graph = network.phases[index] if len(network.phases) else 0
        record, late = divmod(index - first_record, every)
        for cell in range(start, stop if stages & POOL else start, spare.shape[1]):
            tile = (cell, min(spare.shape[1], stop - cell))
            if network.link_loss:
                lose_links(network, graph, step, tile)
            choose(choice, network, graph, pieces.streams, step, spare, tile)
            reweigh(trust, network, graph, workspace.pooled, tile)
            remember(activity, belief, pieces.streams, step, spare, tile)
            pool(pieces.pooling, network, graph, alike, after, workspace.pooled, spare, tile)
            put_back(activity, after, spare, tile)
            held = _hold(pieces.stubborn, held, workspace.held, after, tile)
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


@kernel_without_allocation
def update_all(piece: Updating, out: Array, belief: Array, evidence: Array, spare: Array) -> None:
    """Run one update on whole arrays."""
    update(piece, out, belief, evidence, spare, (0, out.shape[1]))


@kernel_without_allocation
def share_all(piece: Sharing, out: Array, intermediate: Array, belief: Array, spare: Array) -> None:
    """Run one way of sharing on whole arrays."""
    share(piece, out, intermediate, belief, spare, (0, out.shape[1]))


@kernel_without_allocation
def pool_all(
    piece: Pooling, network: EdgeLayout, out: Array, told: Array, own: Array, pooled: Array, spare: Array
) -> None:
    """Pool whole arrays over the first graph."""
    cells, width = out.shape[1], spare.shape[1]
    for cell in range(0, cells, width):
        for kept in range(1 + (network.own_offset > 0)):
            tile = (cell, min(width, cells - cell))
            send(piece, network, own if kept else told, kept * network.own_offset, spare, tile)
    alike = survey(piece, network)
    for cell in range(0, cells, width):
        pool(piece, network, 0, alike, out, pooled, spare, (cell, min(width, cells - cell)))
