"""A model's constructor arguments as attributes: assigning to one takes effect or raises."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .population import Population

#: Here a migrated model lists the user's attributes, and agents' methods, whose names have since been given a meaning.
USERS_NAMES = "_users_names"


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
        is_users = self.name in vars(model) and self.name in vars(model).get(USERS_NAMES, ())
        if "_seated" not in vars(model) or (is_users and vars(model)["_in_step"]):
            model.__dict__[self.name] = value
        elif is_users:
            raise ValueError(
                f"This model was saved with an attribute {self.name} of its own, which is now also the name of an "
                f"argument. To change the argument, first del model.{self.name}. To change the attribute, assign to "
                f"vars(model)[{self.name!r}]."
            )
        else:
            model._assign(self.name, value)
            model.__dict__.pop(self.name, None)

    def __delete__(self, model: "Population") -> None:
        if self.name not in vars(model):
            raise AttributeError(f"The argument {self.name} cannot be deleted. Assign another value to it.")
        del model.__dict__[self.name]


class Watched:
    """An attribute that is read as any other, at full speed, and that the model sets through ``_assign``."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, model: "Population", value: object) -> None:
        if "_seated" in vars(model):
            model._assign(self.name, value)
        else:
            model.__dict__[self.name] = value
