"""The Ising distribution on any graph."""

import copy
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import check_count, check_number, look_up
from ..core.limits import require_memory
from ..core.public import Public, without_caches
from ..core.seeds import as_key, as_seed
from ..core.types import Array, FloatArray, IntArray, Label, Progress, Seed, Sparse
from ..graphs.graph import Graph, GraphLike
from ..graphs.node_values import node_values
from .parameters import Couplings, NodeValues, clamp_array, coupling_graph, spin_array
from .policy.treatment import NodeChoice, Treatment, chosen_nodes
from .sampling import draws as sampling
from .sampling.chains import Chains
from .sampling.clusters import RandomCluster, draw_bonds
from .sampling.diagnostics import Diagnostics
from .sampling.exact import Exact
from .sampling.moves import MOVES
from .sampling.system import SpinSystem, state_weights

if TYPE_CHECKING:
    import pandas as pd

    from .policy.plans import SpinPlan

# Far from overflow in any sum, and in a square of one.
_LARGEST = 1e100


class MisfitWarning(UserWarning):
    """Given by whatever simulates from a fitted distribution that does not reproduce its data."""


class IsingDistribution(Public):
    """p(x) ∝ exp((Σ_i h_i x_i + Σ_{i<j} J_ij x_i x_j) / T) over spins x = ±1, with each edge counted once.

    A distribution never changes; ``replace`` makes another.

    Args:
        graph: A NetworkX graph, a symmetric matrix or DataFrame, or the result of ``read_graph``. Direction is
            ignored: a pair may be listed once, or twice with one value.
        coupling: J. ``None`` takes the edge weights, a number applies to every edge, and a mapping from pairs of nodes
            gives each edge its own.
        field: h. A number, one number a node, a Series indexed by node, or a mapping from node or group (0 elsewhere).
        temperature: T, above 0.
        clamped: A mapping from node or group to the spin at which it is held.
        caveat: How a fitted distribution fails to reproduce its data. Whatever simulates from it, or from a changed
            copy, repeats this as a ``MisfitWarning``.
    """

    _caveat = ""

    def __init__(
        self,
        graph: GraphLike,
        coupling: Couplings = None,
        field: NodeValues = 0.0,
        *,
        temperature: float = 1.0,
        clamped: Mapping[Label, int] | None = None,
        caveat: str = "",
    ) -> None:
        self._graph = coupling_graph(graph, coupling)
        #: The coupling of every edge, if one number was given: edges that a model gains later get it too.
        self._common_coupling = None if coupling is None or isinstance(coupling, Mapping) else float(coupling)
        # Kept so that a common coupling of 0 does not lose the edges.
        self._edges = coupling_graph(graph, 1.0) if self._common_coupling == 0 else self._graph
        self._strongest = np.abs(self.coupling.data).max(initial=0.0)
        self._set(field=field, temperature=temperature, clamped=clamped, caveat=caveat)

    def _set(self, **values: Any) -> None:
        if "field" in values:
            self._field = node_values("field", values["field"], self._graph, 0.0)
        if "temperature" in values:
            self._temperature = check_number("temperature", values["temperature"], 0, strict=True)
        if "clamped" in values:
            self._clamps = clamp_array(values["clamped"], self._graph)
        self._caveat = str(values.get("caveat", self._caveat) or "")
        if float(max(self._strongest, np.abs(self._field).max(initial=1.0))) > _LARGEST * min(self._temperature, 1.0):
            raise ValueError(f"Couplings, fields and their ratios to the temperature are limited to {_LARGEST:g}.")

    def replace(self, **changes: Any) -> "IsingDistribution":
        """Return a copy with another ``coupling``, ``field``, ``temperature``, ``clamped`` or ``caveat``."""
        for name in changes:
            look_up("parameter", name, dict.fromkeys(("coupling", "field", "temperature", "clamped", "caveat")))
        if (coupling := changes.pop("coupling", None)) is not None:
            kept: dict[str, Any] = {"field": self._field, "temperature": self._temperature, "clamped": self.clamped}
            kept["caveat"] = self._caveat
            return IsingDistribution(self._edges, coupling, **(kept | changes))
        other = copy.copy(self)
        other._set(**changes)
        return other

    @classmethod
    def from_binary(cls, weights: GraphLike, thresholds: NodeValues = 0.0) -> "IsingDistribution":
        """Return the distribution of x = 2y − 1, where p(y) ∝ exp(Σ τ_i y_i + Σ_{i<j} W_ij y_i y_j) over y = 0 or 1.

        That is J = W / 4 and h_i = τ_i / 2 + Σ_j W_ij / 4.
        """
        graph = coupling_graph(weights)
        quarters = graph.adjacency / 4
        field = node_values("thresholds", thresholds, graph, 0.0) / 2 + quarters.sum(axis=1)
        return cls(Graph(graph.nodes, quarters, False, graph.attributes), field=field)

    def to_binary(self) -> tuple[Sparse, FloatArray]:
        """Return the weights W and thresholds τ of the 0/1 coding, with the temperature folded in and no clamps."""
        whole = self._whole
        return 4 * whole.coupling, 2 * (whole.field - whole.coupling.sum(axis=1))

    __getstate__ = without_caches

    def __repr__(self) -> str:
        clamped = f", {count:,} clamped" if (count := np.count_nonzero(self._clamps)) else ""
        size = f"{len(self.nodes):,} nodes{clamped}, {self._graph.edges:,} edges"
        return f"<IsingDistribution: {size}, temperature {self._temperature:g}>"

    @property
    def graph(self) -> Graph:
        """The undirected graph whose weights are the couplings."""
        return self._graph

    @property
    def nodes(self) -> list[Label]:
        """The node labels, in the order of every array."""
        return self._graph.nodes

    @property
    def coupling(self) -> Sparse:
        """J, as a symmetric sparse array. Treat it as read-only."""
        return self._graph.adjacency

    @property
    def field(self) -> FloatArray:
        """h, read-only."""
        view = self._field.view()
        view.flags.writeable = False
        return view

    @property
    def temperature(self) -> float:
        """T."""
        return self._temperature

    @property
    def clamped(self) -> dict[Label, int]:
        """The clamped nodes and their spins."""
        return {self.nodes[row]: int(self._clamps[row]) for row in np.flatnonzero(self._clamps)}

    @property
    def caveat(self) -> str:
        """How this fitted distribution fails to reproduce its data; empty if it does not fail, or was not fitted."""
        return self._caveat

    def _warn(self) -> None:
        """Repeat the caveat to the caller of the public method that calls this."""
        if self._caveat:
            warnings.warn(self._caveat, MisfitWarning, stacklevel=3)

    @property
    def dobrushin(self) -> float:
        """Dobrushin's coefficient max_i Σ_j tanh|J_ij / T| over free nodes. Below 1, the temperature is high."""
        return self._free.dobrushin

    @cached_property
    def _whole(self) -> SpinSystem:
        """The system at temperature 1, without the clamps."""
        coupling = self.coupling if self._temperature == 1 else self.coupling / self._temperature
        return SpinSystem(coupling, self._field / self._temperature)

    @cached_property
    def _free(self) -> SpinSystem:
        """The free nodes given the clamped ones."""
        whole = self._whole
        if not self._clamps.any():
            return whole
        return SpinSystem(whole.coupling, whole.field + whole.coupling @ self._clamps).take(
            np.flatnonzero(self._clamps == 0)
        )

    def _with_clamps(self, free_spins: Array, dtype: type[np.integer] = np.int64) -> IntArray:
        """Return whole states, by default as integers wide enough that ``x.T @ x`` does not overflow."""
        if not self._clamps.any():
            return np.ascontiguousarray(free_spins, dtype=dtype)
        spins = np.tile(self._clamps, (len(free_spins), 1))
        spins[:, self._clamps == 0] = free_spins
        return spins.astype(dtype, copy=False)

    def local_fields(self, spins: NodeValues) -> FloatArray:
        """Return h_i + Σ_j J_ij x_j for spins of shape (nodes,) or (draws, nodes)."""
        return np.asarray(spin_array(spins, self._graph) @ self.coupling + self._field)

    def energy(self, spins: NodeValues) -> float | FloatArray:
        """Return −Σ h_i x_i − Σ_{i<j} J_ij x_i x_j for one state, or for each of many. It does not depend on T."""
        states = spin_array(spins, self._graph)
        energies = -state_weights(self.coupling, self._field, np.atleast_2d(states))
        return energies if states.ndim > 1 else float(energies[0])

    def exact(self) -> Exact:
        """Return ``log_partition``, ``means``, ``correlations``, ``probabilities`` and ``states``, to 25 free nodes."""
        self._warn()
        return self._exact()

    def _exact(self) -> Exact:
        whole, clamps = self._whole, self._clamps
        return Exact(self.nodes, self._free, clamps, float(clamps @ (whole.field + whole.coupling @ clamps / 2)))

    def sample(
        self,
        draws: int,
        rng: Seed = None,
        *,
        method: str = "auto",
        budget: float = 1.0,
        progress: Progress | None = None,
    ) -> IntArray:
        """Return draws that can be treated as independent, as ±1 of shape (draws, nodes).

        Args:
            draws: How many.
            rng: A seed or a NumPy generator.
            method: ``"auto"``, ``"exact"`` or one of the methods of ``evolve``. Burn-in and thinning are always chosen
                from the diagnostics.
            budget: How long to search for a method and a thinning, as a multiple of the default: 3 × 10¹⁰ spin updates
                and a million Glauber sweeps, or their cost in other moves. Making the draws is not counted.
            progress: Called with the number of draws just made, which is negative if some were thrown away.

        Raises:
            ConvergenceError: If no method passed the diagnostics within the budget. It is a ``ValueError``.
        """
        self._warn()
        return self._with_clamps(self._draw_free(draws, rng, method, budget, progress)[0])

    def sample_with_diagnostics(
        self,
        draws: int,
        rng: Seed = None,
        *,
        method: str = "auto",
        budget: float = 1.0,
        progress: Progress | None = None,
    ) -> tuple[IntArray, Diagnostics]:
        """Return what ``sample`` does, with the method, burn-in, thinning, R-hat and effective sample size."""
        self._warn()
        spins, diagnostics = self._draw_free(draws, rng, method, budget, progress)
        return self._with_clamps(spins), diagnostics

    def _draw(self, draws: int, rng: Seed, progress: Progress | None = None) -> IntArray:
        """Return independent draws as int8, with no warning."""
        return self._with_clamps(self._draw_free(draws, rng, "auto", 1.0, progress)[0], np.int8)

    def _draw_free(
        self, draws: int, rng: Seed, method: str, budget: float, progress: Progress | None
    ) -> tuple[Array, Diagnostics]:
        draws, budget = check_count("draws", draws), check_number("budget", budget, 0, strict=True)
        self._check_size(draws, "draws")
        generator = np.random.default_rng(as_seed(rng))
        return sampling.draw(self._free, draws, method, budget, generator, progress)

    def evolve(
        self,
        sweeps: int,
        chains: int = 1,
        method: str = "glauber",
        rng: Seed = None,
        *,
        start: NodeValues | None = None,
    ) -> IntArray:
        """Return the spins of independent chains after a set number of sweeps, of shape (chains, nodes).

        Nothing checks that they have converged: use ``sample`` for that. Chain i depends on the seed and i alone.

        Args:
            sweeps: How many sweeps each chain takes.
            chains: How many chains.
            method: ``"glauber"``, ``"glauber-random"``, ``"swendsen-wang"``, ``"wolff"`` or ``"tempering"``.
            rng: A seed or a NumPy generator.
            start: Spins to start from, of shape (nodes,) or (chains, nodes); by default, fair coins.
        """
        sweeps, chains = check_count("sweeps", sweeps, 0), check_count("chains", chains)
        kind, key = look_up("method", method, MOVES), as_key(rng)
        self._check_size(chains, "chains")
        self._warn()
        if start is not None:
            start = np.atleast_2d(spin_array(start, self._graph))[:, self._clamps == 0]
            if len(start) not in (1, chains):
                raise ValueError(f"start has {len(start):,} states, but chains is {chains:,}. Give one, or one each.")
        if not len(self._free):
            return self._with_clamps(np.empty((chains, 0)))
        running = Chains(kind(self._free), chains, key)
        if start is not None:
            running.restart(np.broadcast_to(start, (chains, start.shape[1])))
        running.advance(sweeps)
        return self._with_clamps(running.spins)

    def random_cluster(self, spins: NodeValues | None = None, rng: Seed = None) -> RandomCluster:
        """Return a draw of the random-cluster model: ``bonds``, ``clusters``, their ``sizes`` and the ``largest``.

        Args:
            spins: The state to draw the bonds on; by default, a new ``sample``. For many draws, pass each row of one
                call to ``sample``.
            rng: A seed or a NumPy generator.
        """
        generator = np.random.default_rng(as_seed(rng))
        self._warn()
        state = self._draw(1, generator)[0] if spins is None else spin_array(spins, self._graph, many=False)
        return draw_bonds(self._whole, state, generator)

    def interventions(
        self,
        hold: int | None = None,
        shift: NodeValues | None = None,
        *,
        audience: NodeChoice = None,
        draws: int | None = None,
        rng: Seed = 0,
        progress: Progress | None = None,
    ) -> "pd.DataFrame":
        """Return what treating each free node alone does, against this distribution's own baseline.

        ``dist.interventions(hold=-1)["others"].nsmallest(3)`` are the nodes whose removal takes most others with it.

        Args:
            hold: The spin at which the node is held. It is −1 unless this or ``shift`` is given.
            shift: What is added to the node's field instead: a number, or one for each node.
            audience: Whose spins are counted: labels of nodes or groups, or a boolean mask. By default, everyone.
            draws: How many draws to estimate from. By default up to 25 free nodes are enumerated, and more get
                2 × 10⁷ / nodes draws, from 512 to 20,000.
            rng: A seed or a NumPy generator.
            progress: As for ``sample``.

        Returns:
            For each node: ``baseline``, its chance of +1; ``own``, the change in that; ``others``, the change in the
                expected number of the others at +1; ``total``, with itself included; ``others_se`` and ``total_se``,
                their errors from sampling, which are 0 if exact and leave out any error in the parameters.
        """
        from .policy.effects import draw_count, effects_table, single_effects

        treatment, counted = Treatment.of(self._graph, hold, shift), chosen_nodes("audience", audience, self._graph)
        draws, generator = draw_count(self, draws), np.random.default_rng(as_seed(rng))
        self._warn()
        return effects_table(self, treatment, single_effects(self, treatment, counted, draws, generator, progress))

    def plan(
        self,
        budget: int,
        hold: int | None = None,
        shift: NodeValues | None = None,
        *,
        audience: NodeChoice = None,
        candidates: NodeChoice = None,
        draws: int | None = None,
        rng: Seed = 0,
        progress: Progress | None = None,
    ) -> "SpinPlan":
        """Choose the nodes to treat together, so that most of the audience moves the way that the treatment pushes.

        ``dist.plan(3).actions`` are the three to switch off, and ``dist.plan(3, shift=0.5)`` the three to encourage.
        Up to 22 free nodes, every set is compared. Beyond that the choice is greedy, in at most ten rounds of draws.

        Args:
            budget: The most nodes to treat.
            hold: As for ``interventions``.
            shift: As for ``interventions``, with one sign.
            audience: Whose spins are counted, the treated nodes' own included.
            candidates: Who may be treated, in the same forms.
            draws: As for ``interventions``, in each round.
            rng: A seed or a NumPy generator.
            progress: Called with the part of the budget just settled.
        """
        from .policy.effects import draw_count
        from .policy.plans import best_plan

        budget, treatment = check_count("budget", budget), Treatment.of(self._graph, hold, shift)
        counted = chosen_nodes("audience", audience, self._graph)
        allowed = chosen_nodes("candidates", candidates, self._graph)
        draws, generator = draw_count(self, draws), np.random.default_rng(as_seed(rng))
        self._warn()
        return best_plan(self, budget, treatment, counted, allowed, draws, generator, progress)

    def _check_size(self, count: int, what: str) -> None:
        nodes = len(self.nodes)
        require_memory(10.0 * count * nodes, f"{count:,} {what} of {nodes:,} nodes", f"Ask for fewer {what} at a time.")
