"""Moving Mesa's clock without calling ``step``. From Mesa 3.5 on, steps are events in a queue."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any


def steps_before_next_event(model: Any) -> float:
    """Return how many steps can pass before an event that the user scheduled falls due."""
    if getattr(model, "_simulator", None) is not None:
        return 0
    if not hasattr(model, "_default_schedule"):
        return math.inf
    upcoming = model._event_list.peek_ahead(2)
    if upcoming[0] is not model._default_schedule._current_event:
        return 0
    return math.floor(upcoming[1].time - upcoming[0].time - 1e-9) if len(upcoming) > 1 else math.inf


def skip(model: Any, steps: int) -> None:
    """Count steps that a kernel took, at most ``steps_before_next_event``, which keeps the queue in order."""
    _shift(model, steps)
    if hasattr(model, "_default_schedule"):
        model._default_schedule._current_event.time += steps


def take_back_step(model: Any) -> None:
    """From inside a failed step, undo the count that Mesa made before calling it."""
    _shift(model, -1)


@contextlib.contextmanager
def before_this_step(model: Any) -> Iterator[None]:
    """From inside a step, show the clock as it stood before."""
    _shift(model, -1)
    try:
        yield
    finally:
        _shift(model, 1)


def _shift(model: Any, steps: int) -> None:
    model.steps += steps
    if hasattr(model, "time"):
        model.time += steps
