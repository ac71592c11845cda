"""The edges of a batch, with the pieces that decide in each step who takes part and whom they hear.

A *link* is an entry of the combination matrix off its diagonal. Links are numbered by listener, then by source.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.types import Array, Sparse
from ...graphs.weights import without_self_loops
from ..process.process import LearningProcess
from .batch import RunBatch
from .edge_layout import PADDING, aligned_zeros, lay_out_edges
from .kernels.listening import Listening, OneSource, Opinions, RandomActivity, Trust, alias_tables
from .kernels.pooling import LOWEST_EXPONENT, EdgeLayout


class Links(NamedTuple):
    """The rows of each link's two ends, and where each listener's links start."""

    listeners: Array
    sources: Array
    starts: Array

    @classmethod
    def of(cls, matrix: Sparse) -> "Links":
        """Return the links of a combination matrix."""
        others = without_self_loops(matrix)
        listeners = np.repeat(np.arange(matrix.shape[1]), np.diff(others.indptr))
        return cls(listeners, others.indices.astype(np.intp), others.indptr)


def lay_out_listening(
    process: LearningProcess, batch: RunBatch, rows: int, parts: int, self_aware: bool, asks_agents: bool = False
) -> tuple[EdgeLayout, Listening]:
    """Return the edges for messages of this many rows and parts, and the pieces that change them at each step.

    With ``asks_agents``, the caller gives the links' factors of trust at each step.
    """
    listening, trusts = Listening(), asks_agents or process.trust is not None
    if process.activity is not None:
        listening = listening._replace(activity=RandomActivity(batch.table(process.activity[None])))
    if process.gossip:
        network = lay_out_edges([_two_edges(each) for each in process.matrices], batch, rows, parts, self_aware, 0.0)
        network, links = network._replace(complete=False), np.zeros((int(asks_agents), network.weights.size), np.uint32)
        listening = listening._replace(choice=_one_source(process, batch, network.own_offset, links))
    elif trusts:
        numbered = [_numbered(matrix) for matrix in process.matrices]
        network = lay_out_edges(numbered, batch, rows, parts, self_aware, process.link_loss)
        network, links = _unnumbered(network, process, batch)
    else:
        network = lay_out_edges(process.matrices, batch, rows, parts, self_aware, process.link_loss)
    if not trusts:
        return network, listening
    silence = len(network.messages) // parts
    messages = aligned_zeros((silence + 1) * parts, network.messages.shape[1])
    if parts > 1:
        messages[-1] = LOWEST_EXPONENT
    trust = Trust(
        own=(_listeners(network, batch) + np.uint32(network.own_offset))[None],
        sources=network.live,
        weights=network.weights,
        links=links,
        factors=np.empty((0, 0)),
        opinions=_opinions(batch.hypotheses, silence),
        reach=process.trust.reach if process.trust else math.inf,
        silence=silence,
    )
    # Trust overwrites the live sources, and only lost or drawn links are written afresh before it does.
    live = network.live if process.gossip or process.link_loss else network.live.copy()
    network = network._replace(live=live, weights=network.weights.copy(), messages=messages, complete=False)
    return network, listening._replace(trust=trust)


def room_for_links(process: LearningProcess) -> int:
    """Return how many factors of trust each run has: more than any of its graphs has links."""
    return 1 + max(int(matrix.nnz) for matrix in process.matrices)


def _listeners(network: EdgeLayout, batch: RunBatch) -> Array:
    """Return the cell that each edge leads to, where runs do not share lanes."""
    size, places = len(network.gang), np.arange(network.members.shape[1], dtype=np.uint32).clip(max=batch.cells - 1)
    cells = network.members + places // batch.tile * batch.tile
    return np.repeat(cells.reshape(-1, size), np.diff(network.starts).ravel() // size, axis=0).ravel()


def _opinions(hypotheses: int, messages: int) -> Opinions:
    vector = 2 if hypotheses <= 2 else 4 if hypotheses <= 4 else 8
    vectors = math.ceil(hypotheses / vector)
    return Opinions(aligned_zeros(messages, vector * vectors), hypotheses, (0,) * vector, (0,) * vectors)


def _numbered(matrix: Sparse) -> Sparse:
    """Return the matrix with each entry's position, from 1, in place of its weight."""
    return sparse.csc_array((np.arange(1.0, matrix.nnz + 1), matrix.indices, matrix.indptr), shape=matrix.shape)


def _unnumbered(network: EdgeLayout, process: LearningProcess, batch: RunBatch) -> tuple[EdgeLayout, Array]:
    """Return a layout of numbered matrices with their weights, which are 0 for padding, and each edge's link."""
    positions = network.weights.astype(np.intp)
    weights, links = np.empty(positions.shape), np.empty(positions.shape, np.uint32)
    for matrix, (start, stop) in zip(process.matrices, network.starts[:, [0, -1]], strict=True):
        is_link = matrix.indices != np.repeat(np.arange(batch.agents), np.diff(matrix.indptr))
        weights[:, start:stop] = np.append(0.0, matrix.data)[positions[:, start:stop]]
        links[:, start:stop] = np.append(0, is_link.cumsum() - is_link)[positions[:, start:stop]]
    if batch.runs > 1:
        links += _listeners(network, batch) // batch.agents * room_for_links(process)
    return network._replace(weights=weights), links


def _two_edges(matrix: Sparse) -> Sparse:
    """Return a matrix in which each agent hears itself twice: with its own weight, and with the rest."""
    own, others, agents = matrix.diagonal(), without_self_loops(matrix).sum(axis=0), matrix.shape[0]
    # No edge may weigh 0, so where one side has all the weight, it takes both edges.
    weights = np.where((own > 0) & (others > 0), [own, others], 0.5).T.ravel()
    return sparse.csc_array((weights, np.arange(agents).repeat(2), 2 * np.arange(agents + 1)), shape=matrix.shape)


def _one_source(process: LearningProcess, batch: RunBatch, own_offset: int, links: Array) -> OneSource:
    """Return the piece that draws sources. It takes all the graphs' listeners as those of one long graph."""
    others = sparse.hstack([without_self_loops(matrix) for matrix in process.matrices], format="csc")
    graphs, ends, counts = len(process.matrices), others.indptr[1:], np.diff(others.indptr)
    starts = others.indptr + np.arange(len(others.indptr))
    cuts, aliases = alias_tables(starts, np.insert(others.data, ends, 0))
    own = np.tile(np.arange(batch.agents), graphs) + own_offset
    numbers = np.arange(others.nnz) - np.repeat(others.indptr[: -1 : batch.agents], counts.reshape(graphs, -1).sum(1))
    deaf = np.array([matrix.diagonal() == 0 for matrix in process.matrices])
    by_cell = batch.to_cells(np.array([starts[:-1], counts, deaf.ravel()], np.int32).reshape(3, graphs, 1, -1))
    return OneSource(
        first_slots=by_cell[0],
        counts=by_cell[1],
        deaf_to_itself=by_cell[2],
        sources=np.insert(others.indices, ends, own).astype(np.uint32)[None],
        cuts=cuts[None],
        aliases=aliases[None],
        numbers=np.insert(numbers, ends, 0).astype(np.uint32)[None],
        offsets=np.outer([batch.agents, room_for_links(process)], batch.places[0]).astype(np.uint32),
        link_loss=process.link_loss,
        links=links,
    )


def heard_matrix(network: EdgeLayout, batch: RunBatch, graph: int) -> Sparse:
    """Return the weights that a batch has just pooled with, with each run's matrix along the diagonal."""
    edges, size = slice(*network.starts[graph, [0, -1]]), len(network.gang)
    listeners, sources, weights = _listeners(network, batch)[edges], network.live[0, edges], network.weights[0, edges]
    real = weights > PADDING
    # The members that only fill up the last gang repeat its last one.
    real[network.starts[graph, -2] - edges.start :].reshape(-1, size)[:, batch.cells % size or size :] = False
    ends = sources[real] % batch.cells, listeners[real]
    return sparse.csc_array((weights[real], ends), shape=(batch.cells, batch.cells))
