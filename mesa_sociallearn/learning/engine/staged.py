"""One step taken a stage at a time, so that users' rules and agents can take part between the compiled stages."""

import functools
import math

import numpy as np

from ...core.types import Array, BoolArray, FloatArray, IntArray, Sparse
from ...graphs.labels import Axis, Labelled, hypothesis_axis, labelled
from .beliefs import BeliefPages, as_logs, decode, encode, normalised_state
from .engine import Engine
from .kernels.observing import GivenEvidence
from .kernels.step import OBSERVE, POOL, SEND, SHARE, UPDATE, WEIGH, Workspace
from .stages import RULE_CALL, RuleCall


def check_log_beliefs(values: object, shape: tuple[int, ...], origin: str, *axes: Axis) -> FloatArray:
    """Return what users' code gave as log-beliefs, as floats, or raise an error that says what is wrong with it."""
    try:
        given = Labelled(np.asarray(values, float)) if type(values) is np.ndarray else labelled(origin, values)
    except (TypeError, ValueError):
        given = None
    array = None if given is None else given.ordered(f"{origin} gave a table that", *axes)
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
        self.workspace = self._new_workspace(self.observations)
        self._trial: Workspace | None = None
        self._readers: dict[str, BeliefPages] = {}
        #: The agents whose belief was assigned to since ψ was formed.
        self.reassigned: set[int] = set()
        #: The stages that have run.
        self.done = 0

    def _new_workspace(self, observations: FloatArray) -> Workspace:
        workspace = self.engine.new_workspace(self.engine.batch.cells)
        shared = np.zeros_like(workspace.shared) if self.rule.overrides("share") else workspace.shared
        return workspace._replace(after=np.zeros_like(workspace.before), observations=observations, shared=shared)

    def _run(self, stages: int) -> None:
        self.engine.run_stages(self.pieces, self.workspace, stages, self.tick, 0, self.engine.batch.cells)
        self.done |= stages
        self._readers.clear()

    def observe(self) -> None:
        """Give every cell its stock observation."""
        self._run(OBSERVE)
        self.stock_observations = self.observations[0].copy()

    def update(self) -> None:
        """Form every cell's ψ from its observation."""
        self.pieces = self.pieces._replace(likelihood=self.engine.observation_source.weighing(self.observations))
        self._run(WEIGH | UPDATE)
        if self.rule.overrides("update"):
            self._apply("update", "intermediate", self._by_run(self.workspace.before), self._evidence(self.workspace))

    def combine(self) -> None:
        """Share every ψ, and pool it."""
        self._require_beliefs(self.workspace.intermediate, UPDATE)
        self._run(SHARE)
        if self.rule.overrides("share"):
            if self.engine.stages.shares_all:
                self.workspace.shared[:] = self.workspace.intermediate
            self._apply("share", "shared", self._by_run(self.workspace.intermediate))
        self._run(SEND | POOL)
        if self.rule.overrides("combine"):
            if self.engine.system.link_loss:
                raise ValueError(
                    "link_loss needs compiled pooling, but this rule overrides combine(). Drop one of them."
                )
            self._apply("combine", "after", self._by_run(self.workspace.shared))

    def finish(self) -> None:
        """Make the results the engine's state."""
        self._require_beliefs(self.workspace.after, POOL)
        self.engine.state, self.engine.observations = self.workspace.after, self.observations
        if self.phases is not None:
            self.engine.phase = self.phases[-1].astype(np.intp)

    @property
    def matrix(self) -> Sparse:
        """The combination matrix of this step."""
        system = self.engine.system
        return system.matrices[system.graph_phases(np.array([self.tick + 1]))[0]]

    def read(self, stage: str, row: int) -> FloatArray:
        """Return one agent's normalised log-beliefs from the array of this name in the workspace."""
        return self._rows(stage)[row]

    def _rows(self, stage: str) -> BeliefPages:
        if stage not in self._readers:
            self._readers[stage] = BeliefPages(getattr(self.workspace, stage), self.hypotheses)
        return self._readers[stage]

    def write(self, stage: str, rows: IntArray, log_beliefs: FloatArray) -> None:
        """Replace some agents' results of a stage."""
        # Writing back what `super()` returned would round it, and the run would drift from a stock one.
        changed = (log_beliefs != decode(getattr(self.workspace, stage)[:, rows], self.hypotheses)).any(axis=1)
        if not self.engine.form.holds(log_beliefs[changed]):
            self.widen()
        self._rows(stage).write(rows[changed], log_beliefs[changed])

    def widen(self) -> None:
        """Switch to the form that can hold any belief, in the engine and in the results so far."""
        old = self.workspace
        self.engine.widen()
        self.pieces = self.engine.pieces._replace(
            source=self.pieces.source,
            world=self.pieces.world,
            likelihood=self.engine.observation_source.weighing(self.observations),
            network=self.engine.pieces.network._replace(phases=self.pieces.network.phases),
        )
        self.workspace, self._trial, self._readers = self._new_workspace(self.observations), None, {}
        if self.done & WEIGH and self.engine.stages.uses_evidence:
            self.workspace.evidence[:] = as_logs(old.evidence, self.hypotheses)
        with np.errstate(divide="ignore"):
            for name in ("intermediate", "shared", "after"):
                getattr(self.workspace, name)[:] = as_logs(getattr(old, name), self.hypotheses)

    def update_row(self, row: int, observation: float) -> FloatArray:
        """Return the log ψ that the rule gives one agent for this observation."""
        if self.done & UPDATE and observation == self.observations[0, row] and row not in self.reassigned:
            return self._valid(self.read("intermediate", row), UPDATE, row, self.workspace)
        engine, pieces = self.engine, self.pieces
        trial = self._trial = self._trial or self._new_workspace(self.observations.copy())
        trial.observations[0, row] = observation
        if isinstance(pieces.likelihood, GivenEvidence):
            own = engine.system.likelihood.take(np.array([row])).log_likelihood(trial.observations[0, row : row + 1])
            # A table one cell wide serves whichever cell is asked for.
            pieces = pieces._replace(likelihood=GivenEvidence(encode(own, engine.form)))
        if self.rule.overrides("update"):
            trial.evidence[:] = self.workspace.evidence
        engine.run_stages(pieces, trial, WEIGH | UPDATE, self.tick, row, row + 1)
        log_intermediate = decode(trial.intermediate[:, row : row + 1], self.hypotheses)[0]
        if self.rule.overrides("update"):
            results, changed = self._ask("update", self._by_run(trial.before), self._evidence(trial))
            log_intermediate = decode(results[[row]].T, self.hypotheses)[0] if changed[row] else log_intermediate
        return self._valid(log_intermediate, UPDATE, row, trial)

    def combine_row(self, row: int) -> FloatArray:
        """Return the log μ that the rule gives one agent, which ``combine`` has computed along with everyone's."""
        return self._valid(self.read("after", row), POOL, row, self.workspace)

    def _valid(self, log_belief: FloatArray, stage: int, row: int, workspace: Workspace) -> FloatArray:
        if not math.isfinite(max(log_belief.tolist())):
            raise self.engine.failure(self.tick + 1, stage, row, workspace.observations)
        return log_belief

    def _evidence(self, workspace: Workspace) -> FloatArray:
        batch = self.engine.batch
        if self.engine.stages.uses_evidence:
            return batch.by_run(as_logs(workspace.evidence, self.hypotheses).T)
        return self.engine.system.likelihood.log_likelihood(batch.by_run(workspace.observations.T)[..., 0])

    def _by_run(self, state: FloatArray) -> FloatArray:
        return self.engine.batch.by_run(decode(state, self.hypotheses))

    def _ask(self, hook: str, *arguments: FloatArray) -> tuple[FloatArray, BoolArray]:
        """Return what the user's rule gives (cells, hypotheses), and the cells where that replaces the stock result."""
        engine, workspace, batch = self.engine, self.workspace, self.engine.batch
        origin = f"At step {self.tick + 1:,}, {type(self.rule).__name__}.{hook}()"
        results, changed = np.empty(arguments[0].shape), np.ones((batch.runs, batch.agents), bool)
        axes = Axis("nodes", engine.system.nodes), hypothesis_axis(engine.system.hypotheses)
        matrix = [self.matrix] if hook == "combine" else []
        previous, intermediate = (
            functools.cache(functools.partial(self._by_run, state))
            for state in (workspace.before, workspace.intermediate)
        )
        call = RuleCall(engine.system.hypotheses, lambda: previous()[run], lambda: intermediate()[run], *matrix)
        call.layouts, token = engine.rule_layouts, RULE_CALL.set(call)
        try:
            for run, given in enumerate(zip(*arguments, strict=True)):
                call.last = None
                result = getattr(self.rule, hook)(*(values.copy() for values in given), *matrix)
                results[run] = check_log_beliefs(result, results.shape[1:], origin, *axes)
                # Writing back what `super()` returned would round it, and the run would drift from a stock one.
                if (stock := call.result_of(self.rule.stages, hook, given)) is not None:
                    changed[run] = (results[run] != stock).any(axis=1)
        finally:
            RULE_CALL.reset(token)
        return batch.to_cells(results.transpose(2, 0, 1)).T, batch.to_cells(changed & ~engine.system.stubborn)

    def _apply(self, hook: str, stage: str, *arguments: FloatArray) -> None:
        """Put what the user's rule gives in the workspace's array of this name."""
        results, changed = self._ask(hook, *arguments)
        if not self.engine.form.holds(results if changed.all() else results[changed]):
            self.widen()
        with np.errstate(all="ignore"):
            np.copyto(getattr(self.workspace, stage), normalised_state(results, self.engine.form), where=changed)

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
