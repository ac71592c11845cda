"""The part of a model that holds its agents' columns, and knows who has methods of their own."""

import dataclasses
import math
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np

from ...core.errors import look_up
from ...core.types import Array, FloatArray, IntArray, Saved, Sparse
from ..agent import NodeAgent
from ..population import Population
from .columns import Column, Columns, weighted_means
from .roster import Roster
from .runs import Runs, RunsDiffer
from .views import AgentBatch

if TYPE_CHECKING:
    from ..model import NetworkModel
    from ..savepoint import Savepoint


@dataclasses.dataclass
class Scratch:
    """What a model holds only for the step under way, or can work out again. A copy of the model starts a new one."""

    savepoints: list["Savepoint"] = dataclasses.field(default_factory=list)
    roster: Roster | None = None
    #: The runs, if the model stands for many.
    runs: Runs | None = None
    #: While agents take a stage or their turns: the values that have been changed or averaged, as they were before,
    #: each with the ids of the agents that there were.
    earlier: dict[str, tuple[IntArray, Array]] | None = None
    #: The tick at which the last step began, and the count of steps when one last ended.
    first_tick: int = 0
    finished: int = 0
    #: Whether the model is calling its agents' steps.
    taking_turns: bool = False

    def __deepcopy__(self, memo: dict[int, object]) -> "Scratch":
        return Scratch()


class BatchingModel(Population):
    """A family supplies ``stock_batch``, ``_source_weights``, and its own state under ``_values``."""

    stock_batch: ClassVar[type[AgentBatch]]
    _scratch: Scratch
    _columns: Columns | None = None

    def _save(self, attributes: Saved) -> Saved:
        del attributes["_scratch"]
        columns = attributes.pop("_columns", None)
        return super()._save(attributes) | ({"columns": vars(columns)} if columns else {})

    def _restore(self, saved: Saved) -> None:
        self._scratch = Scratch()
        super()._restore(saved)
        if "columns" in saved:
            self._columns = Columns(**saved["columns"])

    def column(self, name: str) -> Array:
        """Return the array of a ``Column``, in the order of ``nodes``. Editing it changes the agents.

        Where an agent's class lacks the column, it holds the default.

        Example:
            >>> model.column("withdrawn").mean()
        """
        array = look_up("column", name, self._own_columns().arrays)
        if runs := self._scratch.runs:
            return cast(Array, runs.each(array.copy()))
        self._before_write(name)
        return array

    def _own_columns(self) -> Columns:
        columns = self._columns
        if columns is None or columns.ids is not self._agent_ids:
            columns = self._columns = columns.following(self._agent_ids) if columns else Columns(self._agent_ids)
        return columns

    def _column_entry(self, agent: NodeAgent, column: Column) -> tuple[Array, int]:
        """Return a column's array and an agent's place in it, which needs no rebuild after others have left."""
        if (columns := self._columns) and self._seated.get(agent.node) is agent and "_agent_ids" not in vars(self):
            row = int(columns.ids.searchsorted(agent.unique_id))
            if row < len(columns.ids):
                return columns.declare(column), row
        return self._own_columns().declare(column), agent.row

    def _roster(self) -> Roster:
        """Return who has methods of their own."""
        roster = self._scratch.roster
        if roster is None or roster.stepping is not self._overrides.get("step"):
            self._require_one_run()
            roster = self._scratch.roster = Roster(cast("NetworkModel", self))
        return roster

    def _require_one_run(self) -> None:
        if self._scratch.runs:
            raise RunsDiffer

    def _source_weights(self) -> Sparse:
        """Return a compressed matrix that lists each agent's sources in turn."""
        raise NotImplementedError

    def _values(self, name: str) -> Array:
        """Return what ``source_mean`` averages under this name, not as a copy."""
        return look_up("column", name, self._own_columns().arrays)

    def _before_write(self, name: str) -> None:
        earlier = self._scratch.earlier
        if earlier is not None and name not in earlier:
            earlier[name] = self._agent_ids, self._values(name).copy()

    def _source_means(self, name: str, cells: IntArray) -> FloatArray:
        """Agents that take a stage or their turns all average the values from before it, whatever their order."""
        earlier, runs, weights = self._scratch.earlier, self._scratch.runs, self._source_weights()
        if earlier is not None:
            self._before_write(name)
        ids, values = earlier[name] if earlier else (self._agent_ids, self._values(name))
        if ids is not self._agent_ids:
            kept = values[np.isin(ids, self._agent_ids)]
            values = np.concatenate([kept, self._values(name)[len(kept) :]])
        if values.dtype.kind not in "biuf":
            raise ValueError(f"source_mean needs a column of numbers or truth values, but {name} holds {values.dtype}.")
        starts, sources, sizes = weights.indptr, weights.indices, weights.data
        if earlier is None and runs is None and len(cells) == 1:
            # One agent in a sweep, or a reporter, must not pay for converting everyone's values.
            edges = slice(*starts[cells[0] : cells[0] + 2])
            values, sizes, cells = values[sources[edges]], sizes[edges], np.zeros(1, np.intp)
            starts, sources = np.array([0, len(sizes)]), np.arange(len(sizes))
        values = np.ascontiguousarray(values, float)
        if earlier is not None:
            earlier[name] = self._agent_ids, values
        table, lanes = values.reshape(len(values), math.prod(values.shape[1:])), runs.lanes if runs else 1
        means = weighted_means(starts, sources, sizes, table, cells, lanes)
        return means.reshape(len(cells), *values.shape[1:])
