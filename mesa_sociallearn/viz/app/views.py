"""What the page shows of each family's models."""

from collections.abc import Callable
from functools import partial
from typing import Any

import solara
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from mesa.visualization.utils import update_counter

from ...abm.model import NetworkModel
from ...core.types import FloatArray
from ...ising.model import SpinModel
from ...learning.model import SocialLearningModel
from ..components import STYLE
from ..components.learners import Beliefs, Decisions, Population, Summary, Tally
from ..components.spins import Spins, Traces
from ..ising.spins import SpinPanel, grid_cells
from ..ising.traces import TracePanel
from ..layout import layout
from ..learning.beliefs import BeliefPanel
from ..learning.decisions import DecisionPanel
from ..learning.expectations import telling_agents
from ..learning.shares import SharePanel
from ..marks import draw_marks, marks_of
from ..names import name_of
from ..network import MOST_LABELS
from ..style import as_text, choose_fonts
from ..viewing import chosen_row, laid_out, viewing


def _columns(*columns: list[solara.Element]) -> None:
    solara.Style(STYLE)
    parts = [solara.Div(children=column, classes=["sociallearn-tall"]) for column in columns]
    solara.Div(children=parts, classes=["sociallearn-columns"])


def _show_learners(model: SocialLearningModel) -> None:
    frame = update_counter.value
    solara.Div(children=[Summary(model, frame)], classes=["sociallearn-headline"])
    if len(model.nodes) <= MOST_LABELS:
        _columns([Decisions(model, frame)], [Beliefs(model, frame), Tally(model, frame)])
    else:
        _columns([Decisions(model, frame), Tally(model, frame)], [Beliefs(model, frame), Population(model, frame)])


def _show_spins(model: SpinModel) -> None:
    frame, clusters = update_counter.value, bool(viewing(model).switches.get("clusters"))
    state = f"magnetisation {model.magnetisation:+.2f}, energy per spin {model.energy / len(model.nodes):+.2f}"
    with solara.Row(justify="space-between", classes=["sociallearn-headline"], style="align-items: center"):
        solara.Text(f"Temperature {model.temperature:g}: {state}.", classes=["sociallearn-summary"])
        solara.Checkbox(label="Random clusters", value=clusters, on_value=partial(viewing(model).switch, "clusters"))
    if caveat := model.distribution.caveat:
        solara.Text(caveat, classes=["sociallearn-caveat"])
    _columns([Spins(model, frame, clusters)], [Traces(model, frame)])


#: Each family's view. These are no components, which would each add a listener to Mesa's counter.
VIEWS: dict[str, Callable[[Any], None]] = {"learning": _show_learners, "ising": _show_spins}


def print_figure(model: NetworkModel) -> Figure:
    """Return what the page shows, as a figure to save."""
    figure = Figure(figsize=(11, 5.6), layout="constrained")
    halves = figure.add_gridspec(1, 2)
    left, right = (figure.add_subfigure(half) for half in (halves[0], halves[1]))
    network = left.add_subplot()
    if isinstance(model, SocialLearningModel):
        traces = list(right.subplots(2 + (len(model.nodes) > MOST_LABELS), sharex=True))
        points = _print_learners(model, network, traces)
    elif isinstance(model, SpinModel):
        traces, first = [right.add_subplot()], laid_out(model)
        positions = layout(first) if grid_cells(first) is None else None
        clusters = bool(viewing(model).switches.get("clusters"))
        points = SpinPanel(model, network, clusters, positions=positions, rng=model.steps).points
        TracePanel(model, traces[0])
    else:
        raise ValueError(f"The app has no figure of a {type(model).__name__}.")
    if (row := chosen_row(model)) is not None:
        ring = 700 if len(model.nodes) <= MOST_LABELS else 130
        x, y = points[row]
        network.scatter(x, y, ring, "none", edgecolors="black", linewidths=1.6, zorder=5, clip_on=False)
    for ax in traces:
        draw_marks(ax, marks_of(model, viewing(model).marks), words=ax is traces[0])
    choose_fonts(figure)
    return figure


def _print_learners(model: SocialLearningModel, network: Axes, traces: list[Axes]) -> FloatArray:
    DecisionPanel(model, network, laid_out(model))
    network.set_title(f"Decisions at step {model.steps:,}", fontsize=11)
    agent = telling_agents(model, 1)[0] if (row := chosen_row(model)) is None else model.nodes[row]
    traces[0].set_title(f"Agent {as_text(name_of(model.graph, agent))}", fontsize=11, wrap=True)
    for ax, label in zip(traces, ("belief", "log-belief", "share of agents"), strict=False):
        if label == "share of agents":
            SharePanel(model, ax)
        else:
            BeliefPanel(model, ax, agent, log=label == "log-belief")
        ax.set_ylabel(label)
    traces[-1].set_xlabel("step")
    return layout(laid_out(model))
