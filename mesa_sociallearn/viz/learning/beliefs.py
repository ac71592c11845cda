"""One agent's beliefs against time, beside what theory expects of them."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...core.errors import look_up
from ...core.types import Array, FloatArray, IntArray, Label
from ...learning.engine.beliefs import decode
from ...learning.model import SocialLearningModel
from ..names import name_of
from ..panel import roomy
from ..records import Trace, require_history
from ..style import INK, as_text, axes, colours, hypothesis_key, legend

if TYPE_CHECKING:
    import xarray as xr
from .expectations import decay_rates, telling_agents


def belief_trace(model: SocialLearningModel, agents: Sequence[Label], until: float = math.inf) -> Trace:
    """Return a trace of these agents' log-beliefs, (agents, hypotheses), with NaN while an agent is absent."""
    nodes, rows_now = model.nodes, np.array([model.graph.row(agent) for agent in agents])

    def read(reader: Any, states: Array) -> FloatArray:
        rows = rows_now
        if reader.nodes != nodes:
            index = {node: row for row, node in enumerate(reader.nodes)}
            rows = np.array([index.get(agent, -1) for agent in agents])
        return np.where(rows[:, None] >= 0, decode(states[..., rows], len(reader.hypotheses)), np.nan)

    return Trace(read, until)


class BeliefPanel:
    """An agent's belief in each hypothesis; or its logarithm, with the predicted decay as dashed lines.

    With ``growing``, the axes leave room for the steps to come. Steps after ``until`` are left out.
    """

    def __init__(
        self,
        model: SocialLearningModel,
        ax: Axes,
        agent: Label,
        *,
        log: bool = False,
        growing: bool = False,
        until: float = math.inf,
    ) -> None:
        self._ax, self._agent, self._log, self._growing = ax, agent, log, growing
        self._until = until
        self._trace = belief_trace(model, [agent], until)
        self._limits: tuple[float, float] | None = None
        inks = colours(len(model.hypotheses))
        self._curves = [ax.add_line(Line2D([], [], color=ink, linewidth=1.4)) for ink in inks]
        for curve in self._curves if growing else ():
            curve.set(marker="o", markersize=3.5, markevery=[-1])
        self._decays = [ax.add_line(Line2D([], [], color=ink, linewidth=1, linestyle="--")) for ink in inks if log]
        self.moving: list[Artist] = [*self._decays, *self._curves]
        ax.spines[["top", "right"]].set_visible(False)
        if not log:
            ax.set(ylim=(-0.04, 1.04), yticks=(0, 0.5, 1))
        self.update(model)

    def update(self, model: SocialLearningModel) -> bool:
        steps, log_beliefs = self._trace.follow(model)
        values = log_beliefs[:, 0] if self._log else np.exp(log_beliefs[:, 0])
        for curve, column in zip(self._curves, values.T, strict=True):
            curve.set_data(steps, column)
        end = roomy(steps[-1], 50) if self._growing else max(min(model.steps, self._until), 1)
        depth = 0.0
        if self._log:
            span, ends = predicted_decay(model, self._agent, steps, values, end)
            for line, column in zip(self._decays, ends.T, strict=True):
                line.set_data(span, column)
            depth = roomy_depth(values, ends[1]) if self._growing else _depth(values)
        if (end, depth) == self._limits:
            return False
        self._limits = end, depth
        self._ax.set_xlim(0, end)
        if self._log:
            self._ax.set_ylim(-1.03 * max(depth, 1), 0.04 * max(depth, 1))
        return True


def predicted_decay(
    model: SocialLearningModel, agent: Label, steps: IntArray, log_beliefs: FloatArray, end: float
) -> tuple[FloatArray, FloatArray]:
    """Return the steps at the two ends of an agent's dashed lines, and the log-beliefs (2, hypotheses) there."""
    # The prediction says nothing of the steps before the model was last changed.
    first = int(np.argmin(np.isnan(log_beliefs[:, 0]) | (steps < min(model._edited_at, steps[-1]))))
    span = np.array([steps[first], end])
    return span, log_beliefs[first] + np.outer(span - span[0], decay_rates(model, agent))


def roomy_depth(log_beliefs: FloatArray, predicted: FloatArray) -> float:
    """Return how far down a growing axis of log-beliefs goes."""
    return roomy(_depth(log_beliefs), _depth(predicted) or 10)


def _depth(log_beliefs: FloatArray) -> float:
    return float(-np.min(log_beliefs, where=np.isfinite(log_beliefs), initial=0))


def plot_beliefs(model: SocialLearningModel, agent: Label = None, ax: Axes | None = None, *, log: bool = False) -> Axes:
    """Draw an agent's belief in each hypothesis against the step.

    Args:
        model: A social-learning model that has collected its history.
        agent: Its node; a typical receiver by default.
        ax: Where to draw; a new figure by default.
        log: Draw log-beliefs, with the predicted decay as dashed lines if the model has one.
    """
    require_history(model)
    agent = telling_agents(model, 1)[0] if agent is None else agent
    ax = axes(ax)
    BeliefPanel(model, ax, agent, log=log)
    dashed = " (dashed: predicted)" if log and np.isfinite(decay_rates(model, agent)).any() else ""
    name = as_text(textwrap.fill(name_of(model.graph, agent), 32))
    ax.set(xlabel="step", ylabel=f"{'log-belief' if log else 'belief'} of agent {name}{dashed}")
    legend(ax, hypothesis_key(model.hypotheses), above=True)
    return ax


def plot_forecast(
    forecast: "xr.Dataset",
    agent: Label = None,
    ax: Axes | None = None,
    *,
    model: SocialLearningModel | None = None,
    start: int = 0,
) -> Axes:
    """Draw the forecast of an agent's log-belief ratios: the mean, in a band of two standard deviations each way.

    Args:
        forecast: The result of ``model.forecast``.
        agent: Its node; the forecast's last agent by default.
        ax: Where to draw; a new figure by default.
        model: A model that has since run, whose own path is drawn over the bands.
        start: The model's step when the forecast was made.
    """
    if "log_ratio_mean" not in forecast:
        raise ValueError("This dataset has no log_ratio_mean. Pass the result of model.forecast(steps).")
    agents, hypotheses = forecast.agent.values.tolist(), forecast.hypothesis.values.tolist()
    agent = agents[-1] if agent is None else agent
    row = look_up("agent", agent, {node: row for row, node in enumerate(agents)})
    own = forecast.isel(agent=row, step=np.isfinite(forecast.step.values)).sortby("step")
    mean, sd = (own[name].transpose("hypothesis", "step").values for name in ("log_ratio_mean", "log_ratio_variance"))
    reference = hypotheses.index(forecast.attrs["reference"])
    if model is not None:
        require_history(model)
        steps, path = belief_trace(model, [agent]).follow(model)
    ax = axes(ax)
    ax.axhline(0, color=INK, linewidth=0.6)
    for column, ink in enumerate(colours(len(hypotheses))):
        if column == reference or not np.isfinite(mean[column]).any():
            continue
        ahead, spread = start + own.step.values, 2 * np.sqrt(sd[column])
        ax.fill_between(ahead, mean[column] - spread, mean[column] + spread, color=ink, alpha=0.2, linewidth=0)
        ax.plot(ahead, mean[column], color=ink, linestyle="--", linewidth=1)
        if model is not None:
            ax.plot(steps, path[:, 0, column] - path[:, 0, reference], color=ink, linewidth=1.6)
    ax.set(
        xlabel="step", ylabel=f"agent {as_text(agent, 24)}: log-belief ratio to {as_text(hypotheses[reference], 24)}"
    )
    key = {label: ink for label, ink in hypothesis_key(hypotheses).items() if label != hypotheses[reference]}
    legend(ax, key, above=True, title="dashed: forecast mean; band: ± 2 sd" + ("; solid: this run" if model else ""))
    return ax
