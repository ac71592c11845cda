"""One model that stands for many runs. What cannot be done for all at once raises, and is left to copies."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ...core.types import Array, IntArray

if TYPE_CHECKING:
    from ..model import NetworkModel


class RunsDiffer(Exception):
    """The runs of a batch cannot be taken together, and must be taken again one by one."""


@dataclasses.dataclass
class Runs:
    """The runs that a model stands for. Its arrays have a row for each *cell*, which is one agent in one run.

    Attributes:
        runs: Each cell's run.
        rows: Each cell's agent.
        lanes: How far apart the cells of consecutive agents are.
        by_run: Turns (cells, k) into (runs, agents, k).
        seed: Returns the ``rng`` of each run.
    """

    runs: IntArray
    rows: IntArray
    lanes: int
    by_run: Callable[[Array], Array]
    seed: Callable[[], list[np.random.Generator]]

    @functools.cached_property
    def generators(self) -> list[np.random.Generator]:
        """The ``rng`` of each run."""
        return self.seed()

    def each(self, values: Array) -> "PerRun":
        """Return an array with a row for each cell as each run's own array."""
        split = self.by_run(values.reshape(len(values), -1))
        return PerRun(split.reshape(*split.shape[:2], *values.shape[1:]))


def _refuse(*arguments: object, **options: object) -> NoReturn:
    raise RunsDiffer


def _reduction(name: str) -> Callable[..., "PerRun | Array"]:
    def reduce(self: "PerRun", axis: int | None = None, dtype: None = None, out: None = None) -> "PerRun | Array":
        if dtype or out is not None:
            raise RunsDiffer
        values = self.values.reshape(len(self.values), -1) if axis is None else self.values
        return self._like(getattr(values, name)(axis=1 if axis is None else axis + (axis >= 0)))

    return reduce


class PerRun(NDArrayOperatorsMixin):
    """What a model's own ``step`` takes for one number or array, and is really one for each run.

    Arithmetic, indexing and reductions act within each run. Anything else raises, so runs can never be mixed.
    """

    def __init__(self, values: Array, rows: IntArray | None = None) -> None:
        """With ``rows``, the runs of a batch of agents, a single number becomes a plain array for those agents."""
        self.values, self.rows = values, rows

    def _like(self, values: Array) -> "PerRun | Array":
        return values.take(self.rows) if self.rows is not None and values.ndim == 1 else PerRun(values, self.rows)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: object) -> "PerRun | Array":
        depth = max(each.values.ndim - 1 if isinstance(each, PerRun) else np.ndim(each) for each in inputs)
        is_plain = self.rows is None or all(isinstance(each, PerRun) or not np.ndim(each) for each in inputs)
        if method != "__call__" or options or ufunc.signature or ufunc.nout > 1 or not is_plain:
            raise RunsDiffer
        aligned = (
            np.expand_dims(each.values, tuple(range(1, depth + 2 - each.values.ndim)))
            if isinstance(each, PerRun)
            else each
            for each in inputs
        )
        return self._like(ufunc(*aligned))

    def __getitem__(self, key: object) -> "PerRun | Array":
        parts = key if isinstance(key, tuple) else (key,)
        if not all(part is ... or isinstance(part, int | np.integer | slice) for part in parts):
            raise RunsDiffer
        return self._like(self.values[:, *parts].copy())

    def __len__(self) -> int:
        return int(self.values.shape[1])

    def __iadd__(self, other: object) -> Any:  # type: ignore[misc]
        """A number is replaced, where an array would be edited in place."""
        return self + other if self.values.ndim == 1 else _refuse()

    mean, sum, std, var, min, max, any, all = map(_reduction, ("mean", "sum", "std", "var", "min", "max", "any", "all"))
    __array__ = __bool__ = __iter__ = __str__ = __format__ = _refuse


class Headcount:
    """Stands for ``model.agents``, of which only the number is the same in every run."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __len__(self) -> int:
        return self.count


class ModelOfRows:
    """A batch's ``self.model``: it can only be read, and gives each row what the model holds in that row's run."""

    _model: "NetworkModel"
    _runs: IntArray

    def __init__(self, model: "NetworkModel", runs: IntArray) -> None:
        vars(self).update(_model=model, _runs=runs)

    __setattr__ = _refuse

    def column(self, name: str) -> "PerRun":
        """Return each run's column."""
        return PerRun(cast(PerRun, self._model.column(name)).values, self._runs)

    def __getattr__(self, name: str) -> object:
        value = getattr(self._model, name)
        if isinstance(value, PerRun):
            return PerRun(value.values, self._runs)._like(value.values)
        if isinstance(value, np.ndarray):
            return np.broadcast_to(value, value.shape)
        if value is None or isinstance(value, int | float | str | np.generic | tuple | list | dict | Headcount):
            return value
        raise RunsDiffer
