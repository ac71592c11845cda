"""How a spin model takes a sweep: compiled, or with its agents' own updates in their places."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from ..abm.model import NetworkModel, Recording
from ..abm.savepoint import Savepoint
from ..core.types import Array, FloatArray, IntArray, Sparse
from .agent import SpinBatch
from .distribution import IsingDistribution
from .parameters import check_spin
from .sampling import glauber
from .sampling.system import SweepRows, rows_of, sweep_order


class SweepingModel(NetworkModel):
    """The stepping half of ``SpinModel``."""

    stock_batch = SpinBatch

    _distribution: IsingDistribution
    _at_random: bool
    _threshold: float | FloatArray | None
    _rows: SweepRows | None

    def _sweep_rows(self) -> SweepRows:
        if self._rows is None:
            order = sweep_order(self._distribution.coupling)
            self._rows = rows_of(self._distribution.coupling, order[self._distribution._clamps[order] == 0])
        return self._rows

    def _mark(self, savepoint: Savepoint, thorough: bool) -> None:
        super()._mark(savepoint, thorough)
        if thorough:
            savepoint.on_undo(functools.partial(np.copyto, self._state, self._state.copy()))

    def _source_weights(self) -> Sparse:
        return self._distribution.coupling

    def _values(self, name: str) -> Array:
        return self._state.copy() if name == "spin" else super()._values(name)

    def _advance(self, steps: int, recording: Recording | None) -> None:
        if self._roster().stages:
            self._sweep_in_turns()
            return
        field, beta = self._distribution._field, 1 / self._distribution.temperature
        ticks = range(self._tick, self._tick + steps)
        # Ctrl-C arrives as the kernel returns; on a copy, it leaves the spins in step with the clock.
        state = self._state.copy()
        glauber.sweep_chain(self._sweep_rows(), field, beta, state, self._key, ticks, self._at_random, recording)
        self._state = state

    def _sweep_in_turns(self) -> None:
        """Sweep with agents' own updates, each in its place in the order."""
        rows, state, roster = self._sweep_rows(), self._state, self._roster()
        positions, thresholds = np.empty(len(rows.sites), np.uint32), np.empty(len(rows.sites))
        glauber.plan_sweep(self._key, self._tick, self._at_random, positions, thresholds)
        known = roster.plans.get("sweep")
        if not isinstance(known, _Sweep) or known.rows is not rows:
            known = roster.plans["sweep"] = _Sweep(self, rows)
        try:
            for slots, sites, updater in known.turns(positions):
                if updater is None:
                    field, beta = self._distribution._field, 1 / self._distribution.temperature
                    glauber.update(rows, field, beta, state, positions[slots], thresholds[slots])
                    continue
                self._threshold = thresholds.item(slots) if type(slots) is int else thresholds[slots]
                spin = updater.update()
                if self._rows is not rows:
                    raise ValueError("update() changed the graph or the clamps during a sweep. Do that in step().")
                if type(slots) is not int:
                    spin = updater._as_spins("update", spin)
                elif type(spin) is not int or spin * spin != 1:
                    spin = check_spin(spin, f"What update() returns for node {updater.node!r}")
                state[sites] = spin
        finally:
            self._threshold = None

    def _take_threshold(self, count: int | None = None) -> float | FloatArray:
        """Return the noise that the sweep drew for the update in progress, once; after that, fresh noise."""
        threshold, self._threshold = self._threshold, None
        return self.rng.logistic(scale=0.5, size=count) if threshold is None else threshold


class _Turn(NamedTuple):
    """Slots of a sweep that are taken at once, with their sites: by an agent, by a batch, or with neither, compiled."""

    slots: int | slice | IntArray
    sites: int | IntArray
    updater: Any


class _Sweep:
    """Cuts sweeps into turns. A batch takes those of its agents that do not touch, once all before them have gone."""

    def __init__(self, model: SweepingModel, rows: SweepRows) -> None:
        self.model, self.rows, self.roster = model, rows, model._roster()
        self.batches, self.alone = self.roster.batches["update"], self.roster.alone["update"]
        #: For each site: 0 if it is compiled, then a number for each batch, then one for each agent that goes alone.
        self.kinds = np.zeros(len(model.nodes), np.intp)
        for kind, batch in enumerate(self.batches, 1):
            self.kinds[batch.cells] = kind
        self.kinds[[agent.row for agent in self.alone]] = 1 + len(self.batches) + np.arange(len(self.alone))
        self._fixed: list[_Turn] | None = None

    def turns(self, positions: Array) -> list[_Turn]:
        """Return the turns of the sweep that visits these positions of the rows."""
        if self._fixed is not None:
            return self._fixed
        sites = self.rows.sites[positions].astype(np.intp)
        kinds, batched = self.kinds[sites], len(self.batches)
        if batched:
            waves = glauber.plan_waves(self.rows, positions, self.kinds > batched)
            keys = waves * (batched + 2) + np.minimum(kinds, batched + 1)
            order = np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")
            keys = keys[order]
        else:
            order, keys = np.arange(len(sites)), np.cumsum(kinds > 0) * 2 + (kinds == 0)
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        bounds, leaders = itertools.pairwise([*firsts.tolist(), len(keys)]), order[firsts]
        turns = []
        for (first, end), slot, site, kind in zip(
            bounds, leaders.tolist(), sites[leaders].tolist(), kinds[leaders].tolist(), strict=True
        ):
            if kind > batched:
                turns.append(_Turn(slot, site, self.alone[kind - batched - 1]))
                continue
            slots = slice(slot, slot + end - first) if order[end - 1] - slot == end - first - 1 else order[first:end]
            view = self.roster.view_like(self.model, self.batches[kind - 1], sites[slots]) if kind else None
            turns.append(_Turn(slots, sites[slots], view))
        self._fixed = None if self.model._at_random else turns
        return turns
