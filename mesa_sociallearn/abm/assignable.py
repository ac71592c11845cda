"""A model's constructor arguments as attributes: assigning to one takes effect or raises."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .population import Population


class Argument:
    """An argument that the model shows through ``_argument`` and changes through ``_assign``.

    A value that a subclass stores under the name before ``__init__`` has run is its own, until the next assignment.
    """

    def __init__(self, description: str) -> None:
        self.__doc__ = description

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: "Population | None", owner: type | None = None) -> Any:
        if model is None:
            return self
        return model.__dict__[self.name] if self.name in vars(model) else model._argument(self.name)

    def __set__(self, model: "Population", value: object) -> None:
        if "_seated" in vars(model):
            model._assign(self.name, value)
            model.__dict__.pop(self.name, None)
        else:
            model.__dict__[self.name] = value


class Watched:
    """An attribute that is read as any other, at full speed, and that the model sets through ``_assign``."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, model: "Population", value: object) -> None:
        if "_seated" in vars(model):
            model._assign(self.name, value)
        else:
            model.__dict__[self.name] = value
