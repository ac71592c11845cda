"""The base of both families of agents: a Mesa agent that views its row of the model's arrays."""

from typing import TYPE_CHECKING, ClassVar

import mesa

from ..core.public import Public
from ..core.types import Label
from .turns import check_turn, guard_step

if TYPE_CHECKING:
    from .model import NetworkModel


class NodeAgent(Public, mesa.Agent):
    """An agent at one node of the model's graph. A node that the graph lacks is added, with no edges."""

    #: The methods that the model runs compiled, for all agents at once, unless an agent overrides them.
    stages: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if cls.step is not NodeAgent.step:
            guard_step(cls)

    def __init__(self, model: "NetworkModel", node: Label) -> None:
        self.node = node
        super().__init__(model)
        model._seat(self)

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
            if name in self.stages or name in ("step", "__class__"):
                model._overrides.clear()
        super().__setattr__(name, value)
