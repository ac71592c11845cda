"""What the page shows of each family's models."""

from collections.abc import Callable
from functools import partial
from typing import Any

import solara
from matplotlib.figure import Figure

from ...abm.model import NetworkModel
from ...ising.model import SpinModel
from ...learning.model import SocialLearningModel
from .. import components
from ..ising.spins import plot_spins
from ..ising.traces import plot_spin_traces
from ..learning.beliefs import plot_beliefs
from ..learning.decisions import plot_decisions
from ..viewing import viewing

_LEARNING = (
    [components.make_network_component(size=(460, 590))],
    [components.make_belief_component(size=(460, 430)), components.make_decision_table_component()],
)
_SUMMARY = components.make_summary_component()
_SPINS = {clusters: components.make_spin_component(clusters, size=(460, 530)) for clusters in (False, True)}
_TRACES = components.make_trace_component(size=(460, 530))


def _columns(model: NetworkModel, *columns: list[components.Component]) -> None:
    with solara.Div(classes=["sociallearn-columns"]):
        for column in columns:
            solara.Div(children=[show(model) for show, _ in column])


def _show_learners(model: SocialLearningModel) -> None:
    solara.Div(children=[_SUMMARY[0](model)], classes=["sociallearn-headline"])
    _columns(model, *_LEARNING)


def _show_spins(model: SpinModel) -> None:
    clusters = bool(viewing(model).switches.get("clusters"))
    state = f"magnetisation {model.magnetisation:+.2f}, energy per spin {model.energy / len(model.nodes):+.2f}"
    with solara.Row(justify="space-between", classes=["sociallearn-headline"], style="align-items: center"):
        solara.Text(f"Temperature {model.temperature:g}: {state}.", classes=["sociallearn-summary"])
        solara.Checkbox(label="Random clusters", value=clusters, on_value=partial(viewing(model).switch, "clusters"))
    _columns(model, [_SPINS[clusters]], [_TRACES])


#: Each family's view. These are no components, which would each add a listener to Mesa's counter.
VIEWS: dict[str, Callable[[Any], None]] = {"learning": _show_learners, "ising": _show_spins}


def print_figure(model: NetworkModel) -> Figure:
    """Return what the page shows, as a figure to save."""
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    if isinstance(model, SocialLearningModel):
        chosen = viewing(model).chosen
        plot_decisions(model, ax=left)
        plot_beliefs(model, model.nodes[0] if chosen is None else chosen, ax=right)
    elif isinstance(model, SpinModel):
        plot_spins(model, ax=left)
        plot_spin_traces(model, ax=right)
    return figure
