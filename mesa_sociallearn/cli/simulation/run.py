"""``sociallearn run``: simulate a scenario, and set what happened beside what theory predicts."""

from pathlib import Path
from typing import Annotated

import typer

from ..console import note, progress_bar, say
from ..inputs import GraphOptions, with_graph_options
from ..outputs import check_outputs
from .reports import reports_for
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
    learning_values,
    open_scenario,
)


@with_graph_options
def command(
    target: Target = "belief-collapse",
    steps: Annotated[int | None, typer.Option(min=0, metavar="N", help="Steps to take.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="The seed of the run.")] = None,
    settings: Settings = None,
    truths: Truths = None,
    means: Means = None,
    group_by: GroupBy = None,
    largest: Largest = None,
    figure: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to save the figure.")] = None,
    no_figure: Annotated[bool, typer.Option("--no-figure", help="Save no figure, as with --json.")] = False,
    table: Table = None,
    as_json: AsJson = False,
    *,
    graph_options: GraphOptions,
) -> None:
    """Simulate a scenario or a graph, compare it with the prediction, and save a figure."""
    if figure and no_figure:
        raise ValueError("Pass --figure or --no-figure, not both.")
    run = {key: value for key, value in (("steps", steps), ("seed", seed)) if value is not None}
    scenario = open_scenario(
        target, graph_options, settings, learning_values(truths, means, group_by, largest)
    ).with_values(run)
    if not (figure or no_figure or as_json):
        # A picture named like the user's file may well be theirs.
        figure = Path(f"{Path(target).stem}-run.png" if Path(target).is_file() else f"{Path(scenario.name).name}.png")
    check_outputs(input_files(target, scenario, graph_options), table, figure=figure)

    model = scenario.build(collect_every=1 if figure else None)
    if not (reports := reports_for(model)):
        raise ValueError(f"run reports on learning and spin models, not a {type(model).__name__}. Use a study.")
    with progress_bar("Simulating", scenario.steps) as advance:
        picture = reports.draw(scenario, model, advance) if figure else None
        model.collect_every = None
        model.run(scenario.steps - model.steps, advance)
    reports.run(scenario, model, table, as_json)
    tell = note if as_json else say
    if table:
        tell(f"Every agent's row is in {table}.")
    if figure and picture:
        from ...viz.style import save

        save(picture, figure)
        tell(f"The figure is in {figure}.")
