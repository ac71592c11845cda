"""What the components that show one model share: the chosen agent, the marks on traces, and switches."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field

from mesa.visualization.utils import force_update

from ..abm.model import NetworkModel
from ..core.types import Label
from ..graphs.graph import Graph
from .names import find_agents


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
        search: The text of a search that did not name one agent, and the nodes that it matched.
    """

    between_frames: Callable[[Callable[[], object]], None] = _at_once
    chosen: Label | None = None
    marks: tuple[tuple[int, str], ...] = ()
    switches: dict[str, object] = field(default_factory=dict)
    search: tuple[str, list[Label]] | None = None

    def choose(self, node: Label | None) -> None:
        """Mark an agent in every component."""
        self.between_frames(lambda: vars(self).update(chosen=node, search=None))

    def look_for(self, graph: Graph, text: str) -> None:
        """Choose the agent of this name, or keep the matches for the viewer to choose from."""

        def look() -> None:
            found = find_agents(graph, text) if text.strip() else []
            self.search = (text, found) if text.strip() and len(found) != 1 else None
            if len(found) == 1:
                self.chosen = found[0]

        self.between_frames(look)

    def switch(self, name: str, value: object) -> None:
        """Set one of the switches."""
        self.between_frames(lambda: self.switches.update({name: value}))


_viewings: weakref.WeakKeyDictionary[NetworkModel, Viewing] = weakref.WeakKeyDictionary()


def viewing(model: NetworkModel) -> Viewing:
    """Return how a model is being looked at."""
    return _viewings.setdefault(model, Viewing())


def chosen_row(model: NetworkModel) -> int | None:
    """Return the row of the chosen agent, if the model has it."""
    chosen = viewing(model).chosen
    return None if chosen is None else model.graph.index.get(chosen)


_laid_out: weakref.WeakKeyDictionary[NetworkModel, Graph] = weakref.WeakKeyDictionary()


def laid_out(model: NetworkModel) -> Graph:
    """Return the graph whose layout is shown: the first seen with these nodes, so that rewiring moves nobody."""
    first = _laid_out.setdefault(model, model.graph)
    if first.nodes is not model.graph.nodes and first.nodes != model.graph.nodes:
        _laid_out[model] = model.graph
    return _laid_out[model]


def share_viewing(model: NetworkModel, shared: Viewing) -> None:
    """Look at a model in the same way as at the one that it replaces."""
    _viewings[model] = shared
