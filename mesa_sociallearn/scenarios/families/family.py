"""The interface that each family of models implements."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Generic, TypeVar

from ...core.types import Seed
from ...graphs.graph import Graph
from ..documents import naming
from ..networks import Names
from ..schema import ScenarioTable
from .gauge import FamilyGauge, ModelT

if TYPE_CHECKING:
    import pandas as pd

TableT = TypeVar("TableT", bound=ScenarioTable)


class Family(abc.ABC, Generic[TableT, ModelT]):
    """How a family's models are recognised, built from a scenario file, and measured.

    Attributes:
        name: The value of ``model`` in its scenario files.
        gauge: Measures its runs in a study.
        live: The parameters that can be assigned to a running model.
    """

    name: str
    gauge: type[FamilyGauge[ModelT]]
    live: tuple[str, ...] = ()

    @abc.abstractmethod
    def model_class(self) -> type[ModelT]:
        """Import and return the class of its models."""

    @abc.abstractmethod
    def build(self, recipe: "ModelRecipe[TableT, ModelT]", rng: Seed, collect_every: int | None) -> ModelT:
        """Return a new model."""

    def preload(self) -> None:
        """Import all that a study's runs need: two threads that import one package at once can see it half made."""
        self.model_class()


@dataclasses.dataclass(frozen=True, eq=False)
class ModelRecipe(Generic[TableT, ModelT]):
    """A scenario file with its graph and its other tables read, which builds the model when called."""

    name: str
    family: Family[TableT, ModelT]
    spec: TableT
    graph: Graph
    tables: Mapping[str, "pd.DataFrame"]

    @property
    def names(self) -> Names:
        """What the file's keys stand for on its graph."""
        return Names(self.graph, groups_first=self.spec.graph.group_by is not None)

    def __call__(self, rng: Seed, collect_every: int | None = 1) -> ModelT:
        with naming(self.name):
            return self.family.build(self, rng, collect_every)
