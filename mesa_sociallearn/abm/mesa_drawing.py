"""Making Mesa's own network drawing work with any labels.

Mesa takes an agent's ``pos`` for an array position. There is no hook to say otherwise, so the functions that it looks
up while drawing are wrapped. The wrappers change nothing for any other space.
"""

import functools
import sys
import types
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import mesa
import networkx as nx
import numpy as np
from mesa.space import NetworkGrid

from ..core.types import Array
from .mesa_internals import intercept_locating

if TYPE_CHECKING:
    from mesa.visualization import SpaceRenderer

_Drawn = dict[str, Array]


def draw_by_label(kind: type[NetworkGrid]) -> None:
    """Wrap Mesa's drawing for this class of grid, once it has been imported. Every drawing reads ``G`` first."""
    if "mesa.visualization.space_renderer" in sys.modules:
        _wrap(kind)  # type: ignore[arg-type]


class _Numbered(NetworkGrid):
    """A grid's agents, each behind a stand-in whose ``pos`` is the position of its node."""

    agents: list[types.SimpleNamespace] = []  # noqa: RUF012

    def __init__(self, grid: NetworkGrid) -> None:
        self.agents = [
            types.SimpleNamespace(pos=row, agent=agent)
            for row, node in enumerate(grid.G)
            for agent in grid.iter_cell_list_contents([node])
        ]


@functools.cache
def _wrap(kind: type[NetworkGrid]) -> None:
    from mesa.visualization import mpl_space_drawing
    from mesa.visualization.backends import AltairBackend, MatplotlibBackend

    def numbering(collect: Callable[..., _Drawn], place: int) -> Callable[..., _Drawn]:
        @functools.wraps(collect)
        def collect_by_row(*arguments: object, **options: object) -> _Drawn:
            if len(arguments) < place + 2 or not isinstance(grid := arguments[place], kind):
                return collect(*arguments, **options)
            portray: Callable[[mesa.Agent], object] = arguments[place + 1]  # type: ignore[assignment]
            numbered = _Numbered(grid), lambda stand_in: portray(stand_in.agent)
            return collect(*arguments[:place], *numbered, *arguments[place + 2 :], **options)

        return collect_by_row

    def locate_by_row(locate: Callable[..., _Drawn], renderer: "SpaceRenderer", drawn: _Drawn) -> _Drawn:
        if not isinstance(renderer.space, kind) or not len(drawn["loc"]):
            return dict(locate(renderer, drawn))
        # A node that has come since the layout was made has no place in it.
        points = np.array([renderer.space_drawer.pos.get(node, (np.nan, np.nan)) for node in renderer.space.G])
        return drawn | {"loc": points[drawn["loc"][:, 0].astype(int)]}

    def draw_edges(graph: nx.Graph, pos: "Array | Mapping[object, Array]", **options: object) -> object:
        points = pos if isinstance(pos, Mapping) or not nx.is_frozen(graph) else dict(zip(graph, pos, strict=True))
        # Mesa expects one collection, which NetworkX gives only for edges without arrows.
        lines = {"arrows": False} if points is not pos else {}
        drawn = nx.draw_networkx_edges(graph, points, **lines, **options)
        return drawn if drawn or points is pos else types.SimpleNamespace(set_zorder=lambda order: None)

    intercept_locating(locate_by_row)
    for backend in (AltairBackend, MatplotlibBackend):
        backend.collect_agent_data = numbering(backend.collect_agent_data, 1)
    mpl_space_drawing.collect_agent_data = numbering(mpl_space_drawing.collect_agent_data, 0)
    mpl_space_drawing.nx = types.SimpleNamespace(**vars(nx) | {"draw_networkx_edges": draw_edges})
