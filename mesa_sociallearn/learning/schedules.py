"""How the truth or the graph changes over time."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.errors import check_count
from ..core.public import Public
from ..core.types import FloatArray, IntArray, Label
from ..graphs.frozen import freeze
from ..graphs.labels import Axis, aligned, hypothesis_axis, labelled
from .likelihoods import check_probabilities


@dataclasses.dataclass(frozen=True, eq=False, init=False, repr=False)
class Schedule(Public):
    """A truth, or a graph, that changes at given steps.

    Args:
        changes: Maps the first step at which each value holds to that value. Steps count from 1.
        period: If given, the schedule starts again after this many steps.
    """

    starts: IntArray
    values: list[Any]
    period: int | None

    def __init__(self, changes: Mapping[int, Any], period: int | None = None) -> None:
        if not isinstance(changes, Mapping) or not changes:
            raise ValueError("A Schedule maps first steps to values, as in Schedule({1: 'rain', 201: 'sun'}).")
        ordered = sorted((check_count("A Schedule's step", step, 0), step) for step in changes)
        if ordered[0][0] > 1:
            raise ValueError(f"The Schedule starts at step {ordered[0][0]}. Say what holds from step 1.")
        vars(self).update(
            starts=freeze(np.array([start for start, _ in ordered])),
            values=freeze([changes[step] for _, step in ordered]),
            period=None if period is None else check_count("period", period, max(ordered[-1][0], 1)),
        )

    def __repr__(self) -> str:
        return f"Schedule({dict(zip(self.starts.tolist(), self.values, strict=True))}, period={self.period})"

    def phases(self, steps: IntArray) -> IntArray:
        """Return the position in ``values`` of what holds at each step; step 0 counts as step 1."""
        since_start = np.maximum(steps, 1) - 1
        in_period = since_start % self.period if self.period else since_start
        return np.asarray(np.searchsorted(self.starts, in_period + 1, "right") - 1)


def check_transition(transition: object) -> FloatArray | dict[Label, dict[Label, float]]:
    """Return a square matrix whose rows sum to 1: an array or, if it came with labels, its rows by label."""
    given = labelled("transition", transition)
    matrix = check_probabilities("Each row of transition", given)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"transition must have shape (hypotheses, hypotheses), not {matrix.shape}.")
    if not any(given.labels):
        return freeze(matrix)
    rows, columns = given.labels
    # DataFrame(matrix, columns=labels) leaves its rows numbered, and they are then in the order of its columns.
    axis = Axis("hypotheses", (columns if rows in (None, list(range(len(matrix)))) else rows) or rows or [])
    entries = given._replace(values=matrix).ordered("transition", axis, axis).tolist()
    return freeze(
        {label: dict(zip(axis.labels, row, strict=True)) for label, row in zip(axis.labels, entries, strict=True)}
    )


def transition_matrix(transition: object, hypotheses: list[Label]) -> FloatArray:
    """Return a checked transition matrix as a new array, in the order of the hypotheses."""
    matrix = aligned("transition", transition, hypothesis_axis(hypotheses), hypothesis_axis(hypotheses))
    if len(matrix) != len(hypotheses):
        raise ValueError(f"transition has {len(matrix)} rows, but there are {len(hypotheses)} hypotheses.")
    return np.ascontiguousarray(matrix)


@dataclasses.dataclass(frozen=True, eq=False)
class MarkovChain(Public):
    """One true hypothesis for everyone, which may move before each step. Each run of an ensemble has its own path.

    Attributes:
        transition: ``transition[i, j]`` is the probability of moving from hypothesis i to j.
            A DataFrame is matched by label.
        start: The label of the truth at step 0; by default, the first step's truth is drawn uniformly.
    """

    transition: Any
    start: Label = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "transition", check_transition(self.transition))
