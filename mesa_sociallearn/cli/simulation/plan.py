"""``sociallearn plan``: whom to recruit, or which links to add or cut, so that most agents favour a goal."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...core.errors import look_up
from ..console import note, print_json, progress_bar, say
from ..inputs import GraphOptions, with_graph_options
from ..outputs import check_outputs
from .target import GroupBy, Largest, Means, Settings, Target, Truths, input_files, learning_values, open_scenario

if TYPE_CHECKING:
    from ...core.types import BoolArray
    from ...graphs.graph import Graph


def _who(flag: str, meaning: str) -> object:
    return typer.Option(
        flag, metavar="WHO", help=f"{meaning}: a node, a group, 'senders' or 'receivers'. May be repeated."
    )


@with_graph_options
def command(
    target: Target,
    goal: Annotated[str, typer.Option(metavar="HYPOTHESIS", help="What agents are to favour.")],
    budget: Annotated[
        float | None, typer.Option(min=0, metavar="N", help="The most actions, or the most to spend.")
    ] = None,
    share: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="FRACTION", help="Win this share with the fewest actions.")
    ] = None,
    action: Annotated[str, typer.Option(metavar="recruit|link|cut", help="The kind of action.")] = "recruit",
    horizon: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Count after N steps, not in the long run.")
    ] = None,
    audience: Annotated[list[str] | None, _who("--audience", "Whom to count")] = None,
    candidates: Annotated[list[str] | None, _who("--candidate", "Whom to act on")] = None,
    cost: Annotated[str | None, typer.Option(metavar="ATTRIBUTE", help="The node attribute that holds costs.")] = None,
    strength: Annotated[float, typer.Option(metavar="WEIGHT", help="The weight of a new link.")] = 0.2,
    settings: Settings = None,
    truths: Truths = None,
    means: Means = None,
    group_by: GroupBy = None,
    largest: Largest = None,
    figure: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to save the figure.")] = None,
    no_figure: Annotated[bool, typer.Option("--no-figure", help="Save no figure, as with --json.")] = False,
    table: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="Write the actions as CSV, or a .gexf or .graphml graph."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
    *,
    graph_options: GraphOptions,
) -> None:
    """Find whom to recruit, or which links to add or cut, so that most agents come to favour a goal."""
    from ...learning.model import SocialLearningModel
    from ...scenarios.networks import attribute
    from .plans import confirm, plan_document, print_plan, write_plan

    if figure and no_figure:
        raise ValueError("Pass --figure or --no-figure, not both.")
    if budget is None and share is None:
        raise ValueError("Pass --budget N, or --share FRACTION for the fewest actions that win that share.")
    scenario = open_scenario(target, graph_options, settings, learning_values(truths, means, group_by, largest))
    if not (figure or no_figure or as_json):
        figure = Path(f"{Path(target).stem if Path(target).is_file() else Path(scenario.name).name}-plan.png")
    check_outputs(input_files(target, scenario, graph_options), table, figure=figure)
    model = scenario.build(collect_every=None)
    if not isinstance(model, SocialLearningModel):
        raise ValueError(f"plan is for social learning, but the model of {scenario.name} is a {type(model).__name__}.")

    graph, costs = model.graph, None
    allowed = _named(graph, candidates, group_by)
    if cost is not None:
        costs = {
            node: price for node, price in zip(graph.nodes, attribute(graph, cost), strict=True) if price is not None
        }
    wanted = look_up("hypothesis", goal, {str(label): label for label in model.hypotheses})
    with progress_bar("Planning", None if budget is None or cost else int(budget)) as advance:
        asked = (wanted, budget, action, horizon, _named(graph, audience, group_by), allowed)
        plan = model.plan(*asked, share=share, costs=costs, strength=strength, progress=advance)
    with progress_bar("Comparing with centralities", None):
        comparison = plan.compare()
    check = confirm(plan, scenario.seed)
    tell = note if as_json else say
    if as_json:
        print_json(plan_document(scenario.name, plan, comparison, check))
    else:
        print_plan(plan, comparison, check)
    if table:
        write_plan(plan, graph, table)
        tell(f"The plan is in {table}.")
    if figure:
        from ...viz.style import save

        save(plan.plot(comparison), figure)
        tell(f"The figure is in {figure}.")


def _named(graph: "Graph", keys: list[str] | None, group_by: str | None) -> "BoolArray | None":
    from ...scenarios.networks import Names

    return Names(graph, groups_first=group_by is not None).assign(keys) >= 0 if keys else None
