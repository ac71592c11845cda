"""A model's history, thinned to what a picture can show, at a cost that does not grow with its length."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..abm.history import History, StateReader
from ..abm.model import NetworkModel
from ..core.types import Array, FloatArray, IntArray
from .panel import roomy

#: A trace keeps between half this many evenly spaced steps and this many, and the present one.
MOST_POINTS = 400
_VALUES_AT_ONCE = 2_000_000


class Trace:
    """Follows one model. If the model collects nothing, it keeps the states that it has been shown.

    Args:
        read: Turns a reader and a stack of raw states into one value for each state.
        until: The last step of interest, for a model that collects.
    """

    def __init__(self, read: Callable[[Any, Array], Array], until: float = math.inf) -> None:
        self._read, self._until = read, until
        self._kept: dict[int, Array] = {}
        self._records_seen = 0
        self._spacing = 1

    def follow(self, model: NetworkModel) -> tuple[IntArray, FloatArray]:
        """Return the kept steps, ending with the present one, and the value at each."""
        spacing = int(roomy(min(model.steps, self._until) / MOST_POINTS, 1))
        if spacing != self._spacing:
            self._spacing, steps = spacing, np.array(list(self._kept), dtype=int)
            self._kept = {step: self._kept[step] for step in steps[self._due(steps, -1)].tolist()}
        history = getattr(model.datacollector, "history", History())
        blocks = history.blocks(self._records_seen)
        self._records_seen += sum(block.used for block in blocks)
        for block in blocks:
            self._keep(block.reader, block.steps, block.states)
        if not model.collect_every or not len(history):
            self._keep(model._reader, np.array([model.steps]), model._state[None])
        points = dict(self._kept)
        if model.steps <= self._until:
            points[model.steps] = self._read(model._reader, model._state[None])[0]
        return np.array(list(points)), np.array(list(points.values()))

    def _due(self, steps: IntArray, last: int) -> IntArray:
        """Return the positions of the steps that are the first in their interval."""
        return np.flatnonzero(np.diff(steps // self._spacing, prepend=last // self._spacing) > 0)

    def _keep(self, reader: StateReader, steps: IntArray, states: Array) -> None:
        due = self._due(steps[steps <= self._until], next(reversed(self._kept), -1))
        chunk = max(_VALUES_AT_ONCE // max(states[0].size, 1), 1)
        for start in range(0, len(due), chunk):
            part = due[start : start + chunk]
            self._kept.update(zip(steps[part].tolist(), self._read(reader, states[part]), strict=True))


def require_history(model: NetworkModel) -> None:
    """Refuse to draw the past of a model that kept none."""
    if not len(getattr(model.datacollector, "history", ())):
        raise ValueError("This figure needs the model's history. Build it with collect_every=1, or another number.")
