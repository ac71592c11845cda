"""A batch's arrays, which refuse the reductions that are right for one agent and would mix many."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.types import Array


def _require_axis(name: str, values: Array, axis: object) -> None:
    if axis is None and values.ndim > 1:
        raise ValueError(f"In a batched method, {name}() of this array would mix all agents. Write {name}(axis=-1).")


def _needing_an_axis(name: str) -> Callable[..., Any]:
    def reduce(self: Array, axis: int | None = None, *arguments: object, **options: object) -> Any:
        _require_axis(name, self, axis)
        return getattr(np.asarray(self), name)(axis, *arguments, **options)

    return reduce


class AgentRows(np.ndarray[Any, Any]):
    """An array with a row for each agent, such as beliefs (agents, hypotheses)."""

    max, min, argmax, argmin, sum = map(_needing_an_axis, ("max", "min", "argmax", "argmin", "sum"))
    mean, std, var, prod, any, all = map(_needing_an_axis, ("mean", "std", "var", "prod", "any", "all"))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if place := _PLACE_OF_AXIS.get(function):
            _require_axis(function.__name__, self, arguments[place] if len(arguments) > place else options.get("axis"))
        return super().__array_function__(function, types, arguments, options)


# NumPy's reductions that do not go through a method.
_PLACE_OF_AXIS: dict[object, int] = {np.linalg.norm: 2, np.median: 1, np.ptp: 1, np.count_nonzero: 1}
