"""Many social learners at once, as a batched method sees them."""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ..abm.batching.rows import AgentRows
from ..abm.batching.views import AgentBatch, as_array
from ..core.types import Array, FloatArray
from .agent import LearningAgent
from .engine.beliefs import decisions, decode
from .likelihoods import check_probabilities

if TYPE_CHECKING:
    from .stepping import StagedModel


class LearningBatch(AgentBatch, LearningAgent):
    """What ``super()`` reaches from a batched method."""

    _model: "StagedModel"

    def _decoded(self, state: FloatArray) -> FloatArray:
        self._require_same_agents()
        return decode(state[:, self.cells], self._model._engine.batch.hypotheses).view(AgentRows)

    @property
    def log_belief(self) -> FloatArray:
        return self._decoded(self._model._engine.state)

    @log_belief.setter
    def log_belief(self, values: ArrayLike) -> None:
        self._require_same_agents()
        self._model._set_log_beliefs(self, values)

    @property
    def belief(self) -> FloatArray:
        self._require_same_agents()
        pages, cells = self._model._engine.rows, self.cells
        # Each hypothesis stays contiguous, which makes users' arithmetic fast.
        return (pages.new_beliefs() if isinstance(cells, slice) else pages.beliefs.take(cells, 1)).T.view(AgentRows)

    @belief.setter
    def belief(self, values: ArrayLike) -> None:
        ordered = self._model._in_order(self, "belief", values)
        with np.errstate(divide="ignore"):
            self.log_belief = np.log(check_probabilities("belief", ordered))

    @property
    def decision(self) -> Array:
        positions, labels = decisions(self.log_belief), self._model._engine.system.hypotheses
        return np.asarray(as_array([*labels, None] if (positions < 0).any() else labels)[positions])

    @property
    def observation(self) -> Any:
        model = self._model
        if model._other_observations:
            return self._gather("observation")
        return model._observed((model._staged or model._engine).observations, self.cells)

    @property
    def log_shared(self) -> FloatArray:
        return self._decoded(self._model._shared_state())

    @property
    def sources(self) -> NoReturn:
        raise ValueError("Each agent of a batch has its own number of sources. Average them with source_mean(name).")

    def observe(self) -> Any:
        return self._model._observed(self._model._current_step().stock_observations, self.cells)

    def update(self, observation: object) -> FloatArray:
        seen = self._model._as_observations(self, observation, "update")
        return self._model._current_step().update_cells(self._cell_numbers, seen).view(AgentRows)

    def combine(self) -> FloatArray:
        return self._model._current_step(pooled=True).combine_cells(self._cell_numbers).view(AgentRows)
