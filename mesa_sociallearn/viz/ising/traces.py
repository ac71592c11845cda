"""A spin model's magnetisation and energy against time."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...abm.history import StateReader
from ...core.types import Array, FloatArray
from ...ising.model import SpinModel
from ..panel import roomy
from ..records import Trace, require_history
from ..style import GREY, PALETTE, axes, legend

TRACE_KEY = {"magnetisation": PALETTE[2], "energy per spin": PALETTE[3]}


def per_spin(reader: StateReader, states: Array) -> FloatArray:
    """Return the magnetisation and the energy per spin of each state."""
    columns = reader.model_vars(states)
    return np.column_stack([columns["magnetisation"], columns["energy"] / len(reader.nodes)])


class TracePanel:
    """The mean spin and the energy per spin. With ``growing``, the axes leave room for the sweeps to come."""

    def __init__(self, model: SpinModel, ax: Axes, *, growing: bool = False) -> None:
        self._ax, self._growing, self._trace = ax, growing, Trace(per_spin)
        self._limits = (0.0, -1.0, 1.0)
        self._curves = [ax.add_line(Line2D([], [], color=ink, linewidth=1.6)) for ink in TRACE_KEY.values()]
        self.moving: list[Artist] = [*self._curves]
        ax.axhline(0, color=GREY, linewidth=0.6)
        ax.spines[["top", "right"]].set_visible(False)
        ax.set(xlabel="sweep", ylabel="value per spin")
        legend(ax, TRACE_KEY, above=True)
        self.update(model)

    def update(self, model: SpinModel) -> bool:
        steps, values = self._trace.follow(model)
        for curve, column in zip(self._curves, values.T, strict=True):
            curve.set_data(steps, column)
        end = roomy(steps[-1], 50) if self._growing else max(steps[-1], 1)
        _, low, high = before = self._limits
        self._limits = _, low, high = end, min(low, np.floor(values.min())), max(high, np.ceil(values.max()))
        if self._limits != before:
            self._ax.set(xlim=(0, end), ylim=(low - 0.03 * (high - low), high + 0.03 * (high - low)))
        return self._limits != before


def plot_spin_traces(model: SpinModel, ax: Axes | None = None) -> Axes:
    """Draw the magnetisation and the energy per spin of a spin model that has collected its history."""
    require_history(model)
    ax = axes(ax)
    TracePanel(model, ax)
    return ax
