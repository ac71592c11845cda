"""Putting a model back as it was before a step that failed or was interrupted."""

import contextlib
import functools
import random
import signal
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..core.types import Saved
from . import mesa_internals

if TYPE_CHECKING:
    from .model import NetworkModel

# What a step has built on first use stays built.
_KEPT = ("_unbuilt", "_own_grid")


class Savepoint:
    """A model's attributes and state at one moment, and whatever else is added before it changes.

    Compiled steps leave the arrays that they start from alone, so only a ``thorough`` savepoint, for users' code,
    copies them. It also covers the generators, the records, and the models that this one holds.
    """

    __slots__ = ("_attributes", "_models", "_undo", "has_population")

    def __init__(self, model: "NetworkModel", thorough: bool) -> None:
        self._attributes: dict[int, tuple[object, Saved]] = {}
        self._models: list[NetworkModel] = []
        self._undo: list[Callable[[], object]] = []
        self.has_population: set[int] = set()
        self._add(model, thorough)

    def _add(self, model: "NetworkModel", thorough: bool) -> None:
        self._attributes[id(model)] = model, vars(model).copy()
        self._models.append(model)
        model._scratch.savepoints.append(self)
        model._mark(self, thorough)
        if thorough:
            for inner in model._inner_models():
                if not inner._in_step and id(inner) not in self._attributes:
                    self._add(inner, thorough)

    def keep(self, holder: object) -> None:
        """Remember an object's attributes, unless they are remembered already."""
        if id(holder) not in self._attributes:
            self._attributes[id(holder)] = holder, vars(holder).copy()

    def keep_with_generators(self, holder: object) -> None:
        """Remember an object's attributes, and the states of those that are random generators."""
        self.keep(holder)
        for value in vars(holder).values():
            if type(value) is np.random.Generator:
                self.on_undo(functools.partial(setattr, value.bit_generator, "state", value.bit_generator.state))
            elif type(value) is random.Random:
                self.on_undo(functools.partial(value.setstate, value.getstate()))

    def on_undo(self, undo: Callable[[], object]) -> None:
        """Have this called by ``undo``, once attributes are as they were."""
        self._undo.append(undo)

    def release(self) -> None:
        """Stop following the models' changes."""
        for model in self._models:
            if self in model._scratch.savepoints:
                model._scratch.savepoints.remove(self)

    def undo(self) -> None:
        """Go back. Observers of Mesa's clock are not told, since they would record a step that never was."""
        for holder, attributes in self._attributes.values():
            present = vars(holder)
            attributes.update({name: present[name] for name in _KEPT if name in present})
            present.clear()
            present.update(attributes)
        for undo in reversed(self._undo):
            undo()
        for inner in self._models[1:]:
            mesa_internals.set_clock(inner, inner.steps)


@contextlib.contextmanager
def interrupts_held() -> Iterator[Callable[[], None]]:
    """Keep a first Ctrl-C waiting until the function that this yields is called, or the block ends."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or handler is not signal.default_int_handler:
        yield lambda: None
        return
    waiting: list[object] = []

    def deliver() -> None:
        if waiting:
            raise KeyboardInterrupt

    def hold(number: int, frame: object) -> None:
        deliver()
        waiting.append(number)

    try:
        signal.signal(signal.SIGINT, hold)
        yield deliver
    finally:
        signal.signal(signal.SIGINT, handler)
    deliver()
