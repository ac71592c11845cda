"""A plan's figure: the audience won against the budget, and the network before and after."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...core.errors import counted
from ...core.types import FloatArray
from ...learning.model import SocialLearningModel
from ..layout import layout
from ..network import draw_network
from ..style import GREY, INK, PALETTE, as_text, axes, colours, hypothesis_key, legend

if TYPE_CHECKING:
    import pandas as pd

    from ...learning.theory.plans.plan import LearningPlan

_TIED = "#CCCCCC"
_RIVALS = ((PALETTE[4], "s"), (PALETTE[3], "^"), (PALETTE[5], "D"), (GREY, "."))


def plot_plan(plan: "LearningPlan", model: SocialLearningModel, comparison: "pd.DataFrame") -> Figure:
    """Return the figure of ``plan.plot()``, for the model as it was planned for."""
    figure, (curves, *networks) = pyplot.subplots(1, 3, figsize=(14, 5), layout="constrained")
    figure.suptitle(as_text(plan.summary(), 150), fontsize=12)
    _draw_curves(axes(curves), plan, comparison)
    favourites, points = plan.favourites(), layout(model.graph)
    colour_of = dict(zip(model.hypotheses, colours(len(model.hypotheses)), strict=True)) | {None: _TIED}
    for ax, (name, chosen), won in zip(networks, favourites.items(), (plan.before, plan.after), strict=True):
        draw_network(model.graph, [colour_of[label] for label in chosen], ax)
        ax.set_title(f"{str(name).capitalize()}: {won:,} favour {as_text(plan.goal, 20)}", fontsize=11)
    legend(
        networks[0], hypothesis_key(model.hypotheses) | ({"tied": _TIED} if favourites.isna().any(axis=None) else {})
    )
    _mark_actions(networks[1], plan, model, points)
    return figure


def _draw_curves(ax: Axes, plan: "LearningPlan", comparison: "pd.DataFrame") -> None:
    size = len(plan.audience)
    ax.plot(comparison["plan"], color="black", marker="o", linewidth=2, label="this plan", zorder=3, clip_on=False)
    for name, (colour, marker) in zip(comparison.columns[1:], _RIVALS, strict=True):
        ax.plot(comparison[name], color=colour, marker=marker, markersize=4, linewidth=1.2, label=f"by {name}")
    ax.axhline(size, color=GREY, linewidth=0.8, linestyle=":", label=f"all {counted(size, 'agent')}")
    is_count = comparison.index.dtype.kind == "i"
    ax.set(xlabel=f"{plan.action}s" if is_count else "budget", ylim=(0, 1.04 * size))
    ax.set_ylabel(f"agents that favour {as_text(plan.goal, 20)}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=is_count))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.legend(frameon=False, fontsize=9, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.12))


def _mark_actions(ax: Axes, plan: "LearningPlan", model: SocialLearningModel, points: FloatArray) -> None:
    if not plan.actions:
        return
    if plan.action == "recruit":
        x, y = points[[model.graph.index[node] for node in plan.actions]].T
        size = float(np.clip(12_000 / len(points), 70, 900))
        ax.scatter(x, y, size, facecolors="none", edgecolors="black", linewidths=1.6, zorder=4, label="recruited")
    else:
        style = {"color": "black", "linewidth": 1.3, "linestyle": "-" if plan.action == "link" else ":"}
        rim = float(np.clip(70 / len(points) ** 0.5, 2, 13))
        for pair in plan.actions:
            start, end = (points[model.graph.index[node]] for node in pair)
            ax.annotate(
                "", end, start, arrowprops={"arrowstyle": "-|>", "shrinkA": rim, "shrinkB": rim, **style}, zorder=4
            )
        ax.plot([], [], label="added" if plan.action == "link" else "cut", **style)  # type: ignore[arg-type]
    ax.legend(frameon=False, fontsize=9, loc="upper center", bbox_to_anchor=(0.5, 0), labelcolor=INK)
