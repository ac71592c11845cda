"""Finding scenarios by name: the built-in ones, those of other packages, and those registered in this process."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TypeVar

from ..core.errors import check_count, unknown
from .scenario import FunctionScenario, Parameter, Scenario

Factory = TypeVar("Factory", bound=Callable[..., object])

ENTRY_POINTS = "mesa_sociallearn.scenarios"
BUILT_IN = (
    "belief-collapse",
    "mind-control",
    "truth-in-between",
    "drifting-truth",
    "partial-sharing",
    "misinformation",
    "echo-chambers",
    "ising-lattice",
    "ising-random-graph",
)

_registered: dict[str, Scenario] = {}


def register(
    name: str,
    *,
    description: str | None = None,
    parameters: Mapping[str, Parameter] | None = None,
    steps: int = 100,
    ensemble: bool = False,
) -> Callable[[Factory], Factory]:
    """Return a decorator that registers a function, or a model class, as a scenario.

    The function takes its parameters and ``rng``, and returns a model. Registering a name again replaces it, unless
    it is built in.

    Args:
        name: What to call it.
        description: What it shows; by default the first line of the docstring.
        parameters: Ranges, choices and help. Arguments left out are parameters too, with their own defaults.
        steps: How long it runs by default.
        ensemble: True if ``rng`` is only passed to the model, and draws no graph or prior. A study's replicates then
            share one model and run together, which is much faster.
    """
    if not isinstance(name, str):
        raise ValueError('A scenario needs a name: write @register("my-scenario").')
    if name in BUILT_IN:
        raise ValueError(f"{name!r} is a built-in scenario. Choose another name.")

    def decorate(factory: Factory) -> Factory:
        _registered[name] = FunctionScenario.of(
            factory,
            parameters or {},
            name=name,
            description=description,
            steps=check_count("steps", steps),
            ensemble=ensemble,
        )
        return factory

    return decorate


def scenario_names() -> list[str]:
    """Return the name of every scenario, the built-in ones first."""
    return list(dict.fromkeys([*BUILT_IN, *sorted(entry_points(group=ENTRY_POINTS).names), *_registered]))


def is_scenario_file(path: str | os.PathLike[str]) -> bool:
    """Return whether a path is named like a scenario file."""
    return Path(path).suffix.lower() == ".toml"


def get_scenario(source: str | os.PathLike[str] | Scenario | Callable[..., object]) -> Scenario:
    """Return a scenario, from its name, the path of a TOML file, or a function that takes ``rng`` and builds a model.

    Raises:
        ValueError: If there is no such scenario, naming the nearest, or if its file has a mistake, naming the key.
    """
    if isinstance(source, Scenario):
        return source
    if callable(source):
        return FunctionScenario.of(source, {})
    name = os.fspath(source)
    if name in _registered:
        return _registered[name]
    if name in BUILT_IN:
        from .builtin import built_in

        return built_in(name)
    if installed := entry_points(group=ENTRY_POINTS, name=name):
        return _from_entry_point(name, installed[name])
    if is_scenario_file(name) or os.path.isfile(name):
        from .files import read_scenario

        return read_scenario(Path(name))
    raise unknown("scenario", name, scenario_names())


def _from_entry_point(name: str, entry_point: EntryPoint) -> Scenario:
    try:
        target = entry_point.load()
    except Exception as error:
        raise ValueError(f"The scenario {name!r} could not be loaded from {entry_point.value}: {error!r}") from error
    # Importing it may have registered it, with its declared parameters.
    return _registered.get(name) or dataclasses.replace(get_scenario(target), name=name)
