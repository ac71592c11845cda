"""``sociallearn fit``: from a table of samples to an Ising model."""

import functools
import inspect
import shlex
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..core.errors import check_number, spelling
from ..core.output import write_csv
from ..ising.estimation.many_samples.methods import METHODS
from . import fit_analyses as more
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
)
from .inputs import TableOptions, with_table_options
from .outputs import check_outputs

if TYPE_CHECKING:
    import pandas as pd

    from ..ising.estimation.many_samples.bootstrap import IsingBootstrap

# With more nodes, each replicate's fields cost far more than its fit, so they are found only for a file or JSON.
_QUICK_FIELDS = 20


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
    missing: Annotated[
        str | None,
        typer.Option(
            metavar="impute|drop|error", help="Incomplete rows are dropped unless they clearly differ from the rest."
        ),
    ] = None,
    no_codes: Annotated[
        bool, typer.Option("--no-codes", help="Values set apart from a scale are answers too.")
    ] = False,
    fields: Annotated[bool, typer.Option(help="Whether nodes have external fields.")] = True,
    bootstrap: Annotated[
        int | None, typer.Option(metavar="N", min=2, help="Add intervals and stability from N resamples.")
    ] = None,
    alpha: Alpha = 0.05,
    seed: Seed = 0,
    output: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write the edges as CSV.")] = None,
    nodes_out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the nodes' fields as CSV.")] = None,
    figure: FigureFile = None,
    centrality: more.Centrality = False,
    communities: more.Communities = None,
    labels: more.Labels = None,
    stability: more.Stability = None,
    differences: more.Differences = None,
    group: more.Group = None,
    compare: more.Compare = None,
    paired: more.Paired = False,
    permutations: more.Permutations = None,
    recovery: more.Recovery = None,
    tables: more.Tables = None,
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
    analyses = more.Analyses(
        centrality,
        communities,
        labels,
        stability,
        differences or (),
        group,
        compare,
        paired,
        permutations,
        recovery or (),
    )
    written = analyses.table_files(tables, bootstrap)
    # A folder that is yet to be made is checked as a file would be.
    check_outputs(
        [path, *analyses.inputs],
        *outputs,
        *(written if tables and tables.is_dir() else [tables]),
        figure=figure,
        figures=(check_figure, interventions_figure),
    )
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
    analyses.check(bootstrap)
    if tables and tables.is_file():
        raise ValueError(f"--tables needs a folder, but {tables} is a file.")
    table, second = table_options.read(path, no_codes), compare and table_options.read(compare, no_codes)

    from ..ising.estimation.many_samples.fit import fit_ising
    from ..tables.reader import find_column

    settings: dict[str, Any] = {"method": method, "threshold": threshold, "positive": positive, "missing": missing}
    settings |= {"missing_values": [] if no_codes else None, "fields": fields, "rng": seed, **method_options}
    with estimating(path):
        data, groups = _chosen(table, column, [*(exclude or ()), *([group] if group else ())]), None
        if group:
            groups = more.two_groups(data, table[find_column(table, group)])
    if compare:
        with estimating(compare):
            one, other = (path.name, compare.name) if path.name != compare.name else (str(path), f"./{compare}")
            groups = {one: data, other: _chosen(second, column, exclude)}
    style = analyses.style(list(data.columns))
    with estimating(path), spelling(_as_flags):
        with progress_bar("Fitting", None) as advance:
            fit = fit_ising(data, progress=advance, **settings)
            nodes, field_notes = fit.report_nodes(advance)
        if communities == "auto" and (not groups or fit.nodes == list(data.columns)):
            # Found once, so that every table and panel has the same.
            style["communities"] = fit.centrality("auto")["community"]
        modelled = request.answer(fit, seed)
        edges, resampled, sections = fit.edges, None, []
        if bootstrap:
            with progress_bar("Bootstrap", bootstrap) as advance:
                resampled = fit.bootstrap(bootstrap, alpha=alpha, rng=seed, progress=advance)
            sections.append(more.bootstrap_section(resampled))
            # Both tables list the strongest pairs first, so their rows line up.
            edges = edges.join(resampled.edges[["low", "high", "stability"]])
            if not field_notes and (nodes_out or as_json or len(nodes) <= _QUICK_FIELDS):
                field_notes = _add_field_intervals(nodes, resampled)
        elif fit.has_standard_errors:
            edges = edges.join(fit.conf_int(alpha)[["low", "high"]])
        sections += analyses.of_fit(fit, resampled, style["communities"], seed)
        sections += [analyses.comparison(groups, settings, style)] if groups else []

    notes = [*fit.notes, *(text for section in sections for text in section.notes), *field_notes, *modelled.notes]
    notes = list(dict.fromkeys(notes))
    if figure:
        network = more.FigurePart(functools.partial(fit.plot, **style))
        more.save_panels(figure, [network, *(panel for section in sections for panel in section.panels)], len(nodes))
    # The name "weight" lets the file be read back as a graph.
    files = [(output, edges.rename(columns={"coupling": "weight"})), (nodes_out, nodes)]
    if tables:
        tables.mkdir(exist_ok=True)
        files += [
            (tables / f"{name}.csv", frame)
            for each in sections
            for name, frame in (each.tables | each.replicates).items()
        ]
    for destination, frame in files:
        if destination:
            write_csv(frame, destination)
            note(f"Wrote {destination}.")
    if as_json:
        document = {
            "method": method,
            "rows_used": fit.rows_used,
            "rows_dropped": fit.rows_dropped,
            "coding": fit.coding,
        }
        document |= {"nodes": nodes.to_dict("records"), "edges": edges.to_dict("records"), **modelled.document}
        for section in sections:
            document |= section.facts | {name: frame.to_dict("records") for name, frame in section.tables.items()}
        print_json({**document, "warnings": notes})
    else:
        print_report(fit.describe() + modelled.lines, [], nodes, edges.head(top), *modelled.tables)
        if len(edges) > top:
            note(f"{len(edges) - top:,} weaker edges are not shown: see --top, --out and --json.")
        for section in sections:
            section.print(max(top, len(nodes)))
    print_warnings(notes)


def _chosen(table: "pd.DataFrame", column: Columns, exclude: Columns) -> "pd.DataFrame":
    from ..tables.reader import find_column

    kept = [find_column(table, name) for name in column] if column else list(table.columns)
    dropped = {find_column(table, name) for name in exclude or ()}
    return table[[name for name in kept if name not in dropped]]


def _as_flags(name: str, value: object) -> str:
    """Return an argument of ``fit_ising`` that a message advises, as it is typed in a shell."""
    if name == "missing_values" and isinstance(value, list):
        return " ".join(f"--missing-value {shlex.quote(str(code))}" for code in value) or "--no-codes"
    return f"--{name.replace('_', '-')}" + f" {shlex.quote(str(value))}" * (value is not None)


def _add_field_intervals(nodes: "pd.DataFrame", resampled: "IsingBootstrap") -> list[str]:
    """Put ``low`` and ``high`` after each node's field, and return any warnings."""
    with progress_bar("Fields", resampled.replicates - resampled.failed) as advance:
        try:
            with warnings.catch_warnings(record=True, action="always") as raised:
                fields = resampled.match_fields(advance)
        except ValueError as failure:
            return [str(failure)]
    for end in ("high", "low"):
        nodes.insert(nodes.columns.get_loc("field") + 1, end, fields[end].to_numpy())
    return [str(warning.message) for warning in raised]
