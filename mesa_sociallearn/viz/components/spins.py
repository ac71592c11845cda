"""The components that show a spin model."""

import numpy as np
import solara

from ...core.errors import counted
from ...ising.model import SpinModel
from ..ising.spins import grid_cells, pulls, spin_key, spin_shades
from ..ising.traces import TRACE_KEY, per_spin
from ..marks import marks_of
from ..panel import roomy
from ..records import Trace
from ..viewing import chosen_row, laid_out, viewing
from . import markup, scene
from .choosing import Search, agent_list, card

_MOST_NEIGHBOURS = 4


@solara.component
def Spins(model: SpinModel, frame: int, clusters: bool) -> None:
    """The spins or their clusters, with fields and held spins marked."""
    graph, first, row, distribution = model.graph, laid_out(model), chosen_row(model), model.distribution
    cells = solara.use_memo(lambda: grid_cells(first), [first])
    links, remark = solara.use_memo(lambda: scene.links_part(graph) if cells is None else ("null", ""), [graph])
    outside = solara.use_memo(lambda: pulls(distribution), [distribution])
    # Bonds have their own generator, so that looking at a model never changes its course.
    shades = spin_shades(distribution, model._state, np.random.default_rng(model.steps) if clusters else None)
    key, description = spin_key(clusters), f"{counted(len(graph), 'spin')}, with a mean of {model.magnetisation:+.2f}"
    parts = {
        "places": solara.use_memo(
            lambda: scene.network_places(first) if cells is None else scene.lattice_places(first, cells), [first]
        ),
        "pulls": solara.use_memo(lambda: scene.pulls_part(outside), [distribution]),
        "chosen": solara.use_memo(lambda: scene.chosen_part(graph, row), [graph, row]),
        "state": scene.state_part(shades, list(key.values()), description, model.steps, frame),
    }
    with solara.Div(classes=["sociallearn-stack"]):
        scene.Scene(**parts, links=links, bands="null", event_choose=scene.by_row(model.nodes, viewing(model).choose))
        solara.HTML(unsafe_innerHTML=markup.key(key, "; ".join(filter(None, (outside.remark, remark)))))


@solara.component
def Traces(model: SpinModel, frame: int) -> None:
    """The chosen spin, if there is one, over the magnetisation and the energy against time."""
    steps, values = solara.use_memo(lambda: Trace(per_spin), [model]).follow(model)
    low, high = min(np.floor(values.min()), -1), max(np.ceil(values.max()), 1)
    chart = markup.Chart("value per spin", roomy(steps[-1], 50), low - 0.03 * (high - low), high + 0.03 * (high - low))
    chart.curves(steps, values, TRACE_KEY.values())
    drawn = chart.html(marks_of(model, viewing(model).marks), "sweep")
    picture = markup.picture("Magnetisation and energy per spin at each sweep", model.steps, frame, drawn)
    with solara.Div(classes=["sociallearn-stack"]):
        Search(model, frame)
        solara.HTML(unsafe_innerHTML=picture + markup.key(TRACE_KEY), classes=["sociallearn-stack"])
        if (row := chosen_row(model)) is not None:
            _show_spin(model, row)


def _show_spin(model: SpinModel, row: int) -> None:
    distribution = model.distribution
    coupling = distribution.coupling
    links = slice(*coupling.indptr[row : row + 2])
    neighbours, weights, field = coupling.indices[links], coupling.data[links], distribution._field[row]
    chance = (1 + np.tanh((field + weights @ model._state[neighbours]) / distribution.temperature)) / 2
    state = "held" if distribution._clamps[row] else f"chance of +1 given its neighbours: {markup.percent(chance)}"
    solara.HTML(unsafe_innerHTML=card(model.graph, row, f"spin {model._state[row]:+d}", f"field {field:.3g}", state))
    strongest = np.argsort(-np.abs(weights), kind="stable")[:_MOST_NEIGHBOURS]
    notes = {int(neighbours[at]): f"({weights[at]:+.2g})" for at in strongest}
    agent_list(model, "Strongest couplings:" if notes else "It has no neighbours.", notes)
