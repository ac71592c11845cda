"""Putting a model back as it was before a step that failed or was interrupted."""

import contextlib
import functools
import random
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, cast

import numpy as np

from ..core.types import Saved
from . import mesa_internals
from .population import Population

if TYPE_CHECKING:
    from .model import NetworkModel

# What a step has built on first use stays built.
_KEPT = ("_unbuilt", "_own_grid")
# The types that have been found to be neither generators nor models.
_INERT: set[type] = set()


class Savepoint:
    """A model's attributes and state at one moment, and whatever else is added before it changes.

    Compiled steps leave the arrays that they start from alone, so only a ``thorough`` savepoint, for users' code,
    copies them. It also covers the generators, the records, and the models that this one holds.
    """

    __slots__ = ("_attributes", "_generators", "_models", "_undo", "_watched", "has_population")

    def __init__(self, model: "NetworkModel", thorough: bool) -> None:
        self._attributes: dict[int, tuple[object, Saved]] = {}
        self._models: list[NetworkModel] = []
        self._undo: list[Callable[[], object]] = []
        self._generators: list[tuple[np.random.BitGenerator, Mapping[str, object]]] = []
        self._watched: list[random.Random] = []
        self.has_population: set[int] = set()
        self._add(model, thorough)

    def _add(self, model: "NetworkModel", thorough: bool) -> None:
        self._attributes[id(model)] = model, model.__dict__.copy()
        self._models.append(model)
        model._scratch.savepoints.append(self)
        self._mark(model, thorough)

    def _mark(self, model: "NetworkModel", thorough: bool) -> None:
        model._mark(self, thorough)

    def keep(self, holder: object) -> None:
        """Remember an object's attributes, unless they are remembered already."""
        if id(holder) not in self._attributes:
            self._attributes[id(holder)] = holder, vars(holder).copy()

    def keep_with_parts(self, holder: object) -> None:
        """Remember an object's attributes, and the states of those that are random generators or models."""
        self.keep(holder)
        for value in [value for value in holder.__dict__.values() if type(value) not in _INERT]:
            if type(value) is np.random.Generator:
                self._generators.append((value.bit_generator, value.bit_generator.state))
            elif type(value) is random.Random:
                self._watch(value)
            elif not isinstance(value, Population):
                _INERT.add(type(value))
            elif not value._in_step and id(value) not in self._attributes:
                self._add(cast("NetworkModel", value), thorough=True)

    def _watch(self, generator: random.Random) -> None:
        """Its state takes as long to copy as a small model's step, so that waits for the first draw, if one comes."""
        if earlier := generator.__dict__.get("random"):
            earlier.func.__self__._keep_state(generator)
        if generator.gauss_next is not None:  # type: ignore[attr-defined]
            # The next gauss() would return this with no draw.
            self.on_undo(functools.partial(generator.setstate, generator.getstate()))
            return
        self._watched.append(generator)
        generator.__dict__.update(
            random=functools.partial(self._first_draw, generator, "random"),
            getrandbits=functools.partial(self._first_draw, generator, "getrandbits"),
        )

    def _first_draw(self, generator: random.Random, method: str, *arguments: int) -> object:
        self._keep_state(generator)
        return getattr(generator, method)(*arguments)

    def _keep_state(self, generator: random.Random) -> None:
        if generator in self._watched:
            self._watched.remove(generator)
            del generator.random, generator.getrandbits
            self.on_undo(functools.partial(generator.setstate, generator.getstate()))

    def on_undo(self, undo: Callable[[], object]) -> None:
        """Have this called by ``undo``, once attributes are as they were."""
        self._undo.append(undo)

    def release(self) -> None:
        """Stop following the models' changes."""
        for model in self._models:
            if self in model._scratch.savepoints:
                model._scratch.savepoints.remove(self)
        while self._watched:
            attributes = self._watched.pop().__dict__
            attributes.pop("random", None), attributes.pop("getrandbits", None)

    def undo(self) -> None:
        """Go back. Observers of Mesa's clock are not told, since they would record a step that never was."""
        for holder, attributes in self._attributes.values():
            present = vars(holder)
            attributes.update({name: present[name] for name in _KEPT if name in present})
            present.clear()
            present.update(attributes)
        for generator, state in self._generators:
            generator.state = state
        for undo in reversed(self._undo):
            undo()
        for inner in self._models[1:]:
            mesa_internals.set_clock(inner, inner.steps)


class _Rehearsal(Savepoint):
    """Covers what users' code may change while it answers a question: attributes, generators and columns."""

    def _mark(self, model: "NetworkModel", thorough: bool) -> None:
        self.keep_with_parts(model)
        if model._columns:
            self.on_undo(model._columns.mark())


@contextlib.contextmanager
def rehearsing(model: "NetworkModel") -> Iterator[None]:
    """Show users' code the clock of the coming step, and then take back what it has drawn or assigned."""
    savepoint = _Rehearsal(model, thorough=False)
    try:
        if not model._in_step or model._has_moved():
            mesa_internals.shift_clock(model, 1)
        yield
    finally:
        savepoint.release()
        savepoint.undo()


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
