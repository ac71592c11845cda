"""How a learning model takes a step: compiled, or in stages where its agents or its rule have their own."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from ..abm.model import NetworkModel, Recording
from ..core.types import FloatArray, Label
from ..graphs.labels import hypothesis_axis
from .agent import LearningAgent
from .engine.engine import Engine
from .engine.kernels.step import POOL
from .engine.staged import StagedStep, check_log_beliefs


class StagedModel(NetworkModel):
    """The stepping half of ``SocialLearningModel``."""

    _engine: Engine
    _staged: StagedStep | None
    _other_observations: dict[Label, object]

    def _needs_single_steps(self) -> bool:
        return super()._needs_single_steps() or self._engine.has_own_rule or callable(self._engine.system.observations)

    def _advance(self, steps: int, recording: Recording | None) -> None:
        if self.nodes and (self._engine.has_own_rule or any(map(self.overriding, LearningAgent.stages))):
            self._step_in_stages()
        else:
            self._engine.advance(self._tick, steps, recording)
        if self._engine.system.switching:
            self._show_graph(
                self._engine.system.graphs[self._engine.system.graph_phases(np.array([self._tick + steps]))[0]]
            )

    def _step_in_stages(self) -> None:
        others = self._other_observations
        step = self._staged = StagedStep(self._engine, self._tick)
        self._other_observations = {}
        try:
            step.observe()
            updaters = set(self.overriding("update"))
            for agent in self.overriding("observe"):
                observation = agent.observe()
                if agent in updaters and not isinstance(observation, numbers.Real):
                    self._other_observations[agent.node] = observation
                else:
                    step.observations[0, agent.row] = self._as_number(agent, observation, "observe() returned")
            step.update()
            self._override("update", "intermediate", lambda agent: agent.update(agent.observation))
            step.combine()
            self._override("combine", "after", lambda agent: agent.combine())
            step.finish()
        except BaseException:
            self._other_observations = others
            raise
        finally:
            self._staged = None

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
            step = StagedStep(self._engine, self._tick)
            step.observe()
            step.update()
            if pooled:
                step.combine()
        if pooled and not step.done & POOL:
            raise ValueError("What agents share is known once all have updated. Read it in combine().")
        return step

    def _where(self, agent: LearningAgent) -> str:
        return f"At step {self._tick + 1:,}, for agent {agent.node!r} ({type(agent).__name__}),"

    def _checked(self, agent: LearningAgent, values: object, origin: str) -> FloatArray:
        axis = hypothesis_axis(self._engine.system.hypotheses)
        return check_log_beliefs(values, (len(axis.labels),), f"{self._where(agent)} {origin}", axis)

    def _as_number(self, agent: LearningAgent, value: object, origin: str) -> float:
        if type(value) is float and math.isfinite(value):
            return value
        number = value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value
        if not (isinstance(number, numbers.Real) and math.isfinite(number)):
            raise ValueError(f"{self._where(agent)} {origin} {value!r}, but an observation must be a finite number.")
        return float(number)

    def _observation(self, agent: LearningAgent) -> object:
        value = float((self._staged or self._engine).observations[0, agent.row])
        return self._other_observations.get(agent.node, None if math.isnan(value) else value)
