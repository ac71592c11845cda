"""One step taken a stage at a time, so that users' rules and agents can take part between the compiled stages."""

import math
from typing import Any

import numpy as np

from ...core.types import Array, FloatArray, IntArray
from .beliefs import Form, Rows, as_logs, decode, encode, normalised_state
from .engine import Engine
from .kernels.observing import GivenEvidence
from .kernels.step import OBSERVE, POOL, SEND, SHARE, UPDATE, WEIGH, Workspace


def check_log_beliefs(values: Any, shape: tuple[int, ...], origin: str) -> FloatArray:
    """Return what users' code gave as log-beliefs, as floats, or raise an error that says what is wrong with it."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        array = None
    if array is None or array.shape != shape:
        found = repr(values) if array is None or not array.ndim else f"shape {array.shape}"
        raise ValueError(
            f"{origin} gave {found}, but log-beliefs of shape {shape} are needed, one for each hypothesis."
        )
    if not np.isfinite(top := array.max(axis=-1)).all():
        found = "NaN" if np.isnan(top).any() else "+inf" if (top > 0).any() else "-inf for every hypothesis"
        raise ValueError(f"{origin} gave {found}. Log-beliefs must be finite, or -inf for some hypotheses only.")
    return array


class StagedStep:
    """The step after ``tick``. Nothing in the engine changes until ``finish``."""

    def __init__(self, engine: Engine, tick: int) -> None:
        self.engine, self.tick = engine, tick
        self.rule, self.hypotheses = engine.system.rule, len(engine.system.hypotheses)
        self.pieces, self.phases = engine.block(engine.phase, tick, 1)
        self.observations = np.empty_like(engine.observations)
        self.space = self._new_space(self.observations)
        self._trial: Workspace | None = None
        self._readers: dict[str, Rows] = {}
        #: The agents whose belief was assigned to since ψ was formed.
        self.reassigned: set[int] = set()
        #: The stages that have run.
        self.done = 0

    def _new_space(self, observations: FloatArray) -> Workspace:
        space = self.engine.new_space(self.engine.batch.cells)
        shared = np.zeros_like(space.shared) if self.rule.overrides("share") else space.shared
        return space._replace(after=np.zeros_like(space.before), observations=observations, shared=shared)

    def _run(self, stages: int) -> None:
        self.engine.run_stages(self.pieces, self.space, stages, self.tick, 0, self.engine.batch.cells)
        self.done |= stages
        self._readers.clear()

    def observe(self) -> None:
        """Give every cell its stock observation."""
        self._run(OBSERVE)
        self.stock_observations = self.observations[0].copy()

    def update(self) -> None:
        """Form every cell's ψ from its observation."""
        self.pieces = self.pieces._replace(likelihood=self.engine.feed.weighing(self.observations))
        self._run(WEIGH | UPDATE)
        self._apply_update(self.space)

    def combine(self) -> None:
        """Share every ψ, and pool it."""
        self._require_beliefs(self.space.intermediate, UPDATE)
        self._run(SHARE)
        if self.rule.overrides("share"):
            self._apply("share", self.space.shared, self._by_run(self.space.intermediate))
        self._run(SEND | POOL)
        if self.rule.overrides("combine"):
            if self.engine.system.link_loss:
                raise ValueError(
                    "link_loss needs compiled pooling, but this rule overrides combine(). Drop one of them."
                )
            matrices = [self.matrix] * self.engine.batch.runs
            self._apply("combine", self.space.after, self._by_run(self.space.shared), matrices)

    def finish(self) -> None:
        """Make the results the engine's state."""
        self._require_beliefs(self.space.after, POOL)
        self.engine.state, self.engine.observations = self.space.after, self.observations
        if self.phases is not None:
            self.engine.phase = self.phases[-1].astype(np.intp)

    @property
    def matrix(self) -> Any:
        """The combination matrix of this step."""
        system = self.engine.system
        return system.matrices[system.graph_phases(np.array([self.tick + 1]))[0]]

    def read(self, stage: str, row: int) -> FloatArray:
        """Return one agent's normalised log-beliefs from the array of this name in the space."""
        return self._rows(stage)[row]

    def _rows(self, stage: str) -> Rows:
        if stage not in self._readers:
            self._readers[stage] = Rows(getattr(self.space, stage), self.hypotheses)
        return self._readers[stage]

    def write(self, stage: str, rows: IntArray, log_beliefs: FloatArray) -> None:
        """Replace some agents' results of a stage."""
        # Writing back what `super()` returned would round it, and the run would drift from a stock one.
        changed = (log_beliefs != decode(getattr(self.space, stage)[:, rows], self.hypotheses)).any(axis=1)
        if not self.engine.form.holds(log_beliefs):
            self.widen()
        self._rows(stage).write(rows[changed], log_beliefs[changed])

    def widen(self) -> None:
        """Switch to the form that can hold any belief, in the engine and in the results so far."""
        old = self.space
        self.engine.widen()
        self.pieces = self.engine.pieces._replace(
            source=self.pieces.source,
            world=self.pieces.world,
            likelihood=self.engine.feed.weighing(self.observations),
            network=self.engine.pieces.network._replace(phases=self.pieces.network.phases),
        )
        self.space, self._trial, self._readers = self._new_space(self.observations), None, {}
        with np.errstate(divide="ignore"):
            for name in ("intermediate", "shared", "after"):
                getattr(self.space, name)[:] = as_logs(getattr(old, name), self.hypotheses)

    def update_row(self, row: int, observation: float) -> FloatArray:
        """Return the log ψ that the rule gives one agent for this observation."""
        if self.done & UPDATE and observation == self.observations[0, row] and row not in self.reassigned:
            return self._valid(self.read("intermediate", row), UPDATE, row, self.space)
        engine, pieces = self.engine, self.pieces
        trial = self._trial = self._trial or self._new_space(self.observations.copy())
        trial.observations[0, row] = observation
        if isinstance(pieces.likelihood, GivenEvidence):
            own = engine.system.likelihood.take(np.array([row])).log_likelihood(trial.observations[0, row : row + 1])
            # A table one cell wide serves whichever cell is asked for.
            pieces = pieces._replace(likelihood=GivenEvidence(encode(own, engine.form)))
        if self.rule.overrides("update"):
            trial.evidence[:] = self.space.evidence
        engine.run_stages(pieces, trial, WEIGH | UPDATE, self.tick, row, row + 1)
        self._apply_update(trial)
        return self._valid(decode(trial.intermediate[:, row : row + 1], self.hypotheses)[0], UPDATE, row, trial)

    def combine_row(self, row: int) -> FloatArray:
        """Return the log μ that the rule gives one agent, which ``combine`` has computed along with everyone's."""
        return self._valid(self.read("after", row), POOL, row, self.space)

    def _valid(self, log_belief: FloatArray, stage: int, row: int, space: Workspace) -> FloatArray:
        if not math.isfinite(max(log_belief.tolist())):
            raise self.engine.failure(self.tick + 1, stage, row, space.observations)
        return log_belief

    def _apply_update(self, space: Workspace) -> None:
        if self.rule.overrides("update"):
            evidence = self.engine.batch.by_run(space.evidence.T)
            self._apply("update", space.intermediate, self._by_run(space.before), evidence.copy())

    def _by_run(self, state: FloatArray) -> FloatArray:
        return self.engine.batch.by_run(decode(state, self.hypotheses))

    def _apply(self, hook: str, out: FloatArray, *arguments: Any) -> None:
        """Fill ``out`` with what the user's rule returns for each run."""
        batch, origin = self.engine.batch, f"At step {self.tick + 1:,}, {type(self.rule).__name__}.{hook}()"
        results = [
            check_log_beliefs(getattr(self.rule, hook)(*of_run), (batch.agents, self.hypotheses), origin)
            for of_run in zip(*arguments, strict=True)
        ]
        out[:] = batch.to_cells(normalised_state(np.array(results), Form.LOGS).swapaxes(0, 1))
        out[:, self.pieces.stubborn] = self.space.held[:, self.pieces.stubborn]

    def _require_beliefs(self, state: Array, stage: int) -> None:
        valid = np.isfinite(state.max(axis=0, initial=-np.inf if self.pieces.in_logs else 0.0))
        if not valid.all():
            raise self.engine.failure(self.tick + 1, stage, int(valid.argmin()), self.observations)


def step_with_own_rule(engine: Engine, tick: int) -> None:
    """Take one step in which a user's rule, but no agent, takes part."""
    step = StagedStep(engine, tick)
    step.observe()
    step.update()
    step.combine()
    step.finish()
