"""Keeping what a user's rule remembers to one run of one model."""

import copy
import dataclasses
import weakref
from collections.abc import Sized

import numpy as np

from ...abm.model import NetworkModel
from ..rules import Rule


@dataclasses.dataclass
class _Use:
    """The first model to step with a rule, and whether any step has changed the rule."""

    model: weakref.ref[object]
    remembers: bool = False


# By id, since a rule may be unhashable, or equal to another.
_USES: dict[int, _Use] = {}


def copy_rule(rule: Rule) -> Rule:
    """Return a copy of a rule that can be called without changing it. A model that it refers to is not copied."""
    models = {id(value): value for value in vars(rule).values() if isinstance(value, NetworkModel)}
    return copy.deepcopy(rule, dict(models))


def outline(rule: Rule) -> list[object]:
    """Return something that changes when the rule assigns an attribute, or adds to a container or an array."""
    return [(id(value), _measure(value)) for value in vars(rule).values()]


def _measure(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.flat[:: 1 + value.size // 64].tobytes()
    return len(value) if isinstance(value, Sized) else value if isinstance(value, int | float) else None


def note_use(rule: Rule, model: object, before: list[object]) -> None:
    """After a step, refuse it if the rule has carried state over from another model."""
    if (use := _USES.get(id(rule))) is None:
        use = _USES[id(rule)] = _Use(weakref.ref(model))
        weakref.finalize(rule, _USES.pop, id(rule), None)
    if use.remembers and use.model() is not model:
        name = type(rule).__name__
        raise ValueError(
            f"This {name} keeps state, and another model has stepped with it. Give each model a rule of its own: "
            f"write rule={name}(...) where the model is built."
        )
    if not use.remembers and outline(rule) != before:
        use.model, use.remembers = weakref.ref(model), True
