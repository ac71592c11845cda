"""One step taken a stage at a time, so that users' rules and agents can take part between the compiled stages."""

import functools
import math

import numpy as np

from ...core.types import Array, BoolArray, FloatArray, IntArray, Sparse
from ..rules import Rule
from .asking import ask_about_one, ask_rule
from .beliefs import BeliefPages, as_logs, decode, encode, normalised_state
from .engine import Engine
from .kernels.listening import RandomActivity, Trust, resting_cells
from .kernels.observing import GivenEvidence
from .kernels.step import OBSERVE, POOL, SEND, SHARE, UPDATE, WEIGH, Workspace
from .listening import Links, heard_matrix
from .rule_state import copy_rule


class StagedStep:
    """The step after ``tick``. Nothing in the engine changes until ``finish``.

    Asking for a stage runs it together with any before it that have not run, so the kernel is called only where users'
    code comes between. If none comes after ``observe``, the step need not keep its ``whole`` workings.
    """

    def __init__(self, engine: Engine, tick: int, whole: bool = True, with_data: bool = True) -> None:
        self.engine, self.tick, self.whole = engine, tick, whole
        self.rule, self.hypotheses = engine.system.rule, engine.batch.hypotheses
        self.pieces, self.phases = engine.block(engine.phase, tick, 1, with_data)
        self.workspace = engine.step_workspace(whole)
        self.observations = self.workspace.observations
        #: The rule of each run.
        self.rules = engine.rules
        #: The rules as they were before this step, if anyone may ask what they would make of another observation.
        self.earlier_rules = self.rules
        self._trial: Workspace | None = None
        self._readers: dict[str, BeliefPages] = {}
        #: The agents whose belief was assigned to since ψ was formed.
        self.reassigned: set[int] = set()
        #: The stages that have run.
        self.done = 0
        # A stage that left some cell with no belief, which an override may yet put right.
        self._failed = 0
        self._is_sent = False
        #: The agents' own factors of trust, if they give any.
        self.factors: FloatArray | None = None
        self._heard: list[Sparse] | None = None

    def _run(self, last: int) -> None:
        """Run the stages up to this one."""
        if not (stages := (2 * last - 1) & ~self.done):
            return
        self._require_beliefs()
        if stages & WEIGH and self.done and isinstance(self.pieces.likelihood, GivenEvidence):
            self.pieces = self.pieces._replace(likelihood=self.engine.observation_source.weighing(self.observations))
        _, failed, cell = self.engine.run_everyone(self.pieces, self.workspace, stages, self.tick)
        if failed >= 0 and (failed != last or not self.whole):
            raise self.engine.failure(self.tick + 1, failed, cell, self.observations)
        self.done, self._failed, self._readers, self._is_sent = self.done | stages, max(failed, 0), {}, last == POOL

    def observe(self) -> None:
        """Give every cell its stock observation."""
        if not self.done:
            self._run(OBSERVE)
            self.stock_observations = self.observations.copy()

    def update(self) -> None:
        """Form every cell's ψ from its observation."""
        if self.done & UPDATE:
            return
        self._run(UPDATE)
        if "update" in self.engine.own_hooks:
            self._apply("update", "intermediate", self.by_run(self.workspace.before), self._evidence(self.workspace))

    def combine(self) -> None:
        """Share every ψ, and pool it."""
        if self.done & POOL:
            return
        hooks = self.engine.own_hooks
        if "update" in hooks:
            self.update()
        if "share" in hooks:
            self._run(SHARE)
            if self.engine.stages.shares_all:
                self.workspace.shared[:] = self.workspace.intermediate
            self._apply("share", "shared", self.by_run(self.workspace.intermediate))
        self._run(POOL)
        if "combine" in hooks:
            self._apply("combine", "after", self.by_run(self.workspace.shared))

    def finish(self) -> None:
        """Run what is left, and make the results the engine's state."""
        self.combine()
        self._require_beliefs()
        self.engine.commit(self.phase)
        if not self._is_sent:
            self.engine.told = self.workspace.shared.copy()

    @property
    def phase(self) -> IntArray:
        """The phase of the truth in this step, for each run."""
        return self.engine.phase if self.phases is None else self.phases[-1].astype(np.intp)

    @property
    def matrix(self) -> Sparse:
        """The combination matrix of this step."""
        return self.engine.system.matrices[self._graph]

    @property
    def _graph(self) -> int:
        system = self.engine.system
        return int(system.graph_phases(np.array([self.tick + 1]))[0]) if system.switching else 0

    @property
    def links(self) -> Links:
        """The links of this step."""
        return self.engine.links[self._graph]

    def trust(self, factors: FloatArray) -> None:
        """Multiply the weights of the ``links`` by these factors, which have a row for each run."""
        listening = self.pieces.listening
        assert isinstance(listening.trust, Trust)
        self.factors = factors
        self.pieces = self.pieces._replace(
            listening=listening._replace(trust=listening.trust._replace(factors=factors))
        )

    @property
    def _weights_vary(self) -> bool:
        return self.engine.system.weights_vary or self.factors is not None

    def choose_weights(self) -> None:
        """In place of all the stages, find who hears whom. The kernel does so as it pools, into spare room."""
        if self._weights_vary:
            self.workspace.intermediate[:] = self.workspace.shared[:] = self.workspace.before
            self.engine.run_everyone(self.pieces, self.workspace, SEND | POOL, self.tick)

    def heard(self) -> list[Sparse]:
        """After ``combine`` or ``choose_weights``, return the matrix that each run has pooled with."""
        batch = self.engine.batch
        if not self._weights_vary:
            return [self.matrix] * batch.runs
        if self._heard is None:
            whole = heard_matrix(self.pieces.network, batch, self._graph)
            runs = (slice(first, first + batch.agents) for first in range(0, batch.cells, batch.agents))
            self._heard = [whole[run, run] for run in runs]
        return self._heard

    @functools.cached_property
    def _learning(self) -> BoolArray | None:
        """Which cells' beliefs can move in this step, unless all can: those that are neither stubborn nor at rest."""
        piece, stubborn, cells = self.pieces.listening.activity, self.pieces.stubborn, self.engine.batch.cells
        if isinstance(piece, RandomActivity):
            learning = ~resting_cells(self.pieces.streams[0], self.tick + 1, np.resize(piece.activity[0], cells))
        elif len(stubborn):
            learning = np.ones(cells, bool)
        else:
            return None
        learning[stubborn] = False
        return learning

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
        if len(rows) == 1:
            changed = np.array([log_beliefs[0].tolist() != self.read(stage, rows.item()).tolist()])
        else:
            changed = (log_beliefs != decode(getattr(self.workspace, stage).take(rows, 1), self.hypotheses)).any(axis=1)
        if self._learning is not None:
            changed &= self._learning[rows]
        if (count := np.count_nonzero(changed)) < len(rows):
            rows, log_beliefs = rows[changed], log_beliefs[changed]
        if count:
            self._make_room(rows, log_beliefs)
            self._rows(stage).write(rows, log_beliefs)

    def _make_room(self, cells: Array, log_beliefs: FloatArray) -> None:
        """Widen the state if it cannot hold these cells' log-beliefs."""
        if self.engine.must_widen(cells, log_beliefs):
            self.widen()

    def widen(self) -> None:
        """Switch to the form that can hold any belief, in the engine and in the results so far."""
        old = self.workspace
        if self.done & POOL:
            self.heard()
        self.engine.widen()
        self.pieces = self.engine.pieces._replace(
            source=self.pieces.source,
            world=self.pieces.world,
            likelihood=self.engine.observation_source.weighing(self.observations),
            network=self.engine.pieces.network._replace(phases=self.pieces.network.phases),
        )
        if self.factors is not None:
            self.trust(self.factors)
        self.workspace = self.engine.step_workspace(self.whole)
        self.workspace.observations[:] = self.observations
        self.observations, self._trial, self._readers, self._is_sent = self.workspace.observations, None, {}, False
        if self.done & WEIGH and self.engine.stages.uses_evidence:
            self.workspace.evidence[:] = as_logs(old.evidence, self.hypotheses)
        with np.errstate(divide="ignore"):
            for name in ("intermediate", "shared", "after"):
                getattr(self.workspace, name)[:] = as_logs(getattr(old, name), self.hypotheses)

    def update_row(self, row: int, observation: float | FloatArray) -> FloatArray:
        """Return the log ψ that the rule gives one agent for this observation."""
        seen = self.observations[:, row]
        is_seen = observation == seen[0] if isinstance(observation, float) else (observation == seen).all()
        if self.done & UPDATE and is_seen and row not in self.reassigned:
            return self._valid(self.read("intermediate", row), UPDATE, row, self.workspace)
        engine, pieces = self.engine, self.pieces
        trial = self._trial = self._trial or self._new_trial()
        trial.observations[:, row] = observation
        if isinstance(pieces.likelihood, GivenEvidence):
            own = engine.system.likelihood.take(np.array([row])).log_likelihood(np.array([observation]))
            # A table one cell wide serves whichever cell is asked for.
            pieces = pieces._replace(likelihood=GivenEvidence(encode(own, engine.form)))
        engine.run_stages(pieces, trial, WEIGH | UPDATE, self.tick, row, row + 1)
        log_intermediate = decode(trial.intermediate[:, row : row + 1], self.hypotheses)[0]
        if "update" in engine.own_hooks and (answer := self._ask_about_row(row, trial)) is not None:
            log_intermediate = decode(answer[:, None], self.hypotheses)[0]
        return self._valid(log_intermediate, UPDATE, row, trial)

    def _ask_about_row(self, row: int, trial: Workspace) -> FloatArray | None:
        """Return what the rule makes of one agent's trial, or None where that is the stock result.

        Unless it is batched, a rule may read any row to answer for this one, so it has to be given them all.
        """
        engine, evidence = self.engine, trial.evidence[:, row : row + 1].copy()
        if self._learning is not None and not self._learning[row]:
            return None
        if engine.has_batched_rule and engine.stages.uses_evidence:
            given = engine.rows[row][None], as_logs(evidence, self.hypotheses).T
            if (own := ask_about_one(self, copy_rule(self.earlier_rules[0]), *given)) is not None:
                return own
        trial.evidence[:] = self.workspace.evidence
        trial.evidence[:, row : row + 1] = evidence
        rules = list(map(copy_rule, self.earlier_rules))
        results, changed = self._ask(rules, "update", self.by_run(trial.before), self._evidence(trial))
        return results[row] if changed[row] else None

    def update_cells(self, cells: IntArray, observations: FloatArray) -> FloatArray:
        """Return the log ψ that the rule gives these cells for these observations (entries, cells)."""
        engine, pieces, workspace = self.engine, self.pieces, self.workspace
        if self.done & UPDATE and not self.reassigned and np.array_equal(observations, self.observations[:, cells]):
            return self._all_valid(workspace.intermediate, UPDATE, cells, workspace)
        trial = self._trial = self._trial or self._new_trial()
        trial.observations[:] = self.observations
        trial.observations[:, cells] = observations
        if isinstance(pieces.likelihood, GivenEvidence):
            pieces = pieces._replace(likelihood=engine.observation_source.weighing(trial.observations))
        engine.run_stages(pieces, trial, WEIGH | UPDATE, self.tick, 0, engine.batch.cells)
        state = trial.intermediate
        if "update" in engine.own_hooks:
            rules = list(map(copy_rule, self.earlier_rules))
            results, changed = self._ask(rules, "update", self.by_run(trial.before), self._evidence(trial))
            state = np.where(changed, results.T, as_logs(state, self.hypotheses))
        return self._all_valid(state, UPDATE, cells, trial)

    def combine_cells(self, cells: IntArray) -> FloatArray:
        """Return the log μ that the rule gives these cells."""
        return self._all_valid(self.workspace.after, POOL, cells, self.workspace)

    def _all_valid(self, state: FloatArray, stage: int, cells: IntArray, workspace: Workspace) -> FloatArray:
        log_beliefs = decode(state.take(cells, axis=1), self.hypotheses)
        if np.isnan(log_beliefs).any():
            cell = cells[np.isnan(log_beliefs).any(axis=1).argmax()]
            raise self.engine.failure(self.tick + 1, stage, cell, workspace.observations)
        return log_beliefs

    def _new_trial(self) -> Workspace:
        state = self.engine.state
        return Workspace(state, state, state, self.observations.copy(), *self.engine.trial_workspace[4:])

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
        return np.asarray(self.engine.observation_source.log_likelihood(workspace.observations)[0])

    def by_run(self, state: FloatArray) -> FloatArray:
        """Return a raw state as log-beliefs (runs, agents, hypotheses)."""
        return self.engine.batch.by_run(decode(state, self.hypotheses))

    def _ask(self, rules: list[Rule], hook: str, *arguments: FloatArray) -> tuple[FloatArray, BoolArray]:
        """Return what the user's rule gives (cells, hypotheses), and the cells where that replaces the stock result."""
        results, changed = ask_rule(self, rules, hook, arguments)
        # Agents that keep their belief still tell it as the rule says.
        return results, changed if hook == "share" or self._learning is None else changed & self._learning

    def _apply(self, hook: str, stage: str, *arguments: FloatArray) -> None:
        """Put what the user's rule gives in the workspace's array of this name."""
        results, changed = self._ask(self.rules, hook, *arguments)
        if not (count := np.count_nonzero(changed)):
            return
        self._make_room(changed, results if count == len(changed) else results[changed])
        with np.errstate(all="ignore"):
            np.copyto(getattr(self.workspace, stage), normalised_state(results, self.engine.form), where=changed)

    def _require_beliefs(self) -> None:
        if not (stage := self._failed):
            return
        state = self.workspace.intermediate if stage == UPDATE else self.workspace.after
        valid = np.isfinite(state.max(axis=0, initial=-np.inf if self.pieces.in_logs else 0.0))
        if not valid.all():
            raise self.engine.failure(self.tick + 1, stage, int(valid.argmin()), self.observations)
