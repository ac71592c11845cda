"""What ``run``, ``predict`` and ``app`` are pointed at: a scenario's name, a scenario file or a graph file."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..console import note
from ..inputs import GraphOptions, parse_clamps

if TYPE_CHECKING:
    from ...scenarios.files import FileScenario
    from ...scenarios.scenario import Scenario

Target = Annotated[
    str, typer.Argument(metavar="SCENARIO|FILE", help="A scenario's name, a .toml file or a graph file.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a parameter, or any key of the file. May be repeated."),
]
Truths = Annotated[
    list[str] | None,
    typer.Option(
        "--truth",
        metavar="WHO=HYPOTHESIS",
        help="What is true for a node, a group, 'senders', 'receivers' or 'others'. May be repeated.",
    ),
]
Means = Annotated[
    str | None,
    typer.Option(metavar="NAME=MEAN,...", help="The hypotheses, as means of Gaussian data: left=-1,centre=0,right=1."),
]
GroupBy = Annotated[str | None, typer.Option(metavar="ATTRIBUTE", help="The node attribute whose values are groups.")]
Largest = Annotated[str | None, typer.Option(metavar="strong|weak", help="Keep only the graph's largest component.")]
Field = Annotated[
    str | None,
    typer.Option(metavar="NUMBER|COLUMN", help="Spins, with one field for every node or a column of --nodes."),
]
Clamps = Annotated[
    list[str] | None,
    typer.Option("--clamp", metavar="NODE=SPIN", help="Spins, with a node or group held at 1 or -1. May be repeated."),
]
Table = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", metavar="FILE", help="Write every agent's row as CSV, or on a .gexf or .graphml graph."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document, with every agent.")]


def _pair(text: str, option: str, form: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise ValueError(f"{option} takes {form}, not {text!r}.")
    return key.strip(), value.strip()


def parse_settings(settings: list[str] | None) -> dict[str, object]:
    """Return the values of ``--set``."""
    from ...scenarios.documents import parse_value

    pairs = (_pair(setting, "--set", "KEY=VALUE") for setting in settings or ())
    return {key: parse_value(value) for key, value in pairs}


def learning_values(
    truths: list[str] | None, means: str | None, group_by: str | None, largest: str | None = None
) -> dict[str, object]:
    """Return the keys of a scenario file that ``--truth``, ``--means``, ``--group-by`` and ``--largest`` stand for."""
    from ...scenarios.documents import parse_value, quoted

    values: dict[str, object] = {"graph.group_by": group_by} if group_by else {}
    if largest:
        values["graph.largest"] = largest
    if means:
        entries = [(part.partition("=")[0].strip(), part.rpartition("=")[2]) for part in means.split(",")]
        values["hypotheses"] = [name for name, _ in entries]
        values["likelihood.mean"] = [parse_value(mean) for _, mean in entries]
    for truth in truths or ():
        who, hypothesis = _pair(truth, "--truth", "WHO=HYPOTHESIS, such as senders=A")
        values[f"truth.{quoted(who)}"] = hypothesis
    return values


def spin_values(field: str | None, clamps: list[str] | None) -> dict[str, object]:
    """Return the keys of a scenario file that ``--field`` and ``--clamp`` stand for."""
    from ...scenarios.documents import quoted

    values: dict[str, object] = {f"clamped.{quoted(name)}": spin for name, spin in parse_clamps(clamps).items()}
    if field is not None:
        try:
            values["field"] = float(field)
        except ValueError:
            values["field"] = field
    return values


def is_graph_file(target: str) -> bool:
    """Return whether the target is meant as a graph file. A scenario's name wins over a file of that name."""
    from ...scenarios.registry import is_scenario_file, scenario_names

    path = Path(target)
    if is_scenario_file(path) or not (path.exists() or path.suffix or path.name != target):
        return False
    return target not in scenario_names()


def input_files(target: str, scenario: "Scenario | None", graph_options: GraphOptions) -> list[Path | None]:
    """Return every file that a command on this target reads."""
    return [Path(target), graph_options.nodes, *(scenario.inputs().values() if scenario else ())]


def open_scenario(
    target: str, graph_options: GraphOptions, settings: list[str] | None, values: Mapping[str, object] | None = None
) -> "Scenario":
    """Return the scenario that a command was pointed at, with ``values`` and then ``--set`` applied."""
    from ...scenarios.files import FileScenario, graph_scenario
    from ...scenarios.registry import get_scenario

    changes = {**(values or {}), **parse_settings(settings)}
    if is_graph_file(target):
        path = Path(target)
        if changes.get("model") == "ising" or any(key.partition(".")[0] in ("field", "clamped") for key in changes):
            # The scenario reads the files itself. This is for the report, and for errors that name flags and not keys.
            graph_options.read(path, "both")
            document = {"model": "ising", "steps": 200, "graph": graph_options.as_table(path, "both")}
            document |= {"field": changes.pop("field")} if "field" in changes else {}
            return FileScenario.of(path.name, document).with_values(changes)
        scenario = graph_scenario(graph_options.read(path), path.name, graph_options.as_table(path))
        scenario = scenario.with_values(changes)
        _explain_truths(scenario, "truth_seed" in changes)
        if any(key.partition(".")[0] in ("hypotheses", "likelihood") for key in changes):
            return _described_again(scenario)
        return scenario
    if graph_options.given:
        raise ValueError(
            f"Options for reading a graph file do not apply to the scenario {target}. "
            "Use its [graph] table, or --set graph.KEY=VALUE."
        )
    return get_scenario(target).with_values(changes)


def _described_again(scenario: "FileScenario") -> "FileScenario":
    from ...scenarios.files import describe_means

    means = scenario.document["likelihood"].get("mean")
    description = describe_means(scenario.document["hypotheses"], means) if isinstance(means, list) else ""
    return dataclasses.replace(scenario.with_values({"description": description}), description=description)


def _explain_truths(scenario: "FileScenario", asked_for_random: bool) -> None:
    """Say which truths on a bare graph are drawn at random, and refuse to draw a sender's if others were given."""
    from ...graphs.components import structure
    from ...scenarios.documents import naming
    from ...scenarios.networks import attribute

    recipe = scenario.recipe()
    spec = recipe.spec
    with naming("in truth"):
        given = recipe.names.assign(spec.truth) >= 0
        if spec.truth_attribute:
            given |= [value is not None for value in attribute(recipe.graph, spec.truth_attribute)]
        sends = structure(recipe.graph).sends
        if given.any() and not asked_for_random:
            recipe.names.require_everyone(given | ~sends, "Name them, or add --truth others=HYPOTHESIS.")
    if not given.any():
        note("No truths were given, so each sender's is drawn at random. Give them with --truth WHO=HYPOTHESIS.")
    elif not given.all():
        note(f"The truths of the {(~given).sum():,} agents that were given none are drawn at random.")
