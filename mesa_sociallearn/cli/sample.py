"""``sociallearn sample``: from a graph file to a CSV of Ising draws."""

import dataclasses
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import look_up
from ..core.output import check_output, write_csv
from .console import note, print_json, progress_bar, say
from .inputs import GraphOptions, parse_clamps, with_graph_options

if TYPE_CHECKING:
    from ..graphs.graph import Graph


@with_graph_options
def command(
    path: Annotated[Path, typer.Argument(metavar="GRAPH", help="A graph file, whose weights are the couplings.")],
    output: Annotated[Path, typer.Option("--out", "-o", help="The CSV file to write.")] = Path("draws.csv"),
    draws: Annotated[int, typer.Option("--draws", "-n", help="How many draws.")] = 1000,
    coupling: Annotated[
        float | None, typer.Option(help="One coupling for every edge, in place of the weights.")
    ] = None,
    field: Annotated[
        str, typer.Option(metavar="NUMBER|COLUMN", help="One field for every node, or a column of --nodes.")
    ] = "0",
    temperature: Annotated[float, typer.Option(help="Divides the couplings and the fields.")] = 1.0,
    clamp: Annotated[
        list[str] | None, typer.Option(metavar="NODE=SPIN", help="Hold a node or group at 1 or -1. May be repeated.")
    ] = None,
    binary: Annotated[bool, typer.Option("--binary", help="Write 0 in place of -1.")] = False,
    method: Annotated[
        str, typer.Option(help="auto, exact, glauber, glauber-random, swendsen-wang, wolff or tempering.")
    ] = "auto",
    budget: Annotated[float, typer.Option(help="How long to try for convergence, as a multiple of the usual.")] = 1.0,
    seed: Annotated[int | None, typer.Option(min=0, help="Makes the draws repeatable.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the diagnostics as JSON.")] = False,
    *,
    graph_options: GraphOptions,
) -> None:
    """Draw independent samples of an Ising model on a graph: one row a draw, one column a node."""
    check_output(output, path, graph_options.nodes)
    graph = graph_options.read(path, default_direction="both")

    import pandas as pd

    from ..ising.distribution import IsingDistribution

    clamped = _clamps(clamp or [], graph)
    distribution = IsingDistribution(graph, coupling, _field(field, graph), temperature=temperature, clamped=clamped)
    with progress_bar("Drawing", draws) as advance:
        spins, diagnostics = distribution.sample_with_diagnostics(
            draws, seed, method=method, budget=budget, progress=advance
        )
    write_csv(pd.DataFrame((spins > 0 if binary else spins).astype("int8"), columns=graph.nodes), output)
    if as_json:
        worst = {"r_hat": diagnostics.r_hat, "effective_size": diagnostics.effective_size}
        print_json({"output": output, "nodes": len(graph), **dataclasses.asdict(diagnostics), **worst})
    else:
        say(str(diagnostics))
    note(f"Wrote {output}.")


def _field(text: str, graph: "Graph") -> float | list[float]:
    try:
        return float(text)
    except ValueError:
        if not graph.attributes:
            raise ValueError(
                f"--field takes a number, or a column of a table given by --nodes, not {text!r}."
            ) from None
    return look_up("node attribute", text, graph.attributes)


def _clamps(settings: list[str], graph: "Graph") -> dict[Hashable, int]:
    labels = {str(label): label for label in (*graph.groups, *graph.nodes)}
    return {look_up("node or group", name, labels): spin for name, spin in parse_clamps(settings).items()}
