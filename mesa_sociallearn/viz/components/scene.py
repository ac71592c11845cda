"""What the browser is sent to draw a network or a lattice, in parts that are sent again only when they change."""

import base64
import json
from collections.abc import Callable, Sequence

import numpy as np
import solara
from matplotlib.colors import to_hex

from ...core.types import Array, FloatArray, Label, Sparse
from ...graphs.graph import Graph
from ..ising.spins import Pulls
from ..layout import layout
from ..learning.decisions import RoleBands
from ..names import name_of, names
from ..network import MOST_LABELS, drawn_links, node_size
from ..style import GREY, NEGATIVE, POSITIVE

# A larger lattice names its cells by row and column, and spares the browser megabytes.
_MOST_CELL_NAMES = 70_000
_MOST_SOURCES = 150


@solara.component_vue("scene.vue", vuetify=False)
def Scene(
    places: str, bands: str, links: str, pulls: str, chosen: str, state: str, event_choose: Callable[[int], None]
) -> None:
    """Draws the parts below. They are JSON texts, since Vue would put a watcher on every number of a list."""


def _packed(values: Array, kind: str) -> str:
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def network_places(graph: Graph) -> str:
    """Return where the nodes are, how large, and what they are called."""
    sizes = {"size": node_size(len(graph)), "labelled": len(graph) <= MOST_LABELS}
    return json.dumps({"points": _packed(layout(graph), "<f4"), "names": names(graph), **sizes})


def lattice_places(graph: Graph, cells: Array) -> str:
    """Return a lattice's shape, and each node's cell unless the nodes come row by row."""
    height, width = (cells.max(axis=1) + 1).tolist()
    order = cells[0] * width + cells[1]
    return json.dumps(
        {
            "grid": [width, height],
            "cells": None if np.array_equal(order, np.arange(height * width)) else _packed(order, "<u4"),
            "names": names(graph) if len(graph) <= _MOST_CELL_NAMES else None,
        }
    )


def bands_part(bands: RoleBands | None) -> str:
    """Return the band of the senders, with its headings."""
    if bands is None:
        return "null"
    sides = [f"senders ({bands.sends.sum():,})", f"receivers ({(~bands.sends).sum():,})"]
    groups = [[str(name), middle] for name, middle in bands.groups.items()]
    sends = _packed(bands.sends, "u1")
    return json.dumps(
        {"border": bands.border, "sides": sides, "groups": groups, "sends": sends, "growth": bands.growth}
    )


def links_part(graph: Graph, used: Sparse | None = None) -> tuple[str, str]:
    """Return the links to draw, and a remark on those that are left out."""
    signed = bool((graph.adjacency.data < 0).any())
    links = drawn_links(graph, signed, used)
    rows = np.column_stack([links.sources, links.listeners, links.weights > 0, links.strength, links.opacity])
    inks = [NEGATIVE, POSITIVE] if signed else [GREY, GREY]
    part = {"rows": _packed(rows, "<f4"), "inks": inks, "signed": signed, "arrows": links.arrows}
    return json.dumps(part), links.remark


def pulls_part(pulls: Pulls) -> str:
    """Return the held spins and the fields."""
    return json.dumps({"held": pulls.held.tolist(), "pulled": pulls.pulled.tolist(), "pull": pulls.pull.tolist()})


def chosen_part(graph: Graph, row: int | None, used: Sparse | None = None) -> str:
    """Return the chosen node, and its strongest sources, whose links are drawn even if a sample left them out."""
    if row is None:
        return "null"
    column = (graph.by_listener if used is None else used)[:, [row]].tocoo()
    heard = column.row[np.argsort(-np.abs(column.data))[: min(np.count_nonzero(column.data), _MOST_SOURCES)]]
    return json.dumps({"row": row, "name": name_of(graph, graph.nodes[row]), "sources": heard[heard != row].tolist()})


def palette_of(colours: FloatArray) -> list[str]:
    """Return RGB colours as the browser writes them."""
    return [to_hex(colour) for colour in colours]


def state_part(shades: Array, palette: Sequence[str], description: str, step: int, frame: int) -> str:
    """Return what changes at each frame: every node's place in the palette."""
    packed = _packed(shades, "u1" if len(palette) <= 256 else "<u4")
    return json.dumps({"shades": packed, "palette": palette, "description": description, "step": step, "frame": frame})


def by_row(nodes: Sequence[Label], choose: Callable[[Label], None]) -> Callable[[int], None]:
    """Return a handler of clicks. One on a picture that has since lost nodes is dropped."""
    return lambda row: choose(nodes[row]) if row < len(nodes) else None
