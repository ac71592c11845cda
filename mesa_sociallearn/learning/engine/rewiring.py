"""Moving links in the edges that an engine has laid out, which costs nothing for those that stay."""

import numpy as np

from ...core.types import Array
from ...graphs.links.kernels import LinkTable, Reweighing, move_links
from .batch import RunBatch
from .edge_layout import PADDING
from .kernels.pooling import EdgeLayout


def link_table(network: EdgeLayout, batch: RunBatch) -> LinkTable | None:
    """Return where each listener of one run has its edges, or None if the layout holds more than those."""
    if network.live is not network.sources or network.own_offset or network.complete or len(network.starts) > 1:
        return None
    size, places = len(network.gang), np.arange(batch.agents)
    spans = np.empty((batch.agents, 2), np.uint64)
    listeners = network.members[0, : batch.agents] + places // batch.tile * batch.tile
    spans[listeners, 0] = network.starts[0, places // size] + places % size
    spans[listeners, 1] = network.starts[0, places // size + 1] - size + places % size
    return LinkTable(spans, size, network.sources[0], network.weights[0], PADDING)


def rewire(network: EdgeLayout, table: LinkTable, reweighing: Reweighing, moves: Array, may_be_own: bool) -> bool:
    """Do what ``move_links`` does to a layout."""
    if not move_links(table, reweighing, moves, may_be_own):
        return False
    if members := len(table.spans) % table.stride:
        # The members that only fill up the last gang repeat its last one.
        for values in (table.sources, table.weights):
            gang = values[network.starts[0, -2] : network.starts[0, -1]].reshape(-1, table.stride)
            gang[:, members:] = gang[:, members - 1 : members]
    return True
