"""Pickling a model as a versioned state, which names no private class and no path inside the package."""

import copy
import copyreg
import dataclasses
from typing import Self, SupportsIndex, TypeVar

import mesa

from ..core.public import Public
from ..core.types import Saved
from . import mesa_internals

#: Raise this when a saved state changes its meaning, and convert the older meaning where it is restored.
FORMAT = 1

Instance = TypeVar("Instance")


def copy_attributes(original: Instance, memo: dict[int, object]) -> Instance:
    """A ``__deepcopy__`` that copies what an object holds as it is, so ``memo`` can share the parts that are large."""
    twin = memo[id(original)] = object.__new__(type(original))
    _set_attributes(twin, copy.deepcopy(original.__getstate__(), memo))
    return twin


def _set_attributes(instance: object, state: object) -> None:
    """Do what pickle does with the result of ``__getstate__``."""
    if hasattr(instance, "__setstate__"):
        instance.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    vars(instance).update(attributes)
    for name, value in slots.items():
        setattr(instance, name, value)


@dataclasses.dataclass
class _Resume:
    """Pickles as a class's ``_resume``. The method itself would pickle by the path of this file."""

    kind: type["Checkpointed"]

    def __call__(self, model: "Checkpointed", saved: Saved) -> None:
        self.kind._resume(model, saved)

    def __reduce__(self) -> tuple[object, ...]:
        return getattr, (self.kind, "_resume")


class Checkpointed(Public, mesa.Model):
    """Each class of model extends ``_save`` and ``_restore`` with its own attributes. All others are the user's."""

    def _save(self, attributes: Saved) -> Saved:
        """Take this class's attributes out of ``attributes``, and return them as plain data and public objects."""
        return {}

    def _restore(self, saved: Saved) -> None:
        """Set this class's attributes. Agents and other users' objects may still be blank, so leave them unread."""
        mesa_internals.restore_model(self, saved["mesa"])

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        state = self.__getstate__()
        attributes, slots = state if isinstance(state, tuple) else (state, None)
        if not isinstance(attributes, dict) or "_all_agents" not in attributes:
            # A subclass has a format of its own.
            return object.__reduce_ex__(self, protocol)
        attributes = dict(attributes)
        saved = {"format": FORMAT, **self._save(attributes), "mesa": mesa_internals.save_model(attributes)}
        saved |= {"attributes": attributes, "slots": slots}
        return copyreg.__newobj__, (type(self),), saved, None, None, _Resume(type(self))  # type: ignore[attr-defined]

    def _resume(self, saved: Saved) -> None:
        """Fill a blank model. Stored pickles call this method by its name."""
        if saved["format"] > FORMAT:
            raise ValueError(
                f"This model was saved in format {saved['format']}, by a later mesa_sociallearn than this one, which "
                f"reads up to format {FORMAT}. Upgrade mesa-sociallearn."
            )
        self._restore(saved)
        attributes = mesa.Model.__getstate__(self) | saved["attributes"]
        _set_attributes(self, (attributes, saved["slots"]) if saved["slots"] else attributes)

    @property
    def _step_and_collect(self) -> None:
        """Pickles from 0.1.0 ask for this before anything else that has moved."""
        raise AttributeError("This model was pickled by mesa_sociallearn 0.1.0. Open it with sl.load_model(path).")

    __deepcopy__ = copy_attributes

    def __copy__(self) -> Self:
        """Two models cannot share agents, so every copy is deep."""
        return copy.deepcopy(self)
