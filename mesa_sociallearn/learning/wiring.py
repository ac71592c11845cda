"""A system's edges as the kernel follows them, for every copy of the network in a batch."""

import math

import numpy as np

from ..core.types import Array, FloatArray
from .batch import Batch
from .compiled.pooling import Network
from .rules import Recipe
from .system import System


def aligned_zeros(rows: int, columns: int) -> FloatArray:
    """Return zeros that start on a cache line, so that no message straddles two."""
    raw = np.zeros(rows * columns + 8)
    return raw[-raw.ctypes.data % 64 // 8 :][: rows * columns].reshape(rows, columns)


def _joined(parts: list[Array]) -> Array:
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def wire(system: System, recipe: Recipe, batch: Batch, rows: int) -> Network:
    """Return the network for messages of this many hypotheses. Its links have no keys until ``key_links``."""
    speakers = batch.copies * batch.agents
    own_offset = speakers if recipe.self_aware else 0
    offsets = batch.agents * np.arange(batch.copies, dtype=np.uint32)[:, None]
    starts, sources, weights, listeners = [], [], [], []
    edges = 0
    for matrix in system.matrices:
        degrees = np.tile(np.diff(matrix.indptr), batch.copies)
        source = (matrix.indices.astype(np.uint32) + offsets).ravel()
        listener = np.empty(0, np.uint32)
        if own_offset or system.link_loss:
            listener = np.repeat(np.arange(speakers, dtype=np.uint32), degrees)
            source[source == listener] += own_offset
        starts.append(np.cumsum(np.append(edges, degrees)))
        sources.append(source)
        weights.append(np.tile(matrix.data, batch.copies) if batch.copies > 1 else matrix.data)
        listeners.append(listener + np.uint32(own_offset))
        edges += len(source)
    entries, all_sources = rows * batch.lanes, _joined(sources)
    vector = 4 if entries <= 4 else 8 if entries <= 24 else 32
    return Network(
        starts=np.array(starts, np.uint64),
        sources=all_sources,
        weights=_joined(weights),
        phases=np.empty(0, np.intp),
        live=all_sources.copy() if system.link_loss else all_sources,
        link_loss=system.link_loss,
        link_keys=np.empty(edges if system.link_loss else 0, np.uint64),
        listeners=_joined(listeners),
        complete=edges == len(starts) * speakers**2 and not own_offset and not system.link_loss,
        own_offset=own_offset,
        messages=aligned_zeros((speakers + own_offset) * (1 + recipe.arithmetic), math.ceil(entries / vector) * vector),
        lanes=(0,) * batch.lanes,
        vector=(0,) * vector,
    )


def key_links(network: Network, streams: Array, directed: bool) -> None:
    """Key each link's draws by its two ends, in either order if undirected, so that both ways fail together."""
    if network.link_loss:
        listener, source = (streams.take(ends, mode="wrap") for ends in (network.listeners, network.sources))
        network.link_keys[:] = listener + np.uint64(3 if directed else 1) * source
