"""Echo chambers: all see the same inconclusive data, but agents who drop the sources they disagree with split up."""

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np

import mesa_sociallearn as sl

graph = nx.gnm_random_graph(200, 1000, seed=0)
figure, columns = plt.subplots(2, 2, figsize=(9, 7), height_ratios=[2, 3], layout="constrained")
for radius, (curves, network) in zip((1.0, 0.05), columns.T, strict=True):
    model = sl.SocialLearningModel(
        graph,
        sl.Gaussian(mean=[-0.25, 0.25]),
        truth=sl.Gaussian(0),
        hypotheses=["left", "right"],
        trust=sl.BoundedConfidence(radius),
        rng=0,
    )
    model.run(300)
    heard = model.heard_matrix()
    links = heard.nnz - len(graph)
    print(f"Radius {radius}: {model.decisions.count('right')} of 200 end on the right, and {links} links are in use.")

    right = np.exp(model.datacollector.to_xarray().log_belief.sel(hypothesis="right"))
    curves.plot(right.step, right, color="black", alpha=0.08, linewidth=0.7)
    curves.set(title=f"Radius {radius}", xlabel="step", ylabel="belief in right", ylim=(0, 1))
    places = np.array(list(nx.spring_layout(nx.from_scipy_sparse_array(heard), seed=0).values()))
    places = (places - places.min(axis=0)) / np.ptp(places, axis=0)
    sl.viz.draw_network(heard + heard.T, plt.cm.coolwarm(model.beliefs[:, 1]), ax=network, positions=places)
    network.set_title(f"The {links:,} links still in use", fontsize=10)
sl.viz.save(figure, "echo-chambers.png")
