"""``sociallearn predict``: who sends, who holds how much of the network, and what everyone will believe."""

from pathlib import Path
from typing import Annotated

import typer

from ...core.output import check_output
from ..console import say
from ..inputs import GraphOptions, with_graph_options
from .reports import deliver, reports_for
from .target import (
    AsJson,
    GroupBy,
    Largest,
    Means,
    Settings,
    Table,
    Target,
    Truths,
    input_files,
    is_graph_file,
    learning_values,
    open_scenario,
    parse_settings,
)


@with_graph_options
def command(
    target: Target,
    settings: Settings = None,
    truths: Truths = None,
    means: Means = None,
    group_by: GroupBy = None,
    largest: Largest = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many senders and agents to list.")] = 10,
    horizon: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The steps of near-term influence; 20.")
    ] = None,
    table: Table = None,
    as_json: AsJson = False,
    *,
    graph_options: GraphOptions,
) -> None:
    """Say who sways the network, soon and in the long run, and, given truths, what everyone will believe."""
    values = learning_values(truths, means, group_by, largest)
    keys = [*values, *parse_settings(settings)]
    if is_graph_file(target) and not any(key.startswith("truth") for key in keys):
        if unused := [key for key in keys if key not in ("weights", "self_weight", "graph.group_by", "graph.largest")]:
            raise ValueError(f"{unused[0]} has no effect without the senders' truths. Add --truth WHO=HYPOTHESIS.")
        check_output(table, *input_files(target, None, graph_options))
        _predict_structure(target, graph_options, values | parse_settings(settings), top, horizon, table, as_json)
        return
    scenario = open_scenario(target, graph_options, settings, values)
    check_output(table, *input_files(target, scenario, graph_options))
    model = scenario.build(collect_every=None)
    if not (reports := reports_for(model)):
        raise ValueError(f"There is no theory for {scenario.name}, whose model is a {type(model).__name__}.")
    reports.predict(scenario.name, model, top, horizon, table, as_json)


def _predict_structure(
    target: str,
    graph_options: GraphOptions,
    values: dict[str, object],
    top: int,
    horizon: int | None,
    table: Path | None,
    as_json: bool,
) -> None:
    from ...graphs.limit.shares import network_limit
    from ...scenarios.files import graph_scenario
    from .senders import NearTerm, list_senders, network_columns, point_to_table, print_network

    recipe = graph_scenario(graph_options.read(Path(target)), Path(target).name).with_values(values).recipe()
    limit = network_limit(recipe.graph, recipe.spec.weights, recipe.spec.self_weight)
    senders, near = list_senders(limit, None), NearTerm.of(limit, horizon)
    facts = {"scenario": Path(target).name, "senders": senders} | near.facts()
    deliver(recipe.graph, network_columns(limit, near), facts, table, as_json)
    if not as_json:
        print_network(limit, senders, near, top)
        say()
        say("Add --truth WHO=HYPOTHESIS to see what everyone will believe.")
        point_to_table(table)
