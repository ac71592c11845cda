"""Mesa's ``NetworkGrid`` for a graph, turned so that an agent's neighbours are those it listens to."""

import mesa
import networkx as nx
from mesa.space import NetworkGrid

from ..graphs.graph import Graph


def build_grid(graph: Graph) -> NetworkGrid:
    """Return an empty grid on its own copy of the graph, without self-loops."""
    network = graph.to_networkx()
    network.remove_edges_from(list(nx.selfloop_edges(network)))
    return NetworkGrid(network.reverse() if graph.directed else network)


def rewire_grid(grid: NetworkGrid, graph: Graph) -> None:
    """Move a grid onto a new graph. Whoever stood on a node that is gone is left without a position."""
    old, grid.G = grid.G, build_grid(graph).G
    for node, occupants in old.nodes(data="agent"):
        if node in grid.G:
            grid.G.nodes[node]["agent"] = occupants
        else:
            for agent in occupants:
                agent.pos = None


def place(grid: NetworkGrid, agent: mesa.Agent) -> None:
    """Put an agent on its own node."""
    # Mesa warns about placing an agent that already has a position.
    agent.pos = None
    grid.place_agent(agent, agent.node)
