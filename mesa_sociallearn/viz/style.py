"""What all figures share: one palette, labels that stay text, and saving."""

import os
from collections.abc import Mapping, Sequence

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..core.output import atomic_path
from ..core.types import Label

#: Okabe and Ito's colour-blind-safe palette.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#F0E442", "#000000")
GREY = "#8C8C8C"
INK = "#404040"
#: Spins and couplings of each sign.
POSITIVE, NEGATIVE = PALETTE[1], PALETTE[0]
# In this order, the paper's red and blue senders end up red and blue.
_SERIES = (2, 1, 0, 3, 4, 5, 6, 7)
_MOST_KEYS = 12


def colours(count: int) -> list[str]:
    """Return distinct colours: the palette while it lasts, and otherwise steps along viridis."""
    if count <= len(PALETTE):
        return [PALETTE[position] for position in _SERIES[:count]]
    return [to_hex(colormaps["viridis"](position / (count - 1))) for position in range(count)]


def hypothesis_key(hypotheses: Sequence[Label]) -> dict[Label, str]:
    """Return the colours of the hypotheses for a legend; of many, whose colours form a scale, a few stand for all."""
    pairs = list(zip(hypotheses, colours(len(hypotheses)), strict=True))
    return dict(pairs if len(pairs) <= _MOST_KEYS else [pairs[round(step * (len(pairs) - 1) / 5)] for step in range(6)])


def as_text(label: object, most: int | None = None) -> str:
    """Return a label as Matplotlib will show it letter for letter, in a legend too, cut to ``most`` letters."""
    text = str(label)
    text = (text if most is None or len(text) <= most else f"{text[: most - 1]}…").replace("$", r"\$")
    # Legends skip labels that start with an underscore.
    return f" {text}" if text.startswith("_") else text


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """Return ``ax``, or the axes of a new pyplot figure, without the top and right lines."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(
    ax: Axes, entries: Mapping[Label, str], columns: int = 6, *, above: bool = False, title: str | None = None
) -> None:
    """Put a key from labels to colours under axes that have no ticks, or ``above`` any axes."""
    labels = [as_text(label, 20) for label in entries]
    # An inch holds about 13 letters, and a swatch is as wide as four letters.
    fitting = ax.bbox.width / ax.figure.dpi * 13 // (max(map(len, labels), default=0) + 4)
    ax.legend(
        [Patch(facecolor=colour, edgecolor=INK, linewidth=0.5) for colour in entries.values()],
        labels,
        loc="lower center" if above else "upper center",
        bbox_to_anchor=(0.5, float(above)),
        ncols=int(max(min(columns, fitting), 1)),
        title=title,
        title_fontsize=9,
        fontsize=9,
        frameon=False,
        handlelength=1.2,
        handletextpad=0.4,
        columnspacing=1.0,
        borderaxespad=0.1,
    )


def label_rows(ax: Axes, labels: Sequence[Label], letters: int = 16) -> None:
    """Name the rows 0, 1, … on the vertical axis, leaving out some if there are many."""
    rows = range(0, len(labels), -(-len(labels) // 15))
    ax.set_yticks(rows, [as_text(labels[row], letters) for row in rows], fontsize=8)
    ax.tick_params(axis="y", length=0)


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Save a figure whole or not at all, in the format that its ending names; with no ending, as PNG."""
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=120, format=os.path.splitext(path)[1][1:] or "png")
