"""Estimates with their intervals: error probabilities from many runs, and senders' weights from one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

from ...core.errors import look_up
from ...core.types import Label
from ...graphs.graph import edgeless
from ..style import GREY, PALETTE, axes, colours, legend


def plot_error_probability(
    ensemble: Any, agents: Sequence[Label] | None = None, ax: Axes | None = None, *, log: bool = True
) -> Axes:
    """Draw agents' probability of a wrong decision against the step, with its interval.

    On the log scale a curve stops where no run erred; the band then goes on, up to what the runs cannot rule out.

    Args:
        ensemble: The result of ``model.simulate(..., reduce=True)``.
        agents: Whose curves; by default up to six, spread over the agents.
        ax: Where to draw; a new figure by default.
        log: Whether the probability axis is logarithmic.
    """
    if "error_probability" not in ensemble:
        raise ValueError("This dataset has no error_probability. Pass the result of model.simulate(..., reduce=True).")
    nodes = ensemble.agent.values.tolist()
    shown = nodes[:: -(-len(nodes) // 6)] if agents is None else edgeless(nodes).chosen("agents", agents)
    index = {node: row for row, node in enumerate(nodes)}
    chosen = ensemble.isel(agent=[look_up("agent", agent, index) for agent in shown]).transpose("agent", "step", ...)
    error, low, high = (chosen[f"error_{part}"].values for part in ("probability", "low", "high"))
    ax, steps, inks = axes(ax), chosen.step.values, colours(len(shown))
    for row, ink in enumerate(inks):
        ax.fill_between(steps, low[row], high[row], color=ink, alpha=0.18, linewidth=0)
        curve = np.where(error[row] > 0, error[row], np.nan) if log else error[row]
        ax.plot(steps, curve, color=ink, marker="o" if len(steps) <= 20 else "", markersize=3)
    if log:
        ax.set_ylim(np.min(high, where=high > 0, initial=1) / 10, 1.2)
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.yaxis.set_minor_formatter(NullFormatter())
    ax.set(xlabel="step", ylabel="probability of a wrong decision")
    legend(ax, {f"agent {agent}": ink for agent, ink in zip(shown, inks, strict=True)}, above=True)
    return ax


def plot_influence(estimate: Any, truth: Any, ax: Axes | None = None) -> Axes:
    """Draw the inferred weight of each sender in each receiver, with its interval, against the true weight.

    Args:
        estimate: The result of ``infer_influence``.
        truth: A DataFrame of receivers by senders, such as ``model.predict().weights()``.
        ax: Where to draw; a new figure by default.
    """
    agents, senders = estimate.agent.values.tolist(), estimate.sender.values.tolist()
    true = truth.reindex(index=agents, columns=senders).to_numpy(dtype=float)
    if np.isnan(true).any():
        row, column = np.argwhere(np.isnan(true))[0]
        raise ValueError(
            f"truth has no weight of sender {senders[column]!r} in agent {agents[row]!r}. "
            "Pass model.predict().weights()."
        )
    weight, low, high = (estimate[name].transpose("agent", "sender").values for name in ("weight", "low", "high"))
    ax, inks = axes(ax, (4.6, 4.6)), colours(len(senders))
    ax.plot((0, 1), (0, 1), color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    for column, ink in enumerate(inks):
        ax.vlines(true[:, column], low[:, column], high[:, column], color=ink, linewidth=1.2)
        ax.scatter(true[:, column], weight[:, column], color=ink, s=22, zorder=3)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel="true weight", ylabel="inferred weight", aspect="equal")
    if len(senders) <= len(PALETTE):
        legend(ax, dict(zip(senders, inks, strict=True)), above=True, title="sender")
    return ax
