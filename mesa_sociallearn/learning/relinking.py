"""What a learning model does when links are edited, or agents leave."""

from typing import TYPE_CHECKING

import numpy as np

from ..abm.departures import Settled
from ..core.types import Array, FloatArray
from ..graphs.frozen import freeze
from ..graphs.graph import Graph
from ..graphs.links.edits import LinkEnds
from ..graphs.links.kernels import Reweighing
from ..graphs.links.moved import MovedGraph, MovedMatrix
from .engine.rewiring import rewire
from .process.builder import ProcessBuilder, renormalised
from .stepping import StagedModel


class RelinkedModel(StagedModel):
    """The part of ``SocialLearningModel`` that follows edits of its network."""

    _definition: ProcessBuilder
    _steered: bool
    _edited_at: int
    if not TYPE_CHECKING:
        _engine = Settled()

    def _check_editable(self) -> None:
        if self._staged is not None:
            raise ValueError("A model can be changed between steps, or in step(), but not within a stage.")
        if self._departures is None and self._engine.system.switching:
            raise ValueError("Agents and links cannot change while the graph follows a Schedule. Call set_graph first.")

    def _before_departure(self) -> None:
        self._check_editable()
        self._note_edit()

    def _settle(self) -> None:
        # The edit was noted when it was made, which may have been outside the step that is now under way.
        noted = self._steered, self._edited_at
        super()._settle()
        self._steered, self._edited_at = noted

    def _relink(self, graph: Graph) -> None:
        graph, engine = self._edited(graph), self._engine
        matrix = freeze(self._definition._matrix(graph, engine.system.stubborn))
        self._graph, self._engine = graph, engine.relinked(engine.system.rewired(graph, (matrix,)))
        self._note_edit()

    def _edited(self, graph: Graph) -> Graph:
        self._check_editable()
        return renormalised(graph) if self._definition.weights is None else graph

    def _new_weights(self, links: LinkEnds, given: FloatArray | None) -> FloatArray:
        if given is None and self._graph.is_matrix:
            matrix = self._graph.by_listener
            means = np.divide(
                matrix.sum(axis=0), count := np.diff(matrix.indptr), where=count > 0, out=np.ones(len(count))
            )
            return np.asarray(means[links.listeners])
        return super()._new_weights(links, given)

    def _rewire_in_place(self, moves: Array) -> bool:
        self._check_editable()
        graph, engine, builder = self._graph, self._engine, self._definition
        if not graph.directed or builder.weights == "metropolis" or (table := engine.link_table) is None:
            return False
        process, earlier = engine.system, engine.system.matrices
        columns = graph.columns if isinstance(graph, MovedGraph) else None
        if isinstance(earlier, MovedMatrix):
            reweighing, is_graph = earlier.reweighing, earlier is columns
        else:
            reweighing = builder.reweighing(graph)
            is_graph = graph.is_matrix and builder.weights is None and builder.self_weight is None
            is_graph = is_graph and not process.stubborn.any()
        if not rewire(engine.pieces.network, table, reweighing, moves, is_graph):
            return False
        matrices = MovedMatrix(earlier if isinstance(earlier, MovedMatrix) else earlier[0], moves, reweighing)
        matrices.catch_up(table)
        if not is_graph:
            columns = MovedMatrix(columns if isinstance(columns, MovedMatrix) else graph.by_listener, moves, _ADDING)
        self._graph = MovedGraph.like(graph, matrices if is_graph or columns is None else columns)
        self._engine = engine.rewired(process.rewired(self._graph, matrices))
        self._note_edit()
        return True


_ADDING = Reweighing()
