"""A scenario: a named way to build a model, with the parameters that a user may vary."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from ..core.errors import check_choice, check_count, check_number, unknown

if TYPE_CHECKING:
    from ..core.types import Seed

#: Builds a model from ``rng=``, and ``collect_every=`` to replace the model's own. It pickles, with its files' data.
Recipe: TypeAlias = Callable[..., Any]

#: Every scenario takes these beside its parameters.
RUN_KEYS = ("steps", "seed")


@dataclasses.dataclass(frozen=True)
class Parameter:
    """A value that users may change: with ``--set``, in a study's sweep, or with a control in the app.

    Attributes:
        default: The value unless another is given. If it is an int and there is a range, only whole numbers pass.
        help: One line that says what it means.
        low: The least value.
        high: The greatest value.
        step: The step of the app's slider.
        choices: The only values allowed.
    """

    default: Any
    help: str = ""
    low: float | None = None
    high: float | None = None
    step: float | None = None
    choices: tuple[object, ...] | None = None

    def check(self, name: str, value: Any) -> object:
        """Return the value if it is allowed, and otherwise raise an error that says what is."""
        if self.choices is not None:
            check_choice(name, value, self.choices)
        elif isinstance(self.default, bool):
            if not isinstance(value, bool):
                raise ValueError(f"{name} must be true or false, not {value!r}.")
        elif self.low is not None or self.high is not None:
            low, high = -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high
            number = check_number(name, str(value) if isinstance(value, bool) else value, low, high)
            if not isinstance(self.default, int):
                return number
            if not number.is_integer():
                raise ValueError(f"{name} must be a whole number, not {value!r}.")
            return int(value)
        return value


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scenario:
    """A named way to build a model. Get one from ``get_scenario``.

    Attributes:
        name: What it is called.
        description: What it shows, in a sentence or two.
        parameters: What may be varied, by name.
        steps: How long it runs unless told otherwise.
        seed: The seed unless another is given.
        ensemble: Whether the seed affects only the observations, so that replicates can share one model.
        settings: The values that have been given so far.
    """

    name: str
    description: str = ""
    parameters: Mapping[str, Parameter] = dataclasses.field(default_factory=dict)
    steps: int = 100
    seed: int = 0
    ensemble: bool = False
    settings: Mapping[str, object] = dataclasses.field(default_factory=dict)

    def build(self, rng: "Seed" = None, collect_every: int | None = 1, **values: object) -> Any:
        """Return a new model, at step 0.

        Args:
            rng: The seed; the scenario's own by default.
            collect_every: As for the model.
            **values: Parameters to change.
        """
        scenario = self.with_values(values)
        return scenario.recipe()(rng=scenario.seed if rng is None else rng, collect_every=collect_every)

    def with_values(self, values: Mapping[str, object]) -> Self:
        """Return this scenario with other values for some of its parameters, its ``steps`` or its ``seed``."""
        if not values:
            return self
        run = {key: check_count(key, values[key], 0) for key in RUN_KEYS if key in values}
        given = {name: self._check(name, value) for name, value in values.items() if name not in run}
        parameters = {
            name: dataclasses.replace(parameter, default=given.get(name, parameter.default))
            for name, parameter in self.parameters.items()
        }
        # Settings apply in order, so the newer of two names for one value wins.
        settings = {name: value for name, value in self.settings.items() if name not in given} | given
        steps, seed = run.get("steps", self.steps), run.get("seed", self.seed)
        return dataclasses.replace(self, parameters=parameters, settings=settings, steps=steps, seed=seed)

    def _check(self, name: str, value: object) -> object:
        if name not in self.parameters:
            raise unknown("parameter", name, [*self.parameters, *RUN_KEYS])
        return self.parameters[name].check(name, value)

    def recipe(self) -> Recipe:
        """Return what builds the model on any machine, having read the input files on this one."""
        raise NotImplementedError

    def definition(self) -> dict[str, object]:
        """Return all that decides the model and is plain data, as opposed to code."""
        raise NotImplementedError

    def inputs(self) -> dict[str, Path]:
        """Return the data files that the model is built from, by the names that the scenario gives them."""
        return {}

    def pinned(self, checksums: Mapping[str, str]) -> Self:
        """Return this scenario, held to the contents of its ``inputs`` that have these checksums."""
        return self


@dataclasses.dataclass(frozen=True, kw_only=True)
class FunctionScenario(Scenario):
    """A scenario whose model comes from ``factory(rng=seed, **parameters)``."""

    factory: Callable[..., object]

    @classmethod
    def of(
        cls, factory: Callable[..., object], parameters: Mapping[str, Parameter], **details: Any
    ) -> "FunctionScenario":
        """Return the scenario of a function or a model class. Its arguments are parameters, declared or not."""
        name = details.pop("name", None) or _name_of(factory)
        arguments = inspect.signature(factory).parameters
        if "rng" not in arguments and not _takes_any_keyword(factory):
            raise ValueError(f"{name} must take an argument rng, the seed, and pass it to the model.")
        found = {
            key: Parameter(None if argument.default is argument.empty else argument.default)
            for key, argument in arguments.items()
            if key not in ("rng", "collect_every")
            and argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL)
        }
        if reserved := [key for key in RUN_KEYS if key in found or key in parameters]:
            raise ValueError(f"{name} cannot have a parameter {reserved[0]!r}: that name belongs to the run.")
        if not _takes_any_keyword(factory):
            for key in parameters:
                check_choice(f"argument of {name}", key, found)
        description = (
            details.pop("description", None)
            or (getattr(factory, "func", factory).__doc__ or "").strip().partition("\n")[0]
        )
        settings = {key: parameter.default for key, parameter in parameters.items()}
        return cls(
            name=name,
            description=description,
            factory=factory,
            parameters=found | dict(parameters),
            settings=settings,
            **details,
        )

    def _check(self, name: str, value: object) -> object:
        is_open = name not in self.parameters and _takes_any_keyword(self.factory)
        return value if is_open else super()._check(name, value)

    def recipe(self) -> Recipe:
        """Return what builds the model."""
        try:
            inspect.signature(self.factory).bind(rng=0, **self.settings)
        except TypeError as error:
            raise ValueError(f"{self.name} is {error}. Give it a value.") from None
        return functools.partial(_call_factory, self.factory, dict(self.settings))

    def definition(self) -> dict[str, object]:
        """Return the values that the factory is given."""
        return {"values": dict(self.settings)}


def _name_of(factory: object) -> str:
    if isinstance(factory, functools.partial):
        return _name_of(factory.func)
    return str(getattr(factory, "__name__", type(factory).__name__))


def _takes_any_keyword(function: Callable[..., object]) -> bool:
    return any(argument.kind is argument.VAR_KEYWORD for argument in inspect.signature(function).parameters.values())


def _call_factory(
    factory: Recipe, values: Mapping[str, object], rng: "Seed", collect_every: int | EllipsisType | None = ...
) -> Any:
    model = factory(rng=rng, **values)
    if not hasattr(model, "step"):
        raise ValueError(f"A scenario's function must return a model, not {type(model).__name__}.")
    if collect_every is not ... and getattr(model, "collect_every", collect_every) != collect_every:
        model.collect_every = collect_every
        if collect_every:
            model.datacollector.collect(model)
    return model
