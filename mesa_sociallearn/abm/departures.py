"""Agents leave at once, but their rows go only when the model's arrays are next needed, so many share one rebuild."""

from typing import TYPE_CHECKING, Any

from ..core.types import Label, Saved

if TYPE_CHECKING:
    from .population import Population


class Settled:
    """An attribute that has a row for each agent. While agents are leaving it is put aside, and reading it ends that.

    It has no ``__set__``, so at any other time the model's own value hides it.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: "Population | None", owner: type | None = None) -> Any:
        if model is None:
            return self
        if model._departures is None:
            raise AttributeError(f"This model has no {self.name} yet. Call super().__init__() first.")
        model._settle()
        return vars(model)[self.name]


class Departures:
    """The nodes of the agents that have left, with the model's ``Settled`` attributes as they were, under their names.

    Whatever reads one agent's own row can take both from here, as ``NodeAgent._place`` does, and cause no rebuild.
    """

    def __init__(self, model: "Population") -> None:
        self.nodes: set[Label] = set()
        for name in [name for name in vars(model) if isinstance(getattr(type(model), name, None), Settled)]:
            setattr(self, name, model.__dict__.pop(name))

    def parts(self) -> Saved:
        """Return the attributes that were put aside."""
        return {name: value for name, value in vars(self).items() if name != "nodes"}
