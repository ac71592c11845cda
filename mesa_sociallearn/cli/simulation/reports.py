"""What ``run`` and ``predict`` both print."""

import dataclasses
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ...core.errors import counted
from ..console import print_json, print_table, say

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ...abm.model import NetworkModel
    from ...core.types import Progress
    from ...graphs.graph import Graph
    from ...scenarios.scenario import Scenario

ModelT = TypeVar("ModelT", bound="NetworkModel")

#: Up to this many agents are listed one by one.
MOST_LISTED = 24
# A figure's history holds about this many records of each stretch of a run, or fewer if they pass this many values.
_RECORDS, _RECORDED_VALUES = 200, 4_000_000

#: A value for every agent, by column.
Columns = Mapping[str, Sequence[Any]]


@dataclasses.dataclass(frozen=True)
class FamilyReports(Generic[ModelT]):
    """What the commands show of one family. The last two arguments of each report are ``--out`` and ``--json``.

    Attributes:
        draw: Runs a new model for as long as its figure needs, and returns the figure.
        run: Reports on a finished run.
        predict: Reports what theory says of a new model, given the scenario's name, ``--top`` and ``--horizon``.
    """

    draw: Callable[["Scenario", ModelT, "Progress"], "Figure"]
    run: Callable[["Scenario", ModelT, Path | None, bool], None]
    predict: Callable[[str, ModelT, int, int | None, Path | None, bool], None]


def reports_for(model: object) -> FamilyReports[Any] | None:
    """Return the reports of a model's family, having imported those alone."""
    from ...scenarios.families import family_of

    match (family := family_of(model)) and family.name:
        case "learning":
            from . import learning

            return learning.REPORTS
        case "ising":
            from . import spins

            return spins.REPORTS
    return None


def paragraph(text: str) -> None:
    """Print text in lines that fit a terminal."""
    say(textwrap.fill(text, 80, break_long_words=False, break_on_hyphens=False))


def rounded_rate(rate: float) -> float:
    """Return a rate to the three digits that tables show."""
    return float(f"{rate:.3g}")


def identities(graph: "Graph") -> dict[str, Sequence[object]]:
    """Return the columns that say who each agent is."""
    return {"node": graph.nodes} | {key: graph.attributes[key] for key in ("label", "group") if key in graph.attributes}


def print_agents(columns: Columns, names: Sequence[str]) -> None:
    """Print the named columns that exist and hold something, with a row for each agent."""
    shown = [name for name in names if any(value is not None and value == value for value in columns.get(name, ()))]
    headers = ["agent" if name == "node" else name.replace("_", "\n") for name in shown]
    rates = {name: [rounded_rate(rate) for rate in columns[name]] for name in shown if name.endswith("rate")}
    print_table(headers, zip(*({**columns, **rates}[name] for name in shown), strict=True))


def deliver(graph: "Graph", columns: Columns, facts: Mapping[str, object], table: Path | None, as_json: bool) -> None:
    """Write the agents' table if one was asked for, and print the JSON document if that was."""
    from ...graphs.writer import GRAPH_ENDINGS, write_graph

    if table is not None and table.suffix.lower() in GRAPH_ENDINGS:
        write_graph(graph, table, {name: list(values) for name, values in columns.items() if name != "node"})
    elif table is not None:
        import pandas as pd

        from ...core.output import write_csv

        write_csv(pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in columns.items()}), table)
    if as_json:
        agents = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        print_json({**facts, "agents": agents})


def run_recording(model: "NetworkModel", until: int, size: int, advance: "Progress | None") -> None:
    """Run up to a step, keeping as many states of ``size`` values as a figure needs."""
    model.collect_every = max(until // max(min(_RECORDS, _RECORDED_VALUES // size), 2), 1)
    model.run(until - model.steps, advance)


def run_facts(scenario: "Scenario") -> dict[str, object]:
    """Return what the JSON document of every run starts with."""
    return {"scenario": scenario.name, "steps": scenario.steps, "seed": scenario.seed}


def print_heading(scenario: "Scenario", size: str) -> None:
    """Print what was run."""
    say(f"{scenario.name}: {size}, {counted(scenario.steps, 'step')}, seed {scenario.seed}")
    # The description tells of the defaults, and may be untrue of other values.
    if scenario.description and not scenario.settings:
        paragraph(scenario.description)
    say()
