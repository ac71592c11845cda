"""What a study records of a finished run, with the prediction beside it."""

import abc
import contextlib
import dataclasses
import hashlib
import inspect
import json
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence, Set, Sized
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from ...abm.assignable import Argument
from ...abm.history import Block, History
from ...core.errors import look_up, unknown
from ...core.types import Array, FloatArray, IntArray, Label
from ..networks import Names
from ..scenario import Recipe
from . import readings
from .readings import Columns, Curve
from .signatures import attributes

if TYPE_CHECKING:
    import mesa

    from ...abm.model import NetworkModel

ModelT = TypeVar("ModelT", bound="NetworkModel")
#: Ensembles run in blocks of this many replicates. Spin blocks share a seed, so changing it changes results.
BLOCK = 32


def digest(value: object) -> str:
    """Return 16 hexadecimal digits that depend on a plain value alone."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def derive_seed(*parts: object) -> int:
    """Return a seed that depends on these plain values alone. It has 53 bits, so that it survives as a float."""
    return int(digest(parts), 16) >> 11


@dataclasses.dataclass(frozen=True)
class Measurements:
    """What to keep of each run.

    Attributes:
        measures: By name, a function of the finished model, or ``None`` for a built-in measure or an attribute.
            ``None`` in place of the mapping means all the built-in ones.
        agents: The nodes or groups to measure; by default the receivers, or everyone if there are none.
        by_agent: Whether each of them gets a row, in place of their mean.
    """

    measures: Mapping[str, Callable[[Any], object] | None] | None = None
    agents: list[str] | None = None
    by_agent: bool = False

    def are_all(self, built_in: Sequence[str]) -> bool:
        """Return whether every measure is one of these, so that none reads the model itself."""
        return all(how is None and name in built_in for name, how in (self.measures or {}).items())


class Replicates(NamedTuple):
    """Runs that were taken together: the seed of each, their measures, and by name their final states (runs, …)."""

    seeds: list[int]
    columns: Columns
    states: Mapping[str, Array]


class Replicator(NamedTuple):
    """A way to run the replicates of one model together.

    Attributes:
        run: From the steps, the point's seed and the replicates, to their results.
        width: How many values an agent's state has.
        whole_blocks: Whether a block of replicates can only be run from its start.
    """

    run: Callable[[int, int, range], Replicates]
    width: int = 1
    whole_blocks: bool = False


class Gauge:
    """Runs and measures any Mesa model. Make it before the model runs, since a prediction starts from the prior."""

    built_in: tuple[str, ...] = ()

    def __init__(self, model: "mesa.Model", measurements: Measurements) -> None:
        self.model, self.measurements = model, measurements

    def skip_history(self) -> None:
        """Spare the model its records, which most measures never read. Afterwards, ask ``missed_history``."""

    @property
    def missed_history(self) -> bool:
        """Whether anything has looked for the records that were skipped, so that this run must be taken again."""
        return False

    @property
    def is_steered(self) -> bool:
        """Whether this is a model of ours that users' code could stop, or that has stopped."""
        return False

    def advance(self, steps: int) -> None:
        """Run the model, until it stops ``running``."""
        for _ in range(steps):
            if not getattr(self.model, "running", True):
                break
            self.model.step()

    def of_model(self, new_model: Callable[[], "mesa.Model"]) -> Columns:
        """Return the measures of the model as it stands. ``new_model`` gives one like it that has not run."""
        measures = self.measurements.measures
        if measures is None and not self.built_in:
            if not (reported := _reported(self.model)):
                raise ValueError("The model reports nothing. Pass measures={name: function of the model}.")
            measures = {name: partial(_last_report, name=name) for name in reported}
        columns: dict[str, Array | Curve] = dict(self._of_state())
        for name, how in (measures or {}).items():
            if how is not None or name not in self.built_in:
                columns[name] = self._column(name, how or partial(self._named, name=name), new_model)
        # Without built-in measures, `rows` has been asked for only if some measure is a column of the agents.
        if "agent" not in columns and "rows" in vars(self):
            columns = self._agent_column(self.rows) | columns
        return readings.along_steps(columns)

    def state(self) -> dict[str, object]:
        """Return the parts of the model's state, by name. A name with a dot is an attribute, which may be anything."""
        return attributes(self.model, getattr(self.model, "agents", ()))

    @cached_property
    def rows(self) -> IntArray:
        """The agents that are measured."""
        rows = {str(label): row for row, label in enumerate(self._labels())}
        return np.unique([look_up("agent", key, rows) for key in self.measurements.agents or rows]).astype(int)

    def _of_state(self) -> Columns:
        return {}

    def _labels(self) -> Sequence[Label]:
        return [agent.unique_id for agent in self._agents(self.model)]

    def _agents(self, model: "mesa.Model") -> Iterable["mesa.Agent"]:
        """Return a model's agents, in the order of their labels."""
        return getattr(model, "agents", ())

    def _timings(self) -> list[Sequence[int]]:
        """Return the steps that a curve without labels may cover."""
        steps = getattr(self.model, "steps", 0)
        return [range(1, steps + 1), range(steps + 1)]

    def _named(self, model: "mesa.Model", name: str) -> object:
        """Return an attribute of a model, or else its reporter's last value, or else an attribute of its agents."""
        is_argument = isinstance(member := getattr(type(model), name, None), Argument) and name not in vars(model)
        # What the user has named "activity" or "influence" comes before the stock model's argument or method.
        if not is_argument and not inspect.isfunction(member) and hasattr(model, name):
            return getattr(model, name)
        if name in (reporters := self._reporters(model)):
            return reporters[name]()
        agents = list(self._agents(model))
        if any(hasattr(agent, name) and not callable(getattr(agent, name)) for agent in agents):
            values = (None if callable(value := getattr(agent, name, None)) else value for agent in agents)
            return dict(zip(self._labels(), values, strict=True))
        if is_argument:
            return getattr(model, name)
        raise unknown("measure", name, [*self.built_in, *reporters])

    def _reporters(self, model: "mesa.Model") -> dict[str, Callable[[], object]]:
        """Return, by name, what gives each model reporter's last value."""
        return {name: partial(_last_report, model, name) for name in _reported(model)}

    def _column(
        self, name: str, measure: Callable[["mesa.Model"], Any], new_model: Callable[[], "mesa.Model"]
    ) -> Array | Curve:
        value = measure(self.model)
        if isinstance(value, int | float):
            return np.array([[value]], float)
        if (series := readings.as_series(value)) is None:
            if hasattr(value, "item") and getattr(value, "size", 0) == 1:
                value = value.item()
            if isinstance(value, str) or not isinstance(value, Sized):
                return readings.cells(name, [value])[None]
            if getattr(value, "ndim", 1) != 1 or isinstance(value, Set):
                raise ValueError(
                    f"The measure {name!r} must give one value, or one for each agent or step, not a whole "
                    f"{type(value).__name__}{getattr(value, 'shape', '')}."
                )
            values = readings.cells(name, value)
        elif str(series.index.name).lower() == "step":
            return readings.labelled_curve(name, series)
        elif readings.has_labels(series):
            by_id = series.index.name == "AgentID"
            labels = [agent.unique_id for agent in self._agents(self.model)] if by_id else self._labels()
            return self._of_agents(name, readings.in_order(name, series, labels, self.rows))
        else:
            values = readings.series_cells(name, series)
        labels = self._labels()
        steps = readings.unlabelled_steps(
            name, len(values), len(labels), self._timings(), lambda: np.size(measure(new_model()))
        )
        if steps is not None:
            return Curve(steps, values)
        chosen = values[self.rows] if series is None else readings.in_order(name, series, labels, self.rows)
        return self._of_agents(name, chosen)

    def _of_agents(self, name: str, values: Array) -> Array:
        if self.measurements.by_agent:
            return values[None]
        if values.dtype == object and any(value is not None for value in values):
            raise ValueError(f"The measure {name!r} gives text for each agent, which has no mean. Set by_agent.")
        known = values[~np.isnan(values.astype(float))]
        return np.array([[known.mean() if len(known) else np.nan]])

    def _agent_column(self, rows: IntArray) -> Columns:
        if not self.measurements.by_agent:
            return {}
        labels = self._labels()
        return {"agent": label_column([labels[row] for row in rows])[None, :-1]}


class _SkippedHistory(History):
    """Stands in for a history that is not being kept, and notices a reader."""

    was_read = False

    def blocks(self, start: int = 0, stop: int | None = None) -> list[Block]:
        self.was_read = True
        return super().blocks(start, stop)

    def __getstate__(self) -> object:
        """Whoever copies the model may read the copy's history."""
        self.was_read = True
        return super().__getstate__()


class FamilyGauge(Gauge, abc.ABC, Generic[ModelT]):
    """Adds the ``built_in`` measures of a family, over the chosen agents."""

    model: ModelT
    _skipped: _SkippedHistory | None = None

    def skip_history(self) -> None:
        model, collector = self.model, self.model.datacollector
        if not model.collect_every:
            return
        if collector is model._own_collector and not collector.agenttype_reporters:
            self._skipped = _SkippedHistory()
            vars(self._skipped).update(vars(collector.history))
            collector.history, model.collect_every = self._skipped, None
        # Mesa's own tables would not tell that they had been read.
        elif self.measurements.are_all(self.built_in) and not self.is_steered:
            model.collect_every = None

    @property
    def missed_history(self) -> bool:
        return self._skipped is not None and self._skipped.was_read

    @property
    def is_steered(self) -> bool:
        return self.model._has_users_steps() or not self.model.running

    def advance(self, steps: int) -> None:
        """Run the model in compiled blocks, until it stops ``running``."""
        self.model.run(steps)

    def state(self) -> dict[str, object]:
        """Return the parts of the model's state. Stock agents have none of their own, and need not be built."""
        parts = attributes(self.model, () if self.model._unbuilt else self.model.agents)
        # Whether the history is kept is the study's choice.
        del parts["model.collect_every"]
        columns = self.model._own_columns().arrays
        return parts | {f"agent.{name}": values for name, values in columns.items()}

    def copies(self, seed: int) -> contextlib.AbstractContextManager[Callable[[int], ModelT] | None]:
        """If the ensemble's runs are copies of the model, yield what gives a replicate's. Each can then stop itself."""
        return contextlib.nullcontext()

    def replicator(self, recipe: Recipe) -> Replicator | None:
        """Return a way to run replicates of the model that ``recipe`` built together, if there is one."""
        return None

    @abc.abstractmethod
    def _of_state(self) -> Columns:
        """Return the wanted built-in measures of the model as it stands."""

    def _labels(self) -> Sequence[Label]:
        return self.model.nodes

    def _agents(self, model: ModelT) -> Iterable["mesa.Agent"]:
        return map(model.agent_at, model.nodes)

    def _timings(self) -> list[Sequence[int]]:
        every = self.model.collect_every or 1
        return [*super()._timings(), range(0, self.model.steps + 1, every)]

    def _reporters(self, model: ModelT) -> dict[str, Callable[[], object]]:
        def report(name: str) -> object:
            if not model.collect_every or model.steps % model.collect_every or not model.steps:
                model.datacollector.collect(model)
            return _last_report(model, name)

        # The family's own reporters need no history.
        own = {name: values.item for name, values in model._reader.model_vars(model._state[None]).items()}
        collector = model.datacollector
        if collector is model._own_collector and not collector.has_added_reporters:
            return dict(own)
        return own | {name: partial(report, name) for name, how in collector.model_reporters.items() if how is not None}

    def _wanted(self, name: str) -> bool:
        return self.measurements.measures is None or self.measurements.measures.get(name, ...) is None

    def _chosen_rows(self, default: IntArray) -> IntArray:
        keys = self.measurements.agents
        rows = default if keys is None else Names(self.model.graph, groups_first=True).rows(keys)
        if not len(rows):
            raise ValueError(f"agents = {keys} selects nobody.")
        return rows

    def _per_row(self, values: Array) -> FloatArray:
        """Average the agents, on axis 1, unless each has its own row."""
        values = np.ascontiguousarray(values, dtype=float)
        return values if self.measurements.by_agent else values.mean(axis=1, keepdims=True)


def _reported(model: "mesa.Model") -> Mapping[str, list[object]]:
    return getattr(getattr(model, "datacollector", None), "model_vars", {})


def _last_report(model: "mesa.Model", name: str) -> object:
    if not _reported(model)[name]:
        model.datacollector.collect(model)
    return _reported(model)[name][-1]


def label_column(labels: list[Label]) -> Array:
    """Return labels as Parquet can hold them, and a last ``None`` for the position −1."""
    whole = all(isinstance(label, numbers.Integral) for label in labels)
    return np.array([*(int(label) if whole else str(label) for label in labels), None], dtype=object)
