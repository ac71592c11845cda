"""Components for Mesa's ``SolaraViz``. Each ``make_…_component`` goes in its ``components`` list.

The browser draws them, so that they have its fonts and its theme, and answer to the pointer.
"""

from collections.abc import Callable
from importlib import resources
from typing import TypeAlias

import solara
from mesa.visualization.utils import update_counter

from ...abm.model import NetworkModel
from ...core.types import Label
from .learners import Beliefs, Decisions, Population, Summary, Tally
from .spins import Spins, Traces

#: What ``SolaraViz`` takes: a function of the model, and the number of the page that shows it.
Component: TypeAlias = tuple[Callable[[NetworkModel], solara.Element], int]
Size: TypeAlias = tuple[int, int]

STYLE = resources.files(__package__).joinpath("components.css").read_text(encoding="utf-8")
# What fits a cell of SolaraViz's grid on a small screen.
_CELL = (450, 380)


def _each_frame(
    component: Callable[..., solara.Element], size: Size | None, *arguments: object
) -> Callable[[NetworkModel], solara.Element]:
    shape = f"height: {size[1]}px; max-width: {1.5 * size[0]}px" if size else ""

    def show(model: NetworkModel) -> solara.Element:
        # Solara goes over the whole page once for each listener to Mesa's counter. So only the caller listens, and the
        # component is drawn again because its argument has changed.
        content = component(model, update_counter.value, *arguments)
        return solara.Div(children=[solara.Style(STYLE), content], classes=["sociallearn-cell"], style=shape)

    return show


def make_network_component(page: int = 0, size: Size = _CELL) -> Component:
    """Return the network of a social-learning model, coloured by decision. A click chooses an agent.

    Args:
        page: The tab of ``SolaraViz`` that shows it.
        size: Width and height in pixels. The width follows its cell, up to half as much again.
    """
    return _each_frame(Decisions, size), page


def make_belief_component(agent: Label = None, page: int = 0, size: Size = _CELL) -> Component:
    """Return a search box, and the beliefs and sources of the chosen agent, who is at first ``agent``."""
    return _each_frame(Beliefs, size, agent), page


def make_population_component(page: int = 0) -> Component:
    """Return the shares of decisions over time and in each group, and the most influential agents.

    Example:
        ``SolaraViz(model, components=[sl.viz.make_population_component()])``
    """
    return _each_frame(Population, None), page


def make_decision_table_component(page: int = 0) -> Component:
    """Return a table of predicted against present decisions."""
    return _each_frame(Tally, None), page


def make_summary_component(page: int = 0) -> Component:
    """Return a sentence that says where beliefs are heading: mind control, truth in between, discord."""
    return _each_frame(Summary, None), page


def make_spin_component(clusters: bool = False, page: int = 0, size: Size = _CELL) -> Component:
    """Return the spins of a spin model, or their random ``clusters``: an image for a lattice, otherwise a network."""
    return _each_frame(Spins, size, clusters), page


def make_trace_component(page: int = 0, size: Size = _CELL) -> Component:
    """Return the magnetisation and energy of a spin model against time, under a search box and the chosen spin."""
    return _each_frame(Traces, size), page
