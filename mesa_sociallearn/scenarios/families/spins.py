"""Ising spins: from a scenario file to a model, and from a finished run to its measures."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...core.errors import listing
from ...core.types import Array, FloatArray, IntArray, Seed
from ..documents import naming
from ..networks import Names, attribute
from ..scenario import Recipe
from ..schema import IsingTable
from .family import Family, ModelRecipe
from .gauge import BLOCK, FamilyGauge, Replicates, Replicator, derive_seed
from .readings import Columns

if TYPE_CHECKING:
    from ...ising.distribution import IsingDistribution
    from ...ising.model import SpinModel


def branching_number(distribution: "IsingDistribution") -> float:
    """Return the mean, over directed edges u → v, of the sum of tanh(|J| / T) over v's other edges.

    It is d tanh(J / T) on G(n, p) with mean degree d. With positive couplings and no field, a sparse random graph
    orders where it passes 1. It does not locate the transition on a lattice, whose short loops it ignores.
    """
    strength = abs(distribution.coupling / distribution.temperature).tanh()
    if not strength.nnz:
        return 0.0
    return float((np.diff(strength.indptr) - 1) @ strength.sum(axis=1) / strength.nnz)


class SpinGauge(FamilyGauge["SpinModel"]):
    """Magnetisation and energy, beside the number that says on which side of the transition a sparse graph is."""

    built_in = ("magnetisation", "absolute_magnetisation", "energy", "branching")

    @cached_property
    def rows(self) -> IntArray:
        """The agents that are measured."""
        return self._chosen_rows(np.arange(len(self.model.nodes)))

    def state(self) -> dict[str, object]:
        return {"spins": self.model.spins} | super().state()

    def replicator(self, recipe: Recipe) -> Replicator | None:
        """Return parallel chains, for a model from a file: only a file says how each chain starts."""
        if not isinstance(recipe, ModelRecipe):
            return None
        method = "glauber" if recipe.spec.order == "fixed" else "glauber-random"
        start = _starting_spins(recipe.spec, recipe.names)

        def run(steps: int, seed: int, replicates: range) -> Replicates:
            spins, seeds = [], []
            for first in range(replicates.start // BLOCK * BLOCK, replicates.stop, BLOCK):
                own_seed, chains = derive_seed(seed, first), min(replicates.stop - first, BLOCK)
                block = self.model.distribution.evolve(steps, chains, method, own_seed, start=start)
                spins.append(block[max(replicates.start - first, 0) :])
                seeds += [own_seed] * len(spins[-1])
            ends = np.concatenate(spins)
            return Replicates(seeds, self._of_spins(ends), {"spins": ends})

        return Replicator(run, whole_blocks=True)

    def _of_state(self) -> Columns:
        return self._of_spins(np.asarray(self.model.spins)[None])

    def _of_spins(self, spins: Array) -> Columns:
        """Return the measures of runs, from their spins (runs, agents)."""
        distribution, mean = self.model.distribution, self._per_row(spins[:, self.rows])
        measures: dict[str, Callable[[], Array]] = {
            "magnetisation": lambda: mean,
            "absolute_magnetisation": lambda: np.abs(mean),
            "energy": lambda: np.array([[distribution.energy(run) / len(run)] for run in spins]),
            "branching": lambda: np.array([[branching_number(distribution)]]),
        }
        return self._agent_column(self.rows) | {name: how() for name, how in measures.items() if self._wanted(name)}


class SpinFamily(Family[IsingTable, "SpinModel"]):
    """Spins under Glauber dynamics."""

    name, gauge, live = "ising", SpinGauge, ("temperature", "field")

    def model_class(self) -> "type[SpinModel]":
        from ...ising.model import SpinModel

        return SpinModel

    def build(self, recipe: ModelRecipe[IsingTable, "SpinModel"], rng: Seed, collect_every: int | None) -> "SpinModel":
        from ...ising.distribution import IsingDistribution

        spec, names = recipe.spec, recipe.names
        with naming("in field"):
            field = _fields(spec, names)
        with naming("in clamped"):
            clamped = names.spread(spec.clamped) or None
        distribution = IsingDistribution(
            names.graph, spec.coupling, field, temperature=spec.temperature, clamped=clamped, caveat=spec.caveat
        )
        spins = _starting_spins(spec, names)
        return self.model_class()(distribution, collect_every=collect_every, rng=rng, order=spec.order, spins=spins)


def _fields(spec: IsingTable, names: Names) -> float | FloatArray:
    """Return the fields: as given, or from a column of the nodes' table, which is never passed over in silence."""
    given, graph = spec.field, names.graph
    if isinstance(given, dict):
        return np.asarray(np.array([*given.values(), 0])[names.assign(given)])
    if spec.leaves_field_to_nodes:
        others = graph.attributes.keys() - {"label", "group", "row", "column", spec.graph.group_by}
        numeric = sorted(
            name for name in others if any(type(value) in (int, float) for value in graph.attributes[name])
        )
        if "field" in others:
            given = "field"
        elif numeric:
            raise ValueError(
                f"The table of nodes has numbers in {listing(numeric)}, but no column named field. "
                f"Say which holds the fields, as in field = {json.dumps(numeric[0])}, or that none does: field = 0."
            )
    if not isinstance(given, str):
        return given
    values = attribute(graph, given)
    if lacking := [node for node, value in zip(graph.nodes, values, strict=True) if not isinstance(value, int | float)]:
        raise ValueError(f"The column {given!r} has no number for {listing(lacking)}. Fill it in, or give field = 0.")
    return np.array(values, dtype=float)


def _starting_spins(spec: IsingTable, names: Names) -> IntArray | None:
    """Return the spins at step 0, or ``None`` for fair coins."""
    if spec.start == "random":
        return None
    return np.array([*spec.clamped.values(), 1 if spec.start == "up" else -1])[names.assign(spec.clamped)]
