"""Who holds a follower graph, and how fast do they win it? Pass a file in which "u v" means that u follows v."""

import sys

import networkx as nx
import numpy as np

import mesa_sociallearn as sl

if len(sys.argv) > 1:
    path = sys.argv[1]
else:
    nx.write_edgelist(nx.scale_free_graph(2000, seed=0), path := "follows.txt", data=False)

graph = sl.read_graph(path, direction="listens")
shares = sl.network_limit(graph).shares().sort_values("share", ascending=False)
print(graph.report, shares.head(5), sep="\n")

# The three largest senders see data that favour a rumour, and everyone else sees the facts.
parts = sl.structure(graph)
misled = [node for name in shares.index[:3] for node in parts.senders[parts.names.index(name)]]
truth = dict.fromkeys(graph.nodes, "fact") | dict.fromkeys(misled, "rumour")
model = sl.SocialLearningModel(graph, sl.Gaussian(mean=[0, 1]), truth, hypotheses=["fact", "rumour"], rng=0)

prediction = model.predict()
print(prediction.to_dataframe().groupby("winner")["rate"].agg(["size", "median"]))
model.run(1000)
print(f"After 1,000 steps, {np.mean(np.array(model.decisions) == prediction.winner):.1%} decide as predicted.")
