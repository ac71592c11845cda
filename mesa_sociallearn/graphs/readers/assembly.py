"""From records to a graph: their direction, and how those of one pair of nodes make one edge."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ...core.errors import counted, listing, option
from ...core.types import FloatArray, Label, Sparse
from ...tables.values import as_labels, key
from ..graph import Graph
from ..options import DIRECTIONS, GraphFormat
from .records import Records

_COMBINE: dict[str, Callable[..., FloatArray]] = {"sum": np.sum, "mean": np.mean, "max": np.max, "min": np.min}


def graph_of_records(records: Records, direction: str, drop_negative: bool, name: str, wanted: GraphFormat) -> Graph:
    """Return the graph that records make under a direction, with a report that calls their source ``name``."""
    if not len(records.ids):
        raise ValueError("It has no nodes.")
    if wanted.combine and direction != "both":
        raise ValueError(f"{option('combine', wanted.combine)} needs {option('direction', 'both')}.")
    labels = as_labels(records.names) if isinstance(records.names[0], str) else list(records.names)
    sources, targets, weights = records.sources, records.targets, records.weights
    counts = [f"{len(weights):,} records"]
    if negative := int(np.count_nonzero(weights < 0)):
        counts.append(f"{negative:,} negative" + (" and dropped" if drop_negative else ""))
        if drop_negative:
            kept = ~(weights < 0)
            sources, targets, weights = sources[kept], targets[kept], weights[kept]
    if wanted.drop_self_loops and not (kept := sources != targets).all():
        counts.append(f"{counted(np.count_nonzero(~kept), 'self-loop')} dropped")
        sources, targets, weights = sources[kept], targets[kept], weights[kept]
    if direction == "listens":
        sources, targets = targets, sources
    adjacency = sparse.csr_array((weights, (sources, targets)), shape=(len(labels), len(labels)))
    if repeats := len(weights) - adjacency.nnz:
        counts.append(f"{repeats:,} repeats added up")
    if not np.isfinite(adjacency.data).all():
        edges = adjacency.tocoo()
        first = np.isfinite(edges.data).argmin()
        pair = listing([labels[edges.row[first]], labels[edges.col[first]]])
        raise ValueError(f"The weight of the edge between {pair} is not finite. Mend it, or remove the edge.")
    if zeros := adjacency.nnz - int(np.count_nonzero(adjacency.data)):
        counts.append(f"{zeros:,} of weight 0 left out")
    if direction == "both":
        combine = wanted.combine or ("sum" if records.are_events or _are_events(weights, adjacency) else None)
        adjacency = _undirected(adjacency, labels, combine)
        counts += [f'"u v" and "v u" combined by their {combine}'] if combine else []
    adjacency.eliminate_zeros()
    attributes = {"group" if key(title) == "group" else title: values for title, values in records.attributes.items()}
    graph = Graph._of(labels, adjacency, directed=direction != "both", attributes=attributes)
    meaning = "the file declares it undirected" if records.undirected else f'"u v" means {DIRECTIONS[direction]}'
    notes = [", ".join(counts), *records.notes, *([f"node attributes {listing(attributes)}"] if attributes else [])]
    notes += [f"nodes named by {records.named_by or 'id'}"] if records.labels else []
    report = f"Read {name}: {len(graph):,} nodes, {graph.edges:,} edges; direction {direction}: {meaning}.\n"
    return graph._with(report=f"{report}  ({'; '.join(notes)})")


def _are_events(weights: FloatArray, counts: Sparse) -> bool:
    """Return whether unweighted records repeat, and are not simply each listed both ways."""
    if len(weights) == counts.nnz or (weights != 1).any():
        return False
    entries = counts.tocoo()
    return bool((entries.data[entries.row != entries.col] > 1).any() and (counts != counts.T).nnz)


def _undirected(adjacency: Sparse, labels: list[Label], combine: str | None) -> Sparse:
    """Return the matrix with each entry mirrored. One given both ways is combined, or else must agree."""
    # The imaginary part counts the directions given, and keeps a stated weight of 0 from vanishing.
    given = sparse.csr_array((adjacency.data + 1j, adjacency.indices, adjacency.indptr), shape=adjacency.shape)
    total = (given + given.T).tocoo()
    weights, twice = total.data.real.copy(), total.data.imag == 2
    if twice.any():
        rows, columns = total.row[twice], total.col[twice]
        there, back = adjacency[rows, columns], adjacency[columns, rows]
        # Sums of repeated records differ in their last digits with the order of adding.
        if combine is None and (differs := ~np.isclose(there, back, rtol=1e-12, atol=0)).any():
            first = differs.argmax()
            u, v = labels[rows[first]], labels[columns[first]]
            raise ValueError(
                f"{u!r} {v!r} has the weight {there[first]:.12g} but {v!r} {u!r} has {back[first]:.12g} "
                f"({counted(differs.sum() // 2, 'pair')} in all). Say how they make one undirected edge, with "
                f"{option('combine', 'sum')}, or 'mean', 'max' or 'min'."
            )
        weights[twice] = np.where(rows == columns, there, _COMBINE[combine or "mean"]([there, back], axis=0))
    return sparse.csr_array((weights, (total.row, total.col)), shape=total.shape)
