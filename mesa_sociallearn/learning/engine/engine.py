"""Holds the beliefs of one run, or of a batch of runs, and drives the kernel over them."""

import functools
import itertools
import math
from typing import Any

import numpy as np

from ...abm.model import Recording
from ...core.threads import parallel_map, thread_count
from ...core.types import Array, FloatArray, IntArray
from ..process.process import LearningProcess
from ..rules import HOOKS
from .batch import Batch
from .beliefs import Form, Rows, as_logs, encode
from .edge_layout import aligned_zeros, key_links, wire
from .kernels import pooling, updating
from .kernels.step import BEFORE_POOLING, POOL, UPDATE, WEIGH, Pieces, Workspace, advance
from .observation_source import Noise, ObservationSource
from .tables import can_rule_out_first

_NO_HISTORY = np.empty((0, 0))
# Waking threads twice a step pays from about this many floats sent along edges.
_THREADED_WORK = 1_200_000


def first_state(system: LearningProcess, log_beliefs: FloatArray) -> FloatArray:
    """Return normalised log-beliefs as a raw state, in the fastest form that holds all the system makes of them."""
    recipe, form = system.rule.recipe(system.hypotheses), Form.LOGS
    if not system.rule.overrides(*HOOKS):
        if recipe.is_linear_in_logs and not can_rule_out_first(system.likelihood):
            form = Form.RATIOS
        elif recipe.arithmetic and not recipe.gain:
            form = Form.MASSES
    return encode(log_beliefs, form if form.holds(log_beliefs) else Form.LOGS)


class Engine:
    """The dynamics of a system for a batch of runs.

    Attributes:
        rows: The current log-beliefs, one cell at a time.
        observations: One row: what each cell saw in the last step.
        phase: The current phase of the truth in each run.
    """

    def __init__(self, system: LearningProcess, batch: Batch, noise: Noise, state: FloatArray, phase: int) -> None:
        """Start every run from one raw state, (rows, agents), and one phase."""
        self.system, self.batch = system, batch
        self.recipe = system.rule.recipe(system.hypotheses)
        self.has_own_rule = system.rule.overrides(*HOOKS)
        self._first = state, phase
        self.restart(noise)

    def restart(self, noise: Noise) -> None:
        """Go back to the first beliefs, to take other runs."""
        self.state = self.batch.to_cells(self._first[0][:, None, :]).copy()
        self.phase: IntArray = np.full(self.batch.runs, self._first[1])
        self.observations = np.full((1, self.batch.cells), np.nan)
        self.reseed(noise)

    def reseed(self, noise: Noise) -> None:
        """Take the draws of other runs from here on."""
        self.noise = noise
        if "pieces" in vars(self):
            self._key_draws(self.pieces)

    def _key_draws(self, pieces: Pieces) -> Pieces:
        pieces.streams[0] = self.noise.streams(*self.batch.places)
        key_links(pieces.network, pieces.streams[0], self.system.graph.directed)
        return pieces

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what can be rebuilt."""
        return {name: value for name, value in vars(self).items() if name not in ("feed", "pieces", "_spaces", "_next")}

    @property
    def form(self) -> Form:
        """How the state holds beliefs."""
        return Form(len(self.state) - len(self.system.hypotheses))

    @property
    def state(self) -> FloatArray:
        """The raw beliefs (rows, cells); see ``beliefs``."""
        return self.rows.state

    @state.setter
    def state(self, state: FloatArray) -> None:
        self.rows = Rows(state, len(self.system.hypotheses))

    def widen(self) -> None:
        """Switch to the form that can hold any belief."""
        self.state = as_logs(self.state, len(self.system.hypotheses))
        self.__dict__ = self.__getstate__()

    @functools.cached_property
    def feed(self) -> ObservationSource:
        """The source of observations and evidence."""
        return ObservationSource(self.system, self.batch, self.form is Form.RATIOS)

    @functools.cached_property
    def pieces(self) -> Pieces:
        """The kernel's pieces, with ``None`` for those that are made for each block."""
        recipe = self.recipe._replace(arithmetic=False) if self.form is Form.MASSES else self.recipe
        update: Any = updating.Bayes(recipe.keep, recipe.gain)
        if recipe.transition is not None:
            with np.errstate(divide="ignore"):
                transition = np.ascontiguousarray(recipe.transition)
                update = updating.MarkovBayes(transition, np.log(transition), recipe.gain)
        sharing = {
            "intermediate": updating.ShareIntermediate(),
            "previous": updating.SharePrevious(),
            "one": updating.ShareOne(recipe.shared),
        }
        tiles = math.ceil(self.batch.cells / self.batch.tile)
        pieces = Pieces(
            source=self.feed.source,
            likelihood=self.feed.likelihood,
            updating=update,
            sharing=sharing[recipe.shares],
            pooling=pooling.Arithmetic(np.zeros((1 + recipe.self_aware, tiles, len(self.state))))
            if recipe.arithmetic
            else pooling.Geometric(),
            world=self.feed.world,
            network=wire(self.system, recipe, self.batch, len(self.state)),
            streams=np.empty((1, self.batch.cells), np.uint64),
            stubborn=np.flatnonzero(self.system.stubborn[self.batch.places[1]]),
            in_logs=self.form is Form.LOGS,
            normalises=recipe.arithmetic or None,
        )
        return self._key_draws(pieces)

    def new_space(self, width: int) -> Workspace:
        """Return room for the stages' results, this many cells wide, that leaves the engine's state as it is."""
        rows, tile = len(self.state), self.batch.tile
        intermediate = aligned_zeros(rows, width)
        return Workspace(
            before=self.state,
            after=self.state,
            held=self.state,
            observations=self.observations,
            evidence=aligned_zeros(rows, width),
            intermediate=intermediate,
            shared=intermediate if self.recipe.shares == "intermediate" else aligned_zeros(rows, width),
            spare=aligned_zeros(2 * rows + 1, tile),
            pooled=aligned_zeros(2 * self.batch.tile_speakers, self.pieces.network.messages.shape[1]),
        )

    @functools.cached_property
    def _spaces(self) -> list[Workspace]:
        return [self.new_space(self.batch.tile)]

    @functools.cached_property
    def _next(self) -> tuple[FloatArray, FloatArray]:
        """Where a block puts its beliefs and observations, so that a failed one changes nothing."""
        return aligned_zeros(*self.state.shape), aligned_zeros(*self.observations.shape)

    def block(self, phase: IntArray, tick: int, steps: int) -> tuple[Pieces, Array | None]:
        """Return the pieces for the steps after ``tick``, and the truth's phases in them, if it changes."""
        pieces, phases = self.pieces, self.feed.phases(self.noise, phase, tick, steps)
        if pieces.source is None or phases is not None:
            source, world = self.feed.observing(self.noise, phases, tick, steps)
            pieces = pieces._replace(source=source, world=world, likelihood=self.feed.weighing(source.parameters))
        if self.system.switching:
            graphs = self.system.graph_phases(np.arange(tick + 1, tick + steps + 1))
            pieces = pieces._replace(network=pieces.network._replace(phases=graphs))
        return pieces, phases

    def advance(self, tick: int, steps: int, recording: Recording | None = None) -> Array | None:
        """Take the steps after ``tick``, all compiled, or raise and change nothing.

        Returns the truth's phases (steps, runs) in the last ``feed.longest`` steps or fewer, if it changes.
        """
        if not self.batch.cells:
            return None
        (after, observations), before, phase = self._next, self.state, self.phase
        history, first, every = _NO_HISTORY, 1, 1
        if recording and len(recording.states):
            history, first, every = recording.states.reshape(-1, self.batch.cells), recording.first, recording.every
        for done in range(0, steps, self.feed.longest):
            length = min(self.feed.longest, steps - done)
            pieces, phases = self.block(phase, tick + done, length)
            arrays = (before, after, self.state, observations)
            failure = self._run(pieces, arrays, history, (tick + done, length, first - 1 - done, every))
            if failure[0] >= 0:
                raise self.failure(*failure, observations)
            before, phase = after, phase if phases is None else phases[-1].astype(np.intp)
        self._next = self.state, self.observations
        self.state, self.observations, self.phase = after, observations, phase
        return phases

    def run_stages(self, pieces: Pieces, space: Workspace, stages: int, tick: int, start: int, stop: int) -> None:
        """Run some stages of the step after ``tick`` for some cells. The caller checks the results."""
        stubborn = int(pieces.stubborn.searchsorted(start))
        advance(pieces, space, _NO_HISTORY, (self._needed(stages), start, stop, tick, 0, 1, 0, 1, stubborn))

    def _needed(self, stages: int) -> int:
        # Evidence that is never weighed stays 0, where 0 × −∞ would be NaN.
        return stages if self.recipe.gain else stages & ~WEIGH

    def _run(
        self, pieces: Pieces, arrays: tuple[Array, ...], history: Array, timing: tuple[int, int, int, int]
    ) -> tuple[int, int, int]:
        tick, steps, first_record, every = timing
        network, cells, tile = pieces.network, self.batch.cells, self.batch.tile
        work = network.weights.size // len(network.starts) * network.messages.shape[1]
        threads = min(thread_count(), 2 * work // _THREADED_WORK) if work > _THREADED_WORK else 1
        if threads == 1:
            plan = (self._needed(BEFORE_POOLING | POOL), 0, cells, tick, 0, steps, first_record, every, 0)
            return advance(pieces, Workspace(*arrays, *self._spaces[0][len(arrays) :]), history, plan)

        self._spaces.extend(self.new_space(tile) for _ in range(threads - len(self._spaces)))
        # Shares are whole tiles, with equal numbers of cells before pooling and of edges in it.
        edges = network.starts[0, :: self.batch.tile_speakers // len(network.gang)]
        by_edges = edges.searchsorted(np.linspace(0, edges[-1], threads, endpoint=False)) * tile
        by_cells = np.linspace(0, cells // tile, threads, endpoint=False).astype(int) * tile

        def run_share(stages: int, index: int, share: tuple[int, tuple[int, int]]) -> tuple[int, int, int]:
            thread, (start, stop) = share
            space = Workspace(arrays[index > 0], *arrays[1:], *self._spaces[thread][len(arrays) :])
            stubborn = int(pieces.stubborn.searchsorted(start))
            plan = (self._needed(stages), start, stop, tick, index, index + 1, first_record, every, stubborn)
            return advance(pieces, space, history, plan)

        for index in range(steps):
            for stages, bounds in ((BEFORE_POOLING, by_cells), (POOL, by_edges)):
                shares = enumerate(itertools.pairwise([*bounds.tolist(), cells]))
                for failure in parallel_map(functools.partial(run_share, stages, index), shares):
                    if failure[0] >= 0:
                        return failure
        return -1, -1, -1

    def failure(self, step: int, stage: int, cell: int, observations: FloatArray) -> ValueError:
        """Return the error for a cell that was left with no valid belief."""
        run, row = self.batch.places[:, cell].tolist()
        where = f"Agent {self.system.nodes[row]!r} has no hypothesis left at step {step:,}"
        if self.noise.in_ensemble:
            where += f" of run {self.noise.first_run + run:,}"
        if stage == UPDATE:
            return ValueError(
                f"{where}: its observation {observations[0, cell]:g} is impossible, or has an infinite density, under "
                "the hypotheses it still held. Use likelihoods that allow every value the truth can give."
            )
        return ValueError(
            f"{where}: between them, its sources have ruled out every one. A zero spreads downstream, so replace "
            "zeros in the priors or likelihoods with small probabilities."
        )
