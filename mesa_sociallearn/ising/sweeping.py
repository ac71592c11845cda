"""How a spin model takes a sweep: compiled, or with its agents' own updates in their places."""

import functools

import numpy as np

from ..abm.model import NetworkModel, Recording
from ..abm.savepoint import Savepoint
from .agent import SpinAgent
from .distribution import IsingDistribution
from .parameters import check_spin
from .sampling import glauber
from .sampling.system import SweepRows, rows_of, sweep_order


class SweepingModel(NetworkModel):
    """The stepping half of ``SpinModel``."""

    _distribution: IsingDistribution
    _at_random: bool
    _threshold: float | None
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

    def _advance(self, steps: int, recording: Recording | None) -> None:
        if agents := self.overriding("update"):
            self._sweep_with(agents)
            return
        field, beta, ticks = (
            self._distribution._field,
            1 / self._distribution.temperature,
            range(self._tick, self._tick + steps),
        )
        # Ctrl-C arrives as the kernel returns; on a copy, it leaves the spins in step with the clock.
        state = self._state.copy()
        glauber.sweep_chain(self._sweep_rows(), field, beta, state, self._key, ticks, self._at_random, recording)
        self._state = state

    def _sweep_with(self, agents: list[SpinAgent]) -> None:
        """Sweep with these agents' own updates, each in its place in the order. If one raises, no spin changes."""
        rows, state, before = self._sweep_rows(), self._state, self._state.copy()
        positions, thresholds = np.empty(len(rows.sites), np.uint32), np.empty(len(rows.sites))
        glauber.plan_sweep(self._key, self._tick, self._at_random, positions, thresholds)
        custom = np.full(len(state), -1)
        custom[[self.graph.index[agent.node] for agent in agents]] = range(len(agents))
        sites = rows.sites[positions]
        slots = np.flatnonzero(custom[sites] >= 0)
        done = 0

        def update_stock(stop: int) -> None:
            if stop > done:
                field, beta = self._distribution._field, 1 / self._distribution.temperature
                glauber.update(rows, field, beta, state, positions[done:stop], thresholds[done:stop])

        try:
            for slot, site, which in zip(
                slots.tolist(), sites[slots].tolist(), custom[sites[slots]].tolist(), strict=True
            ):
                update_stock(slot)
                self._threshold = thresholds.item(slot)
                spin = agents[which].update()
                if self._rows is not rows:
                    raise ValueError("update() changed the graph or the clamps during a sweep. Do that in step().")
                if type(spin) is not int or spin * spin != 1:
                    spin = check_spin(spin, f"What update() returns for node {agents[which].node!r}")
                state[site] = spin
                done = slot + 1
            update_stock(len(positions))
        except BaseException:
            state[:] = before
            self._use(self._distribution)
            raise
        finally:
            self._threshold = None

    def _take_threshold(self) -> float:
        """Return the noise that the sweep drew for the update in progress, once; after that, fresh noise."""
        threshold, self._threshold = self._threshold, None
        return self.rng.logistic(scale=0.5) if threshold is None else threshold
