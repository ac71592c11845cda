"""What every family of distributions knows about itself, and what a subclass may still take for granted."""

import copy
import math
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..core.public import Public
from ..core.types import Array, FloatArray, Label, Saved
from ..graphs.frozen import freeze
from ..graphs.labels import Axis, AxisLabels, Labelled, labelled

#: The facts that hold only for one density, or for one way of drawing.
_FACTS = {
    "log_density": (
        "support",
        "can_vanish",
        "landmarks",
        "outcomes",
        "divergence",
        "fluctuations",
        "gaussian_slopes",
        "weighing_kernel",
    ),
    "sample": ("drawing_kernel",),
}
# By id. Kept apart from their attributes, so that a copy of one is free to edit.
_READ_ONLY: "weakref.WeakValueDictionary[int, Distribution]" = weakref.WeakValueDictionary()


class Kernel(NamedTuple):
    """A piece of ``engine.kernels.families``, and the table (rows, agents) to make it with."""

    make: Callable[[Array], tuple[object, ...]]
    table: Array


class Distribution(Public):
    """An array of distributions: (hypotheses,) or (agents, hypotheses) as a likelihood, () or (agents,) as a truth.

    A subclass defines ``log_density`` to be a likelihood, and ``sample`` too to be a truth. The other methods are
    shortcuts. Overriding either of those two drops the inherited shortcuts that rested on it.

    Example:
        >>> class Logistic(sl.Distribution):
        ...     def log_density(self, x):
        ...         return -2 * np.log(2 * np.cosh((x - self.parameters[0]) / 2))
        >>> Logistic([0, 1, 2]).shape
        (3,)
    """

    #: How many last axes of each parameter belong to one distribution.
    own_axes: ClassVar[int] = 0
    #: Whether observations are whole numbers.
    discrete: bool = False
    #: The names of a vector's entries, if they have any.
    observation_labels: tuple[Label, ...] | None = None
    #: The nearest class whose density is that of its draws.
    _consistent: ClassVar[type["Distribution"]]
    #: The labels that each parameter came with, until a model puts them in its own order.
    _given_labels: tuple[AxisLabels, ...] = ()

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        for method, facts in _FACTS.items():
            for fact in facts:
                # A fact rests on the method of the first class that had both.
                heirs = [base for base in cls.__mro__ if getattr(base, fact, None) is getattr(cls, fact)]
                versions = {getattr(base, method, None) for base in heirs} - {None, getattr(Distribution, method)}
                if len(versions) > 1:
                    setattr(cls, fact, getattr(Distribution, fact))
        parent = getattr(cls, "_consistent", Distribution)
        cls._consistent = cls if (cls.log_density is parent.log_density) == (cls.sample is parent.sample) else parent

    def __init__(self, *parameters: object) -> None:
        name = f"A parameter of {type(self).__name__}"
        given = [labelled(name, parameter) for parameter in parameters]
        if any(each.labels for each in given):
            given = _in_one_order(name, given, self.own_axes)
            self._given_labels = tuple(each.labels for each in given)
        arrays = [each.values for each in given]
        try:
            splits = [array.ndim - self.own_axes for array in arrays]
            shape = np.broadcast_shapes(*(array.shape[:split] for array, split in zip(arrays, splits, strict=True)))
            self.parameters: tuple[FloatArray, ...] = tuple(
                np.broadcast_to(array, shape + array.shape[split:]) for array, split in zip(arrays, splits, strict=True)
            )
        except ValueError:
            raise ValueError(
                f"The shapes of the parameters, {' and '.join(str(array.shape) for array in arrays)}, do not match. "
                "Each is a number, (hypotheses,), (agents, hypotheses), or (agents, 1) for one value an agent."
            ) from None

    def __setstate__(self, state: Saved) -> None:
        vars(self).update(state)
        for parameter in state.get("parameters", ()):
            freeze(parameter)

    def __setattr__(self, name: str, value: object) -> None:
        if id(self) in _READ_ONLY and not name.startswith("_"):
            raise ValueError(
                f"This {type(self).__name__} is read-only, since setting {name} would not reach the model that shows "
                "it. Assign a new distribution to the model, as in model.likelihood = ..."
            )
        if name in _FACTS:
            raise ValueError(f"A {name} given to one {type(self).__name__} would not be used. Define it in a subclass.")
        super().__setattr__(name, value)

    def _read_only(self) -> Self:
        """Return a copy for a model to show."""
        shown = copy.copy(self)
        _READ_ONLY[id(shown)] = shown
        return shown

    def __repr__(self) -> str:
        values = (np.array2string(parameter, separator=", ", threshold=12) for parameter in self.parameters)
        return f"{type(self).__name__}({', '.join(values)})"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array of distributions."""
        return self.parameters[0].shape[: self.parameters[0].ndim - self.own_axes] if self.parameters else ()

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """That of one observation: () for a number. A family of vectors gives (entries,), which is their last axis."""
        return ()

    @property
    def family(self) -> Hashable:
        """Equal for distributions that differ only in their parameters, which can then be stacked."""
        others = ((name, value) for name, value in vars(self).items() if name not in ("parameters", "_given_labels"))
        settings = [
            (name, value if np.isscalar(value) or name == "observation_labels" else id(value)) for name, value in others
        ]
        return type(self), *(parameter.shape[len(self.shape) :] for parameter in self.parameters), *settings

    def with_parameters(self, parameters: Iterable[Array]) -> Self:
        """Return this family with other parameters, already checked."""
        other = copy.copy(self)
        other.parameters = tuple(freeze(np.asarray(parameter)) for parameter in parameters)
        vars(other).pop("_given_labels", None)
        return other

    def _ordered(self, name: str, *axes: Axis | None) -> Self:
        """Return this with each labelled parameter in the order of the axes. Plain ones are in that order already."""
        if not self._given_labels:
            return self
        own = (None,) * self.own_axes
        pairs = zip(self.parameters, self._given_labels, strict=True)
        ordered = [Labelled(*pair).ordered(f"A parameter of {name}", *axes, *own) for pair in pairs]
        # A table with spare rows has lost them, and what was broadcast along it follows.
        shape = min((each.shape[: len(self.shape)] for each in ordered), key=math.prod)
        for each in ordered:
            if each.shape[: len(shape)] != shape and (each != each[:1]).any():
                raise ValueError(
                    f"One parameter of {name} is labelled with more nodes than it is for. Label all alike."
                )
        return self.with_parameters(each[tuple(map(slice, shape))] for each in ordered)

    def _last_labels(self) -> list[Label] | None:
        """Return the labels along the last axis of ``shape``, if any parameter has them."""
        place = self.own_axes + 1
        return next((each[-place] for each in self._given_labels if len(each) >= place and each[-place]), None)

    def __getitem__(self, index: int | Array | slice | tuple[Array | slice | None, ...]) -> Self:
        return self.with_parameters(parameter[index] for parameter in self.parameters)

    def broadcast_to(self, shape: tuple[int, ...]) -> Self:
        """Return a view with this shape."""
        axes = len(self.shape)
        return self.with_parameters(np.broadcast_to(each, shape + each.shape[axes:]) for each in self.parameters)

    def as_drawn(self) -> "Distribution | None":
        """Return the distribution whose density the draws follow, or None if only the draws were overridden."""
        if type(self).sample is not self._consistent.sample:
            return None
        other = copy.copy(self)
        other.__class__ = self._consistent
        return other

    def has_density_of(self, family: type["Distribution"]) -> bool:
        """Whether this is that family, or a subclass that keeps its density."""
        return type(self).log_density is family.log_density

    def log_density(self, x: Array) -> FloatArray:
        """Return the log density, or log probability, of ``x`` broadcast against ``shape``."""
        raise ValueError(f"{type(self).__name__} has no density. Define log_density(self, x).")

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Return draws of shape ``size``, which ends in ``shape``."""
        raise ValueError("A truth must be able to draw. Define sample(self, size, rng), or give observations=.")

    def support(self) -> tuple[FloatArray, FloatArray]:
        """Return bounds on the observations, each of ``shape``."""
        return np.full(self.shape, -np.inf), np.full(self.shape, np.inf)

    def can_vanish(self) -> bool:
        """Whether the density may be 0 at an observation that another of the family allows."""
        return True

    def landmarks(self) -> list[FloatArray]:
        """Return where to cut integrals under this truth, in order: its ends, and points around and at its median."""
        draws = self.sample((1001, *self.shape), np.random.default_rng(0))
        low, high = self.support()
        return [low, *np.quantile(draws, [0, 0.1, 0.5, 0.9, 1], axis=0), high]

    def kinks(self) -> list[FloatArray]:
        """Return points, each of ``shape``, at which the density may not be smooth."""
        return []

    def outcomes(self) -> FloatArray | None:
        """Return every outcome (outcomes, *shape) of a discrete truth, if they can be listed."""
        return None

    def divergence(self, truth: "Distribution") -> FloatArray | None:
        """Return E[ln truth / self] under the truth, broadcast against ``shape``, if it has a closed form."""
        return None

    def fluctuations(self, truth: "Distribution") -> list[FloatArray] | None:
        """Return ln L's coefficients on uncorrelated variables of variance 1 under the truth, if a few give it."""
        return None

    def gaussian_slopes(self, truth: "Distribution") -> list[FloatArray] | None:
        """Return ln L's coefficients on independent standard normals, if under the truth its ratios are Gaussian."""
        return None

    def drawing_kernel(self) -> Kernel | None:
        """Return what draws from this truth (agents,), if it is compiled."""
        return None

    def weighing_kernel(self, ratios: bool) -> Kernel | None:
        """Return what weighs under this likelihood (agents, hypotheses), or its ratios to the first, if compiled."""
        return None


def _in_one_order(name: str, parameters: list[Labelled], own_axes: int) -> list[Labelled]:
    """Put labelled parameters in the order of the first. An axis of length 1 stands for all, whatever its label."""
    order: dict[int, list[Label]] = {}
    result = []
    for values, labels in parameters:
        axes: list[Axis | None] = []
        for place, given in enumerate(labels, -len(labels)):
            is_column = given is not None and len(given) == 1 and place == -own_axes - 1 and len(labels) > own_axes + 1
            if given is None or is_column:
                axes.append(None)
            elif place >= -own_axes:
                axes.append(Axis("outcomes", list(range(len(given)))))
            else:
                axes.append(Axis("labels of the first parameter,", order.setdefault(place, given)))
        labels_now = tuple(None if axis is None else list(axis.labels) for axis in axes)
        result.append(Labelled(Labelled(values, labels).ordered(name, *axes), labels_now))
    return result
