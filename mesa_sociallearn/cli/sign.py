"""``sociallearn sign``: the sign of the coupling, from one sample."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import listing, spelling
from .console import print_json, say
from .estimating import Alpha, AsJson, Positive, Seed, Threshold, estimating
from .inputs import GraphOptions, TableOptions, with_graph_options, with_table_options
from .one_sample import Adjust, GroupColumn, as_flag, join_nodes, on_nodes

if TYPE_CHECKING:
    import pandas as pd


@with_graph_options
@with_table_options
def command(
    path: Annotated[Path, typer.Argument(metavar="DATA", help="A table with one row a node, or with a single row.")],
    column: Annotated[str | None, typer.Option(metavar="NAME", help="The column of spins, among several.")] = None,
    graph: Annotated[Path | None, typer.Option(metavar="FILE", help="The graph, if it is known.")] = None,
    assume: Annotated[
        str | None,
        typer.Option(
            metavar="no-field|strong",
            help="Needed with no graph. no-field: the graph is well connected and there is no external field. "
            "strong: the coupling is past the transition too.",
        ),
    ] = None,
    groups: GroupColumn = None,
    adjust: Adjust = True,
    threshold: Threshold = None,
    positive: Positive = None,
    alpha: Alpha = 0.05,
    permutations: Annotated[int | None, typer.Option(help="How many, with a graph; 1,999 by default.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    *,
    graph_options: GraphOptions,
    table_options: TableOptions,
) -> None:
    """Test from one sample whether neighbours attract or repel."""
    if graph is None and graph_options.given:
        raise ValueError("Options for reading a graph were given, but no graph. Pass its file as --graph.")
    table = table_options.read(path)

    from ..ising.estimation.one_sample.sign import sign_test
    from ..tables.reader import find_column

    with estimating(path):
        labels = None if groups is None else table.pop(find_column(table, groups))
        spins = _spins(table, column)
    network = None
    if graph is not None:
        network, spins = join_nodes(graph_options.read(graph, default_direction="both"), spins, path)
        labels = None if labels is None else on_nodes(network, labels)
    with estimating(path), spelling(as_flag):
        test = sign_test(
            spins,
            network,
            assume,
            alpha,
            seed,
            adjust=adjust,
            groups=labels,
            permutations=permutations,
            threshold=threshold,
            positive=positive,
        )
    if as_json:
        print_json({"conclusion": test.conclusion, **vars(test)})
    else:
        say(test.summary())


def _spins(table: "pd.DataFrame", column: str | None) -> "pd.Series":
    from ..tables.reader import find_column

    if column is not None:
        return table[find_column(table, column)]
    if table.shape[1] == 1:
        return table.iloc[:, 0]
    if len(table) == 1:
        return table.iloc[0].rename_axis("node")
    raise ValueError(f"It has the columns {listing(list(table.columns))}. Say which holds the spins with --column.")
