"""What all figures share: one palette, labels that stay text, and saving."""

import os
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence

from matplotlib import colormaps, font_manager
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.text import Text

from ..core.output import atomic_path
from ..core.types import Label

#: Okabe and Ito's colour-blind-safe palette.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#F0E442", "#000000")
GREY = "#8C8C8C"
INK = "#404040"
#: Agents that have no one decision.
TIED = "#CCCCCC"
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


def text_width(text: str) -> int:
    """Return the width of a text's longest line in Latin letters, of which a Chinese character takes two."""
    return max(sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line) for line in text.split("\n"))


def distinct_texts(labels: Sequence[Label], most: int) -> list[str]:
    """Return labels cut to ``most`` letters, at the end or else in the middle; or whole, if they would look alike."""
    whole, half = [str(label) for label in labels], most // 2
    ends = [text if len(text) <= most else f"{text[:half]}…{text[len(text) + 1 + half - most :]}" for text in whole]
    for texts in ([as_text(text, most) for text in whole], [as_text(text) for text in ends]):
        if len(set(texts)) == len(set(whole)):
            return texts
    return [as_text(text) for text in whole]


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
    labels = [as_text(textwrap.fill(str(label), 28) if len(str(label)) > 28 else label) for label in entries]
    # An inch holds about 13 letters, and a swatch is as wide as four letters.
    fitting = ax.bbox.width / ax.figure.dpi * 13 // (max(map(text_width, labels), default=0) + 4)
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
    ax.set_yticks(rows, distinct_texts([labels[row] for row in rows], letters), fontsize=8)
    ax.tick_params(axis="y", length=0)


def choose_fonts(figure: Figure) -> None:
    """Give a figure's texts the installed fonts that have the letters which Matplotlib's own font lacks."""
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    missing = {ord(letter) for text in texts for letter in text.get_text() if letter.isprintable()}
    missing -= usual.get_charmap().keys()
    families = []
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)):
        # The font of last resort has a box for every letter.
        is_wanted = missing and "Last Resort" not in font.name and os.path.exists(font.fname)
        if is_wanted and (covered := missing & font_manager.get_font(font.fname).get_charmap().keys()):
            families.append(font.name)
            missing -= covered
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Save a figure whole or not at all, in the format that its ending names; with no ending, as PNG."""
    choose_fonts(figure)
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=120, format=os.path.splitext(path)[1][1:] or "png")
