"""A fitted network regression as a joint distribution of all the outcomes."""

import dataclasses
import itertools
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from ....core.errors import option
from ....core.public import without_caches
from ....core.seeds import as_key
from ....core.types import Array, FloatArray, IntArray, Sparse
from ....graphs.graph import Graph, canonical
from .selection import Selection
from .terms import Terms

if TYPE_CHECKING:
    from ...distribution import IsingDistribution
    from ...sampling.system import SpinSystem
    from ..checks import FitCheck
    from .take_up import MeanSpins


@dataclasses.dataclass(frozen=True, eq=False)
class FittedModel:
    """The estimates, with all that is known of every node.

    Attributes:
        graph: The network.
        spins: The outcomes, 0 where missing.
        selection: Who was modelled, and who is held.
        terms: The features.
        codes: Each node's group, or −1 for the average of the groups.
        intercepts: Each group's, and then their average.
        centres: The terms' means in each group and then overall, about which the slopes turn when they deviate.
        slopes: The terms' coefficients, and then the coupling.
        seed: Seeds whatever is drawn.
    """

    graph: Graph
    spins: Array
    selection: Selection
    terms: Terms
    codes: IntArray
    intercepts: FloatArray
    centres: FloatArray
    slopes: FloatArray
    seed: int

    __getstate__ = without_caches

    def deviated(self, deviation: FloatArray) -> "FittedModel":
        """Return the model after a step in centred coordinates: a common shift, and then the slopes."""
        intercepts = self.intercepts + deviation[0] - deviation[1:] @ self.centres
        return dataclasses.replace(self, intercepts=intercepts, slopes=self.slopes + deviation[1:])

    def field(self, own: FloatArray | None = None) -> FloatArray:
        """Return every node's field, with its features as they are or with these values of ``terms.own``."""
        return self.intercepts[self.codes] + self.terms.field(self.slopes[:-1], self.terms.own if own is None else own)

    def unseen(self, rows: IntArray) -> tuple[FloatArray, Sparse]:
        """Return what the neighbours with no outcome are expected to add to these rows' sums, and their relays.

        Each is predicted from its features and its other neighbours, since the row's own outcome must not return to it.
        """
        missing, held, coupling = np.flatnonzero(self.spins == 0), self.selection.held, self.slopes[-1]
        links, means = self.graph.adjacency[missing], self.spins.astype(np.float64)
        field = np.where(held, np.copysign(np.inf, held), self.field())[missing]
        means[missing] = self.spins[rows].mean()
        for _ in range(3):
            means[missing] = np.tanh(pull := field + coupling * (links @ means))
        edges = links.tocoo()
        expected = edges.data * np.tanh(pull[edges.row] - coupling * edges.data * self.spins[edges.col])
        spreads = np.sqrt(1 - means[missing] ** 2)[edges.row] * (
            self.codes[missing][edges.row] == self.codes[edges.col]
        )
        relays = sparse.csr_array((edges.data * spreads, (edges.col, edges.row)), shape=links.shape[::-1])
        return np.bincount(edges.col, expected, len(means))[rows].astype(np.float64), relays[rows]

    def holding(self, held: Array) -> "IsingDistribution":
        """Return the distribution, unchecked, with each node whose entry is not 0 held at it."""
        from ...distribution import IsingDistribution

        clamped = {self.graph.nodes[row]: int(held[row]) for row in np.flatnonzero(held)}
        # A group's label could be taken for a node's, so the attribute is kept only where nobody is held.
        attributes = {name: values for name, values in self.graph.attributes.items() if name != "group" or not clamped}
        couplings = Graph(self.graph.nodes, canonical(self.slopes[-1] * self.graph.adjacency), False, attributes)
        return IsingDistribution(couplings, field=self.field(), clamped=clamped or None)

    @cached_property
    def _unchecked(self) -> "IsingDistribution":
        return self.holding(self.selection.held)

    @cached_property
    def mean_spins(self) -> "MeanSpins":
        """What gives the free nodes' mean spins near this model."""
        from .take_up import MeanSpins, Unsettled

        try:
            return MeanSpins([self._unchecked._free], as_key(self.seed))
        except Unsettled as error:
            observed = np.mean(self.spins[self.selection.used] > 0)
            raise ValueError(
                f"Nothing can be simulated from this fit. The fitted model has {error} In the data it is "
                f"{observed:.1%}. {_remedy()}"
            ) from None

    def mean_spins_under(self, fields: Iterable[FloatArray], change: str, remedy: str) -> "MeanSpins":
        """Return what gives them under these fields too. A model that settles at once may be slow near its tipping."""
        from .take_up import MeanSpins, Unsettled

        try:
            return MeanSpins(map(self._under, itertools.chain([self.field()], fields)), as_key(self.seed))
        except Unsettled as error:
            raise ValueError(f"{change}, the model has {error} So there is no one answer. {remedy}") from None

    @cached_property
    def check(self) -> "FitCheck":
        """The model's take-up beside the observed one."""
        from ..checks import check_take_up

        # This refuses in a moment a model on which the sampler would spend its whole budget.
        self.mean_spins  # noqa: B018
        draws = min(max(2**22 // len(self.spins), 4), 512)
        return check_take_up(self._unchecked, self.spins * self.selection.used, _remedy(), draws=draws, rng=self.seed)

    def chances(self, field: FloatArray, by: "MeanSpins", precise: bool) -> FloatArray:
        """Return every node's chance of +1 under this field."""
        held = self.selection.held
        means = held.astype(np.float64)
        means[held == 0] = by(self._under(field), precise)
        return (1 + means) / 2

    def _under(self, field: FloatArray) -> "SpinSystem":
        return dataclasses.replace(self._system, field=self._system.field + field[self.selection.held == 0])

    @cached_property
    def _system(self) -> "SpinSystem":
        """The free nodes, with only the held ones' pull as their field."""
        from ...sampling.system import SpinSystem

        couplings, held = self.slopes[-1] * self.graph.adjacency, self.selection.held
        return SpinSystem(couplings, couplings @ held).take(np.flatnonzero(held == 0))


def _remedy() -> str:
    return (
        "Neighbours often agree through something that the regression leaves out, which inflates the coupling. Add "
        f"features, or an intercept for each community with {option('groups')}."
    )
