"""``sociallearn regress``: logistic regression on a network, from one sample."""

from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import check_number
from ..core.output import write_csv
from .console import note, print_json, progress_bar
from .estimating import (
    Alpha,
    AsJson,
    Columns,
    FigureFile,
    Positive,
    Seed,
    Threshold,
    estimating,
    join_nodes,
    print_report,
    print_warnings,
    save_figure,
)
from .inputs import GraphOptions, TableOptions, with_graph_options, with_table_options
from .outputs import check_outputs


@with_graph_options
@with_table_options
def command(
    graph: Annotated[Path, typer.Argument(metavar="GRAPH", help="The network.")],
    path: Annotated[
        Path | None,
        typer.Argument(metavar="[DATA]", help="A table with one row a node; by default, the graph's node attributes."),
    ] = None,
    *,
    outcome: Annotated[str, typer.Option(metavar="COLUMN", help="The binary outcome.")],
    feature: Annotated[Columns, typer.Option(metavar="COLUMN", help="A feature. May be repeated.")] = None,
    categorical: Annotated[
        Columns, typer.Option(metavar="COLUMN", help="A feature whose numbers are categories. May be repeated.")
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="pseudolikelihood or independent-set.")
    ] = "pseudolikelihood",
    threshold: Threshold = None,
    positive: Positive = None,
    bootstrap: Annotated[
        int | None, typer.Option(metavar="N", help="Take standard errors from N draws of the fitted model.")
    ] = None,
    alpha: Alpha = 0.05,
    seed: Seed = 0,
    output: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write the estimates as CSV.")
    ] = None,
    figure: FigureFile = None,
    as_json: AsJson = False,
    graph_options: GraphOptions,
    table_options: TableOptions,
) -> None:
    """Regress a binary outcome on each node's features and on its neighbours' outcomes."""
    check_outputs([graph, path, graph_options.nodes], output, figure=figure)
    check_number("--alpha", alpha, 0, 1, strict=True)
    network = graph_options.read(graph, default_direction="both")

    import pandas as pd

    from ..ising.estimation.one_sample.network_logit import fit_network_logit
    from ..tables.reader import find_column

    if path is not None:
        network, table = join_nodes(network, table_options.read(path), path)
    elif network.attributes:
        table = pd.DataFrame(dict(network.attributes), index=network.nodes)
    else:
        raise ValueError(f"{graph.name} has no node attributes. Give a table of the nodes after it.")
    with estimating(path or graph_options.nodes or graph), progress_bar("Fitting", bootstrap or 500) as advance:
        explained, levels = find_column(table, outcome), [find_column(table, name) for name in categorical or ()]
        features = list(dict.fromkeys([*(find_column(table, name) for name in feature or ()), *levels]))
        fit = fit_network_logit(
            network,
            table[explained],
            table[features],
            method,
            categorical=levels,
            threshold=threshold,
            positive=positive,
            bootstrap=bootstrap,
            rng=seed,
            progress=advance,
        )
    estimates = fit.to_dataframe(alpha).reset_index()
    if figure:
        save_figure(figure, [fit], 1.4 + 0.3 * len(estimates))
    if output:
        write_csv(estimates, output)
        note(f"Wrote {output}.")
    if as_json:
        errors = {"standard_errors": fit.cov_type, "replicates": fit.replicates, "failures": fit.failures}
        about = {"method": method, "nodes_used": fit.nobs, **errors, "alpha": alpha, "report": fit.report}
        print_json({**about, "terms": estimates.to_dict("records"), "warnings": fit.notes})
        print_warnings(fit.notes)
    else:
        print_report(fit.describe(alpha), fit.notes, estimates)
