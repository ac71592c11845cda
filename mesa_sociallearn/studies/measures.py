"""What a study records of a finished run, with the prediction beside it."""

import dataclasses
import numbers
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from ..core.errors import unknown
from ..core.types import Array, FloatArray, IntArray

MEASURES = {
    "learning": ("decision", "agreement", "accuracy", "confidence", "rate", "share"),
    "ising": ("magnetisation", "absolute_magnetisation", "energy", "branching"),
}

#: Columns by name. Each broadcasts to (runs, rows of one run).
Columns: TypeAlias = dict[str, Array]


def is_reserved(name: str) -> bool:
    """Return whether every table of results may have a column of this name."""
    return name in ("replicate", "replicates", "seed", "agent")


@dataclasses.dataclass(frozen=True)
class Recording:
    """What to keep of each run.

    Attributes:
        measures: By name, a function of the finished model, or ``None`` for a built-in measure or an attribute.
            ``None`` in place of the mapping means all the built-in ones.
        agents: The nodes or groups to measure; by default the receivers, or everyone if there are none.
        by_agent: Whether each of them gets a row, in place of their mean.
    """

    measures: Mapping[str, Callable[[Any], Any] | None] | None = None
    agents: list[str] | None = None
    by_agent: bool = False


class Gauge:
    """Measures the runs of one model. Make it before the model runs, since a prediction starts from the prior."""

    built_in: tuple[str, ...] = ()

    def __init__(self, model: Any, recording: Recording) -> None:
        self.model, self.recording = model, recording

    @property
    def needs_the_model(self) -> bool:
        """Whether some measure reads the model itself, which an ensemble does not leave behind."""
        return any(how or name not in self.built_in for name, how in (self.recording.measures or {}).items())

    def of_model(self) -> Columns:
        """Return the measures of the model as it stands."""
        reported = getattr(getattr(self.model, "datacollector", None), "model_vars", {})
        if self.recording.measures is None and not self.built_in:
            if not reported:
                raise ValueError("The model reports nothing. Pass measures={name: function of the model}.")
            return {name: _single(name, values[-1]) for name, values in reported.items()}
        columns = self._of_state() if self.built_in else {}
        for name, how in (self.recording.measures or {}).items():
            if how is not None:
                columns[name] = _single(name, how(self.model))
            elif name not in self.built_in:
                if name not in reported and not hasattr(self.model, name):
                    raise unknown("measure", name, [*self.built_in, *reported])
                columns[name] = _single(
                    name, getattr(self.model, name) if hasattr(self.model, name) else reported[name][-1]
                )
        return columns

    def _of_state(self) -> Columns:
        raise NotImplementedError

    def _wanted(self, name: str) -> bool:
        return self.recording.measures is None or self.recording.measures.get(name, ...) is None

    def _chosen_rows(self, default: IntArray) -> IntArray:
        from ..scenarios.networks import Names

        keys = self.recording.agents
        rows = default if keys is None else Names(self.model.graph, groups_first=True).rows(keys)
        if not len(rows):
            raise ValueError(f"agents = {keys} selects nobody.")
        return rows

    def _per_row(self, values: Array) -> FloatArray:
        """Average the agents, on axis 1, unless each has its own row."""
        values = np.ascontiguousarray(values, dtype=float)
        return values if self.recording.by_agent else values.mean(axis=1, keepdims=True)

    def _agent_column(self, rows: IntArray) -> Columns:
        return {"agent": _labels([self.model.nodes[row] for row in rows])[None, :-1]} if self.recording.by_agent else {}


def _single(name: str, value: Any) -> Array:
    value = value.item() if isinstance(value, np.generic | np.ndarray) and value.size == 1 else value
    if value is not None and not isinstance(value, numbers.Real | str):
        raise ValueError(f"The measure {name!r} must be one number or text, not {type(value).__name__}.")
    return np.array([[value]], dtype=object if value is None or isinstance(value, str) else float)


def _labels(labels: list[Any]) -> Array:
    """Return labels as Parquet can hold them, and a last ``None`` for the position −1."""
    whole = all(isinstance(label, numbers.Integral) for label in labels)
    return np.array([*(int(label) if whole else str(label) for label in labels), None], dtype=object)


class LearningGauge(Gauge):
    """Decisions and collapse rates, beside those that theory predicts."""

    built_in = MEASURES["learning"]

    def __init__(self, model: Any, recording: Recording) -> None:
        from ..learning.theory.prediction import NoPrediction

        super().__init__(model, recording)
        try:
            self.prediction = model.predict() if any(map(self._wanted, self.built_in)) else None
        except NoPrediction:
            self.prediction = None

    @cached_property
    def rows(self) -> IntArray:
        """The agents that are measured."""
        from ..graphs.components import structure

        sends = (self.prediction.structure if self.prediction else structure(self.model.graph)).sends
        return self._chosen_rows(np.flatnonzero(sends.all() | ~sends))

    def of_ensemble(self, ends: Any) -> Columns:
        """Return the measures of an ensemble, from the ``Beliefs`` that it kept of its last step."""
        truth, phases = self.model.system.truth, ends.phases[:, -1]
        labels = truth.labels[phases] if truth else np.full((1, len(self.model.nodes)), -1)
        return self._of_beliefs(ends.log_beliefs[:, -1], np.where(phases[:, None] < 0, -1, labels), int(ends.kept[-1]))

    def _of_state(self) -> Columns:
        positions = {label: position for position, label in enumerate(self.model.hypotheses)}
        truth = np.array([positions.get(label, -1) for label in self.model.true_hypotheses])
        return self._of_beliefs(self.model.log_beliefs[None], truth[None], self.model.steps)

    def _of_beliefs(self, log_beliefs: FloatArray, truth: IntArray, steps: int) -> Columns:
        """Return the measures, from log-beliefs (runs, agents, hypotheses) and true positions (runs, agents)."""
        from ..scenarios.outcomes import agrees, leaders, measured_rate

        log_beliefs, truth = log_beliefs[:, self.rows], truth[:, self.rows]
        best = leaders(log_beliefs)
        predicted = self.prediction.best[None, self.rows] if self.prediction else np.zeros((1, *best.shape[1:]), bool)
        unpredicted = 0.0 if self.prediction else np.nan
        shares = self._per_row(best / best.sum(axis=2, keepdims=True))
        predicted_shares = self._per_row(predicted / np.maximum(predicted.sum(axis=2, keepdims=True), 1))
        columns = self._agent_column(self.rows)
        if self._wanted("decision"):
            labels = _labels(self.model.hypotheses)
            for name, votes in (("decision", shares), ("predicted", predicted_shares)):
                top = leaders(votes)
                columns[name] = labels[np.where(top.sum(axis=2) == 1, top.argmax(axis=2), -1)]
        if self._wanted("agreement"):
            columns["agreement"] = self._per_row(agrees(best, predicted)) + unpredicted
        if self._wanted("accuracy"):
            is_true = truth[..., None] == np.arange(best.shape[2])
            right = (best & is_true).sum(axis=2) / best.sum(axis=2)
            columns["accuracy"] = self._per_row(np.where(truth >= 0, right, np.nan))
        if self._wanted("confidence"):
            columns["confidence"] = self._per_row(np.exp(log_beliefs.max(axis=2)))
        if self._wanted("rate"):
            columns["rate"] = self._per_row(measured_rate(log_beliefs, steps))
            rates = self.prediction.rate[self.rows] if self.prediction else np.full(len(self.rows), np.nan)
            columns["predicted_rate"] = self._per_row(rates[None])
        for position, label in enumerate(self.model.hypotheses if self._wanted("share") else ()):
            columns[f"share_{label}"] = shares[..., position]
            columns[f"predicted_share_{label}"] = predicted_shares[..., position] + unpredicted
        return columns


class SpinGauge(Gauge):
    """Magnetisation and energy, beside the number that says on which side of the transition a sparse graph is."""

    built_in = MEASURES["ising"]

    @cached_property
    def rows(self) -> IntArray:
        """The agents that are measured."""
        return self._chosen_rows(np.arange(len(self.model.nodes)))

    def _of_state(self) -> Columns:
        return self.of_spins(np.asarray(self.model.spins)[None])

    def of_spins(self, spins: Array) -> Columns:
        """Return the measures of runs, from their spins (runs, agents)."""
        from ..scenarios.outcomes import branching_number

        distribution, mean = self.model.distribution, self._per_row(spins[:, self.rows])
        measures: dict[str, Callable[[], Array]] = {
            "magnetisation": lambda: mean,
            "absolute_magnetisation": lambda: np.abs(mean),
            "energy": lambda: np.array([[distribution.energy(run) / len(run)] for run in spins]),
            "branching": lambda: np.array([[branching_number(distribution)]]),
        }
        return self._agent_column(self.rows) | {name: how() for name, how in measures.items() if self._wanted(name)}


def gauge_for(model: Any, recording: Recording) -> Gauge:
    """Return the gauge for a model's family."""
    from ..ising.model import SpinModel
    from ..learning.model import SocialLearningModel

    if isinstance(model, SocialLearningModel):
        return LearningGauge(model, recording)
    return (SpinGauge if isinstance(model, SpinModel) else Gauge)(model, recording)
