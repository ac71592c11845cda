"""Herding: agents keep their own evidence and hear only decisions, so a whole town can lock in an error."""

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np

import mesa_sociallearn as sl


class Herding(sl.Rule):
    """An agent adds to its own ψ the share of its sources who decide for each hypothesis, times ``conformity``."""

    def __init__(self, conformity):
        self.conformity = conformity

    @sl.batched
    def share(self, log_intermediate):
        return self.conformity * (log_intermediate == log_intermediate.max(axis=1, keepdims=True))

    @sl.batched
    def combine(self, log_shared, matrix):
        return self.own_log_intermediate + matrix.T @ log_shared


town = nx.connected_watts_strogatz_graph(30, 8, 0.3, seed=0)
figure, panels = plt.subplots(1, 3, figsize=(10, 3.4), sharey=True, layout="constrained")
for conformity, ax in zip((0, 0.1, 1), panels, strict=True):
    model = sl.SocialLearningModel(
        town, sl.Gaussian(mean=[0, 1], sd=4.0), "good", hypotheses=["good", "bad"], rule=Herding(conformity)
    )
    runs = model.simulate(300, runs=200, every=3, rng=0)
    right = (runs.log_belief.sel(hypothesis="good") > np.log(0.5)).mean("agent")
    herded = float((right[:, -1] < 0.5).mean())
    print(f"Conformity {conformity}: in {herded:.0%} of runs, most of the town ends up wrong.")
    ax.plot(right.step, right.T, color="black", alpha=0.1, linewidth=0.8)
    ax.set(title=f"Conformity {conformity}: {herded:.0%} of runs go wrong", xlabel="step")
panels[0].set_ylabel("share of agents who are right")
sl.viz.save(figure, "herding.png")
