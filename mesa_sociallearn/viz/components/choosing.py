"""Choosing an agent by name or from a list, and the card that says who it is."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from html import escape

import solara

from ...abm.model import NetworkModel
from ...graphs.graph import Graph
from ..names import name_of, names
from ..viewing import laid_out, viewing
from .scene import by_row

_MOST_SUGGESTED = 2000
_MOST_MATCHES = 6


@solara.component_vue("search.vue", vuetify=False)
def SearchBox(names: str, event_look: Callable[[str], None]) -> None:
    """A box whose text stays in the browser until it is entered, so that no frame can disturb the typing."""


@solara.component_vue("agent_list.vue", vuetify=False)
def AgentList(heading: str, agents: list[tuple[int, str, str]], event_choose: Callable[[int], None]) -> None:
    """A button for each agent, given by its row, its name and a note."""


def agent_list(model: NetworkModel, heading: str, notes: Mapping[int, str]) -> solara.Element:
    """Return buttons that choose the agents in these rows."""
    agents = [[row, name_of(model.graph, model.nodes[row]), note] for row, note in notes.items()]
    return AgentList(heading=heading, agents=agents, event_choose=by_row(model.nodes, viewing(model).choose))


@solara.component
def Search(model: NetworkModel, frame: int) -> None:
    """The search box and, if its text named no one agent, those that it matched."""
    view, graph = viewing(model), laid_out(model)
    suggested = solara.use_memo(lambda: json.dumps(names(graph) if len(graph) <= _MOST_SUGGESTED else []), [graph])
    with solara.Div():
        SearchBox(names=suggested, event_look=partial(view.look_for, graph))
        if view.search:
            text, found = view.search
            rows = [graph.index[node] for node in found[:_MOST_MATCHES] if node in graph.index]
            more = ", such as" if len(found) > _MOST_MATCHES else ""
            heading = f"{len(found):,} names hold “{text}”{more}:" if found else f"No agent is called “{text}”."
            agent_list(model, heading, dict.fromkeys(rows, ""))


def card(graph: Graph, row: int, *facts: str) -> str:
    """Return a line of HTML with an agent's name, its id and group if it has them, and these facts."""
    node, groups = graph.nodes[row], graph.attributes.get("group")
    name, group = name_of(graph, node), groups[row] if groups else None
    known = [f"id {node}"] * (name != str(node)) + [f"group {group}"] * (group is not None) + list(facts)
    return f'<div class="sociallearn-card"><b>{escape(name)}</b> {escape(" · ".join(known))}</div>'
