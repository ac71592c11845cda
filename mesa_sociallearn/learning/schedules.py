"""How the truth or the graph changes over time."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.errors import check_count
from ..core.public import Public
from ..core.types import FloatArray, IntArray, Label
from .likelihoods import check_probabilities


class Schedule(Public):
    """A truth, or a graph, that changes at given steps.

    Args:
        changes: Maps the first step at which each value holds to that value. Steps count from 1.
        period: If given, the schedule starts again after this many steps.
    """

    def __init__(self, changes: Mapping[int, Any], period: int | None = None) -> None:
        if not isinstance(changes, Mapping) or not changes:
            raise ValueError("A Schedule maps first steps to values, as in Schedule({1: 'rain', 201: 'sun'}).")
        ordered = sorted((check_count("A Schedule's step", step, 0), step) for step in changes)
        if ordered[0][0] > 1:
            raise ValueError(f"The Schedule starts at step {ordered[0][0]}. Say what holds from step 1.")
        self.starts = np.array([start for start, _ in ordered])
        self.values = [changes[step] for _, step in ordered]
        self.period = None if period is None else check_count("period", period, max(int(self.starts[-1]), 1))

    def __repr__(self) -> str:
        return f"Schedule({dict(zip(self.starts.tolist(), self.values, strict=True))}, period={self.period})"

    def phases(self, steps: IntArray) -> IntArray:
        """Return the position in ``values`` of what holds at each step; step 0 counts as step 1."""
        since_start = np.maximum(steps, 1) - 1
        in_period = since_start % self.period if self.period else since_start
        return np.asarray(np.searchsorted(self.starts, in_period + 1, "right") - 1)


def check_transition(transition: object) -> FloatArray:
    """Return a square matrix whose rows sum to 1."""
    matrix = check_probabilities("Each row of transition", transition)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"transition must have shape (hypotheses, hypotheses), not {matrix.shape}.")
    return matrix


def check_transition_size(transition: FloatArray, hypotheses: int) -> None:
    """Refuse a transition matrix made for another number of hypotheses."""
    if len(transition) != hypotheses:
        raise ValueError(f"transition has {len(transition)} rows, but there are {hypotheses} hypotheses.")


@dataclasses.dataclass(frozen=True, eq=False)
class MarkovChain(Public):
    """One true hypothesis for everyone, which may move before each step. Each run of an ensemble has its own path.

    Attributes:
        transition: ``transition[i, j]`` is the probability of moving from hypothesis i to j.
        start: The label of the truth at step 0; by default, the first step's truth is drawn uniformly.
    """

    transition: Any
    start: Label = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "transition", check_transition(self.transition))
