"""The baseline of the suite ``app``: Mesa's own renderer, on the graph file that GRAPH names."""

import os

import solara
from mesa.visualization import SolaraViz, SpaceRenderer
from mesa.visualization.components import AgentPortrayalStyle

import mesa_sociallearn as sl
from mesa_sociallearn.scenarios.files import graph_scenario
from mesa_sociallearn.viz.style import PALETTE


class Stock:
    """Gives ``SolaraViz`` a constructor without arguments to check."""

    def __init__(self):
        graph = sl.read_graph(os.environ["GRAPH"], direction="influences")
        self.model = graph_scenario(graph, "stock").build()
        self.grid, self.step, self.running, self.steps, self.time = self.model.grid, self.model.step, True, 0, 0


def portrayal(agent):
    return AgentPortrayalStyle(color=PALETTE[int(agent.log_belief.argmax())])


def build():
    stock = Stock()
    return stock, SpaceRenderer(stock, backend="matplotlib").render(agent_portrayal=portrayal)


@solara.component
def Page():
    SolaraViz(*solara.use_memo(build, []))
