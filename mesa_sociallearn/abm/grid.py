"""Mesa's ``NetworkGrid`` as a live view of a model, turned so that an agent's neighbours are those it listens to."""

import copyreg
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn, SupportsIndex

import mesa
import networkx as nx
from mesa.space import NetworkGrid

from ..core.types import Label
from ..graphs.frozen import FrozenDict, FrozenList
from ..graphs.graph import Graph
from .agent import NodeAgent
from .checkpoint import copy_attributes
from .mesa_drawing import draw_by_label

if TYPE_CHECKING:
    from .population import Population


def _refuse(*arguments: object, **options: object) -> NoReturn:
    raise TypeError(
        "model.grid shows the model's network, and cannot change it. Use the model's rewire, add_links, "
        "remove_links, set_graph or add_agent, or agent.remove(). grid.G.copy() is free to edit."
    )


class _LinkData(FrozenDict[str, float]):
    __slots__ = ()
    __setitem__ = __delitem__ = update = setdefault = pop = popitem = clear = _refuse


class _NodeData(dict[str, object]):
    """A node's attributes. Users may add their own, but not change those that the model reads."""

    #: The graph's attributes when these were copied from them.
    source: object = None

    def __setitem__(self, name: str, value: object) -> None:
        if name in ("agent", "group"):
            _refuse()
        super().__setitem__(name, value)

    def update(self, other: object = (), /, **others: object) -> None:
        for name, value in dict(other, **others).items():  # type: ignore[call-overload]
            self[name] = value

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (), None, None, iter(self.items())


class _ByNode(Mapping[Label, Mapping[Label, object]]):
    """One of the dicts of a NetworkX graph, read from the model's current graph."""

    def __init__(self, grid: "NodeGrid") -> None:
        self.grid = grid

    def __iter__(self) -> Iterator[Label]:
        return iter(self.grid._model.nodes)

    def __len__(self) -> int:
        return len(self.grid._model.nodes)

    def __contains__(self, node: object) -> bool:
        return node in self.grid._model.graph.index

    def __getitem__(self, node: Label) -> Mapping[Label, object]:
        return self.grid._cell(node)


class _Links(_ByNode):
    """Each node's sources, or its listeners, without itself."""

    def __init__(self, grid: "NodeGrid", sources: bool) -> None:
        self.grid, self.sources = grid, sources
        self.graph: Graph | None = None
        self.gone = 0
        self.known: dict[Label, Mapping[Label, object]] = {}

    def __getitem__(self, node: Label) -> Mapping[Label, object]:
        graph, gone = self.grid._present()
        if graph is not self.graph or len(gone) != self.gone:
            self.graph, self.gone, self.known = graph, len(gone), {}
        if node in gone:
            raise KeyError(node)
        if node not in self.known:
            row, matrix = graph.index[node], graph.by_listener if self.sources else graph.adjacency
            links = slice(matrix.indptr[row], matrix.indptr[row + 1])
            pairs = zip(matrix.indices[links].tolist(), matrix.data[links].tolist(), strict=True)
            self.known[node] = FrozenDict(
                {
                    graph.nodes[other]: _LinkData(weight=weight)
                    for other, weight in pairs
                    if other != row and graph.nodes[other] not in gone
                }
            )
        return self.known[node]


class _View(nx.Graph):
    """A graph that refuses edits. Whatever NetworkX builds in its likeness, such as a copy, is a plain graph."""

    plain = nx.Graph
    frozen = True
    add_node = add_nodes_from = remove_node = remove_nodes_from = clear = clear_edges = update = _refuse
    add_edge = add_edges_from = add_weighted_edges_from = remove_edge = remove_edges_from = _refuse

    def __new__(cls, *arguments: object, **options: object) -> nx.Graph:
        return cls.plain(*arguments, **options)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        return self.plain, (), vars(nx.freeze(self.copy()))


class _DirectedView(_View, nx.DiGraph):
    plain = nx.DiGraph


class NodeGrid(NetworkGrid):
    """The model's agents stand on their nodes, and stay there. Other Mesa agents may come, go and move as usual."""

    def __init__(self, model: "Population") -> None:
        self._model = model

    def __getstate__(self) -> dict[str, object]:
        cells = nx.Graph()
        cells.add_nodes_from(self._cells.items())
        return {name: value for name, value in vars(self).items() if name not in ("_cells", "_view")} | {"G": cells}

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        """Pickle as Mesa's own class, which the model's ``_restore`` passes to ``adopt``."""
        return copyreg._reconstructor, (NetworkGrid, object, None), self.__getstate__()  # type: ignore[attr-defined]

    __deepcopy__ = copy_attributes

    @classmethod
    def adopt(cls, grid: NetworkGrid, model: "Population") -> None:
        """Make an unpickled grid, which may still be blank, a view of its model again."""
        grid.__class__, grid._model = cls, model

    @cached_property
    def _cells(self) -> dict[Label, _NodeData]:
        """The data of the nodes that anyone has looked at."""
        saved = self.__dict__.pop("G", None)
        return {} if saved is None else {node: _NodeData(data) for node, data in saved.nodes(data=True)}

    def _present(self) -> tuple[Graph, Collection[Label]]:
        """Return the graph, and those of its nodes whose agents have just left."""
        departures = self._model._departures
        return (self._model._graph, ()) if departures is None else (vars(departures)["_graph"], departures.nodes)

    def _cell(self, node: Label) -> _NodeData:
        (graph, gone), data = self._present(), self._cells.get(node)
        if node in gone:
            raise KeyError(node)
        if data is None or data.source is not graph.attributes:
            row = graph.index[node]
            data = self._cells.setdefault(node, _NodeData())
            dict.update(data, {name: each[row] for name, each in graph.attributes.items() if each[row] is not None})
            data.source = graph.attributes
            self._fill(node, self._visitors(data))
        return data

    @staticmethod
    def _visitors(data: _NodeData) -> list[mesa.Agent]:
        return [agent for agent in data.get("agent", ()) if not isinstance(agent, NodeAgent)]  # type: ignore[attr-defined]

    def _fill(self, node: Label, visitors: list[mesa.Agent]) -> None:
        seated = [self._model._seated[node]] if node in self._model._seated else []
        dict.__setitem__(self._cells[node], "agent", FrozenList(seated + visitors))

    def note_arrival(self, node: Label) -> None:
        """Show the agent that has just taken this node."""
        if node in self._cells:
            self._fill(node, self._visitors(self._cells[node]))

    def note_departure(self, node: Label) -> None:
        """Forget a node. Whoever stood on it is left without a position."""
        for agent in self._visitors(self._cells.pop(node, _NodeData())):
            agent.pos = None

    @property
    def G(self) -> nx.Graph:
        """The network, without self-loops. An edge runs from a listener to its source."""
        draw_by_label(NodeGrid)
        kind = _DirectedView if self._present()[0].directed else _View
        if type(view := vars(self).get("_view")) is not kind:
            view = self._view = object.__new__(kind)
            kind.plain.__init__(view)
            # NetworkX makes its own views by replacing these three.
            view._node, view._adj = _ByNode(self), _Links(self, sources=True)
            if kind is _DirectedView:
                view._pred = _Links(self, sources=False)
        return view

    @G.setter
    def G(self, graph: object) -> None:
        _refuse()

    def iter_cell_list_contents(self, cell_list: Iterable[Label]) -> Iterator[mesa.Agent]:
        """Return the agents at these nodes."""
        return (agent for node in cell_list for agent in self._cell(node)["agent"])  # type: ignore[attr-defined]

    def place_agent(self, agent: mesa.Agent, node_id: Label) -> None:
        """Put an agent that has no node of its own on a node."""
        if not isinstance(agent, NodeAgent):
            self._fill(node_id, [*self._visitors(self._cell(node_id)), agent])
            agent.pos = node_id
        elif self._model._seated.get(node_id) is not agent:
            _refuse()

    def move_agent(self, agent: mesa.Agent, node_id: Label) -> None:
        """Move an agent that has no node of its own."""
        self._cell(node_id)
        super().move_agent(agent, node_id)

    def remove_agent(self, agent: mesa.Agent) -> None:
        """Take an agent that has no node of its own off the grid."""
        if isinstance(agent, NodeAgent):
            _refuse()
        visitors = self._visitors(self._cell(agent.pos))
        visitors.remove(agent)
        self._fill(agent.pos, visitors)
        agent.pos = None
