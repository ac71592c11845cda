"""What ``run`` and ``predict`` show of spins."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import counted
from ...core.types import Progress
from ...ising.model import SpinModel
from ...scenarios.families.spins import branching_number
from ...scenarios.scenario import Scenario
from ..console import print_table, say
from .reports import (
    FamilyReports,
    deliver,
    identities,
    paragraph,
    print_agents,
    print_heading,
    run_facts,
    run_recording,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_EXACT_SPINS = 20


def _draw_spins(scenario: Scenario, model: SpinModel, advance: Progress) -> "Figure":
    from matplotlib.figure import Figure

    from ...viz.ising.spins import plot_spins
    from ...viz.ising.traces import plot_spin_traces
    from ...viz.style import as_text

    run_recording(model, scenario.steps, len(model.nodes) // 8 + 1, advance)
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(1, 1.3))
    plot_spins(model, ax=left)
    plot_spin_traces(model, ax=right)
    figure.suptitle(as_text(scenario.name, 100))
    return figure


def _report_spins(scenario: Scenario, model: SpinModel, table: Path | None, as_json: bool) -> None:
    state = {"temperature": model.temperature, "magnetisation": model.magnetisation}
    state["energy_per_spin"] = model.energy / len(model.nodes)
    deliver(
        model.graph,
        identities(model.graph) | {"spin": model.spins.tolist()},
        run_facts(scenario) | state,
        table,
        as_json,
    )
    if not as_json:
        print_heading(scenario, counted(len(model.nodes), "spin"))
        print_table([name.replace("_", " ") for name in state], [[float(value) for value in state.values()]])
        say()
        say("This is one chain's last state, which may not be in equilibrium.")


def _predict_spins(
    name: str, model: SpinModel, top: int, horizon: int | None, table: Path | None, as_json: bool
) -> None:
    if horizon:
        raise ValueError("--horizon is for social learning, but this scenario has spins.")
    distribution, columns = model.distribution, identities(model.graph)
    facts = {"scenario": name, "dobrushin": distribution.dobrushin, "branching": branching_number(distribution)}
    if is_exact := len(model.nodes) <= _MOST_EXACT_SPINS:
        columns["mean_spin"] = distribution.exact().means.round(12).tolist()
    elif table:
        raise ValueError(f"Exact means need at most {_MOST_EXACT_SPINS} spins. For draws, use: sociallearn sample")
    deliver(model.graph, columns, facts, table, as_json)
    if as_json:
        return
    say(f"{name}: {counted(len(model.nodes), 'spin')} at temperature {distribution.temperature:g}")
    verdict = (
        "below 1, so the spins cannot order" if distribution.dobrushin < 1 else "1 or more, so the spins may order"
    )
    paragraph(f"Dobrushin's coefficient is {facts['dobrushin']:.3g}: {verdict}.")
    paragraph(
        f"The branching number is {facts['branching']:.3g}. A sparse random graph with positive couplings and no "
        "field orders above 1; a graph with short loops, such as a lattice, needs more."
    )
    if is_exact:
        say()
        print_agents(columns, ("node", "group", "mean_spin"))


REPORTS = FamilyReports(_draw_spins, _report_spins, _predict_spins)
