import networkx as nx
import pytest
from matplotlib.figure import Figure

import mesa_sociallearn as sl


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture
def two_senders():
    """Builds senders "a" and "b", sure of means −1 and 1, and a receiver "r" that gives "a" this share.

    The receiver's divergence from the mean m is share·(m + 1)²/2 + (1 − share)·(m − 1)²/2, so it picks the m nearest
    to 1 − 2·share. Its own data tell it nothing.
    """

    def build(share=0.5, names="abr", hypotheses=("low", "mid", "high"), **options):
        a, b, r = names
        graph = nx.DiGraph()
        graph.add_nodes_from(names)
        graph.add_weighted_edges_from([(a, r, share), (b, r, 1 - share)])
        likelihood = sl.Gaussian(mean=[[-1, 0, 1], [-1, 0, 1], [0, 0, 0]], sd=1.0)
        truth = dict(zip(names, (hypotheses[0], hypotheses[2], hypotheses[1]), strict=True))
        return sl.SocialLearningModel(graph, likelihood, truth=truth, hypotheses=hypotheses, rng=3, **options)

    return build
