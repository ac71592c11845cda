"""Holds the beliefs of one run, or of a batch of runs, and drives the kernel over them."""

import dataclasses
import functools
import itertools
from collections.abc import Callable

import numba
import numpy as np

from ...abm.batching.runs import RunsDiffer
from ...abm.batching.views import is_batched
from ...abm.model import Recording
from ...core.elementary import LN2
from ...core.threads import parallel_map, thread_count
from ...core.types import Array, FloatArray, IntArray, Sparse
from ...graphs.links.kernels import LinkTable
from ..process.process import LearningProcess
from ..rules import HOOKS, Rule
from .batch import RunBatch
from .beliefs import BeliefPages, Form, as_logs, encode
from .edge_layout import aligned_zeros, key_links
from .kernels.observing import GivenEvidence, GivenObservations
from .kernels.pooling import EdgeLayout, Geometric
from .kernels.step import BEFORE_POOLING, POOL, UPDATE, WEIGH, Pieces, StepPlan, Workspace, advance
from .kernels.updating import BayesByAgent
from .listening import Links, lay_out_listening
from .observation_source import Noise, ObservationSource
from .rewiring import link_table

_NO_ROWS = np.empty((0, 0))
# Waking threads twice a step pays from about this many floats sent along edges.
_THREADED_WORK = 1_200_000
_CALLS_TO_KEEP_CODE = 50


def first_state(system: LearningProcess, log_beliefs: FloatArray) -> FloatArray:
    """Return normalised log-beliefs as a raw state, in the fastest form that holds all the system makes of them."""
    stages, form = system.rule.stages(system.hypotheses), Form.LOGS
    if stages.is_linear_in_logs and not system.likelihood.can_rule_out_first:
        form = Form.RATIOS
    elif stages.is_arithmetic and stages.shares_all and not stages.uses_evidence:
        form = Form.MASSES
    return encode(log_beliefs, form if form.holds(log_beliefs) else Form.LOGS)


class _StepKernel:
    """Calls ``advance``. Telling the types of its many arrays takes longer than a small model's step.

    So once the same pieces have come often enough, it keeps their compiled code. The other arguments never change type.
    """

    def __init__(self) -> None:
        self.pieces: Pieces | None = None
        self.calls, self.compiled = 0, advance

    def __call__(self, pieces: Pieces, workspace: Workspace, history: Array, plan: StepPlan) -> tuple[int, int, int]:
        if pieces is not self.pieces:
            self.pieces, self.calls, self.compiled = pieces, 0, advance
        self.calls += 1
        if self.calls == _CALLS_TO_KEEP_CODE:
            self.compiled = advance.compile(tuple(map(numba.typeof, (pieces, workspace, history, plan))))  # type: ignore[attr-defined]
        return self.compiled(pieces, workspace, history, plan)


class Engine:
    """The dynamics of a system for a batch of runs.

    Attributes:
        rows: The current log-beliefs, one cell at a time.
        observations: What each cell saw in the last step: one row, or one for each entry of a vector.
        phase: The current phase of the truth in each run.
        rules: The user's rule for each run, if it has stages of its own.
        has_batched_rule: Whether all those stages are batched, so that one rule takes the rows of all runs.
        system_functions: The functions that the user gave as data.
        told: What was shared in the last step: an array, True while it is in the kernel's messages, or False if no step
            has been taken. Read it as ``shared``.
    """

    def __init__(self, system: LearningProcess, batch: RunBatch, noise: Noise, state: FloatArray, phase: int) -> None:
        """Start every run from one raw state, (rows, agents), and one phase."""
        self.system, self.batch, self.data = system, batch, system.data
        self.stages = system.rule.stages(system.hypotheses)
        if system.delta is not None:
            self.stages = self.stages._replace(update=BayesByAgent(batch.table(system.forgetting)))
        self._asks_agents = False
        self.own_hooks = tuple(filter(system.rule.overrides, HOOKS))
        self.has_own_rule = bool(self.own_hooks)
        self.has_batched_rule = self.has_own_rule and all(
            is_batched(getattr(system.rule, hook)) for hook in self.own_hooks
        )
        self.system_functions = [part for part in vars(system).values() if callable(part)]
        self.rules: list[Rule] = [system.rule]
        self._first = state, phase
        self.noise = noise
        self.restart(noise)

    def restart(self, noise: Noise) -> None:
        """Go back to the first beliefs, to take other runs."""
        self.told: FloatArray | bool = False
        if "rows" in vars(self) and len(self.state) != len(self._first[0]):
            self.__dict__ = self.__getstate__()
        self.state = self.batch.to_cells(self._first[0][:, None, :]).copy()
        self.phase: IntArray = np.full(self.batch.runs, self._first[1])
        self.observations = np.full((self.data.width, self.batch.cells), np.nan)
        self.reseed(noise)

    def succeed(self, old: "Engine", tick: int) -> None:
        """Take over from the engine of the same model, which has been edited after this tick."""
        if self.system.nodes is old.system.nodes or self.system.nodes == old.system.nodes:
            self.told = old.told is not False and old.shared
        else:
            self.noise = dataclasses.replace(self.noise, epoch=tick)

    def mark(self, thorough: bool) -> Callable[[], None]:
        """Return a function that puts the engine back as it is now, after one call of ``advance`` or, if asked, any."""
        state, seen, phase, noise, told = self.state, self.observations, self.phase, self.noise, self.told
        if thorough:
            state, seen = state.copy(), seen.copy()

        def undo() -> None:
            # The kernel may have sent the messages of the step that failed.
            self.told = np.full((self.batch.hypotheses, self.batch.cells), np.nan) if told is True else told
            self.__dict__ = self.__getstate__()
            self.state, self.observations, self.phase, self.noise = state, seen, phase, noise

        return undo

    @property
    def shared(self) -> FloatArray:
        """What each cell told in the last step, as logs (hypotheses, cells). Before any step, it is the belief."""
        if self.told is True:
            messages, batch, rows = self.pieces.network.messages, self.batch, len(self.state)
            parts = messages.reshape(self.pieces.pooling.parts, -1, messages.shape[1])
            sent = parts[:, : batch.cells // batch.lanes, : rows * batch.lanes]
            sent = sent.reshape(len(parts), -1, rows, batch.lanes).swapaxes(1, 2).reshape(len(parts), rows, -1)
            with np.errstate(divide="ignore"):
                logs = sent[0].copy() if len(sent) == 1 else np.log(sent[0]) + LN2 * sent[1]
                self.told = as_logs(logs, batch.hypotheses)
        return as_logs(self.state.copy(), self.batch.hypotheses) if self.told is False else self.told

    def reseed(self, noise: Noise) -> None:
        """Take the draws of other runs from here on."""
        self.noise = noise
        if "pieces" in vars(self):
            self._key_draws(self.pieces)

    def _key_draws(self, pieces: Pieces) -> Pieces:
        pieces.streams[0] = self.noise.streams(*self.batch.places)
        key_links(pieces.network, pieces.streams[0], self.system.graph.directed)
        return pieces

    def __getstate__(self) -> dict[str, object]:
        """Leave out what can be rebuilt."""
        edges = ("pieces", "_kernel", "trial_workspace", "rule_layouts", "joined_matrices", "links", "link_table")
        rebuilt = (*edges, "observation_source", "_workspaces", "_whole_workspace", "_next")
        kept = {name: value for name, value in vars(self).items() if name not in rebuilt}
        return kept | {"told": self.told is not False and self.shared}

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
        self.rows = BeliefPages(state, len(self.system.hypotheses))

    def must_widen(self, cells: Array, log_beliefs: FloatArray) -> bool:
        """Whether the state's form cannot hold these cells' log-beliefs. Runs that are taken together must agree."""
        if self.form.holds(log_beliefs):
            return False
        runs = self.batch.places[0][cells]
        if any(self.form.holds(log_beliefs[runs == run]) for run in range(self.batch.runs)):
            # Each form rounds in its own way, and a run must not depend on the others in its batch.
            raise RunsDiffer
        return True

    def widen(self) -> None:
        """Switch to the form that can hold any belief."""
        self.__dict__ = self.__getstate__()
        self.state = as_logs(self.state, len(self.system.hypotheses))

    @functools.cached_property
    def observation_source(self) -> ObservationSource:
        """The source of observations and evidence."""
        return ObservationSource(self.system, self.batch, self.form is Form.RATIOS)

    @functools.cached_property
    def pieces(self) -> Pieces:
        """The kernel's pieces, with ``None`` for those that are made for each block."""
        stages, system = self.stages, self.system
        # Probabilities are averaged by the plain weighted sum that pools logs geometrically.
        pool = Geometric() if self.form is Form.MASSES else stages.pool
        edges, listening = lay_out_listening(
            system, self.batch, len(self.state), pool.parts, stages.self_aware, self._asks_agents
        )
        pieces = Pieces(
            source=self.observation_source.source,
            likelihood=self.observation_source.likelihood,
            updating=stages.update,
            sharing=stages.share,
            pooling=pool,
            world=self.observation_source.world,
            network=edges,
            listening=listening,
            streams=np.empty((1, self.batch.cells), np.uint64),
            stubborn=np.flatnonzero(self.system.stubborn[self.batch.places[1]]),
            in_logs=self.form is Form.LOGS,
        )
        return self._key_draws(pieces)

    def expect_trust(self, expected: bool) -> None:
        """Say whether agents will give their own factors of trust in the coming steps."""
        if expected != self._asks_agents:
            self.__dict__ = self.__getstate__() | {"_asks_agents": expected}

    @functools.cached_property
    def links(self) -> list[Links]:
        """The links of each graph."""
        return list(map(Links.of, self.system.matrices))

    @functools.cached_property
    def rule_layouts(self) -> dict[tuple[object, ...], EdgeLayout]:
        """The edges that ``super().combine()`` in a user's rule has laid out."""
        return {}

    @functools.cached_property
    def link_table(self) -> LinkTable | None:
        """The edges of one run, if they can be rewired in place."""
        return None if self.system.weights_vary else link_table(self.pieces.network, self.batch)

    def relinked(self, system: LearningProcess) -> "Engine":
        """Return the engine that takes over this one's beliefs and data, for a system that differs in its links."""
        engine = object.__new__(Engine)
        vars(engine).update(self.__getstate__(), system=system, observation_source=self.observation_source)
        return engine

    def rewired(self, system: LearningProcess) -> "Engine":
        """Return the engine that takes over this one's arrays, once its edges have been rewired to the system's."""
        engine = object.__new__(Engine)
        vars(engine).update(vars(self), system=system, rule_layouts={})
        vars(engine).pop("links", None)
        return engine

    @functools.cached_property
    def joined_matrices(self) -> dict[int, Sparse]:
        """For a batched rule: the matrix of all runs as one network, by the id of one run's."""
        return {}

    @functools.cached_property
    def _kernel(self) -> "_StepKernel":
        return _StepKernel()

    def new_workspace(self, width: int) -> Workspace:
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
            shared=intermediate if self.stages.shares_all else aligned_zeros(rows, width),
            spare=aligned_zeros(2 * rows + 1, tile),
            pooled=aligned_zeros(2 * self.batch.tile_speakers, self.pieces.network.messages.shape[1]),
        )

    @functools.cached_property
    def _workspaces(self) -> list[Workspace]:
        return [self.new_workspace(self.batch.tile)]

    @functools.cached_property
    def _whole_workspace(self) -> Workspace:
        workspace = self.new_workspace(self.batch.cells)
        return workspace._replace(shared=np.zeros_like(workspace.shared)) if "share" in self.own_hooks else workspace

    @functools.cached_property
    def trial_workspace(self) -> Workspace:
        """Room to try another observation in, which leaves the step's own results alone."""
        return self.new_workspace(self.batch.cells)

    def step_workspace(self, whole: bool) -> Workspace:
        """Return room for the next step, which keeps every stage's results if it is ``whole``, until ``commit``."""
        (after, observations), state = self._next, self.state
        room = self._whole_workspace if whole else self._workspaces[0]
        return Workspace(state, after, state, observations, *room[4:])

    def commit(self, phase: IntArray) -> None:
        """Make the steps just taken the present."""
        (after, observations), self._next = self._next, (self.state, self.observations)
        self.state, self.observations, self.phase, self.told = after, observations, phase, True

    @functools.cached_property
    def _next(self) -> tuple[FloatArray, FloatArray]:
        """Where a block puts its beliefs and observations, so that a failed one changes nothing."""
        return aligned_zeros(*self.state.shape), aligned_zeros(*self.observations.shape)

    def block(self, phase: IntArray, tick: int, steps: int, with_data: bool = True) -> tuple[Pieces, Array | None]:
        """Return the pieces for the steps after ``tick``, and the truth's phases in them, if it changes."""
        pieces, phases = self.pieces, self.observation_source.phases(self.noise, phase, tick, steps)
        if not with_data:
            pieces = pieces._replace(
                source=pieces.source or GivenObservations(_NO_ROWS),
                likelihood=pieces.likelihood or GivenEvidence(_NO_ROWS),
            )
        elif pieces.source is None or phases is not None:
            source, world = self.observation_source.observing(self.noise, phases, tick, steps)
            pieces = pieces._replace(
                source=source, world=world, likelihood=self.observation_source.weighing(source.parameters)
            )
        if self.system.switching:
            graphs = self.system.graph_phases(np.arange(tick + 1, tick + steps + 1))
            pieces = pieces._replace(network=pieces.network._replace(phases=graphs))
        return pieces, phases

    def advance(self, tick: int, steps: int, recording: Recording | None = None) -> Array | None:
        """Take the steps after ``tick``, all compiled, or raise and change nothing.

        Returns the truth's phases (steps, runs) in the last block, if it changes.
        """
        if not self.batch.cells:
            return None
        (after, observations), before, phase = self._next, self.state, self.phase
        history, first, every, stages = _NO_ROWS, 1, 1, self._needed(BEFORE_POOLING | POOL)
        if recording and len(recording.states):
            history, first, every = recording.states.reshape(-1, self.batch.cells), recording.first, recording.every
        for done in range(0, steps, self.observation_source.longest):
            length = min(self.observation_source.longest, steps - done)
            pieces, phases = self.block(phase, tick + done, length)
            arrays = (before, after, self.state, observations)
            plan = StepPlan(stages, 0, self.batch.cells, tick + done, 0, length, first - 1 - done, every)
            failure = self._run(pieces, arrays, history, plan)
            if failure[0] >= 0:
                raise self.failure(*failure, observations)
            before, phase = after, phase if phases is None else phases[-1].astype(np.intp)
        self.commit(phase)
        return phases

    def run_stages(self, pieces: Pieces, workspace: Workspace, stages: int, tick: int, start: int, stop: int) -> None:
        """Run some stages of the step after ``tick`` for some cells. The caller checks the results."""
        stubborn = int(pieces.stubborn.searchsorted(start))
        plan = StepPlan(self._needed(stages), start, stop, tick, first_stubborn=stubborn)
        self._kernel(pieces, workspace, _NO_ROWS, plan)

    def run_everyone(self, pieces: Pieces, workspace: Workspace, stages: int, tick: int) -> tuple[int, int, int]:
        """Run some stages of the step after ``tick`` for all cells; return the first failure as the kernel does."""
        plan = StepPlan(self._needed(stages), 0, self.batch.cells, tick)
        if self._threads(pieces) == 1:
            return self._kernel(pieces, workspace, _NO_ROWS, plan)
        is_whole = workspace.evidence.shape[1] == self.batch.cells
        return self._run(pieces, workspace[: 7 if is_whole else 4], _NO_ROWS, plan)

    def _threads(self, pieces: Pieces) -> int:
        network = pieces.network
        work = network.weights.size // len(network.starts) * network.messages.shape[1]
        return min(thread_count(), 2 * work // _THREADED_WORK) if work > _THREADED_WORK else 1

    def _needed(self, stages: int) -> int:
        return stages if self.stages.uses_evidence else stages & ~WEIGH

    def _run(self, pieces: Pieces, arrays: tuple[Array, ...], history: Array, plan: StepPlan) -> tuple[int, int, int]:
        network, cells, tile, threads = pieces.network, self.batch.cells, self.batch.tile, self._threads(pieces)
        if threads == 1:
            return self._kernel(pieces, Workspace(*arrays, *self._workspaces[0][len(arrays) :]), history, plan)

        self._workspaces.extend(self.new_workspace(tile) for _ in range(threads - len(self._workspaces)))
        # Shares are whole tiles, with equal numbers of cells before pooling and of edges in it.
        edges = network.starts[0, :: self.batch.tile_speakers // len(network.gang)]
        by_edges = edges.searchsorted(np.linspace(0, edges[-1], threads, endpoint=False)) * tile
        by_cells = np.linspace(0, cells // tile, threads, endpoint=False).astype(int) * tile

        def run_share(stages: int, index: int, share: tuple[int, tuple[int, int]]) -> tuple[int, int, int]:
            thread, (start, stop) = share
            workspace = Workspace(arrays[index > 0], *arrays[1:], *self._workspaces[thread][len(arrays) :])
            stubborn = int(pieces.stubborn.searchsorted(start))
            part = plan._replace(stages=plan.stages & stages, start=start, stop=stop, first_stubborn=stubborn)
            return advance(pieces, workspace, history, part._replace(first_index=index, end_index=index + 1))

        for index in range(plan.end_index):
            for stages, bounds in ((BEFORE_POOLING, by_cells), (POOL, by_edges)):
                shares = enumerate(itertools.pairwise([*bounds.tolist(), cells] if plan.stages & stages else []))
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
        if stage == UPDATE and self.system.evidence:
            return ValueError(f"{where}: its evidence is -inf for each one that it still held. Keep evidence finite.")
        if stage == UPDATE:
            seen = ", ".join(f"{entry:g}" for entry in observations[:8, cell])
            return ValueError(
                f"{where}: its observation {seen} is impossible, or has an infinite density, under "
                "the hypotheses it still held. Use likelihoods that allow every value the truth can give."
            )
        return ValueError(
            f"{where}: between them, its sources have ruled out every one. A zero spreads downstream, so replace "
            "zeros in the priors or likelihoods with small probabilities."
        )
