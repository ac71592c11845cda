"""A study of your own model: does a larger small world learn more slowly from one informed agent?"""

import networkx as nx

import mesa_sociallearn as sl


def small_world(size, rewiring, rng):
    graph = nx.connected_watts_strogatz_graph(size, 4, rewiring, seed=rng)
    means = [[0.0, 1.0 if node == 0 else 0.0] for node in graph]
    return sl.SocialLearningModel(graph, sl.Gaussian(means), hypotheses=["no", "yes"], truth="yes", rng=rng)


result = sl.run_study(
    small_world,
    "small-worlds",
    sweep={"size": [10, 20, 40, 80]},
    values={"rewiring": 0.1},
    steps=500,
    replicates=30,
    measures=["rate"],
)
print(result.summary.to_string(index=False))
