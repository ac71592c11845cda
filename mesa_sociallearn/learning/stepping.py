"""How a learning model takes a step: compiled, or in stages where its agents or its rule have their own."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from ..abm.model import NetworkModel, Recording
from ..abm.savepoint import Savepoint
from ..core.types import FloatArray, Label
from ..graphs.labels import hypothesis_axis
from .agent import LearningAgent
from .engine.beliefs import decode
from .engine.engine import Engine
from .engine.kernels.step import POOL
from .engine.observation_source import Noise
from .engine.rule_state import copy_rule, note_use, outline
from .engine.staged import StagedStep, check_log_beliefs
from .trusting import ask_trust


class StagedModel(NetworkModel):
    """The stepping half of ``SocialLearningModel``."""

    _engine: Engine
    _staged: StagedStep | None
    _other_observations: dict[Label, object]

    def _needs_single_steps(self) -> bool:
        return super()._needs_single_steps() or self._engine.has_own_rule or bool(self._engine.system_functions)

    def _mark(self, savepoint: Savepoint, thorough: bool) -> None:
        super()._mark(savepoint, thorough)
        savepoint.on_undo(self._engine.mark(thorough))
        if self._engine.has_own_rule:
            savepoint.keep_with_generators(self._engine.system.rule)
        for function in self._engine.system_functions:
            owner = getattr(function, "__self__", function)
            if isinstance(getattr(owner, "__dict__", None), dict):
                savepoint.keep_with_generators(owner)

    def _use_key(self, key: np.uint64) -> None:
        super()._use_key(key)
        self._engine.reseed(Noise(key))

    def _advance(self, steps: int, recording: Recording | None) -> None:
        engine = self._engine
        engine.expect_trust("trust" in self._roster().stages)
        if engine.system.switching:
            self._show_graph(engine.system.graphs[engine.system.graph_phases(np.array([self._tick + steps]))[0]])
        if engine.batch.cells and engine.has_own_rule:
            before = outline(engine.system.rule)
            self._step_in_stages()
            note_use(engine.system.rule, self, before)
        elif engine.batch.cells and self._roster().stages:
            self._step_in_stages()
        else:
            engine.advance(self._tick, steps, recording)

    def _step_in_stages(self) -> None:
        engine, stages = self._engine, self._roster().stages
        step = self._staged = StagedStep(engine, self._tick, engine.has_own_rule or list(stages) != ["observe"])
        self._other_observations = {}
        try:
            if "update" in stages and "update" in engine.own_hooks:
                step.earlier_rules = list(map(copy_rule, step.rules))
            if "trust" in stages:
                step.trust(ask_trust(self, step))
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
            self._staged = None

    def _observe(self, step: StagedStep) -> None:
        step.observe()
        updaters = set(self.overriding("update"))
        for agent in self.overriding("observe"):
            observation = agent.observe()
            if agent in updaters and not self._is_observation(observation):
                self._other_observations[agent.node] = observation
            else:
                step.observations[:, agent.row] = self._as_observation(agent, observation, "observe() returned")

    def _override(self, method: str, stage: str, call: Callable[[Any], Any]) -> None:
        """Put the results of the agents that override a method in place of the stock ones."""
        if not (agents := self.overriding(method)):
            return
        results = np.empty((len(agents), len(self._engine.system.hypotheses)))
        for agent, result in zip(agents, results, strict=True):
            values = call(agent)
            is_plain = type(values) is np.ndarray and values.shape == result.shape and values.dtype == float
            result[:] = values if is_plain else self._checked(agent, values, f"{method}()")
        for position in np.flatnonzero(~np.isfinite(results.max(axis=1))):
            self._checked(agents[position], results[position], f"{method}()")
        self._current_step().write(stage, np.array([agent.row for agent in agents]), results)

    def _current_step(self, pooled: bool = False) -> StagedStep:
        """Return the step under way; between steps, a preview of the next one, which changes nothing."""
        if (step := self._staged) is None:
            engine = self._engine
            engine.told = engine.told is not False and engine.shared
            engine.expect_trust(asks := "trust" in self._roster().stages)
            step = StagedStep(engine, self._tick)
            if asks and pooled:
                step.trust(ask_trust(self, step))
            step.rules = list(map(copy_rule, step.rules))
            step.observe()
            step.combine() if pooled else step.update()
        if pooled and not step.done & POOL:
            raise ValueError("What agents share is known once all have updated. Read it in combine().")
        return step

    def _log_shared(self, row: int) -> FloatArray:
        if self._staged:
            return self._current_step(pooled=True).read("shared", row)
        told = self._engine.shared[:, row : row + 1]
        if np.isnan(told).any():
            raise ValueError("What agents shared in the last step has not been kept. It is known after the next one.")
        return np.asarray(decode(told, len(told))[0])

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
