"""Edges as the kernel follows them, for every copy of the network in a batch."""

import math
from collections.abc import Sequence

import numpy as np

from ...core.compiled import kernel_without_allocation
from ...core.types import Array, FloatArray, Sparse
from ...graphs.frozen import freeze
from .batch import RunBatch
from .kernels.pooling import AHEAD, EdgeLayout

# The weight of an edge that only pads its gang. It repeats a real source, and is not 0 because 0 × −∞ is NaN.
PADDING = 1e-300


def aligned_zeros(rows: int, columns: int) -> FloatArray:
    """Return zeros that start on a cache line, so that no message straddles two."""
    raw = np.zeros(rows * columns + 8)
    return raw[-raw.ctypes.data % 64 // 8 :][: rows * columns].reshape(rows, columns)


def _joined(parts: list[Array]) -> Array:
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def _vector_and_gang(entries: int) -> tuple[int, int]:
    """Return how many floats of a message, and how many listeners, to sum at once to keep the processor busy."""
    if entries <= 24:
        return (4 if entries <= 4 else 8), 4
    return (64 if -entries % 64 < 32 else 32), 1


def _interleaved(matrix: Sparse, batch: RunBatch, size: int) -> tuple[Array, Array, Array, Array]:
    """Return the listeners by gang, each gang's number of edges, and the edges' sources and weights in that order."""
    speakers = batch.copies * batch.agents
    degrees = np.tile(np.diff(matrix.indptr), batch.copies)
    order = np.lexsort((-degrees, np.arange(speakers) // batch.tile_speakers)).astype(degrees.dtype)
    gangs = np.append(order, order[-1:].repeat(-speakers % size)).reshape(-1, size)
    longest = degrees[gangs[:, 0]]
    sources, weights = np.empty((longest.sum(), size), np.uint32), np.empty((longest.sum(), size))
    # One type for each array, so that the kernel is compiled once.
    starts, rows = _read_only(matrix.indptr, np.int64), _read_only(matrix.indices, np.int32)
    _fill_gangs(starts, rows, _read_only(matrix.data, float), _read_only(gangs, np.int64), sources, weights)
    return gangs, longest, sources, weights


def _read_only(values: Array, kind: type) -> Array:
    return freeze(np.ascontiguousarray(values, kind).view())


@kernel_without_allocation
def _fill_gangs(starts: Array, rows: Array, values: Array, gangs: Array, sources: Array, weights: Array) -> None:
    """Give each gang a line of edges for each source of its first member, who has the most."""
    agents, line = len(starts) - 1, 0
    for gang in range(len(gangs)):
        leader = gangs[gang, 0] % agents
        lines = starts[leader + 1] - starts[leader]
        for member in range(gangs.shape[1]):
            listener = gangs[gang, member] % agents
            first, last = starts[listener], starts[listener + 1] - 1
            for depth in range(lines):
                edge = min(first + depth, last)
                sources[line + depth, member] = rows[edge] + gangs[gang, member] - listener
                weights[line + depth, member] = values[edge] if first + depth <= last else PADDING
        line += lines


def lay_out_edges(
    matrices: Sequence[Sparse], batch: RunBatch, rows: int, parts: int, self_aware: bool, link_loss: float
) -> EdgeLayout:
    """Return the edges for messages of this many rows and parts. Links have no keys until ``key_links``."""
    speakers, entries = batch.copies * batch.agents, rows * batch.lanes
    own_offset = speakers if self_aware else 0
    vector, size = _vector_and_gang(entries)
    starts, members, sources, weights, listeners = [], [], [], [], []
    edges = 0
    for matrix in matrices:
        gangs, longest, source, weight = _interleaved(matrix, batch, size)
        listener = np.empty(0, np.uint32)
        if own_offset or link_loss:
            listener = np.repeat(gangs.astype(np.uint32), longest, axis=0)
            source[source == listener] += own_offset
        starts.append(np.cumsum(np.append(edges, size * longest.astype(np.int64))))
        members.append(gangs.ravel() % batch.tile_speakers)
        sources.append(source.ravel())
        weights.append(weight.ravel())
        listeners.append(listener.ravel() + np.uint32(own_offset))
        edges += source.size
    all_sources = np.concatenate([*sources, np.zeros(AHEAD, np.uint32)])[None]
    complete = all(matrix.nnz == speakers**2 for matrix in matrices)
    return EdgeLayout(
        starts=np.array(starts),
        members=np.array(members, np.uint16),
        sources=all_sources,
        weights=_joined(weights)[None],
        phases=np.empty(0, np.intp),
        live=all_sources.copy() if link_loss else all_sources,
        link_loss=link_loss,
        link_keys=np.empty(edges if link_loss else 0, np.uint64),
        listeners=_joined(listeners),
        complete=complete and not own_offset and not link_loss,
        own_offset=own_offset,
        messages=aligned_zeros((speakers + own_offset) * parts, math.ceil(entries / vector) * vector),
        common=np.zeros((1 + self_aware, math.ceil(batch.cells / batch.tile), rows)),
        lanes=(0,) * batch.lanes,
        gang=(0,) * size,
        vector=(0,) * vector,
    )


def key_links(network: EdgeLayout, streams: Array, directed: bool) -> None:
    """Key each link's draws by its two ends, in either order if undirected, so that both ways fail together."""
    if network.link_loss:
        ends = network.listeners, network.sources[0, :-AHEAD]
        listener, source = (streams.take(speakers, mode="wrap") for speakers in ends)
        network.link_keys[:] = listener + np.uint64(3 if directed else 1) * source
