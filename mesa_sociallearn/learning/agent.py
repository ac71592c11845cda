"""The social learner."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..abm.agent import NodeAgent
from ..core.types import FloatArray, Label
from ..graphs.labels import aligned, hypothesis_axis
from .engine.beliefs import decisions
from .likelihoods import check_probabilities


class LearningAgent(NodeAgent):
    """An agent that observes privately, updates its belief, and pools it with its sources'.

    Override ``trust``, ``observe``, ``update`` or ``combine`` to change a stage, and ``step`` to act after them. Every
    agent finishes a stage before any starts the next, and ``belief`` changes only when the last has finished.
    """

    stages = ("trust", "observe", "update", "combine")

    def _in_words(self) -> str:
        decision = self.decision
        return "is undecided" if decision is None else f"believes {decision!r} at {self.belief.max():.3g}"

    @property
    def log_belief(self) -> FloatArray:
        """The normalised log μ, as a copy. Assign to it to change the belief."""
        holder, row = self._place()
        return np.asarray(holder._engine.rows[row])

    @log_belief.setter
    def log_belief(self, values: ArrayLike) -> None:
        self.model._set_log_belief(self, values)

    @property
    def belief(self) -> FloatArray:
        """The probability μ of each hypothesis, as a copy. Assign to it to change the belief."""
        return np.exp(self.log_belief)

    @belief.setter
    def belief(self, values: ArrayLike) -> None:
        ordered = aligned("belief", values, hypothesis_axis(self.model.hypotheses))
        with np.errstate(divide="ignore"):
            self.log_belief = np.log(check_probabilities("belief", ordered))

    @property
    def decision(self) -> Label:
        """The label of the most likely hypothesis, or None if several are tied."""
        return [*self._place()[0]._engine.system.hypotheses, None][int(decisions(self.log_belief))]

    @property
    def observation(self) -> Any:
        """What this agent observed last, or None before its first step."""
        return self.model._observation(self)

    @property
    def log_shared(self) -> FloatArray:
        """What this agent tells its listeners, which is log ψ under most rules: in ``combine``, and from then on."""
        return np.asarray(self.model._log_shared(self.row))

    @property
    def sources(self) -> dict[NodeAgent, float]:
        """The agents that this one listens to, itself included, with their weights, which sum to 1."""
        matrix, nodes = self.model.matrix, self.model.nodes
        edges = slice(*matrix.indptr[self.row : self.row + 2])
        sources = [self.model.agent_at(nodes[row]) for row in matrix.indices[edges]]
        return dict(zip(sources, matrix.data[edges].tolist(), strict=True))

    def trust(self, source: "LearningAgent") -> Any:
        """Return a factor of 0 or more on the weight of this source, for this step: the model's ``trust``, or 1.

        It sees the beliefs from before the step, and is not asked about the agent's own weight. All the agent's
        weights are then normalised again.
        """
        stock = self.model.system.trust
        return 1.0 if stock is None else 1.0 * stock.between(self.belief, source.belief)

    def observe(self) -> Any:
        """Return this step's observation: a number or a vector, or anything at all if ``update`` is overridden too."""
        return self.model._shown(self.model._current_step().stock_observations[:, self.row])

    def update(self, observation: object) -> FloatArray:
        """Return log ψ, the belief after this observation. An override need not normalise it."""
        checked = self.model._as_observation(self, observation, "update() was given")
        return np.asarray(self.model._current_step().update_row(self.row, checked))

    def combine(self) -> FloatArray:
        """Return log μ, pooled from what the sources share. An override need not normalise it."""
        return np.asarray(self.model._current_step(pooled=True).combine_row(self.row))
