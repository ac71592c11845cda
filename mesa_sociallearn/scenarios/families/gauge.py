"""What a study records of a finished run, with the prediction beside it."""

import abc
import dataclasses
import hashlib
import json
import numbers
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ...core.errors import unknown
from ...core.types import Array, FloatArray, IntArray, Label
from ..networks import Names
from ..scenario import Recipe

if TYPE_CHECKING:
    import mesa

    from ...abm.model import NetworkModel

ModelT = TypeVar("ModelT", bound="NetworkModel")
#: Columns by name. Each broadcasts to (runs, rows of one run).
Columns: TypeAlias = dict[str, Array]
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


class Replicator(NamedTuple):
    """A way to run the replicates of one model together.

    Attributes:
        run: From the steps, the point's seed and the replicates, to each replicate's seed and the measures.
        width: How many values an agent's state has.
        whole_blocks: Whether a block of replicates can only be run from its start.
    """

    run: Callable[[int, int, range], tuple[list[int], Columns]]
    width: int = 1
    whole_blocks: bool = False


class Gauge:
    """Runs and measures any Mesa model. Make it before the model runs, since a prediction starts from the prior."""

    built_in: tuple[str, ...] = ()

    def __init__(self, model: "mesa.Model", measurements: Measurements) -> None:
        self.model, self.measurements = model, measurements

    def advance(self, steps: int) -> None:
        """Run the model."""
        for _ in range(steps):
            if getattr(self.model, "running", True):
                self.model.step()

    def of_model(self) -> Columns:
        """Return the measures of the model as it stands."""
        reported = getattr(getattr(self.model, "datacollector", None), "model_vars", {})
        if self.measurements.measures is None and not self.built_in:
            if not reported:
                raise ValueError("The model reports nothing. Pass measures={name: function of the model}.")
            return {name: _single(name, values[-1]) for name, values in reported.items()}
        columns = self._of_state()
        for name, how in (self.measurements.measures or {}).items():
            if how is not None:
                columns[name] = _single(name, how(self.model))
            elif name not in self.built_in:
                if name not in reported and not hasattr(self.model, name):
                    raise unknown("measure", name, [*self.built_in, *reported])
                columns[name] = _single(
                    name, getattr(self.model, name) if hasattr(self.model, name) else reported[name][-1]
                )
        return columns

    def _of_state(self) -> Columns:
        return {}


class FamilyGauge(Gauge, abc.ABC, Generic[ModelT]):
    """Adds the ``built_in`` measures of a family, over the chosen agents."""

    model: ModelT

    def advance(self, steps: int) -> None:
        """Run the model, in compiled blocks."""
        self.model.run(steps)

    def replicator(self, recipe: Recipe) -> Replicator | None:
        """Return a way to run replicates of the model that ``recipe`` built together, if there is one."""
        return None

    @abc.abstractmethod
    def _of_state(self) -> Columns:
        """Return the wanted built-in measures of the model as it stands."""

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

    def _agent_column(self, rows: IntArray) -> Columns:
        if not self.measurements.by_agent:
            return {}
        return {"agent": label_column([self.model.nodes[row] for row in rows])[None, :-1]}


def _single(name: str, value: object) -> Array:
    value = value.item() if isinstance(value, np.generic | np.ndarray) and value.size == 1 else value
    if value is not None and not isinstance(value, numbers.Real | str):
        raise ValueError(f"The measure {name!r} must be one number or text, not {type(value).__name__}.")
    return np.array([[value]], dtype=object if value is None or isinstance(value, str) else float)


def label_column(labels: list[Label]) -> Array:
    """Return labels as Parquet can hold them, and a last ``None`` for the position −1."""
    whole = all(isinstance(label, numbers.Integral) for label in labels)
    return np.array([*(int(label) if whole else str(label) for label in labels), None], dtype=object)
