"""How a spin model takes a sweep: compiled, or with its agents' own updates in their places."""

import functools
import itertools
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple, cast

import numpy as np

from ..abm.model import NetworkModel, Recording
from ..abm.savepoint import Savepoint
from ..core.types import Array, FloatArray, IntArray, Sparse
from .agent import SpinAgent, SpinBatch
from .distribution import IsingDistribution
from .parameters import check_spin
from .sampling import glauber
from .sampling.system import SweepRows, rows_of, sweep_order

_CHANGED = "update() changed the graph or the clamps during a sweep. Do that in step()."


class SweepingModel(NetworkModel):
    """The stepping half of ``SpinModel``."""

    stock_batch = SpinBatch

    _distribution: IsingDistribution
    _at_random: bool
    _threshold: float | FloatArray | None
    _rows: SweepRows | None
    #: In a sweep, the local fields of the agents whose turn it is, until anyone edits a spin or the distribution.
    _foreseen: Mapping[SpinAgent, float] = MappingProxyType({})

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
        return self._state if name == "spin" else super()._values(name)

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
                elif isinstance(updater, list):
                    self._update_each(rows, updater, sites, positions[slots], thresholds[slots])
                else:
                    self._threshold = thresholds[slots]
                    spins = updater._one_each("update", updater.update())
                    if spins.dtype.char not in "lqd":
                        spins = updater._as_spins("update", spins).astype(int)
                    if self._rows is not rows:
                        raise ValueError(_CHANGED)
                    if not glauber.store_spins(state, sites, spins):
                        updater._as_spins("update", spins)
        finally:
            self._threshold = None
            self.__dict__.pop("_foreseen", None)

    def _update_each(
        self, rows: SweepRows, agents: list[SpinAgent], sites: IntArray, positions: Array, thresholds: FloatArray
    ) -> None:
        """Update agents that do not touch, one at a time. None changes another's field, so all are found at once."""
        fields = glauber.fields_at(rows, self._distribution._field, self._state, positions)
        self._foreseen, state = dict(zip(agents, fields.tolist(), strict=True)), self._state.data
        for agent, site, self._threshold in zip(agents, sites.tolist(), thresholds.tolist(), strict=True):
            spin = agent.update()
            if type(spin) is not int or spin * spin != 1:
                spin = check_spin(spin, f"What update() returns for node {agent.node!r}")
            state[site] = spin
        self._foreseen = {}
        if self._rows is not rows:
            raise ValueError(_CHANGED)

    def _before_write(self, name: str) -> None:
        if name == "spin":
            self.__dict__.pop("_foreseen", None)
        super()._before_write(name)

    def _take_threshold(self, count: int | None = None) -> float | FloatArray:
        """Return the noise that the sweep drew for the update in progress, once; after that, fresh noise."""
        threshold, self._threshold = self._threshold, None
        return self.rng.logistic(scale=0.5, size=count) if threshold is None else threshold


class _Turn(NamedTuple):
    """Slots of a sweep that are taken at once, with their sites: by a batch, by agents in turn, or else compiled."""

    slots: slice | IntArray
    sites: IntArray
    updater: SpinBatch | list[SpinAgent] | None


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
        if self._fixed is not None and not self.model._at_random:
            return self._fixed
        sites = self.rows.sites[positions].astype(np.intp)
        kinds, batched = self.kinds[sites], len(self.batches)
        keys, order = np.minimum(kinds, batched + 1), np.arange(len(sites))
        if batched:
            waves = glauber.plan_waves(self.rows, positions, self.kinds > batched) * (batched + 2) + keys
            order = np.argsort(waves.astype(np.min_scalar_type(waves.max(initial=0))), kind="stable")
            keys = waves[order]
        elif len(slots := np.flatnonzero(kinds)):
            keys[slots] += glauber.plan_stretches(self.rows, positions[slots], len(self.kinds))
        turns = []
        for first, end in itertools.pairwise([*np.flatnonzero(np.diff(keys, prepend=-1)).tolist(), len(keys)]):
            slot, kind = order.item(first), kinds.item(order.item(first))
            own = slice(slot, slot + end - first) if order[end - 1] - slot == end - first - 1 else order[first:end]
            updater: SpinBatch | list[SpinAgent] | None = None
            if kind > batched:
                updater = [self.alone[each - batched - 1] for each in kinds[own].tolist()]
            elif kind:
                updater = cast(SpinBatch, self.roster.view_like(self.model, self.batches[kind - 1], sites[own]))
                updater.__dict__["_place_in_sweep"] = self.rows, positions[own]
            turns.append(_Turn(own, sites[own], updater))
        self._fixed = None if self.model._at_random else turns
        return turns
