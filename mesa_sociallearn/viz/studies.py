"""A study's summary: lines with intervals, or a map of two parameters, with the prediction drawn over the runs."""

import math
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from ..core.errors import check_choice
from ..core.types import Array, FloatArray
from .style import GREY, as_text, axes, colours, hypothesis_key, legend, save

if TYPE_CHECKING:
    import pandas as pd

_MOST_LINES, _MOST_DOTS = 24, 60


def plot_study(summary: "pd.DataFrame", measure: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw a measure against a study's parameters.

    Two parameters give a map, and any other number gives lines with 95% intervals, along the parameter with the most
    values. Predictions are dashed lines, or on a map of decisions the boundaries between winners. A curve is drawn
    along its steps. Points that lie on no grid are scattered against the parameter that the measure follows most
    closely, and coloured by the next.

    Args:
        summary: From ``load_results(folder, summary=True)``, or some of its rows.
        measure: A column; by default the decision, the absolute magnetisation, or the first measure.
        ax: Where to draw; a new figure by default.
    """
    if "replicates" not in summary or not len(summary):
        raise ValueError("Pass a summary with at least one row, from load_results(folder, summary=True).")
    columns = list(summary.columns)
    keys = [name for name in columns[: columns.index("replicates")] if summary[name].nunique(dropna=False) > 1]
    measures = _measures(summary)
    measure = _main_measure(summary) if measure is None else measure
    check_choice("measure", measure, measures)
    ax = axes(ax)
    if _has_curves(summary) and not _is_curve(summary, measure):
        summary = summary[summary["step"] == summary["step"].min()]
        keys = [name for name in keys if name != "step"]
    along = "step" if "step" in keys and _has_curves(summary) else None
    others = [name for name in keys if name not in ("point", along, "agent")]
    # A design's labels tell its points apart, but are no axis.
    if is_design := "point" in keys and bool(others) and summary.groupby("point")[others].nunique().max().max() == 1:
        keys.remove("point")
        keys += ["point"] * bool(along and summary.duplicated(keys).any())
    if not along and _is_scattered(summary, keys, measure, is_design):
        _draw_scatter(ax, summary, measure, keys)
    elif len(keys) == 2 and "agent" not in keys and not along:
        _draw_map(ax, summary, measure, *keys)
    else:
        keys.sort(key=lambda name: (name != along, name == "agent", -summary[name].nunique()))
        _draw_lines(ax, summary, measure, keys)
    return ax


def save_study_figure(summary: "pd.DataFrame", title: str, path: str | os.PathLike[str]) -> None:
    """Save the figure of a study's main measure."""
    figure = Figure(figsize=(7.2, 4.8), layout="constrained")
    plot_study(summary, ax=figure.add_subplot())
    figure.suptitle(as_text(title, 70))
    save(figure, path)


def _measures(summary: "pd.DataFrame") -> list[str]:
    columns = list(summary.columns)
    bounds = {f"{name}_{end}" for name in columns for end in ("low", "high")}
    return [name for name in columns[columns.index("replicates") + 1 :] if name not in bounds]


def _has_curves(summary: "pd.DataFrame") -> bool:
    keys = list(summary.columns[: summary.columns.get_loc("replicates")])
    return keys[-1:] == ["step"] or keys[-2:] == ["step", "agent"]


def _is_curve(summary: "pd.DataFrame", measure: str) -> bool:
    """Return whether a measure changes from step to step, as opposed to being repeated at each."""
    keys = [name for name in summary.columns[: summary.columns.get_loc("replicates") + 1] if name != "step"]
    return bool(summary.groupby(keys, dropna=False)[measure].nunique(dropna=False).max() > 1)


def _is_scattered(summary: "pd.DataFrame", keys: list[str], measure: str, is_design: bool) -> bool:
    """Return whether numeric points fill little of the grid that their values span, or repeat."""
    if not keys or "agent" in keys or any(summary[name].dtype.kind not in "iuf" for name in (*keys, measure)):
        return False
    cells = math.prod(summary[name].nunique() for name in keys)
    return cells > 4 * len(summary) or (is_design and bool(summary.duplicated(keys).any()))


def _draw_scatter(ax: Axes, summary: "pd.DataFrame", measure: str, keys: list[str]) -> None:
    closeness = summary[[*keys, measure]].corr("spearman")[measure][keys].abs()
    across, *rest = closeness.sort_values(ascending=False).index
    dots = ax.scatter(summary[across], summary[measure], 14, summary[rest[0]] if rest else None, linewidths=0)
    if rest:
        ax.figure.colorbar(dots, ax=ax, label=_label(rest[0]))
    ax.set(xlabel=_label(across), ylabel=_label(measure))


def _main_measure(summary: "pd.DataFrame") -> str:
    measures = _measures(summary)
    numeric = [name for name in measures if f"{name}_low" in summary and summary[name].notna().any()]
    for name in numeric if _has_curves(summary) else ():
        if _is_curve(summary, name):
            return name
    return next((name for name in ("decision", "absolute_magnetisation") if name in measures), (numeric or measures)[0])


def _positions(
    column: "pd.Series", set_ticks: Callable[..., object], set_scale: Callable[..., object]
) -> tuple[FloatArray, Array]:
    """Return where a parameter's distinct values lie on an axis, and which of them each row has."""
    codes, values = column.factorize(use_na_sentinel=False)
    if column.dtype.kind not in "iuf" or column.name == "agent" or column.isna().any():
        step = -(-len(values) // 12)
        set_ticks(range(0, len(values), step), [as_text(value, 16) for value in values[::step]])
        return np.arange(len(values), dtype=float), codes
    places, codes = np.unique(column.to_numpy(float), return_inverse=True)
    if len(places) > 2 and places[0] > 0 and places[-1] >= 100 * places[0] and np.median(places) < places[-1] / 4:
        set_scale("log")
    return places, codes


def _label(name: str) -> str:
    return as_text(name.replace("_", " "), 40)


def _draw_lines(ax: Axes, summary: "pd.DataFrame", measure: str, keys: list[str]) -> None:
    shares = [name for name in _measures(summary) if name.startswith("share_")]
    drawn = shares if measure == "decision" and shares else [measure]
    across = summary[keys[0]] if keys else summary["replicates"].map("{:,} runs".format)
    places, codes = _positions(across, ax.set_xticks, ax.set_xscale)
    joined = across.dtype.kind in "iuf" and across.name != "agent"
    sets = summary.reset_index(drop=True).groupby(keys[1:] or np.zeros(len(summary)), sort=False, dropna=False)
    lines = [(values, rows, name) for values, rows in sets for name in drawn]
    inks, key, predicted = colours(min(len(lines), _MOST_LINES)), {}, False
    for (values, rows, name), ink in zip(lines, inks, strict=False):
        order = np.argsort(codes[rows.index])
        x, rows = places[codes[rows.index]][order], rows.iloc[order]
        if f"{name}_low" not in rows and rows[name].dtype.kind not in "iuf":
            ax.plot(x, [as_text(value, 20) for value in rows[name]], "o", color=ink)
        else:
            low, high = (rows.get(f"{name}_{end}", rows[name]) for end in ("low", "high"))
            if joined and len(x) > 1:
                ax.fill_between(x, low, high, color=ink, alpha=0.25, linewidth=0)
            else:
                ax.vlines(x, low, high, color=ink)
            style = "o" if not joined else "o-" if len(x) <= _MOST_DOTS else "-"
            ax.plot(x, rows[name], style, color=ink, markersize=3 if joined else 6, linewidth=1.4)
        if (theory := rows.get(f"predicted_{name}")) is not None and theory.notna().any():
            ax.plot(x, theory, "--" if joined and len(x) > 1 else "x", color=ink, linewidth=1, markersize=9)
            predicted = True
        words = [name.removeprefix("share_")] if drawn is shares else []
        key[", ".join([*words, *(map(str, values) if keys[1:] else ())])] = ink
    notes = [", ".join(map(_label, keys[1:]))] if keys[1:] else []
    notes += [f"{'dashed' if joined else 'crosses'}: predicted"] * predicted
    notes += [f"first {_MOST_LINES} of {len(lines):,} lines"] * (len(lines) > _MOST_LINES)
    if notes or len(lines) > 1:
        legend(ax, key if len(lines) > 1 else {"simulated": inks[0]}, above=True, title="; ".join(notes) or None)
    ax.set(xlabel=_label(keys[0]) if keys else "", ylabel="share of decisions" if drawn is shares else _label(measure))
    if keys and "branching" in summary and len(lines) == 1 and joined:
        _mark_transition(ax, x, rows["branching"].to_numpy())


def _mark_transition(ax: Axes, x: FloatArray, branching: FloatArray) -> None:
    order = np.argsort(branching)
    if branching.min() < 1 < branching.max() and x.min() >= 0:
        ax.axvline(np.interp(1, branching[order], x[order]), color=GREY, linestyle="--", label="branching number 1")
        ax.legend(frameon=False, fontsize=9)


def _edges(places: FloatArray, scale: str) -> FloatArray:
    """Return the borders of cells that are centred on these places."""
    values = np.log(places) if scale == "log" else places
    middles = (values[1:] + values[:-1]) / 2
    edges = np.concatenate([[2 * values[0] - middles[0]], middles, [2 * values[-1] - middles[-1]]])
    return np.exp(edges) if scale == "log" else edges


def _draw_map(ax: Axes, summary: "pd.DataFrame", measure: str, across: str, up: str) -> None:
    x, columns = _positions(summary[across], ax.set_xticks, ax.set_xscale)
    y, rows = _positions(summary[up], ax.set_yticks, ax.set_yscale)
    x_edges, y_edges = _edges(x, ax.get_xscale()), _edges(y, ax.get_yscale())

    def grid(values: "Array | pd.Series") -> FloatArray:
        cells = np.full((len(y), len(x)), np.nan)
        cells[rows, columns] = values
        return cells

    ax.set(xlabel=_label(across), ylabel=_label(up))
    if f"{measure}_low" in summary or (summary[measure].dtype.kind == "f" and measure not in ("decision", "predicted")):
        mesh = ax.pcolormesh(x_edges, y_edges, grid(summary[measure]))
        ax.figure.colorbar(mesh, ax=ax, label=_label(measure))
        if "branching" in summary and summary["branching"].min() < 1 < summary["branching"].max():
            ax.contour(x, y, grid(summary["branching"]), [1], colors="white", linestyles="--")
            ax.set_title("dashed: branching number 1", fontsize=9)
        return
    shares = [name for name in _measures(summary) if name.startswith("share_")]
    if by_share := bool(shares) and measure == "decision":
        labels, codes = [name.removeprefix("share_") for name in shares], summary[shares].fillna(0).to_numpy().argmax(1)
        # A cell is pale where the runs are split.
        strength = grid((summary[shares].max(axis=1) - 1 / len(shares)) / max(1 - 1 / len(shares), 0.5))
    else:
        codes, labels = summary[measure].fillna("none").factorize()
    inks = ListedColormap(colours(len(labels)))
    alpha: Any = np.nan_to_num(0.1 + 0.9 * strength).clip(0, 1) if by_share else None
    ax.pcolormesh(x_edges, y_edges, grid(codes), cmap=inks, vmin=-0.5, vmax=len(labels) - 0.5, alpha=alpha)
    title = f"most common {_label(measure)}" + (" (pale: runs differ)" if by_share else "")
    if measure == "decision" and summary["predicted"].notna().any():
        ax.add_collection(_boundaries(grid(summary["predicted"].factorize()[0]), x_edges, y_edges))
        title += "; lines: predicted boundaries"
    legend(ax, hypothesis_key(list(labels)), above=True, title=title)


def _boundaries(cells: FloatArray, x: FloatArray, y: FloatArray) -> LineCollection:
    """Return the borders between neighbouring cells that differ."""
    upright = np.argwhere(np.abs(np.diff(cells, axis=1)) > 0)
    level = np.argwhere(np.abs(np.diff(cells, axis=0)) > 0)
    segments = [[(x[column + 1], y[row]), (x[column + 1], y[row + 1])] for row, column in upright]
    segments += [[(x[column], y[row + 1]), (x[column + 1], y[row + 1])] for row, column in level]
    return LineCollection(segments, colors="black", linewidths=1.5, capstyle="projecting")
