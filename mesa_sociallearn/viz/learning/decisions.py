"""Who has decided what: on the network now, and as strips over time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from ...core.types import BoolArray, FloatArray, IntArray, Label
from ...graphs.components import structure
from ...graphs.graph import Graph
from ...learning.engine.beliefs import decisions
from ...learning.model import SocialLearningModel
from ..layout import FEW_SENDERS, has_positions, layout, sending_groups
from ..network import NetworkDrawing, draw_network
from ..records import require_history
from ..style import INK, TIED, axes, colours, distinct_texts, hypothesis_key, label_rows, legend
from .beliefs import belief_trace
from .sources import trusted_links

_PALEST = 0.25
# With five hypotheses and the tie, a shade still fits in a byte.
_DEPTHS = 51
_MOST_STRIPS = 500
KEY_TITLE = "decision (paler: less sure; grey: tied)"


def _decided(log_beliefs: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return each decision, or −1 for a tie, and how sure it is: from 0 for an even belief to 1."""
    count, chosen = log_beliefs.shape[-1], decisions(log_beliefs)
    held = np.take_along_axis(log_beliefs, chosen[..., None], axis=-1)[..., 0]
    return chosen, np.nan_to_num((np.exp(held) - 1 / count) / (1 - 1 / max(count, 2))).clip(0, 1)


def _ink(count: int, chosen: IntArray, confidence: FloatArray) -> FloatArray:
    depth = np.where(chosen < 0, 1, _PALEST + (1 - _PALEST) * confidence)
    return np.asarray(1 - depth[..., None] * (1 - to_rgba_array([*colours(count), TIED])[chosen, :3]))


def decision_colours(log_beliefs: FloatArray) -> FloatArray:
    """Return the RGB colour of each decision, which is paler the less it is believed, and grey for a tie."""
    return _ink(log_beliefs.shape[-1], *_decided(log_beliefs))


def decision_palette(count: int) -> FloatArray:
    """Return those colours in steps, for the browser: first a tie's, then each hypothesis's from pale to full."""
    chosen, depth = np.divmod(np.arange(-1, count * _DEPTHS), _DEPTHS)
    return _ink(count, chosen, depth / (_DEPTHS - 1))


def decision_shades(log_beliefs: FloatArray) -> IntArray:
    """Return each decision's place in the palette."""
    chosen, confidence = _decided(log_beliefs)
    return np.where(chosen < 0, 0, 1 + chosen * _DEPTHS + np.rint(confidence * (_DEPTHS - 1)).astype(int))


class RoleBands(NamedTuple):
    """How a layout parts senders from receivers.

    Attributes:
        sends: Whether each node is a sender.
        border: The height of the line between them.
        groups: The name of each sending group, and the middle of its place.
        growth: How many times the usual area a sender can have. A few over a crowd need not be specks.
    """

    sends: BoolArray
    border: float
    groups: dict[Label, float]
    growth: float


def role_bands(graph: Graph, laid_out: Graph) -> RoleBands | None:
    """Return the bands of a graph that is drawn in the layout of ``laid_out``, if that has any and they still hold."""
    if has_positions(laid_out) or not (groups := sending_groups(laid_out)):
        return None
    roles, positions = structure(laid_out), layout(laid_out)
    if graph is not laid_out and not np.array_equal(structure(graph).sends, roles.sends):
        return None
    named = zip(roles.names, groups, strict=True) if len(groups) <= FEW_SENDERS else ()
    middles = {name: (positions[rows, 0].min() + positions[rows, 0].max()) / 2 for name, rows in named}
    return RoleBands(
        roles.sends,
        (positions[roles.sends, 1].min() + positions[~roles.sends, 1].max()) / 2,
        {name: middle for name, middle in middles.items() if name in graph.groups},
        0.25 * (~roles.sends).sum() / roles.sends.sum(),
    )


class DecisionPanel:
    """The network, with each agent in the colour of its decision, in the layout of ``laid_out`` if that is given."""

    def __init__(self, model: SocialLearningModel, ax: Axes, laid_out: Graph | None = None) -> None:
        laid_out, inks = laid_out or model.graph, decision_colours(model.log_beliefs)
        self._drawing = draw_network(model.graph, inks, ax, positions=layout(laid_out), used=trusted_links(model))
        self.moving: list[Artist] = self._drawing.moving
        if bands := role_bands(model.graph, laid_out):
            _mark_roles(bands, self._drawing)
        legend(ax, hypothesis_key(model.hypotheses), title=KEY_TITLE)

    def update(self, model: SocialLearningModel) -> bool:
        self._drawing.recolour(decision_colours(model.log_beliefs))
        if (used := trusted_links(model)) is not None:
            self._drawing.relink(model.graph, used)
        return used is not None


def _mark_roles(bands: RoleBands, drawing: NetworkDrawing) -> None:
    ax, area, border = drawing.ax, drawing.nodes.get_sizes()[0], bands.border
    if (larger := min(area * bands.growth, 50)) > area:
        drawing.nodes.set_sizes(np.where(bands.sends, larger, area))
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    left, top = left - 0.04, top + 0.04
    ax.set(xlim=(left, right), ylim=(bottom, top))
    ax.add_patch(Rectangle((left, border), right - left, top - border, color="#F1F1F1", linewidth=0, zorder=0))
    style: dict[str, Any] = {"fontsize": 9, "color": INK}
    for name, members, edge in (("senders", bands.sends, top), ("receivers", ~bands.sends, bottom)):
        ax.text(left + 0.01, (border + edge) / 2, f"{name} ({members.sum():,})", rotation=90, va="center", **style)
    texts = distinct_texts(list(bands.groups), 48 // max(len(bands.groups), 1))
    for text, middle in zip(texts, bands.groups.values(), strict=True):
        ax.text(middle, top - 0.01, text, ha="center", va="top", **style)


def plot_network(model: SocialLearningModel, ax: Axes | None = None) -> Axes:
    """Draw a social-learning model's network, with senders above receivers, coloured by their present decisions."""
    ax = axes(ax, (5.6, 5.4))
    DecisionPanel(model, ax)
    return ax


def plot_decisions(model: SocialLearningModel, agents: Sequence[Label] | None = None, ax: Axes | None = None) -> Axes:
    """Draw a strip for each agent, in the colour of its decision at each step.

    Args:
        model: A social-learning model that has collected its history.
        agents: Whose strips, from the top. By default everyone's, or 500 spread evenly over ``model.nodes``.
        ax: Where to draw; a new figure by default.
    """
    require_history(model)
    shown = (
        model.nodes[:: -(-len(model.nodes) // _MOST_STRIPS)] if agents is None else model.graph.chosen("agents", agents)
    )
    steps, log_beliefs = belief_trace(model, shown).follow(model)
    ax = axes(ax, (7.0, 3.8))
    borders = np.concatenate([[steps[0] - 0.5], (steps[1:] + steps[:-1]) / 2, [steps[-1] + 0.5]])
    strips = decision_colours(log_beliefs).transpose(1, 0, 2)
    ax.pcolormesh(borders, np.arange(len(shown) + 1) - 0.5, strips, rasterized=True)
    ax.set(xlabel="step", ylabel="agent", ylim=(len(shown) - 0.5, -0.5))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    label_rows(ax, shown)
    legend(ax, hypothesis_key(model.hypotheses), above=True)
    return ax
