"""A Mesa model with one agent at each node of a graph: building, finding, adding and removing them."""

import contextlib
import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar, SupportsIndex, TypeAlias, cast

import mesa
import numpy as np
from mesa.agent import AgentSet
from mesa.space import NetworkGrid
from scipy import sparse

from ..core.errors import check_count, check_number, look_up
from ..core.seeds import as_seed
from ..core.types import IntArray, Label, Saved, Seed
from ..graphs.frozen import snapshot
from ..graphs.graph import Graph, GraphLike, as_graph, canonical, has_labels
from ..graphs.labels import as_mapping
from .agent import NodeAgent
from .assignable import USERS_NAMES, Argument, Watched
from .departures import Departures, Settled
from .grid import NodeGrid
from .links import Linked
from .mesa_internals import release_ids

#: One class for every agent, or a mapping from node or group to a class.
AgentClasses: TypeAlias = type[NodeAgent] | Mapping[Label, type[NodeAgent]]
_SAVED = ("graph", "agent_class", "seated", "agent_ids", "last_id", "own_grid", "unbuilt")


class Population(Linked):
    """Keeps agents, nodes and the grid in step with one another.

    Stock agents hold no state, so they are built only when someone first asks for an agent; a million of them would
    cost more than a thousand steps.
    """

    stock_agent: ClassVar[type[NodeAgent]]

    #: The agents that have left but still have their rows, if any.
    _departures: Departures | None = None
    if not TYPE_CHECKING:
        _graph, _agent_ids, _reader = Settled(), Settled(), Settled()

    agent_class = Argument("The agents' class, or their classes by node or group.")
    if not TYPE_CHECKING:
        rng, collect_every = Watched(), Watched()

    def __init__(self, graph: Graph, agent_class: AgentClasses, rng: Seed) -> None:
        self._unbuilt = False
        super().__init__(rng=as_seed(rng))
        self._graph = graph
        self._agent_class = snapshot(agent_class)
        self._seated: dict[Label, NodeAgent] = {}
        self._overrides: dict[str, list[mesa.Agent]] = {}
        self._agent_ids: IntArray = np.arange(1, len(graph) + 1)
        self._last_id = len(graph)
        self._own_grid: NodeGrid | None = None
        self._unbuilt = True

    def _save(self, attributes: Saved) -> Saved:
        own = {name: attributes.pop(f"_{name}") for name in _SAVED}
        return super()._save(attributes) | own | {"step_order": attributes.pop("_overrides").get("step", [])}

    def _restore(self, saved: Saved) -> None:
        self._unbuilt = False
        super()._restore(saved)
        self.__dict__.update({f"_{name}": saved[name] for name in _SAVED}, _overrides={})
        if self._own_grid is not None:
            NodeGrid.adopt(self._own_grid, self)
        # Agents keep their turns even if Mesa's set has been shuffled in place since.
        stepping = set(saved["step_order"])
        if saved["step_order"] != [agent for agent in saved["mesa"]["agents"] if agent in stepping]:
            self._overrides["step"] = saved["step_order"]

    def _argument(self, name: str) -> object:
        """Return the present value of an ``Argument``. Each family adds its own."""
        return snapshot(self._agent_class)

    def _assign(self, name: str, value: object) -> None:
        """Change an ``Argument`` or a ``Watched`` attribute, or raise and change nothing. Each family adds its own."""
        if name == "collect_every":
            self.__dict__[name] = None if value is None else check_count(name, value)
        elif name == "rng":
            self.reset_rng(cast(Seed, copy.deepcopy(value)))
            if isinstance(value, np.random.Generator):
                self.__dict__[name] = value
        elif value != self._argument(name):
            raise ValueError(f"{name} cannot change once a model is built. Build another model.")

    def reset_rng(self, rng: Seed = None) -> None:
        """Reseed the model."""
        with self._unwatched():
            super().reset_rng(rng)

    @contextlib.contextmanager
    def _unwatched(self) -> Iterator[None]:
        seated = self.__dict__.pop("_seated")
        try:
            yield
        finally:
            self._seated = seated

    def _adopt_graph(self, graph: Graph, old_rows: IntArray, **newcomers: object) -> None:
        """Move the family's arrays to a new graph, or raise and change nothing.

        ``old_rows`` gives each node's row in the graph before, or −1 for a new node.
        """
        raise NotImplementedError

    def _restricted_graph(self, rows: IntArray) -> Graph:
        """Return the graph that is left when only these rows stay."""
        return self._graph.take(rows)

    @property
    def graph(self) -> Graph:
        """The current graph. Assigning to it is the same as ``set_graph``."""
        return self._graph

    @graph.setter
    def graph(self, graph: GraphLike) -> None:
        self.set_graph(graph)

    @property
    def nodes(self) -> list[Label]:
        """The node labels, in the order of the model's arrays, as a read-only list."""
        return self._graph.nodes

    @property
    def agents(self) -> AgentSet:
        """Mesa's set of all agents."""
        self._build_agents()
        return super().agents

    @property
    def agents_by_type(self) -> Mapping[type, AgentSet]:
        """Mesa's set of agents for each class."""
        self._build_agents()
        by_type: Mapping[type, AgentSet] = super().agents_by_type
        return by_type

    @property
    def agent_types(self) -> list[type]:
        """The classes of the agents."""
        return list(self.agents_by_type)

    @property
    def grid(self) -> NetworkGrid:
        """A ``NetworkGrid`` on which ``get_neighbors(agent.pos)`` gives the agents that one listens to.

        It follows the model's graph, and refuses edits to that graph or to the places of its agents.
        """
        if "grid" in vars(self):
            return self.__dict__["grid"]
        self._build_agents()
        if self._own_grid is None:
            self._own_grid = NodeGrid(self)
        return self._own_grid

    @grid.setter
    def grid(self, space: object) -> None:
        if isinstance(space, NetworkGrid):
            raise ValueError(
                "The model makes its own NetworkGrid, and another would not move beliefs or spins. Use "
                "model.grid as it is, and set_graph to change the network."
            )
        self.__dict__["grid"] = space

    def agent_at(self, node: Label) -> mesa.Agent:
        """Return the agent at a node."""
        self._build_agents()
        return look_up("node", node, self._seated)

    def overriding(self, method: str) -> list[mesa.Agent]:
        """Return the agents that have their own version of a stage, or of ``step``, in the order they were made."""
        if method not in self._overrides:
            stock = getattr(self.stock_agent, method)
            candidates = () if self._unbuilt else self.agents if method == "step" else self._seated.values()
            if f"{method}()" in vars(self).get(USERS_NAMES, ()):
                candidates = ()
            own = [agent for agent in candidates if getattr(getattr(agent, method), "__func__", None) is not stock]
            # Many models give their agents a number called trust, which is no stage.
            self._overrides[method] = [agent for agent in own if method != "trust" or callable(agent.trust)]
        return self._overrides[method]

    def set_graph(self, graph: GraphLike, **newcomers: object) -> None:
        """Replace the graph between steps.

        Nodes are matched by label and keep their state and their order. New nodes come last, with new agents, and the
        agents of missing nodes are removed. A bare matrix of the model's size is in the order of ``nodes``.

        Args:
            graph: The new graph.
            **newcomers: The constructor's per-agent arguments, for new nodes only.
        """
        new = as_graph(graph)
        if new.is_matrix and not has_labels(graph):
            if len(new) == len(self.nodes):
                new = new._with(nodes=self.nodes)
            elif self.nodes != list(range(len(self.nodes))):
                raise ValueError(
                    f"The matrix has {len(new):,} rows but the model has {len(self.nodes):,} labelled nodes. "
                    "To add or remove nodes, pass a graph with labels."
                )
        self._change_graph(new, self._agent_class, newcomers)

    def add_agent(
        self, node: Label, neighbours: Iterable[Label] = (), agent_class: AgentClasses | None = None, **newcomer: object
    ) -> mesa.Agent:
        """Add a node and return its agent.

        Args:
            node: A label that is not yet in the graph.
            neighbours: The nodes or groups it listens to, a mask of them, or a mapping or Series from nodes to
                weights. On an undirected graph they listen to it as well.
            agent_class: Its class, if not the model's.
            **newcomer: The constructor's per-agent arguments, for this agent.
        """
        self._change_graph(
            self._extended_graph(node, self._link_weights(node, neighbours)), agent_class or self._agent_class, newcomer
        )
        return self.agent_at(node)

    def remove_agents(self, nodes: Iterable[Label]) -> None:
        """Remove nodes with their agents and edges. Give nodes, groups, agents or a mask."""
        self._build_agents()
        listed = nodes if isinstance(nodes, list) and len(nodes) == 1 else [nodes]
        # Looking up one node must not close the ranks after the last one that left.
        is_node = isinstance(listed[0], Hashable) and not isinstance(listed[0], bool | np.bool_)
        if not (is_node and listed[0] in self._seated):
            listed = [self.nodes[row] for row in self._select("nodes", nodes).tolist()]
        for node in listed:
            mesa.Agent.remove(self._seated[node])

    def remove_all_agents(self) -> None:
        """Remove every agent, and with them every node."""
        self.remove_agents(self.nodes)
        super().remove_all_agents()

    def register_agent(self, agent: mesa.Agent) -> None:
        """Called by Mesa for each new agent."""
        self._build_agents()
        has_node = isinstance(agent, NodeAgent)
        if has_node and (agent.node in self._seated or agent.node not in self._graph.index):
            self._change_graph(self._extended_graph(agent.node, {}), None, {})
        super().register_agent(agent)
        release_ids(self)
        if has_node:
            self._seated[agent.node] = agent
            agent.unique_id = int(self._agent_ids[agent.row])
        else:
            agent.unique_id = self._last_id = self._last_id + 1
        self._overrides.clear()

    def deregister_agent(self, agent: mesa.Agent) -> None:
        """Called by Mesa for each agent that is removed."""
        if isinstance(agent, NodeAgent) and self._seated.get(agent.node) is agent:
            self._before_departure()
            self._departures = self._departures or Departures(self)
            self._departures.nodes.add(agent.node)
            self._unseat(agent.node)
        super().deregister_agent(agent)
        self._overrides.clear()

    def _before_departure(self) -> None:
        """Raise if no agent can leave just now."""

    def _unseat(self, node: Label) -> NodeAgent:
        leaver = self._seated.pop(node)
        leaver.pos = None
        if self._own_grid is not None:
            self._own_grid.note_departure(node)
        return leaver

    def _settle(self) -> None:
        """Drop the rows of the agents that have left, all at once."""
        if (departures := self.__dict__.pop("_departures", None)) is not None:
            self.__dict__.update(departures.parts())
            before = vars(self).copy()
            try:
                rows = np.delete(np.arange(len(self._graph)), [self._graph.index[node] for node in departures.nodes])
                self._change_graph(self._restricted_graph(rows), None, {})
            except BaseException:
                self.__dict__.update(before, _departures=departures)
                for name in departures.parts():
                    del self.__dict__[name]
                raise

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        self._settle()
        return super().__reduce_ex__(protocol)

    def _relink(self, graph: Graph) -> None:
        self._adopt_graph(graph, np.arange(len(graph)))
        self._show_graph(graph)

    def _show_graph(self, graph: Graph) -> None:
        self._graph = graph

    def _seat(self, agent: NodeAgent) -> None:
        agent.pos = agent.node
        if self._own_grid is not None:
            self._own_grid.note_arrival(agent.node)

    def _build_agents(self) -> None:
        if self._unbuilt:
            classes = self._classes(self._graph, self._agent_class)
            self._unbuilt = False
            for node, agent_class in zip(self.nodes, classes, strict=True):
                agent_class(self, node)

    def _classes(self, graph: Graph, choice: AgentClasses) -> list[type[NodeAgent]]:
        """Return each node's class, from one class or a mapping from node or group."""
        named = list(choice.values()) if isinstance(choice, Mapping) else [choice]
        for agent_class in named:
            if not (isinstance(agent_class, type) and issubclass(agent_class, self.stock_agent)):
                raise ValueError(f"agent_class must be a subclass of {self.stock_agent.__name__}, not {agent_class!r}.")
        if not isinstance(choice, Mapping):
            return named * len(graph)
        named.append(self.stock_agent)
        return [named[position] for position in graph.assign(choice)]

    def _select(self, name: str, chosen: object) -> IntArray:
        """Return the rows that ``Graph.select`` does, where an agent stands for its node."""
        return self._graph.select(name, self._as_nodes(chosen))

    def _link_weights(self, node: Label, neighbours: object, weight: float = 1.0) -> dict[Label, float]:
        """Return the weight of each of a new node's links; where only the nodes are given, ``weight``."""
        mapping = as_mapping("neighbours", neighbours)
        if mapping is not None and not all(isinstance(each, bool | np.bool_) for each in mapping.values()):
            # A column of a table holds the nodes themselves, and a Series of weights is indexed by them.
            is_series, known = not isinstance(neighbours, Mapping), self._graph.index.keys() | {node}
            kinds = set(map(type, mapping.values())) if is_series and known.issuperset(mapping.values()) else {float}
            if kinds == {float}:
                return {key: check_number(f"The weight of {key!r}", value) for key, value in mapping.items()}
            if kinds == {int} and known.issuperset(mapping):
                raise ValueError("This Series could hold neighbours or their weights. Pass .tolist() or .to_dict().")
            neighbours = list(mapping.values())
        own = {}
        if isinstance(neighbours, list | tuple | set) and node in neighbours:
            own, neighbours = {node: weight}, [each for each in neighbours if each != node]
        return {self.nodes[row]: weight for row in self._select("neighbours", neighbours).tolist()} | own

    def _extended_graph(self, node: Label, weights: dict[Label, float]) -> Graph:
        old = self._graph
        if node in old.index:
            raise ValueError(f"Node {node!r} already has an agent. Choose a new label, or remove that agent first.")
        column = np.zeros((len(old) + 1, 1))
        for neighbour, weight in weights.items():
            column[-1 if neighbour == node else old.row(neighbour)] = weight
        row = sparse.csr_array((1, len(old))) if old.directed else column[:-1].T
        adjacency = canonical(sparse.block_array([[old.adjacency, column[:-1]], [row, column[-1:]]]))
        attributes = {name: [*values, None] for name, values in old.attributes.items()}
        return old._with(nodes=[*old.nodes, node], adjacency=adjacency, attributes=attributes, report="")

    def _change_graph(self, graph: Graph, agent_class: AgentClasses | None, newcomers: Mapping[str, object]) -> None:
        """Switch to a graph; with no ``agent_class``, the caller builds the agents of new nodes."""
        old = self._graph
        if graph.nodes == old.nodes:
            old_rows = np.arange(len(old))
        else:
            self._build_agents()
            old_rows = np.array([old.index.get(node, -1) for node in graph.nodes], dtype=np.intp)
            order = np.argsort(np.where(old_rows < 0, len(old), old_rows), kind="stable")
            graph, old_rows = graph.take(order) if (np.diff(order) < 0).any() else graph, old_rows[order]
        inherited = {
            name: [values[row] if row >= 0 else None for row in old_rows.tolist()]
            for name, values in old.attributes.items()
            if name not in graph.attributes
        }
        graph = graph._with(attributes={**inherited, **graph.attributes})
        arrivals = np.flatnonzero(old_rows < 0)
        if isinstance(agent_class, Mapping):
            agent_class = {key: cls for key, cls in agent_class.items() if key in graph.index or key in graph.groups}
        classes = self._classes(graph, agent_class) if agent_class is not None and len(arrivals) else None

        self._adopt_graph(graph, old_rows, **newcomers)
        self._show_graph(graph)
        self._agent_ids = np.append(
            self._agent_ids[old_rows[old_rows >= 0]], self._last_id + 1 + np.arange(len(arrivals))
        )
        self._last_id += len(arrivals)
        for row in np.delete(np.arange(len(old)), old_rows[old_rows >= 0]):
            if old.nodes[row] in self._seated:
                mesa.Agent.remove(self._unseat(old.nodes[row]))
        if classes is not None:
            for row in arrivals:
                classes[row](self, graph.nodes[row])
