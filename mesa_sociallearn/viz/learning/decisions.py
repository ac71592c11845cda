"""Who has decided what: on the network now, and as strips over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from ...core.types import FloatArray, Label
from ...graphs.components import structure
from ...learning.engine.beliefs import decisions
from ...learning.model import SocialLearningModel
from ..layout import FEW_SENDERS, has_positions, sending_groups
from ..network import NetworkDrawing, draw_network
from ..records import require_history
from ..style import INK, as_text, axes, colours, hypothesis_key, label_rows, legend
from .beliefs import belief_trace

_PALEST = 0.25
_TIED = 0.8
_MOST_STRIPS = 500


def decision_colours(log_beliefs: FloatArray) -> FloatArray:
    """Return the RGB colour of each decision, which is paler the less it is believed, and grey for a tie."""
    count, chosen = log_beliefs.shape[-1], decisions(log_beliefs)
    confidence = (np.exp(log_beliefs.max(axis=-1)) - 1 / count) / (1 - 1 / max(count, 2))
    depth = _PALEST + (1 - _PALEST) * confidence.clip(0, 1)
    return np.where(
        chosen[..., None] < 0, _TIED, 1 - depth[..., None] * (1 - to_rgba_array(colours(count))[chosen, :3])
    )


class DecisionPanel:
    """The network, with each agent in the colour of its decision."""

    def __init__(self, model: SocialLearningModel, ax: Axes) -> None:
        self._drawing = draw_network(model.graph, decision_colours(model.log_beliefs), ax)
        self.moving: list[Artist] = self._drawing.moving
        if not has_positions(model.graph):
            _mark_roles(model, self._drawing)
        legend(ax, hypothesis_key(model.hypotheses), title="decision (paler: less sure; grey: tied)")

    def update(self, model: SocialLearningModel) -> bool:
        self._drawing.recolour(decision_colours(model.log_beliefs))
        return False


def _mark_roles(model: SocialLearningModel, drawing: NetworkDrawing) -> None:
    if not (groups := sending_groups(model.graph)):
        return
    roles, ax, positions = structure(model.graph), drawing.ax, drawing.positions
    # A few senders over a crowd of receivers have the room to be more than specks.
    area = drawing.nodes.get_sizes()[0]
    if (larger := min(area * 0.25 * (~roles.sends).sum() / roles.sends.sum(), 50)) > area:
        drawing.nodes.set_sizes(np.where(roles.sends, larger, area))
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    border = (positions[roles.sends, 1].min() + positions[~roles.sends, 1].max()) / 2
    left, top = left - 0.04, top + 0.04
    ax.set(xlim=(left, right), ylim=(bottom, top))
    ax.add_patch(Rectangle((left, border), right - left, top - border, color="#F1F1F1", linewidth=0, zorder=0))
    style: dict[str, Any] = {"fontsize": 9, "color": INK}
    for name, members, edge in (("senders", roles.sends, top), ("receivers", ~roles.sends, bottom)):
        ax.text(left + 0.01, (border + edge) / 2, f"{name} ({members.sum():,})", rotation=90, va="center", **style)
    if len(groups) <= FEW_SENDERS:
        for name, rows in zip(roles.names, groups, strict=True):
            if name in model.graph.groups:
                middle = (positions[rows, 0].min() + positions[rows, 0].max()) / 2
                ax.text(middle, top - 0.01, as_text(name, 48 // len(groups)), ha="center", va="top", **style)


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
