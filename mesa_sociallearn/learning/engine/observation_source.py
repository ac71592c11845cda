"""What reaches the agents in each block of steps: the world's phases, the observations and their evidence."""

import dataclasses
from typing import Any

import numpy as np

from ...core.noise import bits
from ...core.types import Array, FloatArray, IntArray
from ..distribution import Distribution
from ..process.data import DataFunction
from ..process.process import LearningProcess
from ..schedules import MarkovChain, Schedule
from .batch import LANES, RunBatch
from .beliefs import Form, encode
from .kernels.observing import GivenEvidence, GivenObservations, World, walk_markov_chain

# No agent has this row, so it can key the draws of the world itself.
_WORLD = 2**40
# The values in a block. SciPy makes many temporary arrays of its evidence, which cost page faults if they are large.
_TABLE_SIZE, _EVIDENCE_SIZE = 2**18, 2**14
#: The most agents for which an ensemble runs ``LANES`` runs together.
MOST_AGENTS_IN_LANES = 2048


@dataclasses.dataclass(frozen=True)
class Noise:
    """Names the random draws of a batch: a seed's key, and the number of its first run."""

    key: np.uint64
    first_run: int = 0
    in_ensemble: bool = False
    #: The tick at which agents last came or went. NumPy's blocks of draws change their shape then, and start anew.
    epoch: int = 0

    def seed(self, *counters: int) -> tuple[int, ...]:
        """Return the seed of the NumPy generator that these counters name."""
        return int(self.key), *counters, *([self.epoch] if self.epoch else [])

    def streams(self, runs: Array, rows: Array) -> Array:
        """Return the key of the draws for each pair of a run in the batch and an agent's row."""
        mix = bits.py_func  # type: ignore[attr-defined]
        return np.asarray(mix(mix(self.key, runs.astype(np.uint64) + np.uint64(self.first_run)), rows))


class ObservationSource:
    """Makes the pieces that observe and weigh. Families that have no compiled piece are tabulated a block at a time."""

    def __init__(self, process: LearningProcess, batch: RunBatch, ratios: bool) -> None:
        self.process, self.batch, self.ratios, self.data = process, batch, ratios, process.data
        kernel = None if (family := process.likelihood.compact) is None else family.weighing_kernel(ratios)
        self.likelihood = kernel.make(batch.table(kernel.table)) if kernel else None
        self.source: Any = None
        self.world = World(np.empty((0, 0), np.uint32), np.empty((0, 0, 0)), np.empty((2, 0), np.uint32))
        self._draws: dict[tuple[int, ...], FloatArray] = {}
        if process.truth and self.likelihood is not None:
            self._compile_truth([phase.compact for phase in process.truth.phases])
        changes = process.switching or (process.truth and process.truth.changes)
        #: The most steps in one block.
        self.longest = 2**62
        if self.source is None:
            size = _EVIDENCE_SIZE if self.likelihood is None else _TABLE_SIZE
            self.longest = max(size // max(batch.cells * max(len(process.hypotheses), self.data.width), 1), 1)
        elif changes:
            self.longest = max(_TABLE_SIZE // batch.runs, 1)

    def _compile_truth(self, phases: list[Distribution | None]) -> None:
        tables = [kernel for true in phases if true is not None and (kernel := true.drawing_kernel())]
        if len(tables) < len(phases) or len({(piece, len(values)) for piece, values in tables}) > 1:
            return
        piece, first = tables[0]
        if len(tables) > 1:
            parameters = np.array([np.broadcast_to(values, (len(first), self.batch.agents)) for _, values in tables])
            self.world = self.world._replace(parameters=np.ascontiguousarray(parameters), places=self.batch.places)
            self.source = piece(np.empty((len(first), self.batch.cells)))
        else:
            self.source = piece(self.batch.table(first))

    def phases(self, noise: Noise, current: IntArray, tick: int, steps: int) -> Array | None:
        """Return the truth's phase (steps, runs) after ``tick``, from each run's ``current`` one, if it changes."""
        changes = self.process.truth and self.process.truth.changes
        if not changes:
            return None
        path = np.empty((steps, self.batch.runs), np.uint32)
        if isinstance(changes, Schedule):
            path[:] = changes.phases(np.arange(tick + 1, tick + steps + 1))[:, None]
        elif isinstance(changes, MarkovChain):
            # The extra last row is where a chain with no start, at phase −1, moves from.
            size = len(changes.transition)
            cumulative = np.vstack([changes.transition, np.full(size, 1 / size)]).cumsum(axis=1)
            streams = noise.streams(np.arange(self.batch.runs), np.full(self.batch.runs, _WORLD))
            walk_markov_chain(cumulative, current, streams, tick, path)
        return path

    def observing(self, noise: Noise, phases: Array | None, tick: int, steps: int) -> tuple[Any, World]:
        """Return the pieces that observe in the steps after ``tick``."""
        if self.source is None:
            values = self._observations(noise, phases, tick, steps)
            by_entry = np.moveaxis(values, 3, 1) if self.data.shape else values
            return GivenObservations(self.batch.to_cells(by_entry).reshape(-1, self.batch.cells)), self.world
        if phases is None or not len(self.world.parameters):
            return self.source, self.world
        return self.source, self.world._replace(phases=phases)

    def weighing(self, observations: FloatArray) -> tuple[object, ...]:
        """Return the piece that weighs these observations (steps × entries, cells)."""
        if self.likelihood is not None:
            return self.likelihood
        with np.errstate(all="ignore"):
            evidence = self.log_likelihood(observations)
            by_hypothesis = encode(evidence, Form.RATIOS if self.ratios else Form.LOGS).swapaxes(1, 2)
        return GivenEvidence(self.batch.to_cells(by_hypothesis).reshape(-1, self.batch.cells))

    def log_likelihood(self, observations: FloatArray) -> FloatArray:
        """Return log L (steps, runs, agents, hypotheses) of observations (steps × entries, cells)."""
        vectors = self.batch.by_run(observations.reshape(-1, self.data.width, self.batch.cells).swapaxes(1, 2))
        return self.process.likelihood.log_likelihood(vectors if self.data.shape else vectors[..., 0])

    def _observations(self, noise: Noise, phases: Array | None, tick: int, steps: int) -> FloatArray:
        """Return observations (steps, runs or 1, agents), with a further axis for vectors."""
        given = self.process.observations
        if callable(given):
            runs = range(noise.first_run, noise.first_run + self.batch.runs)
            return np.array(
                [[self._ask(given, noise, run, tick + 1 + index) for run in runs] for index in range(steps)]
            )
        if given is not None:
            check_recorded(self.process, tick, steps)
            return given[tick : tick + steps, None, :]
        if phases is None:
            return self._drawn(noise, 0, tick, steps)
        result = np.empty((steps, self.batch.runs, self.batch.agents, *self.data.shape))
        for phase in np.unique(phases).tolist():
            result[phases == phase] = self._drawn(noise, phase, tick, steps)[phases == phase]
        return result

    def _ask(self, function: DataFunction, noise: Noise, run: int, step: int) -> FloatArray:
        return self.data.ask(function, np.random.default_rng([int(noise.key), run, step]), step)

    def _drawn(self, noise: Noise, phase: int, tick: int, steps: int) -> FloatArray:
        """Draw with NumPy, in fixed blocks of steps and runs, so that a value does not depend on what was asked for."""
        truth, agents = self.process.truth, self.batch.agents
        assert truth is not None
        length = min(max(16384 // max(agents * self.data.width, 1), 1), 64)
        group = LANES if noise.in_ensemble and agents <= MOST_AGENTS_IN_LANES else 1
        chunks = range(tick // length, (tick + steps - 1) // length + 1)
        groups = range(noise.first_run // group, (noise.first_run + self.batch.runs - 1) // group + 1)
        names = [noise.seed(group, block, chunk, phase) for chunk in chunks for block in groups]
        self._draws = {name: draws for name, draws in self._draws.items() if name in names or name[4] != phase}
        for name in names:
            if name not in self._draws:
                self._draws[name] = truth.phases[phase].sample((length, group), np.random.default_rng(name))
        first_step, first_run = tick % length, noise.first_run % group
        blocks = [self._draws[name] for name in names]
        if len(blocks) > 1:
            grid = np.reshape(blocks, (len(chunks), len(groups), length, group, -1)).swapaxes(1, 2)
            blocks = [grid.reshape(len(chunks) * length, len(groups) * group, agents, *self.data.shape)]
        return blocks[0][first_step : first_step + steps, first_run : first_run + self.batch.runs]


def check_recorded(process: LearningProcess, tick: int, steps: int) -> None:
    """Refuse steps that the recorded observations do not cover."""
    if isinstance(process.observations, np.ndarray) and tick + steps > (rows := len(process.observations)):
        raise ValueError(
            f"Step {tick + steps:,} needs that many rows of recorded data, but {process.data.name} has {rows:,} rows. "
            f"Take at most {rows - tick:,} more steps, or supply more rows."
        )
