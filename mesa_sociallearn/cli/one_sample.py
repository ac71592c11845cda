"""What ``sign`` and ``regress`` share: their options, and matching a table's rows to a graph's nodes."""

import dataclasses
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import listing
from .console import note

if TYPE_CHECKING:
    import pandas as pd

    from ..graphs.graph import Graph

Adjust = Annotated[
    bool, typer.Option(help="Allow for uneven degrees. Without it, the plain method, which can mislead.")
]
GroupColumn = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Each node's group, such as its village, with a level of its own.")
]


def as_flag(name: str, value: object) -> str:
    """Return one of the estimators' options as it is typed in a shell."""
    flag = "neighbour-mean" if name == "neighbour_means" else name
    if value is None or isinstance(value, bool):
        return f"--{'no-' * (value is False)}{flag}"
    return f"--{flag} {shlex.quote(str(value))}"


def _with_ids(graph: "Graph", table: "pd.DataFrame") -> "pd.DataFrame":
    """Return the table with ids of the graph's kind. One id such as "x7" makes all of a file's labels text."""
    by_text = {} if any(node in graph.index for node in table.index) else {str(node): node for node in graph.nodes}
    return table.rename(index=lambda node: by_text.get(str(node), node)) if by_text else table


def _require_ids(table: "pd.DataFrame", what: str) -> None:
    import pandas as pd

    if isinstance(table.index, pd.RangeIndex) and table.index.name is None:
        raise ValueError(f"{what} has no column of ids to match with the graph's nodes. Name it with --id-column.")


def on_nodes(graph: "Graph", table: "pd.DataFrame", known_only: bool = False) -> "pd.DataFrame":
    """Return a row for each node, empty if the table has none. If ``known_only``, its ids must all be nodes."""
    _require_ids(table, "It")
    table = _with_ids(graph, table)
    if known_only and (foreign := [node for node in table.index if node not in graph.index]):
        raise ValueError(f"It has rows for {listing(foreign, 4)}, which are not nodes. Use the same ids throughout.")
    return table.reindex(graph.nodes)


def join_nodes(graph: "Graph", table: "pd.DataFrame", path: Path) -> tuple["Graph", "pd.DataFrame"]:
    """Return the graph and the table on the same nodes: extra rows are isolated nodes, and absent rows are missing."""
    from ..graphs.readers.node_table import check_accents
    from ..ising.estimation.one_sample.nodes import with_isolated

    _require_ids(table, path.name)
    check_accents(graph.nodes, table.index, f"{graph.report} {table.attrs.get('report')}")
    table = _with_ids(graph, table)
    try:
        joined = with_isolated(dataclasses.replace(graph, attributes={}), table.index, path.name)
    except ValueError as error:
        raise ValueError(f"{error} If another column holds them, name it with --id-column.") from None
    if isolated := len(joined) - len(graph):
        note(f"{isolated:,} rows of {path.name} are not in the graph, and count as isolated nodes.")
    if absent := len(joined) - len(table):
        note(f"{absent:,} nodes have no row in {path.name}, and count as missing.")
    return joined, table.reindex(joined.nodes)


def check_node_table(graph: "Graph", table: "pd.DataFrame", path: Path) -> None:
    """Refuse a node table, read with the graph, whose ids look like another numbering of the nodes."""
    from ..ising.estimation.one_sample.nodes import extra_ids

    linked = abs(graph.adjacency).sum(axis=0) + abs(graph.adjacency).sum(axis=1) > 0
    listed = table.notna().any(axis=1).to_numpy()
    extra_ids(table.index[linked | ~listed], table.index[listed], path.name)
