"""Observations and evidence that the user supplies, recorded or step by step, checked into arrays."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

import numpy as np

from ...core.types import BoolArray, FloatArray, Label
from ...graphs.labels import Axis, Labelled, hypothesis_axis, labelled, node_axis
from ..multivariate import LogLikelihoods
from .assignment import Assignment, Cohort

if TYPE_CHECKING:
    import pandas as pd

DataFunction: TypeAlias = Callable[[np.random.Generator, int], object]


class DataForm(NamedTuple):
    """What one step's data look like.

    Attributes:
        name: The argument that gives them, "observations" or "evidence".
        nodes: The labels of the agents.
        shape: That of one agent's observation.
        entries: The labels of a vector's entries.
    """

    name: str
    nodes: list[Label]
    shape: tuple[int, ...]
    entries: Axis | None

    @classmethod
    def of(cls, nodes: list[Label], likelihood: Assignment, hypotheses: list[Label], evidence: bool) -> "DataForm":
        """Return the form of the observations that a likelihood weighs, or of evidence."""
        if evidence:
            return cls("evidence", nodes, (len(hypotheses),), hypothesis_axis(hypotheses))
        shape, labels = likelihood.observation_shape, likelihood.observation_labels
        entries = Axis("entries", list(labels or range(shape[0]))) if shape else None
        return cls("observations", nodes, shape, entries)

    @property
    def width(self) -> int:
        """The number of floats in an observation."""
        return math.prod(self.shape)

    def read(self, data: object) -> FloatArray | DataFunction:
        """Return the user's function, or recorded data (steps, agents, *shape)."""
        if callable(data):
            return cast(DataFunction, data)
        given = by_step(self.name, data)
        values, wanted = self._ordered(self.name, given), (len(self.nodes), *self.shape)
        rows = given.labels[0] if len(given.labels) == given.values.ndim > 1 else None
        is_turned = rows is not None and values.size < given.values.size and set(rows) == set(self.nodes)
        if values.shape[1:] != wanted or is_turned:
            hint = " Pass its transpose." if given.values.ndim == 1 + len(wanted) and len(values) == wanted[0] else ""
            raise ValueError(f"{self.name} must have shape (steps, {self._sizes()}), not {given.values.shape}.{hint}")
        self._check(values, 1)
        return np.ascontiguousarray(values)

    def ask(self, function: DataFunction, generator: np.random.Generator, step: int) -> FloatArray:
        """Return what the user's function gives for a step, (agents, *shape)."""
        name = f"What {self.name}() returned at step {step}"
        values = self._ordered(name, labelled(name, function(generator, step)))
        if values.shape != (len(self.nodes), *self.shape):
            raise ValueError(
                f"At step {step}, {self.name}() returned shape {values.shape}. It must return shape ({self._sizes()})."
            )
        self._check(values[None], step)
        return values

    def vector(self, name: str, value: object) -> FloatArray:
        """Return one agent's observation, which is a vector."""
        values = labelled(name, value).ordered(name, self.entries)
        if values.shape != self.shape or self._is_wrong(values):
            raise ValueError(f"{name} {value!r}, but an observation here is {self.width} finite numbers.")
        return values

    def _ordered(self, name: str, given: Labelled) -> FloatArray:
        return given.ordered(name, node_axis(self.nodes), *[self.entries] * len(self.shape))

    def _sizes(self) -> str:
        vector = "" if self.entries is None else f", {self.width} {self.entries.kind}"
        return f"{len(self.nodes)} agents{vector}"

    def _is_wrong(self, values: FloatArray) -> BoolArray:
        if self.name == "evidence":
            return np.asarray(~np.isfinite(values.max(axis=-1)))
        return np.asarray(~np.isfinite(values).all(axis=-1) if self.shape else ~np.isfinite(values))

    def _check(self, values: FloatArray, first_step: int) -> None:
        if not np.isfinite(values).all() and (wrong := self._is_wrong(values)).any():
            step, row = np.argwhere(wrong)[0]
            where = f"agent {self.nodes[row]!r} at step {step + first_step}"
            if self.name == "evidence":
                raise ValueError(
                    f"The evidence of {where} holds NaN or +inf, or is -inf for every hypothesis. Where an agent saw "
                    "nothing, give zeros."
                )
            raise ValueError(
                f"The observation of {where} is NaN, infinite or no number. Fill it in, or drop that step."
            )
        if self.name == "evidence" and values.size and _are_probabilities(values.reshape(-1, self.width)):
            raise ValueError("evidence holds probabilities, but must be log-likelihoods. Pass their logarithms.")


def _are_probabilities(rows: FloatArray) -> bool:
    def sum_to_one(some: FloatArray) -> bool:
        return bool(some.min() >= 0 and np.abs(some.sum(axis=1) - 1).max() < 1e-6)

    # A few round numbers, such as 0 and 1, may well be log-likelihoods.
    return sum_to_one(rows[:1]) and sum_to_one(rows) and len(np.unique(rows[:1000])) > 8


def by_step(name: str, data: object) -> Labelled:
    """Read recorded data, with the steps first. A mapping has each node's own series."""
    if hasattr(data, "sortby") and "step" in getattr(data, "indexes", ()):
        data = data.sortby("step")
    elif hasattr(data, "sort_index") and str(cast("pd.DataFrame", data).index.name).lower() == "step":
        data = data.sort_index(kind="stable")
    values, labels = labelled(name, data)
    if isinstance(data, Mapping) and values.ndim > 1:
        return Labelled(values.swapaxes(0, 1), (labels[1], labels[0], *labels[2:]))
    return Labelled(values, labels)


def evidence_hypotheses(evidence: object) -> tuple[list[Label] | None, int]:
    """Return the labels that evidence gives hypotheses, if any, and their number. A function is asked for step 1."""
    values, labels = by_step("evidence", [evidence(np.random.default_rng(0), 1)] if callable(evidence) else evidence)
    if values.ndim != 3:
        raise ValueError(
            f"evidence must have shape (steps, agents, hypotheses), or be a function(rng, step) that returns (agents, "
            f"hypotheses), but it gives {values.shape[callable(evidence) :]}."
        )
    return labels[-1] if labels else None, values.shape[-1]


def evidence_likelihood(agents: int, hypotheses: int, evidence: FloatArray | DataFunction | None) -> Assignment:
    """Return the likelihood that passes this evidence on as it is."""
    if hypotheses < 2:
        raise ValueError("evidence needs at least two hypotheses along its last axis.")
    # As with a prior, ratios to a first hypothesis that is all but ruled out would round the others away.
    rules_out = not isinstance(evidence, np.ndarray) or bool(evidence.size and evidence[..., 0].min() < -1e6)
    return Assignment.merge([Cohort(np.arange(agents), LogLikelihoods(agents, hypotheses, rules_out))])
