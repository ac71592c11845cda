"""``sociallearn regress``: logistic regression on a network, from one sample."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import check_number, spelling
from ..core.output import write_csv
from .console import note, print_json, progress_bar, say
from .estimating import (
    Alpha,
    AsJson,
    Columns,
    FigureFile,
    Positive,
    Seed,
    Threshold,
    estimating,
    print_report,
    print_warnings,
)
from .inputs import GraphOptions, TableOptions, with_graph_options, with_table_options
from .one_sample import Adjust, GroupColumn, as_flag, check_node_table, join_nodes, on_nodes
from .outputs import check_outputs

if TYPE_CHECKING:
    import pandas as pd

    from ..core.types import Label
    from ..ising.estimation.one_sample.effects import Counterfactual
    from ..ising.estimation.one_sample.network_result import NetworkLogit
    from ..ising.policy.plans import SpinPlan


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
    groups: GroupColumn = None,
    neighbour_mean: Annotated[
        Columns, typer.Option(metavar="COLUMN", help="A feature, with its mean over neighbours. May be repeated.")
    ] = None,
    adjust: Adjust = True,
    margins: Annotated[
        bool, typer.Option("--margins", help="Show each feature's effect on take-up, and the social multiplier.")
    ] = False,
    add: Annotated[
        Columns, typer.Option(metavar="COLUMN=NUMBER", help="What if everyone's feature rose by this? May be repeated.")
    ] = None,
    set_to: Annotated[
        Columns, typer.Option("--set", metavar="COLUMN=VALUE", help="What if everyone had this value? May be repeated.")
    ] = None,
    counterfactual: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What if the features were as in this changed table?")
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Choose N nodes to get that change or, with no change, to be seeded."),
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
    check_outputs([graph, path, graph_options.nodes, counterfactual], output, figure=figure)
    check_number("--alpha", alpha, 0, 1, strict=True)
    network = graph_options.read(graph, default_direction="both")

    import pandas as pd

    from ..ising.estimation.one_sample.network_logit import fit_network_logit
    from ..tables.reader import find_column

    if path is not None:
        network, table = join_nodes(network, table_options.read(path), path)
    elif network.attributes:
        table = pd.DataFrame(dict(network.attributes), index=network.nodes)
        if graph_options.nodes:
            check_node_table(network, table, graph_options.nodes)
    else:
        raise ValueError(f"{graph.name} has no node attributes. Give a table of the nodes after it.")
    source = path or graph_options.nodes or graph
    with estimating(source), spelling(as_flag), progress_bar("Fitting", bootstrap or 1) as advance:
        numbers, levels, averaged = (
            [find_column(table, name) for name in names or ()] for names in (feature, categorical, neighbour_mean)
        )
        features = table[list(dict.fromkeys([*numbers, *levels, *averaged]))]
        fit = fit_network_logit(
            network,
            table[find_column(table, outcome)],
            features,
            method,
            adjust=adjust,
            groups=None if groups is None else table[find_column(table, groups)],
            neighbour_means=averaged,
            categorical=levels,
            threshold=threshold,
            positive=positive,
            bootstrap=bootstrap,
            rng=seed,
            progress=advance,
        )
    changed = features[[]]
    if counterfactual:
        given = table_options.read(counterfactual)
        with estimating(counterfactual):
            changed = _changed_table(on_nodes(network, given, known_only=True), table, features, groups)
    with estimating(source), spelling(as_flag):
        changed = _with_changes(changed, features, fit.nodes_used, add or [], set_to or [])
        with progress_bar("Simulating", (len(fit.params)) * (margins + (not changed.empty)) + (budget or 0)) as advance:
            effects = fit.margins(alpha, progress=advance) if margins else None
            outlook = None if changed.empty else fit.counterfactual(changed, alpha, progress=advance)
            plan = fit.plan(budget, None if changed.empty else changed, progress=advance) if budget else None
    estimates = fit.to_dataframe(alpha).reset_index()
    if figure:
        from ..viz.ising.regression import plot_regression
        from ..viz.style import save

        save(plot_regression(fit, effects, outlook), figure)
        note(f"Wrote {figure}.")
    if output:
        write_csv(estimates, output)
        note(f"Wrote {output}.")
    if as_json:
        errors = {"standard_errors": fit.cov_type, "replicates": fit.replicates, "failures": fit.failures}
        about = {"method": method, "nodes_used": fit.nobs, **errors, "alpha": alpha, "report": fit.report}
        terms = {"adjusted": adjust, "set_aside": fit.set_aside, "terms": estimates.to_dict("records")}
        print_json({**about, **terms, **_implications(effects, outlook, plan), "warnings": fit.notes})
        print_warnings(fit.notes)
    else:
        print_report(fit.describe(alpha), fit.notes, estimates)
        _print_implications(fit, effects, outlook, plan)


def _changed_table(
    given: "pd.DataFrame", table: "pd.DataFrame", features: "pd.DataFrame", groups: str | None
) -> "pd.DataFrame":
    """Return a file's features and groups. Its other columns must be the first table's, as in a copy of it."""
    from ..tables.reader import find_column

    given = given.rename(columns=lambda name: find_column(table, str(name)))
    if not (names := [name for name in features if name in given]):
        raise ValueError("None of its columns is a feature of the regression.")
    grouping = [] if groups is None else [find_column(table, groups)]
    return given[names + [name for name in grouping if name in given]]


def _with_changes(
    changed: "pd.DataFrame", features: "pd.DataFrame", used: list["Label"], add: list[str], to: list[str]
) -> "pd.DataFrame":
    """Return the changed features after ``--set`` and then ``--add``."""
    from ..tables.reader import find_column

    changed = changed.copy()
    for flag, text in [*(("--set", text) for text in to), *(("--add", text) for text in add)]:
        column, _, value = text.partition("=")
        if not value.strip():
            raise ValueError(f"{flag} takes a feature and a value, such as price=-5, not {text!r}.")
        name = find_column(features, column.strip())
        if flag == "--set":
            changed[name] = value
            continue
        try:
            so_far = changed[name].fillna(features[name]) if name in changed else features[name]
            # A missing value stands at the mean in the model, and rises from there like everyone else's.
            mean = features.loc[used, name].astype(float).mean()
            changed[name] = so_far.astype(float).fillna(mean) + check_number(flag, float(value))
        except ValueError:
            raise ValueError(
                f"--add {text} needs a number, and a feature of numbers. For a level, use --set."
            ) from None
    return changed


def _implications(
    effects: "pd.DataFrame | None", outlook: "Counterfactual | None", plan: "SpinPlan | None"
) -> dict[str, object]:
    found: dict[str, object] = {} if effects is None else {"margins": effects.reset_index().to_dict("records")}
    if outlook:
        found["counterfactual"] = outlook.to_dataframe().iloc[0].to_dict()
    if plan:
        found["plan"] = {name: getattr(plan, name) for name in ("actions", "before", "after", "se", "optimal")}
    return found


def _print_implications(
    fit: "NetworkLogit", effects: "pd.DataFrame | None", outlook: "Counterfactual | None", plan: "SpinPlan | None"
) -> None:
    if effects is not None or outlook or plan:
        observed, implied = fit.check().means.iloc[0][["data", "model"]]
        say(f"\nTake-up among the nodes used: {observed:.1%} observed, and {implied:.1%} in the model.")
    if effects is not None:
        heading = "Effects on take-up, for each unit or against the baseline level, if the coupling is influence:"
        print_report(["", heading], [], effects.reset_index())
    if outlook:
        print_report(["", "Take-up if every node gets the change:"], [], outlook.to_dataframe())
    if plan:
        say(f"\n{'Give the change to' if outlook else 'Seed'}: {', '.join(map(str, plan.actions)) or 'nobody'}")
        say(f"The expected number who take up goes from {plan.before:,.1f} to {plan.after:,.1f}.")
