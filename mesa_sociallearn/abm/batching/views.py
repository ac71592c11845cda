"""``batched``, and the view of many agents that it is called with."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

import numpy as np
import pandas as pd

from ...core.types import Array, IntArray
from ...graphs.labels import aligned, node_axis
from ..agent import NodeAgent
from .columns import Column, ColumnValues, fitted
from .draws import RowDraws
from .rows import AgentRows
from .runs import ModelOfRows, RunsDiffer

if TYPE_CHECKING:
    from ..model import NetworkModel

Method = TypeVar("Method", bound=Callable[..., object] | property)

_ADVICE = {
    "truth value of an array": (
        "uses an array as one truth value, as if, and, or, not, min and max do. Write np.where(condition, a, b) for a "
        "choice, &, | and ~ for logic, and np.minimum or np.maximum"
    ),
    "converted to Python scalars": (
        "uses an array as one number, as float(), int() and math's functions do. Use NumPy's functions, and reach the "
        "stock method with super()"
    ),
    "read-only": "edits an attribute in place. Assign to it instead, as in self.x = np.where(condition, a, self.x)",
    "could not be broadcast": (
        "combines arrays that do not fit. Each attribute has a first axis of agents, so write belief[..., 1] for one "
        "hypothesis, and x[..., None] to apply an agent's number to all of them"
    ),
}


def batched(method: Method) -> Method:
    """Have an agent's method called once for all agents of its class. Each attribute of ``self`` gains a first axis.

    On a rule's method, it says that each row of the result depends only on that agent and its sources, so that the
    rows of many runs can be passed at once.

    Example:
        >>> class Depositor(sl.LearningAgent):
        ...     withdrawn = sl.Column(False)
        ...
        ...     @sl.batched
        ...     def step(self):
        ...         self.withdrawn |= self.belief[..., 1] > 0.9
    """
    if isinstance(method, property):
        return cast(Method, method.getter(batched(cast(Callable[..., object], method.fget))))
    function = cast(Callable[..., Any], method)

    @functools.wraps(function)
    def call(self: object, *arguments: object, **options: object) -> object:
        if isinstance(self, AgentBatch):
            try:
                return function(self, *arguments, **options)
            except (ValueError, TypeError) as error:
                for symptom, advice in _ADVICE.items():
                    if symptom in str(error):
                        raise ValueError(f"{self._where(function.__name__)} {advice}.") from error
                raise
        if not isinstance(self, NodeAgent):
            return function(self, *arguments, **options)
        # One agent is a batch of one.
        given = (_alone(each) if isinstance(each, NodeAgent) else np.asarray(each)[None] for each in arguments)
        result = call(_alone(self), *given, **options)
        if not isinstance(result, np.ndarray) or not result.ndim:
            return result
        return result.item() if result.shape == (1,) else np.asarray(result[0])

    vars(call)["is_batched"] = True
    return cast(Method, call)


def is_batched(method: object) -> bool:
    """Whether a method, or a property, has been marked with ``batched``."""
    return bool(getattr(getattr(method, "fget", method), "is_batched", False))


def _alone(agent: NodeAgent) -> "AgentBatch":
    return view_of(agent.model, type(agent), np.array([agent.row]), plain_attributes([agent]))


def plain_attributes(agents: list[NodeAgent]) -> frozenset[str]:
    """Return the names of the attributes that these agents hold themselves."""
    return frozenset().union(*map(vars, agents)) - {"model", "node", "pos", "unique_id"}


def view_of(
    model: "NetworkModel", kind: type[NodeAgent], cells: IntArray | slice, plain: frozenset[str] = frozenset()
) -> "AgentBatch":
    """Return a view of these cells, which may repeat, or ``slice(None)`` for all, as agents of this class."""
    view = object.__new__(_view_class(kind, model.stock_batch, plain))  # type: ignore[arg-type]
    runs = model._scratch.runs
    view.__dict__.update(_model=model, cells=cells, model=ModelOfRows(model, runs.runs[cells]) if runs else model)
    view.__dict__["_ids"] = model._agent_ids
    return view


@functools.lru_cache(maxsize=256)
def _view_class(kind: type[NodeAgent], stock: type["AgentBatch"], plain: frozenset[str]) -> type["AgentBatch"]:
    """The stock batch comes between a user's class and the stock agent, which is where ``super()`` looks."""
    gathered = {name: property(functools.partial(AgentBatch._gather, name=name)) for name in plain}
    return type(kind.__name__, (stock,) if issubclass(stock, kind) else (kind, stock), gathered)


class AgentBatch(NodeAgent):
    """Many agents, with the attributes of one. It holds no values, so it stays true until agents come or go.

    Attributes:
        cells: Its rows in the model's arrays.
    """

    _model: "NetworkModel"
    cells: IntArray | slice
    _ids: IntArray

    def __len__(self) -> int:
        return len(self._cell_numbers)

    def __repr__(self) -> str:
        return f"<{len(self):,} of {type(self).__name__}>"

    @functools.cached_property
    def _cell_numbers(self) -> IntArray:
        if not isinstance(self.cells, slice):
            return self.cells
        runs = self._model._scratch.runs
        return np.arange(len(runs.rows if runs else self._model.nodes))

    @property
    def row(self) -> IntArray:  # type: ignore[override]
        """Each agent's position in ``model.nodes``."""
        runs = self._model._scratch.runs
        return runs.rows[self.cells].astype(np.intp) if runs else self._cell_numbers.copy()

    @property
    def node(self) -> Array:
        """Each agent's node."""
        return np.asarray(self._labels[self.row])

    pos = node

    @functools.cached_property
    def _labels(self) -> Array:
        return as_array(self._model.nodes)

    @property
    def unique_id(self) -> IntArray:
        """Each agent's id."""
        return self._model._agent_ids[self.row]

    @property
    def group(self) -> Array:
        """The ``group`` attribute of each agent's node, or ``None``."""
        groups = self._model.graph.attributes.get("group")
        if groups is not self.__dict__.get("_groups", (self, None))[0]:
            self.__dict__["_groups"] = groups, as_array(groups or [None] * len(self._model.nodes))
        return np.asarray(self.__dict__["_groups"][1][self.row])

    @property
    def rng(self) -> RowDraws:
        """The model's generator, which draws for each agent."""
        if not (runs := self._model._scratch.runs):
            return RowDraws(len(self), [self._model.rng])
        return RowDraws(len(self), runs.generators, self._rows_by_run)

    @functools.cached_property
    def _rows_by_run(self) -> IntArray:
        runs = self.model._runs
        return np.argsort(runs, kind="stable").reshape(runs.max() + 1, -1)

    @property
    def random(self) -> NoReturn:
        """Python's generator, which cannot draw for many."""
        raise ValueError("self.random gives one number, and a batched method needs one for each agent. Use self.rng.")

    def step(self) -> None:
        """Do nothing."""

    def remove(self) -> NoReturn:
        """Refuse to remove everyone."""
        raise ValueError("In a batched method, remove agents with self.model.remove_agents(self.node[condition]).")

    def source_mean(self, name: str) -> Array:
        """Return each agent's weighted mean of a column over its sources."""
        means = self._model._source_means(name, self._cell_numbers)
        return means.view(AgentRows) if means.ndim > 1 else means

    def __getattr__(self, name: str) -> Any:
        """A view of sources, whose classes may differ, has every column and every attribute that they all have."""
        if name.startswith("_") or hasattr(type(self), name):
            return object.__getattribute__(self, name)
        if name in self._model._own_columns().arrays:
            return self._values(name, self._model._own_columns().arrays[name])
        return self._gather(name)

    def __setattr__(self, name: str, value: object) -> None:
        member = getattr(type(self), name, None)
        if not (isinstance(member, Column) or getattr(member, "fset", None)):
            raise ValueError(
                f"A batched method assigns {name}, which would need a value for each agent. Declare it in the class "
                f"{type(self).__name__} as a column, such as {name} = sl.Column(0.0)."
            )
        object.__setattr__(self, name, value)

    def _gather(self, name: str) -> Array:
        """Read a plain attribute from each agent in turn."""
        agents, nodes = self._model._roster().seated, self._model.nodes
        rows, positions = np.unique(self.row, return_inverse=True)
        chosen = [agents[nodes[row]] for row in rows.tolist()]
        found = [getattr(agent, name) for agent in chosen]
        # These agents belong to no run, so only their constants hold in all.
        if self._model._scratch.runs and not all(map(functools.partial(_is_constant, name), chosen, found)):
            raise RunsDiffer
        values = as_array(found)[positions]
        values.flags.writeable = False
        return values.view(AgentRows) if values.ndim > 1 else np.asarray(values)

    def _read_column(self, column: Column) -> Array:
        return self._values(column.name, self._model._own_columns().declare(column))

    def _values(self, name: str, array: Array, dtype: type | None = None) -> Array:
        self._require_same_agents()
        own = array.copy() if isinstance(self.cells, slice) else array.take(self.cells, 0)
        values = (own.astype(dtype) if dtype else own).view(ColumnValues)
        values.owner = self, name
        values.setflags(write=False)
        return values

    def _write_column(self, column: Column, value: object) -> None:
        self._require_same_agents()
        array = self._model._own_columns().declare(column)
        given, shape = (
            fitted(column.name, self._in_order(column.name, value), array.dtype),
            self._cell_numbers.shape + array.shape[1:],
        )
        if given.shape != shape and given.ndim >= len(shape):
            raise ValueError(
                f"The column {column.name} was assigned shape {given.shape}, but these {len(self):,} agents need "
                f"{shape}. Each attribute has a first axis of agents, so write belief[..., 1] for one hypothesis."
            )
        self._model._before_write(column.name)
        array[self.cells] = given

    def _in_order(self, name: str, values: Any) -> Any:
        """Return a Series or a DataFrame that is indexed by node as an array in the order of these agents."""
        if isinstance(values, np.ndarray):
            if np.ma.is_masked(values):
                raise ValueError(
                    f"{self._where(name)} gave a masked array. Say what stands in the gaps with .filled()."
                )
            return values
        table = values.to_pandas() if hasattr(values, "to_pandas") else values
        if not hasattr(table, "iloc"):
            return values
        places = pd.Series(np.arange(len(table)), table.index)
        return table.to_numpy()[aligned(name, places, node_axis(self.node.tolist())).astype(int)]

    def _require_same_agents(self) -> None:
        if (ids := self._model._agent_ids) is not self._ids and not np.array_equal(ids, self._ids):
            raise ValueError("Agents have come or gone since this batched method began. Add or remove them last.")
        self.__dict__["_ids"] = ids

    def _where(self, method: str) -> str:
        return f"At step {self._model.steps:,}, the batched method {type(self).__name__}.{method}()"

    def _one_each(self, method: str, result: object, shape: tuple[int, ...] = ()) -> Array:
        """Return what a method gave, once sure that it has this shape for each agent. A constant stands for all."""
        needed = (len(self._cell_numbers), *shape)
        if type(result) is np.ndarray and result.shape == needed:
            return result
        array = (
            np.full(needed, result)
            if type(result) in (int, float, bool) and not shape
            else np.asarray(self._in_order(method, result))
        )
        if array.shape != needed:
            found = f"shape {array.shape}" if array.ndim else repr(result)
            raise ValueError(
                f"{self._where(method)} returned {found}, but its {len(self):,} agents need shape {needed}. Keep the "
                "first axis: index with [..., i], reduce with axis=-1, and spread one value with np.full."
            )
        return array


def _is_constant(name: str, agent: NodeAgent, value: object) -> bool:
    """Whether an attribute is stored and not computed, and is plain data that cannot lead back to a model."""
    is_stored = name in vars(agent) or getattr(type(agent), name, None) is value
    is_numeric = isinstance(value, np.ndarray) and value.dtype != object
    return is_stored and (is_numeric or isinstance(value, int | float | str | np.generic | None))


def as_array(values: list[Any]) -> Array:
    """Return numbers, or arrays of one shape, as a numeric array, and anything else as an array of objects."""
    if all(isinstance(each, int | float | np.number | np.bool_ | np.ndarray) for each in values):
        return np.array(values)
    return np.fromiter(values, object, len(values))
