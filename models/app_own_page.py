"""A SolaraViz page of your own, with the package's components beside Mesa's. Serve it with:

solara run models/app_own_page.py --production
"""

import solara
from mesa.visualization import Slider, SolaraViz

import mesa_sociallearn as sl


class Campaign(sl.SocialLearningModel):
    """Two parties court the same voters. Reset calls the class with the sliders' values, so those are its arguments."""

    def __init__(self, share=0.5, voters=12, rng=1):
        graph = sl.weak_graph(
            senders={"left": 3, "right": 3},
            receivers={"voters": voters},
            links={("left", "voters"): 0.3 * share, ("right", "voters"): 0.3 * (1 - share)},
            rng=rng,
        )
        super().__init__(
            graph,
            sl.Gaussian(mean=[-1, 0, 1], sd=2.0),
            hypotheses=["left wins", "draw", "right wins"],
            truth={"left": "left wins", "right": "right wins", "voters": "draw"},
            rng=rng,
        )


@solara.component
def Page():
    # Built here, and not at the top of the file, so that each browser tab has a model of its own.
    model = solara.use_memo(Campaign, [])
    SolaraViz(
        model,
        components=[
            sl.viz.make_network_component(),
            sl.viz.make_belief_component(),
            sl.viz.make_summary_component(page=1),
            sl.viz.make_decision_table_component(page=1),
        ],
        model_params={"share": Slider("left's share", 0.5, 0.05, 0.95, 0.05), "voters": Slider("voters", 12, 3, 60)},
        name="Campaign",
    )
