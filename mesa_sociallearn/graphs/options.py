"""The options for reading a graph file. Help reads this file, so it imports nothing heavy."""

import contextlib
import dataclasses
from collections.abc import Collection, Iterator
from typing import Annotated

from ..core.errors import check_choice, option, spelling
from ..tables.options import Flag, TableFormat

#: What a record "u v" means under each direction.
DIRECTIONS = {"listens": "u listens to v", "influences": "u influences v", "both": "u and v influence each other"}
FORMATS = ("edges", "matrix", "adjlist", "sif", "mtx", "gml", "graphml", "gexf", "pajek")
COMBINATIONS = ("sum", "mean", "max", "min")


@dataclasses.dataclass(frozen=True)
class GraphFormat(TableFormat):
    """What a caller says about a graph file. A ``weight`` of ``False`` asks for no weights."""

    source: Annotated[str | int | None, Flag("--source-column", "COLUMN", "u's column, by name or from 1.")] = None
    target: Annotated[str | int | None, Flag("--target-column", "COLUMN", "v's column in the edge list.")] = None
    weight: Annotated[
        str | int | bool | None, Flag("--weight-column", "COLUMN", "The column or attribute of the edge weights.")
    ] = None
    format: Annotated[str | None, Flag("--graph-format", "NAME", f"One of {', '.join(FORMATS)}.")] = None
    combine: Annotated[
        str | None, Flag("--combine", "|".join(COMBINATIONS), 'How the weights of "u v" and "v u" make one edge.')
    ] = None
    node_names: Annotated[str | None, Flag("--node-names", "id|label", "Which names a node, if it has both.")] = None
    drop_self_loops: Annotated[bool, Flag("--drop-self-loops", None, "Leave out edges from a node to itself.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, choices in (("format", FORMATS), ("combine", COMBINATIONS), ("node_names", ("id", "label"))):
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)
        if (self.source is None) != (self.target is None):
            raise ValueError(f"Pass both {option('source')} and {option('target')}, or neither.")


@contextlib.contextmanager
def without_options(remedy: str, keep: Collection[str] = ()) -> Iterator[None]:
    """Add a remedy to an error that advises an option which cannot be given here, where only ``keep`` can."""
    try:
        with spelling() as advised:
            yield
    except ValueError as error:
        if all(name in keep for name, _ in advised):
            raise
        raise ValueError(f"{error} {remedy}") from error
