"""``sociallearn run``: simulate a scenario, and set what happened beside what theory predicts."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...core.errors import counted
from ..console import note, print_table, progress_bar, say
from ..inputs import GraphOptions, with_graph_options
from ..outputs import check_outputs
from .reports import MOST_LISTED, RATE_MEANING, deliver, identities, paragraph, prediction_columns, print_agents
from .target import (
    AsJson,
    GroupBy,
    Means,
    Settings,
    Table,
    Target,
    Truths,
    input_files,
    learning_values,
    open_scenario,
)

if TYPE_CHECKING:
    from ...scenarios.scenario import Scenario

# A figure's history holds about this many records of each stretch of a run, or fewer if they pass this many values.
_RECORDS, _RECORDED_VALUES = 200, 4_000_000
# Once every agent has this little doubt left, the rest of a curve would be flat.
_DOUBT = 1e-4


@with_graph_options
def command(
    target: Target = "belief-collapse",
    steps: Annotated[int | None, typer.Option(min=0, metavar="N", help="Steps to take.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="The seed of the run.")] = None,
    settings: Settings = None,
    truths: Truths = None,
    means: Means = None,
    group_by: GroupBy = None,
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
    scenario = open_scenario(target, graph_options, settings, learning_values(truths, means, group_by)).with_values(run)
    if not (figure or no_figure or as_json):
        # A picture named like the user's file may well be theirs.
        figure = Path(f"{Path(target).stem}-run.png" if Path(target).is_file() else f"{Path(scenario.name).name}.png")
    check_outputs(input_files(target, scenario, graph_options), table, figure=figure)

    model = scenario.build(collect_every=1 if figure else None)
    if not hasattr(model, "spins") and not hasattr(model, "log_beliefs"):
        raise ValueError(f"run reports on learning and spin models, not a {type(model).__name__}. Use a study.")
    with progress_bar("Simulating", scenario.steps) as advance:
        draw = _draw_spins if hasattr(model, "spins") else _draw_beliefs
        picture = draw(scenario, model, advance) if figure else None
        model.collect_every = None
        model.run(scenario.steps - model.steps, advance)
    facts = {"scenario": scenario.name, "steps": scenario.steps, "seed": scenario.seed}
    (_report_spins if hasattr(model, "spins") else _report_beliefs)(scenario, model, facts, table, as_json)
    tell = note if as_json else say
    if table:
        tell(f"Every agent's row is in {table}.")
    if figure and picture:
        from ...viz.style import save

        save(picture, figure)
        tell(f"The figure is in {figure}.")


def _record(model: Any, until: int, size: int, advance: Any) -> None:
    model.collect_every = max(until // max(min(_RECORDS, _RECORDED_VALUES // size), 2), 1)
    model.run(until - model.steps, advance)


def _checkpoints(steps: int) -> Iterator[int]:
    rounded = (lead * 10**power for power in itertools.count(2) for lead in (1, 2, 3, 5))
    return itertools.chain(itertools.takewhile(lambda step: step < steps, rounded), [steps])


def _draw_beliefs(scenario: "Scenario", model: Any, advance: Any) -> Any:
    """Run until every belief has collapsed as predicted, or to the end, and return the figure of that much."""
    from ...learning.rules import Linear, LogLinear
    from ...viz.learning.expectations import outlook
    from ...viz.learning.overview import plot_overview

    prediction, size = outlook(model).prediction, model.log_beliefs.size
    collapses = prediction is not None and type(model.rule) is LogLinear
    for checkpoint in _checkpoints(scenario.steps) if collapses else [scenario.steps]:
        _record(model, checkpoint, size, advance)
        if prediction and (abs(model.beliefs - prediction.beliefs) < _DOUBT).all():
            break
    others = []
    if type(model.rule) is LogLinear and len(model.nodes) <= MOST_LISTED:
        others.append(scenario.build())
        others[0].rule = Linear()
        _record(others[0], model.steps, size, None)
    part = f": the first {model.steps:,} of {scenario.steps:,} steps" if model.steps < scenario.steps else ""
    return plot_overview(model, *others, title=scenario.name + part)


def _draw_spins(scenario: "Scenario", model: Any, advance: Any) -> Any:
    from matplotlib.figure import Figure

    from ...viz.ising.spins import plot_spins
    from ...viz.ising.traces import plot_spin_traces
    from ...viz.style import as_text

    _record(model, scenario.steps, len(model.nodes) // 8 + 1, advance)
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(1, 1.3))
    plot_spins(model, ax=left)
    plot_spin_traces(model, ax=right)
    figure.suptitle(as_text(scenario.name, 100))
    return figure


def _print_heading(scenario: "Scenario", size: str) -> None:
    say(f"{scenario.name}: {size}, {counted(scenario.steps, 'step')}, seed {scenario.seed}")
    # The description tells of the defaults, and may be untrue of other values.
    if scenario.description and not scenario.settings:
        paragraph(scenario.description)
    say()


def _report_spins(scenario: "Scenario", model: Any, facts: dict[str, Any], table: Path | None, as_json: bool) -> None:
    state = {"temperature": model.temperature, "magnetisation": model.magnetisation}
    state["energy_per_spin"] = model.energy / len(model.nodes)
    deliver(identities(model.graph) | {"spin": model.spins.tolist()}, facts | state, table, as_json)
    if not as_json:
        _print_heading(scenario, counted(len(model.nodes), "spin"))
        print_table([name.replace("_", " ") for name in state], [[float(value) for value in state.values()]])
        say()
        say("This is one chain's last state, which may not be in equilibrium.")


def _report_beliefs(scenario: "Scenario", model: Any, facts: dict[str, Any], table: Path | None, as_json: bool) -> None:
    import numpy as np

    from ...graphs.components import structure
    from ...scenarios.outcomes import agrees, leaders, measured_rate
    from ...viz.learning.expectations import describe, outlook

    (prediction, refusal), log_beliefs = outlook(model), model.log_beliefs
    sends = (prediction.structure if prediction else structure(model.graph)).sends
    columns = identities(model.graph) | {
        "role": np.where(sends, "sender", "receiver").tolist(),
        "truth": list(model.true_hypotheses),
        "decision": list(model.decisions),
        "belief": np.exp(log_beliefs.max(axis=1)).tolist(),
        "measured_rate": measured_rate(log_beliefs, model.steps).tolist(),
    }
    facts = facts | {"hypotheses": model.hypotheses}
    if prediction:
        agreeing = agrees(leaders(log_beliefs), prediction.best)
        columns |= prediction_columns(prediction)
        facts |= {"agreement": agreeing.mean(), "discord": prediction.discord}
    else:
        columns |= {name: [None] * len(sends) for name in ("predicted", "tied", "predicted_rate", "effect")}
        facts |= {"agreement": None, "no_prediction": refusal}
    deliver(columns, facts, table, as_json)
    if as_json:
        return
    _print_heading(scenario, counted(len(sends), "agent"))
    has_rates = prediction is not None and not np.isnan(prediction.rate).all()
    if len(sends) <= MOST_LISTED:
        numbers = ("predicted_rate", "measured_rate") if has_rates else ("belief",)
        print_agents(columns, ("node", "group", "role", "truth", "decision", "predicted", "tied", *numbers))
    else:
        from ...viz.learning.tally import tally

        print_table(("agents", "role", "predicted", "decision", "agree"), tally(model))
    say()
    paragraph(describe(model))
    say()
    if prediction:
        _print_agreement(agreeing, prediction, np.array(columns["measured_rate"]), has_rates)
    elif pairs := [pair for pair in zip(columns["truth"], columns["decision"], strict=True) if pair[0] is not None]:
        right = sum(truth == decision for truth, decision in pairs)
        say(f"{right:,} of {counted(len(pairs), 'decision')} match the agent's own truth.")


def _print_agreement(agreeing: Any, prediction: Any, measured: Any, has_rates: bool) -> None:
    import numpy as np

    decided = prediction.winner_index >= 0
    tied = np.count_nonzero(~decided)
    text = (
        f"{np.count_nonzero(agreeing & decided):,} of {counted(len(decided) - tied, 'decision')} match the prediction"
    )
    text += f"; {counted(tied, 'more agent')} had no predicted winner." if tied else "."
    if has_rates and (late := decided & ~agreeing).any():
        slow = np.median(prediction.rate[late])
        text += f" Those that differ have a median predicted rate of {slow:.2g}, and need more --steps."
    paragraph(text)
    if has_rates and (rated := decided & np.isfinite(prediction.rate) & np.isfinite(measured)).any():
        error = np.median(np.abs(measured[rated] / prediction.rate[rated] - 1))
        say(RATE_MEANING)
        say(f"Measured rates differ from the predicted ones by a median of {error:.1%}.")
