"""What all figures share: one palette, labels that stay text, and saving."""

import os
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from ..core.output import atomic_path

#: Okabe and Ito's colour-blind-safe palette.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#F0E442", "#000000")
GREY = "#8C8C8C"
#: Spins and couplings of each sign.
POSITIVE, NEGATIVE = PALETTE[1], PALETTE[0]


def colours(count: int) -> list[str]:
    """Return distinct colours: the palette while it lasts, and otherwise steps along viridis."""
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    return [to_hex(colormaps["viridis"](position / (count - 1))) for position in range(count)]


def as_text(label: Any) -> str:
    """Return a label as Matplotlib will show it letter for letter, in a legend too."""
    text = str(label).replace("$", r"\$")
    # Legends skip labels that start with an underscore.
    return f" {text}" if text.startswith("_") else text


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """Return ``ax``, or the axes of a new pyplot figure, without the top and right lines."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Save a figure whole or not at all, in the format that its ending names; with no ending, as PNG."""
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=120, format=os.path.splitext(path)[1][1:] or "png")
