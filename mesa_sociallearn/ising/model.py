"""A Mesa model of spins under Glauber dynamics."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import mesa
import numpy as np

from ..abm.assignable import Argument
from ..abm.departures import Settled
from ..abm.population import AgentClasses
from ..core.errors import check_choice
from ..core.types import Array, FloatArray, IntArray, Label, Saved, Seed
from ..graphs.frozen import freeze
from ..graphs.graph import Graph, GraphLike
from ..graphs.links.edits import LinkEnds
from ..graphs.node_values import node_values
from .agent import SpinAgent
from .distribution import IsingDistribution
from .parameters import Couplings, NodeValues, spin_array
from .records import SpinReader, release_coupling
from .sampling.system import SweepRows
from .sweeping import SweepingModel

_PARAMETERS = ("temperature", "field", "coupling", "clamped")


class SpinModel(SweepingModel):
    """Spin agents on a graph. A step is one Glauber sweep, whose stationary distribution is ``distribution``.

    Args:
        distribution: An ``IsingDistribution``.
        agent_class: A subclass of ``SpinAgent``, or a mapping from node or group to one.
        collect_every: Record the spins every so many steps; ``None`` records nothing.
        rng: A seed or a NumPy generator.
        order: ``"fixed"`` updates each free spin once, in ``sweep_order``. ``"random"`` makes as many updates, each at
            a site drawn afresh.
        spins: The spins to start from; by default, fair coins. Clamped nodes start at their clamps.
    """

    stock_agent = SpinAgent
    if not TYPE_CHECKING:
        _state, _distribution, _rows = Settled(), Settled(), Settled()

    temperature = Argument("The temperature. It can be set between steps.")
    field = Argument("The fields. They can be set between steps, in any form that the distribution takes.")
    coupling = Argument("The couplings. They can be set to a number, or to a mapping from pairs.")
    clamped = Argument("The clamped nodes and their spins. Assign a new mapping to change them.")
    order = Argument('The order of a sweep, ``"fixed"`` or ``"random"``. It can be set between steps.')

    def __init__(
        self,
        distribution: IsingDistribution,
        agent_class: AgentClasses = SpinAgent,
        collect_every: int | None = 1,
        rng: Seed = None,
        *,
        order: str = "fixed",
        spins: NodeValues | None = None,
    ) -> None:
        _check_distribution(distribution)
        check_choice("order", order, ("fixed", "random"))
        distribution._warn()
        super().__init__(distribution._edges, agent_class, collect_every, rng)
        state = self._coins(len(self.nodes)) if spins is None else spin_array(spins, self.graph, many=False).copy()
        self._set_up(distribution, state, order == "random")
        self._start()

    def _set_up(self, distribution: IsingDistribution, state: Array, at_random: bool) -> None:
        self._state, self._at_random = state, at_random
        self._threshold = None
        self._rows: SweepRows | None = None
        self._reader: SpinReader = SpinReader(distribution.nodes, distribution.coupling, distribution._field)
        self._distribution = distribution
        self._use(distribution)

    def _save(self, attributes: Saved) -> Saved:
        del attributes["_threshold"], attributes["_rows"]
        own = {name: attributes.pop(f"_{name}") for name in ("distribution", "state", "at_random")}
        return super()._save(attributes) | own

    def _restore(self, saved: Saved) -> None:
        self._set_up(saved["distribution"], saved["state"], saved["at_random"])
        super()._restore(saved)

    def _argument(self, name: str) -> object:
        if name in _PARAMETERS:
            return freeze(getattr(self._distribution, name))
        if name == "order":
            return "random" if self._at_random else "fixed"
        return super()._argument(name)

    def _assign(self, name: str, value: object) -> None:
        if name in _PARAMETERS:
            self.distribution = self._distribution.replace(**{name: value})
        elif name == "order":
            check_choice("order", value, ("fixed", "random"))
            self._at_random = value == "random"
        else:
            super()._assign(name, value)

    @property
    def distribution(self) -> IsingDistribution:
        """The distribution that the dynamics tend to. It can be set to another on the same nodes."""
        return self._distribution

    @distribution.setter
    def distribution(self, distribution: IsingDistribution) -> None:
        _check_distribution(distribution)
        if distribution.caveat != self._distribution.caveat:
            distribution._warn()
        if distribution.graph is not self._distribution.graph:
            if distribution.nodes != self.nodes:
                raise ValueError(
                    "The new distribution must have the model's nodes, in order. To change them, set_graph."
                )
            self._change_graph(distribution._edges, None, {})
        self._use(distribution)

    @property
    def spins(self) -> IntArray:
        """A read-only copy of the spins, in the order of ``nodes``. Assign to it, or to an agent's ``spin``."""
        spins = self._state.astype(np.int64)
        spins.flags.writeable = False
        return spins

    @spins.setter
    def spins(self, spins: NodeValues) -> None:
        self._state[:] = spin_array(spins, self.graph, many=False)
        self._use(self._distribution)

    @property
    def magnetisation(self) -> float:
        """The mean spin."""
        return float(self._state.sum() / max(len(self.nodes), 1))

    @property
    def energy(self) -> float:
        """−Σ h_i x_i − Σ_{i<j} J_ij x_i x_j."""
        return float(self._reader.model_vars(self._state[None])["energy"][0])

    @property
    def sweep_order(self) -> list[Label]:
        """The free nodes in the order of a fixed sweep: by greedy colour, then by degree."""
        return freeze([self.nodes[row] for row in self._sweep_rows().sites])

    def set_graph(self, graph: GraphLike, coupling: Couplings = None, **newcomers: object) -> None:  # type: ignore[override]
        """Replace the graph between steps. Nodes are matched by label, and keep their spin, field and clamp.

        Args:
            graph: The new graph.
            coupling: As for ``IsingDistribution``. By default the distribution's one number, if it was given one, and
                otherwise the edge weights.
            **newcomers: ``field`` and ``spins`` for new nodes; by default, 0 and fair coins.
        """
        coupling = self._distribution._common_coupling if coupling is None else coupling
        wired = IsingDistribution(graph, coupling)
        super().set_graph(wired._edges, common=wired._common_coupling, **newcomers)

    def add_agent(
        self, node: Label, neighbours: Iterable[Label] = (), agent_class: AgentClasses | None = None, **newcomer: object
    ) -> mesa.Agent:
        """Add a node and return its agent.

        Args:
            node: A label that is not yet in the graph.
            neighbours: A mapping from nodes to couplings, or just nodes, which get the distribution's one coupling if
                it was given one, and otherwise 1.
            agent_class: Its class, if not the model's.
            **newcomer: Its ``field`` and ``spins``; by default, 0 and a fair coin.
        """
        common = self._distribution._common_coupling
        weights = self._link_weights(node, neighbours, common or 1.0)
        if common == 0 and set(weights.values()) - {1.0}:
            raise ValueError("While the coupling of every edge is 0, give the neighbours as a list, without couplings.")
        return super().add_agent(node, weights, agent_class, **newcomer)

    def _new_weights(self, links: LinkEnds, given: FloatArray | None) -> FloatArray:
        common = self._distribution._common_coupling
        if given is not None and common == 0:
            raise ValueError("While the coupling of every edge is 0, add links without weights.")
        return np.full(len(links.sources), common or 1.0) if given is None else given

    def _adopt_graph(self, graph: Graph, old_rows: IntArray, **newcomers: Any) -> None:
        common = newcomers.pop("common", self._distribution._common_coupling)
        for name in newcomers:
            check_choice("argument for new nodes", name, ("field", "spins"))
        old, arrivals = self._distribution, np.flatnonzero(old_rows < 0)
        # Row −1 picks the spare entry at the end, which a newcomer's own value then replaces.
        field, state = np.append(old._field, 0.0)[old_rows], np.append(self._state, np.int8(1))[old_rows]
        if newcomers or len(arrivals):
            new, spins = graph.take(arrivals), newcomers.get("spins")
            field[arrivals] = node_values("field", newcomers.get("field", 0.0), new, 0.0)
            state[arrivals] = self._coins(len(new)) if spins is None else spin_array(spins, new, many=False)
        clamped = {node: spin for node, spin in old.clamped.items() if node in graph.index}
        # The graph's weights are the couplings, except that a common coupling of 0 leaves them at 1.
        coupling = 0.0 if common == 0 else None
        distribution = IsingDistribution(graph, coupling, field, temperature=old.temperature, clamped=clamped)
        distribution._common_coupling, distribution._caveat = common, old.caveat
        self._state = state
        self._use(distribution)

    def _use(self, distribution: IsingDistribution) -> None:
        self.__dict__.pop("_foreseen", None)
        old, self._distribution = self._distribution, distribution
        if distribution.graph is not old.graph or distribution._clamps is not old._clamps:
            self._rows = None
        if distribution.graph is not old.graph or distribution._field is not old._field:
            self._reader = SpinReader(distribution.nodes, distribution.coupling, distribution._field)
        if distribution.coupling is not old.coupling:
            release_coupling(self._own_collector.history, old.coupling)
        np.copyto(self._state, distribution._clamps, where=distribution._clamps != 0)

    def _coins(self, count: int) -> Array:
        return np.asarray(2 * self.rng.integers(2, size=count, dtype=np.int8) - 1)


def _check_distribution(distribution: object) -> None:
    if not isinstance(distribution, IsingDistribution):
        raise ValueError(
            f"A SpinModel takes an IsingDistribution, not a {type(distribution).__name__}. "
            "Pass IsingDistribution(graph, coupling), or a fit's .distribution."
        )
