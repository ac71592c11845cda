"""Whole labels beside points, clear of the points and of one another."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection

from ..core.types import FloatArray
from .style import INK, as_text

_LINE_LETTERS = 28
_SIZES = (9.0, 8.0, 7.0, 6.0, 5.0)
_TURNS = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])
# The gaps that are tried between a point's rim and its label, in points of type. From the third on, a line joins them.
_GAPS = np.array([1.5, 5.0, 12.0, 20.0, 32.0, 48.0, 70.0, 100.0, 140.0])
# A label wider than this reaches other points wherever it lies, so it needs the line.
_WIDE = 60
_BACKING = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.6}


class PointLabels(Artist):
    """Places its labels each time the figure is drawn, since only then is the size of the axes known.

    Args:
        radius: The points' radius, in points of type.
        ink: Rows of x, y and a weight of up to 1, for other places that are better left uncovered.
    """

    def __init__(self, ax: Axes, points: FloatArray, labels: Sequence[object], radius: float, ink: FloatArray) -> None:
        super().__init__()
        self._ax, self._points, self._radius, self._ink = ax, points, radius, ink
        wrapped = (textwrap.fill(str(label), _LINE_LETTERS, break_long_words=False) for label in labels)
        self._texts = [
            ax.text(x, y, as_text(label), ha="center", va="center", bbox=_BACKING, zorder=4, in_layout=False)
            for label, (x, y) in zip(wrapped, points, strict=True)
        ]
        self._leaders = LineCollection([], colors=INK, linewidths=0.5, zorder=1.5, in_layout=False)
        ax.add_collection(self._leaders, autolim=False)
        # Drawn first, so that the texts and lines are in place when their turn comes.
        self.set(zorder=-1, in_layout=False)
        ax.add_artist(self)

    def draw(self, renderer: RendererBase) -> None:
        """Move the labels, in the largest type in which none collides."""
        unit, to_screen = self._ax.figure.dpi / 72, self._ax.transData
        centres, frame = to_screen.transform(self._points) / unit, self._ax.bbox.get_points() / unit
        ink = np.column_stack([to_screen.transform(self._ink[:, :2]) / unit, self._ink[:, 2]])
        for size in _SIZES:
            for text in self._texts:
                text.set_fontsize(size)
            halves = np.array([text.get_window_extent(renderer).size for text in self._texts]) / unit / 2 + 1
            places, is_far, is_clear = _place(centres, halves, self._radius, frame, ink)
            if is_clear:
                break
        positions = to_screen.inverted().transform(places * unit)
        for text, position in zip(self._texts, positions, strict=True):
            text.set_position(tuple(position))
        ends = to_screen.inverted().transform(np.clip(centres, places - halves, places + halves) * unit)
        self._leaders.set_segments(list(np.stack([self._points, ends], axis=1)[is_far]))


def _place(
    centres: FloatArray, halves: FloatArray, radius: float, frame: FloatArray, ink: FloatArray
) -> tuple[FloatArray, list[bool], bool]:
    """Return each label's centre, whether it is far from its point, and whether all are clear."""
    places, gaps, is_clear = np.full_like(centres, np.inf), np.zeros(len(centres)), True
    outward = centres - frame.mean(axis=0)
    reach = np.hypot(*outward.T)
    tried, directions = np.repeat(_GAPS, len(_TURNS)), np.tile(_DIRECTIONS, (len(_GAPS), 1))
    # Points in the middle have the least room, so they choose first.
    for point in np.argsort(reach, kind="stable"):
        half = halves[point]
        spots = centres[point] + directions * (radius + tried)[:, None] + np.clip(3 * directions, -1, 1) * half
        to_points = np.linalg.norm(np.maximum(np.abs(spots[:, None] - centres) - half, 0), axis=2)
        covered = np.maximum(half + halves - np.abs(spots[:, None] - places), 0).prod(axis=2).sum(axis=1)
        outside = np.maximum(np.maximum(frame[0] - spots + half, spots + half - frame[1]), 0).sum(axis=1)
        clash = covered + 10 * outside + 10 * np.maximum(radius - to_points, 0).sum(axis=1)
        # A label that is as near to another point as to its own could be misread.
        rivals = np.sum(to_points < radius + np.minimum(tried, 5.0)[:, None] + 4, axis=1) - (tried < 9)
        awkward = tried + 9 * np.maximum(rivals, 0) - 3 * directions @ outward[point] / max(reach[point], 1e-9)
        awkward += 3 * (np.abs(spots[:, None] - ink[:, :2]) < half).all(axis=2) @ ink[:, 2]
        awkward += 100 * (half[0] > _WIDE / 2) * (tried < _GAPS[2])
        best = np.argmin(1e4 * (clash > 0) + 100 * clash + awkward)
        places[point], gaps[point], is_clear = spots[best], tried[best], is_clear and clash[best] == 0
    return places, (gaps > _GAPS[1]).tolist(), bool(is_clear)
