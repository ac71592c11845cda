"""Components for Mesa's ``SolaraViz``. Each ``make_…_component`` goes in its ``components`` list."""

import html
from collections.abc import Callable, Sequence
from typing import TypeAlias

import solara
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from mesa.visualization.utils import update_counter

from ..abm.model import NetworkModel
from ..core.errors import unknown
from ..core.types import Label
from ..ising.model import SpinModel
from ..learning.model import SocialLearningModel
from .ising.spins import SpinPanel
from .ising.traces import TracePanel
from .learning.beliefs import BeliefPanel
from .learning.decisions import DecisionPanel
from .learning.expectations import describe, standing, telling_agents, try_predict
from .learning.tally import TallyRow, tally
from .panel import LiveFigure, ModelT, Panel, StepLabel
from .style import as_text, hypothesis_key, legend

#: What ``SolaraViz`` takes: a function of the model, and the number of the page that shows it.
Component: TypeAlias = tuple[Callable[[NetworkModel], solara.Element], int]
Size: TypeAlias = tuple[int, int]

# What fits a cell of SolaraViz's grid on a small screen.
_CELL = (450, 380)
_LISTED_AGENTS = 500
_CHOOSER_HEIGHT = 48
_TABLE_STYLE = """
.sociallearn-tally table { width: 100%; table-layout: fixed; border-collapse: collapse; font-size: 14px; }
.sociallearn-tally th, .sociallearn-tally td {
    padding: 2px 3px; text-align: left; border-bottom: 1px solid #8884;
    overflow: hidden; text-overflow: ellipsis; white-space: nowrap;
}
.sociallearn-tally th:nth-child(1) { width: 21%; }
.sociallearn-tally th:nth-child(2) { width: 13%; }
.sociallearn-tally th:nth-child(3) { width: 16%; }
.sociallearn-tally th:nth-child(5) { width: 25%; }
"""


@solara.component
def Picture(
    model: ModelT,
    frame: int,
    draw: Callable[..., Sequence[Panel[ModelT]]],
    size: Size,
    options: tuple[object, ...] = (),
) -> None:
    """Shows the panels that ``draw(model, figure, *options)`` makes, and updates them after each step."""
    live = solara.use_memo(
        lambda: LiveFigure(lambda model, figure: draw(model, figure, *options), size), [model, draw, size, options]
    )
    solara.Image(live.frame(model), width="100%", format="jpeg", classes=["sociallearn-picture"])


def _inset(figure: Figure, left: float, bottom: float, right: float, top: float) -> Axes:
    """Return axes with these margins, in hundredths of an inch."""
    width, height = figure.get_size_inches() * 100
    return figure.add_axes((left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height))


def _key_height(model: SocialLearningModel) -> float:
    """Return the room that a legend of the hypotheses needs, in hundredths of an inch."""
    letters = [min(len(str(label)), 20) + 4 for label in hypothesis_key(model.hypotheses)]
    return 8 + 19 * -(-len(letters) // min(48 // max(letters), 6))


def _short_number(value: float, position: float) -> str:
    """Write thousands as k and millions as M, since a fixed margin has no room for the digits of a long run."""
    return EngFormatter(sep="")(value) if abs(value) >= 1 else EngFormatter.fix_minus(f"{value:g}")


def _draw_decisions(model: SocialLearningModel, figure: Figure) -> list[Panel[SocialLearningModel]]:
    return [DecisionPanel(model, _inset(figure, 2, 20 + _key_height(model), 2, 22)), StepLabel(figure, "step")]


def _draw_beliefs(model: SocialLearningModel, figure: Figure, agent: Label) -> list[Panel[SocialLearningModel]]:
    height, key = figure.get_size_inches()[1] * 100, _key_height(model)
    border = 46 + 0.6 * (height - 46 - key)
    upper, lower = _inset(figure, 78, border + 8, 22, key), _inset(figure, 78, 46, 22, height - border + 8)
    agent = agent if agent in model.graph.index else model.nodes[0]
    panels: list[Panel[SocialLearningModel]] = [
        BeliefPanel(model, ax, agent, log=ax is lower, growing=True) for ax in (upper, lower)
    ]
    upper.set(ylabel="belief", xticks=())
    lower.set(xlabel="step", ylabel="log-belief")
    lower.yaxis.set_major_formatter(_short_number)
    remark = f"agent {as_text(agent, 20)}"
    if (prediction := try_predict(model).prediction) is not None and prediction.rate[model.graph.row(agent)] >= 0:
        remark += "; dashed: predicted decay"
    lower.text(0.02, 0.03, remark, transform=lower.transAxes, fontsize=9)
    legend(upper, hypothesis_key(model.hypotheses), above=True)
    return panels


def _draw_spins(model: SpinModel, figure: Figure, clusters: bool) -> list[Panel[SpinModel]]:
    return [SpinPanel(model, _inset(figure, 4, 46, 4, 22), clusters=clusters), StepLabel(figure, "sweep")]


def _draw_traces(model: SpinModel, figure: Figure) -> list[Panel[SpinModel]]:
    return [TracePanel(model, _inset(figure, 76, 46, 22, 28), growing=True)]


@solara.component
def Beliefs(model: SocialLearningModel, frame: int, agent: Label, size: Size) -> None:
    """The curves of one agent, under a control that chooses it."""
    first = solara.use_memo(lambda: telling_agents(model, 1)[0] if agent is None else agent, [agent])
    by_text = solara.use_memo(lambda: {str(node): node for node in model.nodes}, [model.graph])
    text, set_text = solara.use_state(str(first))
    chosen = by_text.get(text.strip(), by_text.get(text, first if first in model.graph.index else model.nodes[0]))
    with solara.Column(gap="0"):
        with solara.Div(style=f"height: {_CHOOSER_HEIGHT}px; padding: 12px 20px 0 78px"):
            common = {"label": "Agent", "dense": True, "hide_details": True}
            if len(by_text) <= _LISTED_AGENTS:
                solara.v.Select(items=list(by_text), v_model=str(chosen), on_v_model=set_text, **common)
            else:
                solara.v.TextField(v_model=text, on_v_model=lambda typed: set_text(typed or ""), **common)
        if len(by_text) > _LISTED_AGENTS and text.strip() not in by_text:
            solara.Warning(str(unknown("agent", text, by_text)), dense=True)
        else:
            Picture(model, frame, _draw_beliefs, (size[0], size[1] - _CHOOSER_HEIGHT), (chosen,))


@solara.component
def Tally(model: SocialLearningModel, frame: int) -> None:
    """The table of predicted against present decisions."""

    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    # One element with escaped cells updates far faster than a widget for each cell.
    lines = [line("th", TallyRow._fields), *(line("td", row) for row in tally(model))]
    with solara.Div():
        solara.Style(_TABLE_STYLE)
        solara.HTML(unsafe_innerHTML=f"<table>{''.join(lines)}</table>", classes=["sociallearn-tally"])


@solara.component
def Summary(model: SocialLearningModel, frame: int) -> None:
    """The sentence that says where beliefs are heading."""
    ending = solara.use_memo(lambda: describe(model), [model, model.system])
    sentence = ending if try_predict(model).prediction else f"{standing(model)} {ending}"
    solara.Text(sentence, style="font-size: 17px; line-height: 1.35", classes=["sociallearn-summary"])


def _each_frame(
    component: Callable[..., solara.Element], *arguments: object
) -> Callable[[NetworkModel], solara.Element]:
    # Solara goes over the whole page once for each listener to Mesa's counter. So only the caller listens, and the
    # component is drawn again because its argument has changed.
    return lambda model: component(model, update_counter.value, *arguments)


def make_network_component(page: int = 0, size: Size = _CELL) -> Component:
    """Return the network of a social-learning model, coloured by decision and shaded by confidence.

    Args:
        page: The tab of ``SolaraViz`` that shows it.
        size: Width and height in pixels at which its text has the usual size. It stretches to fill its cell.
    """
    return _each_frame(Picture, _draw_decisions, size), page


def make_belief_component(agent: Label = None, page: int = 0, size: Size = _CELL) -> Component:
    """Return the belief curves of an agent that the viewer chooses, at first ``agent``, with their predicted decay."""
    return _each_frame(Beliefs, agent, size), page


def make_decision_table_component(page: int = 0) -> Component:
    """Return a table of predicted against present decisions."""
    return _each_frame(Tally), page


def make_summary_component(page: int = 0) -> Component:
    """Return a sentence that says where beliefs are heading: mind control, truth in between, discord."""
    return _each_frame(Summary), page


def make_spin_component(clusters: bool = False, page: int = 0, size: Size = _CELL) -> Component:
    """Return the spins of a spin model, or their random ``clusters``: an image for a lattice, otherwise a network."""
    return _each_frame(Picture, _draw_spins, size, (clusters,)), page


def make_trace_component(page: int = 0, size: Size = _CELL) -> Component:
    """Return the magnetisation and energy of a spin model against time."""
    return _each_frame(Picture, _draw_traces, size), page
