"""A value for each agent, in an array that the model owns."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from ...core.compiled import kernel
from ...core.public import Public
from ...core.types import Array, FloatArray, IntArray
from .rows import AgentRows

if TYPE_CHECKING:
    from ..agent import NodeAgent


class Column(Public):
    """An attribute of agents that batched methods can read and assign, and that the collector records.

    Args:
        default: Each agent's first value: a number, a truth value, text, or an array. It gives the column its type, so
            write 0.0 for fractions and 0 for counts.
        dtype: Another NumPy type for the array.

    Example:
        >>> class Shopper(sl.LearningAgent):
        ...     bought = sl.Column(False)
        >>> model.column("bought").mean()
    """

    def __init__(self, default: object, dtype: DTypeLike | None = None) -> None:
        self.default = np.array(default, dtype)
        if self.default.dtype.kind in "US":
            # NumPy's own text would cut longer values short.
            self.default = self.default.astype(object)
        if not self.default.size or (self.default.dtype == object and isinstance(default, dict | set)):
            raise ValueError(
                f"A column holds a value of fixed size for each agent, not {default!r}. Set it in __init__."
            )

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, agent: "NodeAgent | None", owner: type | None = None) -> Any:
        return self if agent is None else agent._read_column(self)

    def __set__(self, agent: "NodeAgent", value: object) -> None:
        agent._write_column(self, value)


def fitted(name: str, value: object, dtype: np.dtype[Any]) -> Array:
    """Return a value as an array of a column's type, or refuse one that this would change."""
    given = np.asarray(value, object if dtype.kind == "O" else None)
    if given.dtype == dtype or (dtype.kind == "f" and given.dtype.kind in "biuf"):
        return given
    if given.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            converted = given.astype(dtype)
        if not (wrong := converted != given).any():
            return converted
        value = given[wrong].flat[0].item()
    raise ValueError(
        f"The column {name} holds values of type {dtype}, and cannot hold {value!r}. Declare it with a default of the "
        "right type, such as sl.Column(0.0) for fractions."
    )


@dataclasses.dataclass
class Columns:
    """A model's columns. They catch up with agents that have come or gone when they are next used.

    Attributes:
        ids: The agent that each row belongs to, in increasing order.
        arrays: Each column, by name.
        blanks: What each holds for agents whose class does not declare it.
    """

    ids: IntArray
    arrays: dict[str, Array] = dataclasses.field(default_factory=dict)
    blanks: dict[str, Array] = dataclasses.field(default_factory=dict)

    def following(self, ids: IntArray) -> "Columns":
        """Return the columns of these agents. Newcomers come last."""
        if np.array_equal(ids, self.ids):
            return Columns(ids, self.arrays, self.blanks)
        kept, arrays = np.isin(self.ids, ids), {}
        for name, old in self.arrays.items():
            arrays[name] = np.full((len(ids), *old.shape[1:]), self.blanks[name])
            arrays[name][: kept.sum()] = old[kept]
            # Whoever still holds the old array must not think that editing it has any effect.
            old.flags.writeable = False
        return Columns(ids, arrays, dict(self.blanks))

    def declare(self, column: Column) -> Array:
        """Return a column's array, which classes that declare the same name share."""
        name, default = column.name, column.default
        if name not in self.arrays:
            self.arrays[name], self.blanks[name] = np.full((len(self.ids), *default.shape), default), default
        blank = self.blanks[name]
        if blank is not default and (blank.dtype, blank.shape) != (default.dtype, default.shape):
            raise ValueError(
                f"Two classes declare the column {name}, with the defaults {blank.tolist()!r} and "
                f"{default.tolist()!r}. Give them one type and shape, or two names."
            )
        return self.arrays[name]

    def mark(self) -> Callable[[], None]:
        """Return a function that puts the values back as they are now."""
        copies = [(array, array.copy()) for array in self.arrays.values()]

        def undo() -> None:
            for array, values in copies:
                array.flags.writeable = True
                array[...] = values

        return undo


def column_variables(columns: dict[str, Array], axes: tuple[str, ...]) -> dict[str, tuple[tuple[str, ...], Array]]:
    """Return stacked columns as a Dataset's variables. The axes of an agent's own array are named after it."""
    return {
        name: ((*axes, *(f"{name}_{axis}" for axis in range(values.ndim - len(axes)))), values)
        for name, values in columns.items()
    }


class ColumnValues(AgentRows):
    """A batch's values of a column. Each acts as one agent's number would: ``+=`` makes a new array.

    Assigning to items changes the column. Any other edit in place is refused, since it would be lost.
    """

    #: The batch and the attribute that these values were read from.
    owner: tuple[object, str] | None = None

    __iadd__, __isub__, __imul__ = np.ndarray.__add__, np.ndarray.__sub__, np.ndarray.__mul__  # type: ignore[assignment]
    __ior__, __iand__, __ixor__ = np.ndarray.__or__, np.ndarray.__and__, np.ndarray.__xor__  # type: ignore[assignment]
    __itruediv__, __ifloordiv__ = np.ndarray.__truediv__, np.ndarray.__floordiv__  # type: ignore[assignment]
    __imod__, __ipow__ = np.ndarray.__mod__, np.ndarray.__pow__  # type: ignore[assignment]

    def __array_wrap__(self, result: Array, context: object = None, scalar: bool = False) -> Any:
        plain = np.asarray(result)
        return plain[()] if scalar else plain.view(AgentRows) if plain.ndim > 1 else plain

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.owner is None:
            super().__setitem__(key, value)
            return
        edited = np.array(self, object if self.dtype.kind == "O" else np.result_type(self, np.asarray(value)))
        edited[key] = value
        setattr(*self.owner, edited)
        self.flags.writeable = True
        super().__setitem__(..., edited)
        self.flags.writeable = False


@kernel
def weighted_means(
    starts: Array, sources: Array, weights: FloatArray, values: FloatArray, cells: IntArray, lanes: int
) -> FloatArray:
    """Return each cell's mean of ``values`` (cells, entries) over its sources in the same run, or 0 if it has none."""
    agents, means = len(starts) - 1, np.zeros((len(cells), values.shape[1]))
    for position, cell in enumerate(cells):
        row = cell if len(values) == agents else cell // lanes % agents
        first = cell - row * lanes
        for entry in range(values.shape[1]):
            total = weighted = 0.0
            for edge in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                total += abs(weights[edge])
                weighted += abs(weights[edge]) * values[np.uint64(first + sources[edge] * lanes), entry]
            means[position, entry] = weighted / total if total else 0.0
    return means
