"""Keys, tables and charts as HTML. One element of HTML is updated far faster than a widget for each of its parts."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator

from ...core.types import Array, FloatArray, Label
from ..marks import Mark, with_room

# The side of a chart's own coordinates, which the browser stretches to the room that it has.
_SIDE = 2000
_LISTED_MARKS = 4
_THOUSANDS = EngFormatter(sep="")


def key(entries: Mapping[Label, str], remark: str = "") -> str:
    """Return a key from labels to colours, which wraps."""
    items = (f'<span><i style="background:{ink}"></i>{escape(str(label))}</span>' for label, ink in entries.items())
    return f'<div class="sociallearn-key">{"".join(items)}<small>{escape(remark)}</small></div>'


def table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """Return a table of texts."""

    def line(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f'<table class="sociallearn-table">{line("th", heads)}{"".join(line("td", row) for row in rows)}</table>'


def percent(share: float) -> str:
    """Write a share so that none that is small reads as nothing, nor one that is large as all."""
    if share in (0, 1) or 0.095 <= share < 0.995:
        return f"{share:.0%}"
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"


class Chart:
    """Values against the step, from 0 to ``end``, between ``low`` and ``high``."""

    def __init__(self, title: str, end: float, low: float, high: float, unit: str = "") -> None:
        self._title, self._end, self._low, self._high, self._unit = title, end, low, high, unit
        self._shapes: list[str] = []

    def _points(self, steps: Array, values: FloatArray) -> str:
        x, y = steps / self._end, (self._high - values) / (self._high - self._low)
        points = np.column_stack([x, y])[np.isfinite(y)].clip(-1000, 1000)
        return str(np.rint(_SIDE * points).astype(int).ravel().tolist())[1:-1]

    def curves(self, steps: Array, values: FloatArray, inks: Iterable[str], *, dashed: bool = False) -> None:
        """Add a line for each column of ``values``. A solid one ends in a dot, which shows at step 0 too."""
        for column, ink in zip(values.T, inks, strict=True):
            # Black would vanish in a dark theme.
            stroke = f'stroke="{"currentColor" if ink == "#000000" else ink}"'
            style = 'stroke-width="1.2" stroke-dasharray="5 4"' if dashed else 'stroke-width="2"'
            self._shapes.append(f'<polyline points="{self._points(steps, column)}" {stroke} {style}/>')
            if not dashed and np.isfinite(column[-1]):
                self._shapes.append(f'<path d="M{self._points(steps[-1:], column[-1:])}h0" {stroke} stroke-width="6"/>')

    def stack(self, steps: Array, values: FloatArray, inks: Iterable[str]) -> None:
        """Add a band for each column of ``values``, one on top of another."""
        around, tops = np.append(steps, steps[::-1]), values.cumsum(axis=1).T
        for top, height, ink in zip(tops, values.T, inks, strict=True):
            outline = self._points(around, np.append(top, (top - height)[::-1]))
            self._shapes.append(f'<polygon points="{outline}" fill="{ink}"/>')

    def html(self, marks: Sequence[Mark], step_name: str = "") -> str:
        """Return the chart. Given a ``step_name``, it has the axis of steps and, under it, the words of the marks."""
        numbers = {mark: place + 1 for place, mark in enumerate(with_room(marks, self._end))}
        parts = [
            f'<b class="sociallearn-mark" style="left:{mark.step / self._end:.2%}" '
            f'title="{mark.step:,}: {escape(mark.text)}"><i>{numbers.get(mark, "") if step_name else ""}</i></b>'
            for mark in marks
        ]
        for value in _ticks(self._low, self._high, 4):
            height = (value - self._low) / (self._high - self._low)
            parts.append(f'<span class="sociallearn-y" style="bottom:{height:.2%}">{_short(value)}{self._unit}</span>')
        for value in _ticks(0, self._end, 6) if step_name else ():
            parts.append(f'<span class="sociallearn-x" style="left:{value / self._end:.2%}">{_short(value)}</span>')
        words = "".join(
            f"<span><i>{number}</i> {escape(mark.text)}</span>"
            for mark, number in list(numbers.items())[-_LISTED_MARKS:]
        )
        foot = f'<div class="sociallearn-foot"><small>{step_name}</small>{words}</div>' if step_name else ""
        return (
            f'<div class="sociallearn-title">{escape(self._title)}</div><div class="sociallearn-plot">'
            f'<svg viewBox="0 0 {_SIDE} {_SIDE}" preserveAspectRatio="none" fill="none" stroke-linecap="round" '
            f'stroke-linejoin="round">{"".join(self._shapes)}</svg>{"".join(parts)}</div>{foot}'
        )


def picture(description: str, step: int, frame: int, *charts: str) -> str:
    """Return charts as one picture, with the words that a screen reader says for it."""
    attributes = f'role="img" aria-label="{escape(description)}" data-step="{step}" data-frame="{frame}"'
    return f'<div class="sociallearn-picture sociallearn-stack" {attributes}>{"".join(charts)}</div>'


def _ticks(low: float, high: float, most: int) -> list[float]:
    values = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [float(value) for value in values if low <= value <= high]


def _short(value: float) -> str:
    """Write thousands as k and millions as M, since a fixed margin has no room for the digits of a long run."""
    return (_THOUSANDS(value) if abs(value) >= 1000 else f"{round(value, 12) + 0:g}").replace("-", "−")
