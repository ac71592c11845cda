"""The options for reading a graph file. Help reads this file, so it imports nothing heavy."""

import dataclasses
from typing import Annotated

from ..tables.options import Flag, TableFormat

#: What a record "u v" means under each direction.
DIRECTIONS = {"listens": "u listens to v", "influences": "u influences v", "both": "u and v influence each other"}


@dataclasses.dataclass(frozen=True)
class GraphFormat(TableFormat):
    """What a caller says about a graph file. A ``weight`` of ``False`` asks for no weights."""

    source: Annotated[str | int | None, Flag("--source-column", "COLUMN", "u's column, by name or from 1.")] = None
    target: Annotated[str | int | None, Flag("--target-column", "COLUMN", "v's column in the edge list.")] = None
    weight: Annotated[
        str | int | bool | None, Flag("--weight-column", "COLUMN", "The column or attribute of the edge weights.")
    ] = None
    format: Annotated[
        str | None, Flag("--graph-format", "NAME", "edges, matrix, mtx, gml, graphml, gexf or pajek.")
    ] = None
