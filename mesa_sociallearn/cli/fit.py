"""``sociallearn fit``: from a table of samples to an Ising model."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.errors import check_number
from ..core.output import write_csv
from ..ising.estimation.many_samples.methods import METHODS
from . import fitted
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
    print_report,
    print_warnings,
    save_figure,
)
from .inputs import TableOptions, with_table_options
from .outputs import check_outputs


def _with_method_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's ``**`` parameter, in Typer's eyes, by a flag for each option of each method."""
    flags = {}
    for method in METHODS.values():
        for name, field in method.options().items():
            owners = ", ".join(other.name for other in METHODS.values() if name in other.options())
            flag = typer.Option(help=f"{owners.capitalize()}: {field.metadata['help']}", show_default=False)
            annotation = Annotated[field.type | None, flag]  # type: ignore[name-defined]
            flags[name] = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
    *named, _ = inspect.signature(command).parameters.values()
    command.__signature__ = inspect.Signature([*named, *flags.values()])  # type: ignore[attr-defined]
    return command


@with_table_options
@_with_method_options
def command(
    path: Annotated[Path, typer.Argument(metavar="DATA", help="A table: one row a sample, one column a node.")],
    method: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(METHODS)}.")] = "lasso",
    threshold: Threshold = None,
    positive: Positive = None,
    column: Annotated[Columns, typer.Option(metavar="NAME", help="Use only this column. May be repeated.")] = None,
    exclude: Annotated[Columns, typer.Option(metavar="NAME", help="Leave this column out. May be repeated.")] = None,
    missing: Annotated[str, typer.Option(metavar="drop|error", help="What to do with incomplete rows.")] = "drop",
    fields: Annotated[bool, typer.Option(help="Whether nodes have external fields.")] = True,
    bootstrap: Annotated[
        int | None, typer.Option(metavar="N", min=2, help="Add intervals and stability from N resamples.")
    ] = None,
    alpha: Alpha = 0.05,
    seed: Seed = 0,
    output: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write the edges as CSV.")] = None,
    nodes_out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the nodes' fields as CSV.")] = None,
    figure: FigureFile = None,
    check: fitted.Check = False,
    check_figure: fitted.CheckFigure = None,
    interventions: fitted.Interventions = False,
    hold: fitted.Hold = None,
    shift: fitted.Shift = None,
    interventions_out: fitted.InterventionsOut = None,
    interventions_figure: fitted.InterventionsFigure = None,
    plan: fitted.Budget = None,
    scenario_out: fitted.ScenarioOut = None,
    top: Annotated[int, typer.Option(min=0, help="How many of the strongest edges to print.")] = 20,
    as_json: AsJson = False,
    *,
    table_options: TableOptions,
    **method_options: object,
) -> None:
    """Learn an Ising model, such as a symptom network, from many samples."""
    outputs = output, nodes_out, interventions_out, scenario_out
    check_outputs([path], *outputs, figure=figure, figures=(check_figure, interventions_figure))
    request = fitted.FittedRequest(
        check,
        check_figure,
        interventions,
        hold,
        shift,
        interventions_out,
        interventions_figure,
        plan,
        scenario_out,
        bool(nodes_out),
    )
    check_number("--alpha", alpha, 0, 1, strict=True)
    table = table_options.read(path)

    from ..ising.estimation.many_samples.fit import fit_ising
    from ..tables.reader import find_column

    with estimating(path):
        kept = [find_column(table, name) for name in column] if column else list(table.columns)
        dropped = {find_column(table, name) for name in exclude or ()}
        data = table[[name for name in kept if name not in dropped]]
        with progress_bar("Fitting", None) as advance:
            fit = fit_ising(
                data,
                method,
                threshold=threshold,
                positive=positive,
                missing=missing,
                fields=fields,
                rng=seed,
                progress=advance,
                **method_options,
            )
            nodes, field_notes = fit.report_nodes(advance)
        modelled = request.answer(fit, seed)
        results: list[Any] = [fit]
        edges, extra = fit.edges, modelled.document
        if bootstrap:
            with progress_bar("Bootstrap", bootstrap) as advance:
                resampled = fit.bootstrap(bootstrap, alpha=alpha, rng=seed, progress=advance)
            results.append(resampled)
            # Both tables list the strongest pairs first, so their rows line up.
            edges = edges.join(resampled.edges[["low", "high", "stability"]])
            for end in () if field_notes else ("high", "low"):
                nodes.insert(nodes.columns.get_loc("field") + 1, end, resampled.fields[end].to_numpy())
            counts = {"replicates": bootstrap, "failed": resampled.failed, "failures": resampled.failures}
            extra["bootstrap"] = {**counts, "alpha": alpha}
        elif fit.has_standard_errors:
            edges = edges.join(fit.conf_int(alpha)[["low", "high"]])

    notes = [text for result in results for text in result.notes] + field_notes + modelled.notes
    if figure:
        save_figure(figure, results, 6.0)
    # The name "weight" lets the file be read back as a graph.
    for destination, frame in ((output, edges.rename(columns={"coupling": "weight"})), (nodes_out, nodes)):
        if destination:
            write_csv(frame, destination)
            note(f"Wrote {destination}.")
    if as_json:
        rows = {"rows_used": fit.rows_used, "rows_dropped": fit.rows_dropped, "coding": fit.coding}
        tables = {"nodes": nodes.to_dict("records"), "edges": edges.to_dict("records")}
        print_json({"method": method, **rows, **tables, **extra, "warnings": notes})
        print_warnings(notes)
    else:
        lines = [line for result in results for line in result.describe()] + modelled.lines
        print_report(lines, notes, nodes, edges.head(top), *modelled.tables)
        if len(edges) > top:
            note(f"{len(edges) - top:,} weaker edges are not shown: see --top, --out and --json.")
