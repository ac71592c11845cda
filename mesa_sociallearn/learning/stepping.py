"""How a learning model takes a step: compiled, or in stages where its agents or its rule have their own."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..abm.batching.rows import AgentRows
from ..abm.model import NetworkModel, Recording
from ..abm.savepoint import Savepoint, rehearsing
from ..core.types import Array, FloatArray, IntArray, Label, Sparse
from ..graphs.labels import aligned, hypothesis_axis, node_axis
from .agent import LearningAgent
from .agent_batch import LearningBatch
from .engine.asking import check_log_beliefs
from .engine.beliefs import decode
from .engine.engine import Engine
from .engine.kernels.step import POOL
from .engine.observation_source import Noise
from .engine.rule_state import copy_rule, note_use, outline
from .engine.staged import StagedStep
from .trusting import ask_trust


class StagedModel(NetworkModel):
    """The stepping half of ``SocialLearningModel``."""

    stock_batch = LearningBatch

    _engine: Engine
    _staged: StagedStep | None
    _other_observations: dict[Label, object]

    def _needs_single_steps(self) -> bool:
        return super()._needs_single_steps() or self._engine.has_own_rule or bool(self._engine.system_functions)

    def _mark(self, savepoint: Savepoint, thorough: bool) -> None:
        super()._mark(savepoint, thorough)
        savepoint.on_undo(self._engine.mark(thorough))
        if self._engine.has_own_rule:
            savepoint.keep_with_parts(self._engine.system.rule)
        for function in self._engine.system_functions:
            owner = getattr(function, "__self__", function)
            if isinstance(getattr(owner, "__dict__", None), dict):
                savepoint.keep_with_parts(owner)

    def _use_key(self, key: np.uint64) -> None:
        super()._use_key(key)
        self._engine.reseed(Noise(key))

    def _advance(self, steps: int, recording: Recording | None) -> None:
        engine = self._engine
        engine.expect_trust("trust" in self._roster().stages)
        if engine.system.switching:
            self._show_scheduled_graph(self._tick + steps)
        if engine.batch.cells and engine.has_own_rule:
            before = outline(engine.rules[0])
            self._step_in_stages()
            note_use(engine.rules[0], self, before)
        elif engine.batch.cells and self._roster().stages:
            self._step_in_stages()
        else:
            engine.advance(self._tick, steps, recording)

    def _show_scheduled_graph(self, tick: int) -> None:
        system = self._engine.system
        self._show_graph(system.graphs[system.graph_phases(np.array([tick]))[0]])

    def _step_in_stages(self) -> None:
        engine, stages = self._engine, self._roster().stages
        step = self._staged = StagedStep(engine, self._tick, engine.has_own_rule or list(stages) != ["observe"])
        try:
            if "update" in stages and "update" in engine.own_hooks:
                step.earlier_rules = list(map(copy_rule, step.rules))
            if "trust" in stages:
                self._ask_trust(step)
            self._other_observations = {}
            if "observe" in stages:
                self._observe(step)
            if "update" in stages:
                step.update()
                self._override("update", "intermediate", lambda agent: agent.update(agent.observation))
            if "combine" in stages:
                step.combine()
                self._override("combine", "after", lambda agent: agent.combine())
            step.finish()
        finally:
            self._staged = self._scratch.earlier = None

    def _ask_trust(self, step: StagedStep) -> None:
        # Nobody has observed yet, so agents still show what they saw in the last step.
        step.observations[:], self._scratch.earlier = self._engine.observations, {}
        step.trust(ask_trust(self, step))

    def _observe(self, step: StagedStep) -> None:
        step.observe()
        roster, self._scratch.earlier = self._roster(), {}
        for batch in roster.batches["observe"]:
            seen = batch.observe()
            if type(batch).update is LearningBatch.update or self._are_observations(batch, seen):
                step.observations[:, batch.cells] = self._as_observations(batch, seen, "observe")
            else:
                self._require_one_run()
                seen = batch._one_each("observe", seen, np.shape(seen)[1:])
                self._other_observations.update(zip(batch.node.tolist(), seen, strict=True))
        for agent in roster.alone["observe"]:
            observation = agent.observe()
            if not self._is_observation(observation) and agent.update != LearningAgent.update.__get__(agent):
                self._other_observations[agent.node] = observation
            else:
                step.observations[:, agent.row] = self._as_observation(agent, observation, "observe() returned")

    def _override(self, method: str, stage: str, call: Callable[[Any], Any]) -> None:
        """Put the results of the agents that override a method in place of the stock ones."""
        roster, self._scratch.earlier = self._roster(), {}
        # Nothing is written until all have answered, so that none sees another's answer.
        answers = [
            (batch._cell_numbers, self._beliefs_of(batch, method, call(batch))) for batch in roster.batches[method]
        ]
        if agents := roster.alone[method]:
            answers.append((np.array([agent.row for agent in agents]), self._ask_each(agents, method, call)))
        cells, results = answers[0] if len(answers) == 1 else map(np.concatenate, zip(*answers, strict=True))
        self._current_step().write(stage, cells, results)

    def _ask_each(self, agents: list[LearningAgent], method: str, call: Callable[[Any], Any]) -> FloatArray:
        results = np.empty((len(agents), len(self._engine.system.hypotheses)))
        for agent, result in zip(agents, results, strict=True):
            values = call(agent)
            is_plain = type(values) is np.ndarray and values.shape == result.shape and values.dtype == float
            result[:] = values if is_plain else self._checked(agent, values, f"{method}()")
        if np.count_nonzero(np.isfinite(results)) < results.size:
            for position in np.flatnonzero(~np.isfinite(results.max(axis=1))):
                self._checked(agents[position], results[position], f"{method}()")
        return results

    def _beliefs_of(self, batch: LearningBatch, method: str, values: ArrayLike) -> FloatArray:
        """Return what a batch gave as its log-beliefs, once checked."""
        ordered = self._in_order(batch, batch._where(method), values) if np.ndim(values) == 2 else values
        array = batch._one_each(method, ordered, (self._engine.batch.hypotheses,))
        return check_log_beliefs(array, array.shape, batch._where(method))

    def _in_order(self, batch: LearningBatch, name: str, values: ArrayLike) -> FloatArray:
        """Match a batch's beliefs, or one belief for all of it, by label."""
        if type(values) in (np.ndarray, AgentRows):
            return np.asarray(values)
        rows = [node_axis(batch.node.tolist())] if np.ndim(values) > 1 else []
        return aligned(name, values, *rows, hypothesis_axis(self._engine.system.hypotheses))

    def _set_log_beliefs(self, batch: LearningBatch, values: ArrayLike) -> None:
        ordered = self._in_order(batch, "log_belief", values)
        every = np.tile(ordered, (len(batch), 1)) if ordered.ndim == 1 else ordered
        self._write_beliefs(batch._cell_numbers, self._beliefs_of(batch, "log_belief", every))

    def _write_beliefs(self, cells: IntArray, log_beliefs: FloatArray) -> None:
        self._before_write("belief")
        if self._engine.must_widen(cells, log_beliefs):
            (self._staged or self._engine).widen()
        self._engine.rows.write(cells, log_beliefs)
        self._note_edit()
        if not self._tick and not self._scratch.runs:
            self.__dict__["log_prior"][cells] = decode(self._engine.state[:, cells], log_beliefs.shape[1])
        if self._staged:
            self._staged.reassigned.update(cells.tolist())

    def _note_edit(self) -> None:
        raise NotImplementedError

    def _source_weights(self) -> Sparse:
        system = self._engine.system
        return system.matrices[system.graphs.index(self._graph)]

    def _values(self, name: str) -> Array:
        return self._engine.rows.beliefs.T if name == "belief" else super()._values(name)

    def _observed(self, observations: FloatArray, cells: IntArray | slice) -> FloatArray:
        """Return some cells' observations, as a batch sees them."""
        own = observations.copy() if isinstance(cells, slice) else observations.take(cells, axis=1)
        return own.T.view(AgentRows) if self._engine.data.shape else np.asarray(own[0])

    def _are_observations(self, batch: LearningBatch, values: ArrayLike) -> bool:
        return np.shape(values)[1:] == self._engine.data.shape and np.asarray(values).dtype.kind in "biuf"

    def _as_observations(self, batch: LearningBatch, values: object, method: str) -> FloatArray:
        """Return what a batch gave as its observations, once checked, as (entries, cells)."""
        data = self._engine.data
        if not isinstance(values, np.ndarray) and hasattr(values, "iloc"):
            values = aligned(
                batch._where(method), values, node_axis(batch.node.tolist()), *filter(None, [data.entries])
            )
        array = batch._one_each(method, values, data.shape)
        if array.dtype.kind not in "biuf" or (
            np.count_nonzero(np.isfinite(array)) < array.size and data._is_wrong(array).any()
        ):
            raise ValueError(f"{batch._where(method)} gave {data.name} that are not all finite numbers.")
        return array.T if data.shape else array[None]

    def _current_step(self, pooled: bool = False) -> StagedStep:
        """Return the step under way; between steps, a preview of the next one, which changes nothing."""
        if (step := self._staged) is None:
            step = self._preview(with_trust=pooled, with_data=True)
            step.rules = list(map(copy_rule, step.rules))
            step.observe()
            step.combine() if pooled else step.update()
        if pooled and not step.done & POOL:
            raise ValueError("What agents share is known once all have updated. Read it in combine().")
        return step

    def _preview(self, with_trust: bool, with_data: bool) -> StagedStep:
        """Begin the next step in a way that leaves the model, and its generators, as they are."""
        self._require_one_run()
        engine = self._engine
        engine.told = engine.told is not False and engine.shared
        engine.expect_trust(asks := "trust" in self._roster().stages)
        step = StagedStep(engine, self._tick, with_data=with_data)
        if asks and with_trust:
            earlier = self._scratch.earlier
            try:
                with rehearsing(self):
                    if engine.system.switching:
                        self._show_scheduled_graph(self._tick + 1)
                    self._staged = step
                    self._ask_trust(step)
            finally:
                self._scratch.earlier = earlier
        return step

    def _heard_matrix(self) -> Sparse:
        self._require_one_run()
        if self._staged:
            return self._current_step(pooled=True).heard()[0]
        step = self._preview(with_trust=True, with_data=False)
        step.choose_weights()
        return step.heard()[0]

    def _log_shared(self, row: int) -> FloatArray:
        if self._staged:
            return self._current_step(pooled=True).read("shared", row)
        return np.asarray(decode(self._shared_state(row)[:, row : row + 1], self._engine.batch.hypotheses)[0])

    def _shared_state(self, cell: int = 0) -> FloatArray:
        if self._staged:
            return self._current_step(pooled=True).workspace.shared
        if np.isnan(self._engine.shared[:, cell]).any():
            raise ValueError("What agents shared in the last step has not been kept. It is known after the next one.")
        return self._engine.shared

    def _where(self, agent: LearningAgent) -> str:
        return f"At step {self._tick + 1:,}, for agent {agent.node!r} ({type(agent).__name__}),"

    def _checked(self, agent: LearningAgent, values: object, origin: str) -> FloatArray:
        axis = hypothesis_axis(self._engine.system.hypotheses)
        return check_log_beliefs(values, (len(axis.labels),), f"{self._where(agent)} {origin}", axis)

    def _is_observation(self, value: object) -> bool:
        """Whether the model's likelihood could weigh this."""
        shape = self._engine.data.shape
        return isinstance(value, np.ndarray) and value.shape == shape if shape else isinstance(value, numbers.Real)

    def _as_observation(self, agent: LearningAgent, value: object, origin: str) -> float | FloatArray:
        if self._engine.data.shape:
            return self._engine.data.vector(f"{self._where(agent)} {origin}", value)
        if type(value) is float and math.isfinite(value):
            return value
        number = value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value
        if not (isinstance(number, numbers.Real) and math.isfinite(number)):
            raise ValueError(f"{self._where(agent)} {origin} {value!r}, but an observation must be a finite number.")
        return float(number)

    def _observation(self, agent: LearningAgent) -> object:
        holder, row = agent._place()
        entries = (self._staged or holder._engine).observations[:, row]
        seen = entries.copy() if holder._engine.data.shape else float(entries[0])
        return self._other_observations.get(agent.node, None if math.isnan(entries[0]) else seen)

    def _shown(self, entries: FloatArray) -> float | FloatArray:
        return entries.copy() if self._engine.data.shape else float(entries[0])
