"""A large model as a whole: the share of agents at each decision over time, and who sways them most."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Polygon
from matplotlib.ticker import PercentFormatter

from ...abm.history import StateReader
from ...core.types import Array, FloatArray
from ...learning.engine.beliefs import decisions, decode
from ...learning.model import SocialLearningModel
from ..panel import roomy
from ..records import Trace, require_history
from ..style import TIED, axes, colours, hypothesis_key, legend


def share_trace(model: SocialLearningModel) -> Trace:
    """Return a trace of the share of agents that decide for each hypothesis, and last of those who are tied."""
    count = len(model.hypotheses)

    def read(reader: StateReader, states: Array) -> FloatArray:
        chosen = decisions(decode(states, count)) % (count + 1)
        return np.array([np.bincount(row, minlength=count + 1) for row in chosen]) / max(chosen.shape[1], 1)

    return Trace(read)


class SharePanel:
    """The shares of decisions, stacked. With ``growing``, the axes leave room for the steps to come."""

    def __init__(self, model: SocialLearningModel, ax: Axes, *, growing: bool = False) -> None:
        self._ax, self._growing, self._trace, self._end = ax, growing, share_trace(model), 0.0
        inks = [*colours(len(model.hypotheses)), TIED]
        self._bands = [Polygon(np.zeros((3, 2)), facecolor=ink, linewidth=0) for ink in inks]
        self.moving: list[Artist] = [ax.add_artist(band) for band in self._bands]
        ax.set(ylim=(0, 1), yticks=(0, 0.25, 0.5, 0.75, 1))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.spines[["top", "right"]].set_visible(False)
        self.update(model)

    def update(self, model: SocialLearningModel) -> bool:
        steps, shares = self._trace.follow(model)
        tops = shares.cumsum(axis=1).T
        for band, top, height in zip(self._bands, tops, shares.T, strict=True):
            band.set_xy(np.column_stack([np.append(steps, steps[::-1]), np.append(top, (top - height)[::-1])]))
        before, self._end = self._end, roomy(steps[-1], 50) if self._growing else max(steps[-1], 1)
        self._ax.set_xlim(0, self._end)
        return before != self._end


def plot_shares(model: SocialLearningModel, ax: Axes | None = None) -> Axes:
    """Draw the share of agents at each decision against the step.

    Example:
        ``model.run(100); sl.viz.plot_shares(model)``
    """
    require_history(model)
    ax = axes(ax)
    SharePanel(model, ax)
    ax.set(xlabel="step", ylabel="share of agents")
    legend(ax, hypothesis_key(model.hypotheses), above=True, title="decision (grey: tied)")
    return ax
