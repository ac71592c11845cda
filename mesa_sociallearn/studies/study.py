"""What a study is: a scenario, the points at which to run it, and what to record."""

import collections
import dataclasses
import itertools
import json
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from pydantic import Field

from ..core.errors import check_choice, check_count, listing
from ..core.types import Label
from ..graphs.labels import as_mapping
from ..scenarios.documents import Document, Table, naming, validate
from ..scenarios.families import MODEL_FAMILIES
from ..scenarios.families.gauge import Measurements, digest
from ..scenarios.families.readings import as_series, has_labels
from ..scenarios.files import FileScenario
from ..scenarios.registry import is_scenario_file
from ..scenarios.scenario import Scenario
from ..scenarios.schema import Count, Name, Whole

if TYPE_CHECKING:
    import pandas as pd

MOST_POINTS = 100_000
MOST_RUNS = 10**10
_KEY_COLUMNS = ("replicate", "replicates", "seed", "agent")

Values: TypeAlias = dict[str, object]


class RangeTable(Table):
    """Evenly spaced values, both ends included; with ``log``, in equal ratios."""

    start: float
    stop: float
    count: Count
    log: bool = False

    def values(self) -> list[float]:
        """Return the values, rounded so that a finer range has exactly the values of a coarser one among its own."""
        _check_size(self.count, 1)
        if self.log and min(self.start, self.stop) <= 0:
            raise ValueError("With log = true, start and stop must be above 0.")
        if self.log:
            return [float(f"{value:.12g}") for value in np.geomspace(self.start, self.stop, self.count)]
        digits = 12 - math.floor(math.log10(max(abs(self.start), abs(self.stop)) or 1))
        return [round(value, digits) for value in np.linspace(self.start, self.stop, self.count).tolist()]


class StudyTable(Table):
    """The keys of a study file."""

    scenario: str
    description: str = ""
    steps: Whole | None = None
    replicates: Count = 1
    seed: Whole | None = None
    sweep: Values = Field(default_factory=dict)
    points: list[Values] = Field(default_factory=list)
    values: Values = Field(default_factory=dict)
    measures: list[str] | None = None
    agents: list[Name] | None = None
    by_agent: bool = False


def study_options(document: Document, folder: Path) -> dict[str, Any]:
    """Return a study file's content as the arguments of ``run_study``."""
    table = validate(StudyTable, document)
    options = table.model_dump(exclude={"description"}, exclude_unset=True)
    if is_scenario_file(table.scenario):
        options["scenario"] = folder / table.scenario
    options["sweep"] = _dotted(table.sweep, lambda entry: bool(entry.keys() & {"start", "stop", "count"}))
    options["points"] = [_dotted(point) for point in table.points]
    options["values"] = _dotted(table.values)
    return options


def _dotted(table: Values, is_range: Callable[[Values], bool] = lambda entry: False) -> Values:
    """Undo TOML's nesting of dotted keys."""
    flat: Values = {}
    for key, value in table.items():
        # truth_chain.start = [...] is a sweep of a key named start, and no range.
        if isinstance(value, dict) and not (is_range(value) and not any(isinstance(v, list) for v in value.values())):
            flat |= {f"{key}.{inner}": entry for inner, entry in _dotted(value, is_range).items()}
        else:
            flat[key] = value
    return flat


class Point(NamedTuple):
    """One combination of values. Its key names its files and seeds its runs."""

    key: str
    values: Values


@dataclasses.dataclass(frozen=True)
class Study:
    """A checked study.

    Attributes:
        scenario: With the study's steps, seed and fixed values.
        points: In the order of the results.
        replicates: How many runs at each point.
        measurements: What to keep of each run.
        design: If the points came from a DataFrame, the label of the row that each came from.
    """

    scenario: Scenario
    points: list[Point]
    replicates: int
    measurements: Measurements
    design: list[object] | None = None

    @classmethod
    def of(
        cls,
        scenario: Scenario,
        *,
        sweep: Mapping[str, object] | None = None,
        points: "Iterable[Mapping[str, object]] | pd.DataFrame | None" = None,
        values: Mapping[str, object] | None = None,
        steps: int | None = None,
        replicates: int = 1,
        seed: int | None = None,
        measures: Sequence[str] | Mapping[str, Any] | None = None,
        agents: Sequence[Label] | None = None,
        by_agent: bool = False,
    ) -> "Study":
        """Check the arguments of ``run_study``."""
        replicates = check_count("replicates", replicates)
        if hasattr(sweep, "columns"):
            raise ValueError("sweep runs every combination of its values. To run a DataFrame's rows, pass points=.")
        sweep, values = (None if given is None else dict(given.items()) for given in (sweep, values))
        listed, labels = _listed(points)
        for name in points.index.names if labels is not None else ():  # type: ignore[union-attr]
            if name in scenario.parameters and name not in listed[0]:
                raise ValueError(f"The parameter {name!r} is in the index of points. Pass points.reset_index().")
        axes = {name: _axis(name, given) for name, given in (sweep or {}).items()}
        _check_size(len(listed) * math.prod(map(len, axes.values())), replicates)
        names = [*listed[0], *axes]
        if any(point.keys() != listed[0].keys() for point in listed):
            raise ValueError(f"Every point must give the same parameters; the first gives {listing(listed[0])}.")
        if twice := [name for name in names if [*names, *(values or ())].count(name) > 1]:
            raise ValueError(f"{twice[0]!r} is given in more than one of sweep, points and values. Keep one.")
        measurements = _measurements(scenario, measures, agents, by_agent)
        reserved = _KEY_COLUMNS if labels is None else (*_KEY_COLUMNS, "point")
        if labels is not None and "point" in (measurements.measures or ()):
            raise ValueError("With a DataFrame of points, 'point' is a column of the results. Rename that measure.")
        if taken := [name for name in names if name in (*reserved, *(measurements.measures or ()))]:
            remedy = "Raise replicates instead." if taken[0] == "seed" else "Rename the parameter."
            raise ValueError(f"{taken[0]!r} cannot be swept, since it is a column of the results. {remedy}")
        run = {key: value for key, value in (("steps", steps), ("seed", seed)) if value is not None}
        fixed = _plain(dict(values or {}))
        grid = [dict(zip(axes, rest, strict=True)) for rest in itertools.product(*axes.values())]
        if labels is None:
            combinations = [{name: point[name] for name in listed[0]} | rest for point in listed for rest in grid]
            by_key = {_key(scenario, fixed | point): point for point in sorted(combinations, key=_place)}
        else:
            grid = sorted({_key(scenario, rest): rest for rest in grid}.values(), key=_place)
            by_key = _with_repeats(scenario, fixed, (point | rest for point in listed for rest in grid))
            labels = [label for label in labels for _ in grid]
        keyed = list(itertools.starmap(Point, by_key.items()))
        return cls(scenario.with_values(fixed | run), keyed, replicates, measurements, labels)

    @property
    def names(self) -> list[str]:
        """The parameters that vary."""
        return list(self.points[0].values)

    def identity(self) -> Values:
        """Return what two studies must share for their runs to belong in one folder, apart from their code."""
        measurements = self.measurements
        measures = {name: "function" if how else "named" for name, how in (measurements.measures or {}).items()}
        identity = {
            "scenario": self.scenario.definition(),
            "steps": self.scenario.steps,
            "seed": self.scenario.seed,
            "parameters": sorted(self.names),
            "measures": measures or None,
            "agents": measurements.agents,
            "by_agent": measurements.by_agent,
            "ensemble": self.scenario.ensemble,
        }
        return dict(json.loads(json.dumps(identity, default=_checksum)))


def _checksum(value: object) -> str:
    import joblib

    return str(joblib.hash(value))


def _listed(points: "Iterable[Mapping[str, object]] | pd.DataFrame | None") -> tuple[list[Values], list[object] | None]:
    """Return the points one by one and, if they are the rows of a DataFrame, its labels."""
    if points is None or not hasattr(points, "columns"):
        listed = [] if points is None else list(points)
        if not all(hasattr(point, "keys") for point in listed):
            raise ValueError("points must be a DataFrame with a column for each parameter, or a list of mappings.")
        return [_plain(dict(point)) for point in listed] or [{}], None
    import pandas as pd

    frame = pd.DataFrame(points)
    _check_size(len(frame), 1)
    if frame.empty or not frame.columns.is_unique or not all(isinstance(name, str) for name in frame.columns):
        raise ValueError("A DataFrame of points needs rows, and one column for each parameter, named as that is.")
    for row, column in np.argwhere(frame.isna().to_numpy())[:1]:
        raise ValueError(f"points has no value for {frame.columns[column]!r} in row {listing([frame.index[row]])}.")
    labels = [label if isinstance(label, int) else str(label) for label in frame.index.tolist()]
    return [_plain(point) for point in frame.to_dict("records")], list(labels)


def _with_repeats(scenario: Scenario, fixed: Values, points: Iterable[Values]) -> dict[str, Values]:
    """Return points by their keys. A repeat gets a key of its own, and so runs of its own."""
    seen: collections.Counter[str] = collections.Counter()
    by_key = {}
    for point in points:
        key = _key(scenario, fixed | point)
        by_key[digest([key, seen[key]]) if seen[key] else key] = point
        seen[key] += 1
    return by_key


def _key(scenario: Scenario, values: Values) -> str:
    """Name a point by the values that differ from the defaults, so that adding an axis leaves old seeds alone."""
    defaults = {name: parameter.default for name, parameter in scenario.parameters.items()}
    changed = {
        name: _canonical(value)
        for name, value in values.items()
        if not (isinstance(defaults.get(name), str | int | float) and defaults[name] == value)
    }
    return digest(changed)


def _canonical(value: object) -> object:
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _place(point: Values) -> list[object]:
    return [_order(value) for value in point.values()]


def _order(value: object) -> tuple[int, Any]:
    if isinstance(value, list):
        return 2, [_order(item) for item in value]
    return (0, value) if isinstance(value, int | float) else (1, str(value))


def _plain(value: object) -> Any:
    """Return a value as the manifest will hold it."""
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=_as_list))
    except (AttributeError, TypeError, ValueError):
        raise ValueError(
            f"A study's values are stored, so they must be finite numbers, text or lists, not {value!r:.80}. "
            "Give a name, and turn it into the object in your function."
        ) from None


def _as_list(array: Any) -> object:
    """Return an array as lists, and a Series with text labels as a dict. Other labels would be lost."""
    if (series := as_series(array)) is None or not has_labels(series):
        return array.tolist()
    if not all(isinstance(label, str) for label in series.index):
        raise TypeError
    return series.to_dict()


def _axis(name: str, given: object) -> Sequence[object]:
    with naming(f"in sweep.{name}"):
        if isinstance(given, Mapping):
            return validate(RangeTable, dict(given)).values()
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise ValueError(f"Give a list, or {{start = 0, stop = 1, count = 11}}, not {given!r}.")
        if not (values := [_plain(value) for value in itertools.islice(given, MOST_POINTS + 1)]):
            raise ValueError("The list is empty. Give at least one value.")
        return values


def _check_size(points: int, replicates: int) -> None:
    if points > MOST_POINTS or points * replicates > MOST_RUNS:
        raise ValueError(
            f"{points:,} points of {replicates:,} runs pass a study's limits of {MOST_POINTS:,} points and "
            f"{MOST_RUNS:,} runs. Use fewer, or split the study."
        )


def _measurements(scenario: Scenario, measures: Any, agents: Sequence[Label] | None, by_agent: bool) -> Measurements:
    measures = [measures] if isinstance(measures, str) else measures
    named = dict(measures) if isinstance(measures, Mapping) else dict.fromkeys(measures or ())
    for name, how in named.items():
        if how is not None and (not callable(how) or name in ("replicate", "seed", "agent")):
            raise ValueError(f"The measure {name!r} must be a function of the model, and not named like a key column.")
        if how is None and isinstance(scenario, FileScenario):
            check_choice("measure", name, MODEL_FAMILIES[scenario.spec.model].gauge.built_in)
    return Measurements(named or None, None if agents is None else _agent_names(agents), bool(by_agent))


def _agent_names(agents: object) -> list[str]:
    """Return the nodes or groups that are named, or that a labelled mask picks."""
    by_label = as_mapping("agents", agents)
    chosen = list(by_label.values()) if by_label is not None else agents
    chosen = [chosen] if isinstance(chosen, str) or not isinstance(chosen, Iterable) else list(chosen)
    has_booleans = any(isinstance(each, bool | np.bool_) for each in chosen)
    are_flags = all(isinstance(each, numbers.Real | np.bool_) and each in (0, 1) for each in chosen)
    # Up to two zeros and ones may be the nodes 0 and 1 themselves.
    if isinstance(agents, Mapping) or has_booleans or (are_flags and len(set(chosen)) < len(chosen)):
        if by_label is None or not are_flags:
            raise ValueError(
                "A study's agents must be nodes or groups, or a Series or dict of True and False by node. A plain "
                "mask will not do, since each run may have its own nodes."
            )
        chosen = [label for label, is_chosen in by_label.items() if is_chosen]
        if not chosen:
            raise ValueError("The mask of agents selects nobody.")
    return [str(agent) for agent in chosen]
