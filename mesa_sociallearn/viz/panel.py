"""Pictures that follow a running model, and a canvas that draws again only what moved."""

import io
import math
from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar

from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from ..abm.model import NetworkModel

# Half as fine again as a laptop needs, so that a projector's picture is sharp too.
_DPI = 150

ModelT = TypeVar("ModelT", bound=NetworkModel, contravariant=True)


class Panel(Protocol[ModelT]):
    """A picture of a model. A saved figure makes one and keeps it; the app goes on to update it."""

    @property
    def moving(self) -> Sequence[Artist]:
        """The artists that change from step to step."""

    def update(self, model: ModelT) -> bool:
        """Show the model's present state. Return whether more than the moving artists changed."""


class StepLabel:
    """The number of the step, in a figure's top left corner, which shows that a settled model is still running."""

    def __init__(self, figure: Figure, word: str) -> None:
        self._word = word
        self.moving = [figure.text(0.015, 0.99, "", va="top", fontsize=10)]

    def update(self, model: NetworkModel) -> bool:
        self.moving[0].set_text(f"{self._word} {model.steps:,}")
        return False


def roomy(value: float, least: float) -> float:
    """Return the first of ``least`` times 1, 2, 4, … that reaches ``value``: an axis limit that seldom changes."""
    return float(least * 2.0 ** math.ceil(math.log2(max(value / least, 1))))


class LiveFigure(Generic[ModelT]):
    """Renders panels as JPEG frames. Axes, labels and edges are drawn once, and kept as the background.

    Args:
        draw: Puts the panels of a model on an empty figure.
        size: Width and height in hundredths of an inch, which are pixels of a small screen.
    """

    def __init__(self, draw: Callable[[ModelT, Figure], Sequence[Panel[ModelT]]], size: tuple[int, int]) -> None:
        self._draw = draw
        self.figure = Figure(figsize=(size[0] / 100, size[1] / 100), dpi=_DPI)
        self._canvas: Any = FigureCanvasAgg(self.figure)
        self._panels: Sequence[Panel[ModelT]] = ()
        self._graph: object = None
        self._background: object = None

    def frame(self, model: ModelT) -> bytes:
        """Return the picture of the model as it is now."""
        if self._graph is not model.graph:
            self.figure.clear()
            self._panels, self._background = self._draw(model, self.figure), None
            self._graph = model.graph
        changed = [panel.update(model) for panel in self._panels]
        moving = [artist for panel in self._panels for artist in panel.moving]
        if self._background is None or any(changed):
            # An animated image would still be drawn into the background, but a hidden one is not.
            shown = [artist.get_visible() for artist in moving]
            for artist in moving:
                artist.set_visible(False)
            self._canvas.draw()
            self._background = self._canvas.copy_from_bbox(self.figure.bbox)
            for artist, visible in zip(moving, shown, strict=True):
                artist.set_visible(visible)
        self._canvas.restore_region(self._background)
        for artist in moving:
            self.figure.draw_artist(artist)
        jpeg = io.BytesIO()
        picture = Image.frombuffer("RGBA", self._canvas.get_width_height(), self._canvas.buffer_rgba())
        # At this quality it looks the same as PNG, which takes six times as long to write.
        picture.convert("RGB").save(jpeg, "jpeg", quality=93, subsampling=0)
        return jpeg.getvalue()
