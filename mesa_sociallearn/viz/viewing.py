"""What the components that show one model share: the chosen agent, the marks on traces, and switches."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field

from mesa.visualization.utils import force_update

from ..abm.model import NetworkModel
from ..core.types import Label


def _at_once(change: Callable[[], object]) -> None:
    change()
    force_update()


@dataclass
class Viewing:
    """How a model is being looked at. Components read this as they draw, and change it only through its methods.

    Attributes:
        between_frames: Makes a change when nothing else uses the model, then draws a frame.
        chosen: The node that was clicked or searched for, if any.
        marks: The step and a few words for each change made to the running model, oldest first.
        switches: Choices of what to draw, by name.
    """

    between_frames: Callable[[Callable[[], object]], None] = _at_once
    chosen: Label | None = None
    marks: tuple[tuple[int, str], ...] = ()
    switches: dict[str, object] = field(default_factory=dict)

    def choose(self, node: Label | None) -> None:
        """Mark an agent in every component."""
        self.between_frames(lambda: setattr(self, "chosen", node))

    def switch(self, name: str, value: object) -> None:
        """Set one of the switches."""
        self.between_frames(lambda: self.switches.update({name: value}))


_viewings: weakref.WeakKeyDictionary[NetworkModel, Viewing] = weakref.WeakKeyDictionary()


def viewing(model: NetworkModel) -> Viewing:
    """Return how a model is being looked at."""
    return _viewings.setdefault(model, Viewing())


def share_viewing(model: NetworkModel, shared: Viewing) -> None:
    """Look at a model in the same way as at the one that it replaces."""
    _viewings[model] = shared
