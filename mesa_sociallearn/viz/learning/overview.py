"""The main figure: the network, belief curves under each rule, and the limits."""

import math
import re
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...core.types import FloatArray, Label
from ...graphs.limit.horizon import influence
from ...learning.model import SocialLearningModel
from ...learning.theory.assumptions import NoPrediction
from ..panel import roomy
from ..records import require_history
from ..style import as_text, colours, distinct_texts, label_rows
from .beliefs import BeliefPanel, belief_trace
from .decisions import DecisionPanel, decision_colours
from .expectations import telling_agents, try_predict
from .shares import SharePanel

_CURVES, _HORIZON = 3, 20
_LIMIT_ROWS = 12
#: With more agents than this, a few of them say little about the whole.
_LARGE = 60
# Inches. Everything is placed by hand, because a layout engine would double the time that the figure takes.
_NETWORK, _CURVE, _LIMITS, _ROW, _GAP, _TOP, _BOTTOM = 3.9, 1.75, 1.6, 1.75, 0.6, 0.75, 0.55


def plot_overview(
    model: SocialLearningModel,
    *others: SocialLearningModel,
    agents: Sequence[Label] | None = None,
    title: str | None = None,
) -> Figure:
    """Return a figure of the network and, for each model, a row of belief curves and the beliefs' limits.

    Where theory predicts no limit, the mean over the second half of the run stands in its place. Curves stop
    soon after the first model's have collapsed. A model of over 60 agents shows the shares of its decisions, and its
    most influential agents, in place of curves and limits.

    Args:
        model: A social-learning model that has run and collected its history. The network shows its decisions.
        *others: The same agents under other rules.
        agents: Whose curves to draw; by default, three receivers that end as differently as any do.
        title: A heading.
    """
    models = [model, *others]
    for each in models:
        require_history(each)
    large = agents is None and len(model.nodes) > _LARGE
    curves = telling_agents(model, _CURVES) if agents is None else model.graph.chosen("agents", agents)
    row_height = _ROW if others else 2 * _ROW
    limits_left = _NETWORK + 0.85 + len(curves) * (_CURVE + 0.2) + 0.55
    width, height = limits_left + _LIMITS + 0.25, _TOP + len(models) * (row_height + _GAP) - _GAP + _BOTTOM
    figure = Figure(figsize=(width, height))

    def place(left: float, bottom: float, across: float, up: float, heading: str) -> Axes:
        # A heading on the figure spares the axes the measuring that a title of their own needs.
        figure.text((left + across / 2) / width, (bottom + up + 0.06) / height, heading, ha="center", va="bottom")
        ax = figure.add_axes((left / width, bottom / height, across / width, up / height))
        ax.set_title("", y=1)
        return ax

    if title:
        figure.text(0.1 / width, 1 - 0.12 / height, as_text(title, 100), va="top", fontsize=13, fontweight="bold")
    DecisionPanel(
        model,
        place(0.1, _BOTTOM + 0.05, _NETWORK, height - _TOP - _BOTTOM - 0.05, f"decisions at step {model.steps:,}"),
    )
    listed, until = telling_agents(model, _LIMIT_ROWS), _end_of_interest(model, curves)
    for row, each in enumerate(models):
        bottom = height - _TOP - row_height - row * (row_height + _GAP)
        last = each is models[-1]
        if large:
            ax = place(_NETWORK + 0.85, bottom, limits_left - _NETWORK - 2.9, row_height, "decisions over time")
            SharePanel(each, ax)
            ax.set(xlabel="step" if last else "", ylabel=f"share of agents, {_rule_name(each.rule)} rule")
            _draw_influential(place(limits_left, bottom, _LIMITS, row_height, "most influential"), each)
            continue
        for column, (agent, name) in enumerate(zip(curves, distinct_texts(curves, 14), strict=True)):
            left = _NETWORK + 0.85 + column * (_CURVE + 0.2)
            ax = place(left, bottom, _CURVE, row_height, f"agent {name}")
            BeliefPanel(each, ax, agent, until=until)
            end = int(ax.get_xlim()[1])
            ax.set_xticks((0, end), ("0", f"{end:,}"))[1].label1.set_horizontalalignment("right")
            if column:
                ax.set_yticks(())
            else:
                ax.set_ylabel(f"belief, {_rule_name(each.rule)} rule")
            if last:
                ax.set_xlabel("step", labelpad=-4)
        heading, limits = _limits(each, listed)
        ax = place(limits_left, bottom, _LIMITS, row_height, heading)
        _draw_shares(ax, limits, listed)
        if last:
            ax.set_xlabel("belief", labelpad=-4)
    return figure


def _end_of_interest(model: SocialLearningModel, agents: list[Label]) -> float:
    """Return a step soon after these agents have collapsed as predicted, past which their curves are flat."""
    if try_predict(model).prediction is None or not model.steps:
        return math.inf
    steps, log_beliefs = belief_trace(model, agents).follow(model)
    unsure = ~(log_beliefs.max(axis=2) > math.log(0.99)).all(axis=1)
    settled = steps[min(np.flatnonzero(unsure).max(initial=0) + 1, len(steps) - 1)]
    return roomy(1.25 * settled, 25)


def _rule_name(rule: object) -> str:
    return as_text(re.sub(r"(?<=[a-z])(?=[A-Z])", "-", type(rule).__name__).lower())


def _limits(model: SocialLearningModel, agents: list[Label]) -> tuple[str, FloatArray]:
    if (prediction := try_predict(model).prediction) is not None:
        return "predicted limit", prediction.beliefs[[model.graph.row(agent) for agent in agents]]
    steps, log_beliefs = belief_trace(model, agents).follow(model)
    return "time average", np.nanmean(np.exp(log_beliefs[steps >= steps[-1] / 2]), axis=0)


def _draw_influential(ax: Axes, model: SocialLearningModel) -> None:
    """Draw a bar for each of the agents whose evidence weighs most in the near term, in its decision's colour."""
    try:
        weights = model.influence(_HORIZON).to_numpy()
    except NoPrediction:
        weights = influence(model.matrix, _HORIZON).to_numpy()
    rows = np.argsort(-weights, kind="stable")[:_LIMIT_ROWS]
    labels = model.graph.attributes.get("label") or [None] * len(weights)
    ax.barh(range(len(rows)), weights[rows], color=decision_colours(model.log_beliefs[rows]))
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"share of influence in {_HORIZON} steps")
    ax.xaxis.set_major_locator(MaxNLocator(3))
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    label_rows(ax, [model.nodes[row] if labels[row] is None else labels[row] for row in rows], letters=28)
    ax.spines[["top", "right"]].set_visible(False)


def _draw_shares(ax: Axes, beliefs: FloatArray, agents: list[Label]) -> None:
    """Draw a bar for each agent, divided among the hypotheses."""
    right = np.nan_to_num(beliefs).cumsum(axis=1)
    left = right - np.nan_to_num(beliefs)
    rows, columns = np.nonzero(right > left)
    x = np.column_stack([left[rows, columns], right[rows, columns]])[:, [0, 1, 1, 0]]
    y = rows[:, None] + (-0.4, -0.4, 0.4, 0.4)
    inks = np.array(colours(beliefs.shape[1]))[columns].tolist()
    ax.add_collection(PolyCollection(list(np.stack([x, y], axis=-1)), facecolors=inks), autolim=False)
    for row in np.flatnonzero(np.isnan(beliefs).any(axis=1)):
        ax.text(0.5, float(row), "tied", ha="center", va="center", fontsize=8)
    ax.set(xlim=(0, 1), ylim=(len(agents) - 0.5, -0.5), ylabel="agent")
    ax.set_xticks((0, 1), ("0", "1"))
    label_rows(ax, agents, letters=5)
    ax.spines[["top", "right", "left"]].set_visible(False)
