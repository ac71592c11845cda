"""How the agents of one or several runs are laid out as the kernel's cells."""

import dataclasses
from functools import cached_property

import numpy as np

from ...core.types import Array

#: The number of lanes where runs sit side by side; ``kernels`` defines cells, tiles and lanes.
LANES = 32


@dataclasses.dataclass(frozen=True)
class RunBatch:
    """Copies of a network, each with ``lanes`` runs side by side: cell = (copy · agents + agent) · lanes + lane."""

    agents: int
    hypotheses: int
    copies: int = 1
    lanes: int = 1

    @cached_property
    def runs(self) -> int:
        """The number of runs."""
        return self.copies * self.lanes

    @cached_property
    def cells(self) -> int:
        """The number of agents in all runs."""
        return self.runs * self.agents

    @cached_property
    def tile(self) -> int:
        """The number of cells that a kernel takes at a time: whole speakers, few enough to stay in cache."""
        return max(min(self.cells, 256 if self.hypotheses <= 16 else 96), 1)

    @property
    def tile_speakers(self) -> int:
        """The number of agents in a tile, each with its lanes."""
        return max(self.tile // self.lanes, 1)

    @cached_property
    def places(self) -> Array:
        """Two rows: each cell's run, and its agent."""
        return self.to_cells(np.indices((self.runs, self.agents), np.uint32))

    def to_cells(self, values: Array) -> Array:
        """Turn (..., runs, agents) into a contiguous (..., cells). One run stands for all."""
        leading = values.shape[:-2]
        full = np.broadcast_to(values, (*leading, self.runs, self.agents))
        by_lane = full.reshape(*leading, self.copies, self.lanes, self.agents).swapaxes(-1, -2)
        return np.require(by_lane.reshape(*leading, self.cells), requirements=["C", "W"])

    def by_run(self, values: Array) -> Array:
        """Turn (..., cells, k) into (..., runs, agents, k)."""
        *leading, _, last = values.shape
        by_lane = values.reshape(*leading, self.copies, self.agents, self.lanes, last).swapaxes(-2, -3)
        return by_lane.reshape(*leading, self.runs, self.agents, last)

    def table(self, values: Array) -> Array:
        """Turn (rows, agents) into (rows, cells), or into one tile if a single column stands for all agents."""
        if values.shape[1] == 1:
            return np.repeat(values, self.tile, axis=1)
        return self.to_cells(values[:, None, :])
