"""The base of both families of agents: a Mesa agent that views its row of the model's arrays."""

from typing import TYPE_CHECKING, Any, ClassVar

import mesa
import numpy as np

from ..core.public import Public
from ..core.types import Label
from .batching.columns import Column, fitted
from .turns import check_turn, guard_step

if TYPE_CHECKING:
    from .model import NetworkModel

_PACKAGE = __name__.partition(".")[0]


class NodeAgent(Public, mesa.Agent):
    """An agent at one node of the model's graph. A node that the graph lacks is added, with no edges."""

    #: The methods that the model runs compiled, for all agents at once, unless an agent overrides them.
    stages: ClassVar[tuple[str, ...]] = ()

    _declared: ClassVar[dict[str, Column]] = {}

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
        cls._declared = {name: member for name, member in members.items() if isinstance(member, Column)}
        stock = [base for base in cls.__mro__[1:] if base.__module__.partition(".")[0] == _PACKAGE]
        for name in cls._declared:
            if name in ("model", "node", "pos", "unique_id") or any(hasattr(base, name) for base in stock):
                raise ValueError(f"Agents have a {name} already, so {cls.__name__}'s column needs another name.")
        if cls.step is not NodeAgent.step:
            guard_step(cls)

    def __init__(self, model: "NetworkModel", node: Label) -> None:
        self.node = node
        super().__init__(model)
        model._seat(self)
        for column in self._declared.values():
            array, row = model._column_entry(self, column)
            array[row, ...] = column.default

    def __repr__(self) -> str:
        try:
            state = self._in_words()
        except (AttributeError, ValueError):
            state = "is in no model"
        return f"<{type(self).__name__} {vars(self).get('node')!r} {state}>"

    def _in_words(self) -> str:
        raise NotImplementedError

    @property
    def row(self) -> int:
        """This agent's position in ``model.nodes`` and in the model's arrays."""
        if self.model._departures is not None:
            self.model._settle()
        return self._place()[1]

    def _place(self) -> tuple["NetworkModel", int]:
        """Return what holds the model's arrays, and its row there, with no rebuild after others have left."""
        if self.model._seated.get(self.node) is not self:
            raise ValueError(f"The agent at node {self.node!r} has been removed from its model.")
        holder = self.model._departures or self.model
        return holder, holder._graph.index[self.node]

    @property
    def group(self) -> Label:
        """The ``group`` attribute of this agent's node, or ``None``."""
        holder, row = self._place()
        groups = holder._graph.attributes.get("group")
        return groups[row] if groups else None

    def source_mean(self, name: str) -> Any:
        """Return the mean of a ``Column``, or of ``"belief"`` or ``"spin"``, over this agent's sources.

        Learners weigh by the combination matrix, themselves included, and spins by the size of each coupling.

        Example:
            >>> self.worried = self.source_mean("withdrawn") > 0.5
        """
        mean = self.model._source_means(name, np.array([self.row]))[0]
        return mean if mean.ndim else float(mean)

    def _read_column(self, column: Column) -> Any:
        array, row = self.model._column_entry(self, column)
        if array.ndim == 1:
            return array.item(row)
        self.model._before_write(column.name)
        return array[row]

    def _write_column(self, column: Column, value: object) -> None:
        if "pos" not in vars(self):
            raise ValueError(f"Set the column {column.name} after super().__init__(model, node), which gives it a row.")
        array, row = self.model._column_entry(self, column)
        if array.dtype != object or array.ndim > 1:
            value = fitted(column.name, value, array.dtype)
            if value.ndim and value.shape != array.shape[1:]:
                raise ValueError(f"An agent's {column.name} has shape {array.shape[1:]}, not {value.shape}.")
        self.model._before_write(column.name)
        array[row] = value

    def step(self) -> None:
        """Act once the dynamics have moved. The model calls this, in its ``agent_order``."""
        if not self.model._has_moved():
            check_turn(self)

    def __setattr__(self, name: str, value: object) -> None:
        is_seated = name in ("node", "pos") and "model" in vars(self) and self.model._seated.get(self.node) is self
        if is_seated and (name == "node" or self.model._graph._is_key(value)) and value != self.node:
            raise ValueError(f"The agent at node {self.node!r} stays there. To change its links, use model.rewire.")
        if (model := self.__dict__.get("model")) is not None and (scratch := model.__dict__.get("_scratch")):
            # An agent that has no position yet is being built.
            for savepoint in scratch.savepoints if self.__dict__.get("pos") is not None else ():
                savepoint.keep(self)
            # A method given to one agent is an override too.
            is_hook = name in self.stages or name in ("step", "__class__")
            if is_hook and (callable(value) or callable(getattr(self, name, None))):
                model._overrides.clear()
            elif name not in self.__dict__ and not hasattr(getattr(type(self), name, None), "__set__"):
                # Batches must learn of a new attribute.
                scratch.roster = None
        super().__setattr__(name, value)
