"""Order appears on a random graph near degree × tanh(coupling) = 1, together with a giant cluster."""

import matplotlib.pyplot as plt
import numpy as np

import mesa_sociallearn as sl

figure, (curve, spins, clusters) = plt.subplots(1, 3, figsize=(11, 3.7), width_ratios=(1.3, 1, 1), layout="constrained")

graph = sl.random_graph(500, degree=6, rng=0)
sl.viz.plot_magnetisation_curve(graph, np.linspace(0, 0.4, 11), draws=100, rng=0, ax=curve)
curve.axvline(np.arctanh(1 / 6), color="grey", linestyle=":")
curve.set_xlabel("coupling on G(500, degree 6); dotted: 6 tanh J = 1")

critical = sl.IsingDistribution(sl.torus(48), np.arcsinh(1) / 2)
draws, diagnostics = critical.sample_with_diagnostics(1, rng=1)
print(diagnostics)
sl.viz.plot_spins(critical, draws[0], spins).set_title("A critical torus")
sl.viz.plot_random_cluster(critical, draws[0], clusters, rng=0).set_title("Its random clusters")
sl.viz.save(figure, "ising-transition.png")
