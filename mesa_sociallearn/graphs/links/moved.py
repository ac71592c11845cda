"""A matrix, and a graph, some of whose links have been moved. Each is worked out only when someone reads it."""

import copyreg
from collections.abc import Sequence
from functools import cached_property
from typing import SupportsIndex

import numpy as np
from scipy import sparse

from ...core.types import Array, Sparse
from ..frozen import freeze
from ..graph import Graph
from .kernels import LinkTable, Reweighing, move_links

# What keeping one batch of moves costs, counted in moves.
_BATCH = 40


class MovedMatrix(Sequence[Sparse]):
    """A sequence of one CSC matrix: another, after moves that are known to be valid. It never changes."""

    def __init__(self, before: "Sparse | MovedMatrix", moves: Array, reweighing: Reweighing) -> None:
        if isinstance(before, MovedMatrix) and (before._pending is None or before._room < 0):
            before = before[0]
        self.reweighing = reweighing
        self.entries: int = before.entries if isinstance(before, MovedMatrix) else before.nnz
        # Waiting moves never take much more memory than the matrix, and pay for its copy.
        self._room: int = (before._room if isinstance(before, MovedMatrix) else self.entries) - moves.shape[1] - _BATCH
        self._pending: tuple[Sparse | MovedMatrix, Array] | None = before, moves
        self._matrix: Sparse = None

    def catch_up(self, table: LinkTable) -> None:
        """If it is time to work the matrix out, read it from a table that holds it already."""
        if self._room < 0:
            self._matrix, self._pending = freeze(table.to_matrix()), None

    def __len__(self) -> int:
        return 1

    def __getitem__(self, position: int) -> Sparse:  # type: ignore[override]
        if self._pending is not None:
            self._matrix, self._pending = self._replayed(), None
        return (self._matrix,)[position]

    def __reduce__(self) -> tuple[object, ...]:
        return tuple, ([self[0]],)

    def _replayed(self) -> Sparse:
        before, batches = self, []
        while isinstance(before, MovedMatrix):
            before, moves = before._pending or (before._matrix, None)
            batches += [] if moves is None else [moves]
        matrix = before.copy()
        spans = np.column_stack([matrix.indptr[:-1], matrix.indptr[1:] - 1]).astype(np.uint64)
        table = LinkTable(spans, 1, matrix.indices.astype(np.int32, copy=False).view(np.uint32), matrix.data, 0.0)
        for moves in reversed(batches):
            move_links(table, self.reweighing, moves, True)
        matrix.indices = table.sources.view(np.int32).astype(matrix.indptr.dtype, copy=False)
        if not matrix.data.all():
            matrix.eliminate_zeros()
        matrix.has_canonical_format = True
        return freeze(matrix)


class MovedGraph(Graph):
    """A graph that is given by its listeners' sources."""

    columns: Sequence[Sparse]

    @classmethod
    def like(cls, graph: Graph, columns: Sequence[Sparse]) -> Graph:
        """Return a graph with another's nodes and attributes, and the one CSC matrix in ``columns``."""
        moved, kept = object.__new__(cls), vars(graph).copy()
        for name in ("adjacency", "by_listener"):
            kept.pop(name, None)
        vars(moved).update(kept, columns=columns, report="")
        return moved

    @cached_property
    def by_listener(self) -> Sparse:
        return self.columns[0]

    @cached_property
    def adjacency(self) -> Sparse:
        return freeze(sparse.csr_array(self.by_listener) if self.directed else self.by_listener.T)

    @property
    def _entries(self) -> int:
        return self.columns.entries if isinstance(self.columns, MovedMatrix) else int(self.columns[0].nnz)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        return copyreg._reconstructor, (Graph, object, None), self._with().__getstate__()  # type: ignore[attr-defined]
