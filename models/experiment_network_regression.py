"""The error of both one-sample regressions as the degree Δ grows, against the slides' rate √(Δ/n)."""

import warnings

import networkx as nx
import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

import mesa_sociallearn as sl

NODES = 3000
DEGREES = np.array([2, 4, 8, 16, 32, 64])
REPEATS = 60
SLOPE = 0.5
# The coupling is this divided by the degree, which keeps the temperature the same.
TOTAL_COUPLING = 0.5

warnings.filterwarnings("ignore", category=UserWarning)
rng = np.random.default_rng(0)
feature = rng.normal(size=NODES)
errors = {"pseudolikelihood": [], "independent-set": []}
for degree in DEGREES.tolist():
    graph = nx.to_scipy_sparse_array(nx.random_regular_graph(degree, NODES, seed=degree), range(NODES))
    samples = sl.IsingDistribution(graph, TOTAL_COUPLING / degree, SLOPE * feature).sample(REPEATS, rng)
    for method, rows in errors.items():
        fits = np.array([sl.fit_network_logit(graph, spins, feature, method, adjust=False).params for spins in samples])
        misses = fits[:, 1:] * [1, degree] - [SLOPE, TOTAL_COUPLING]
        rows.append(np.sqrt(np.mean(misses**2, axis=0)))

style.use("seaborn-v0_8-colorblind")
figure = Figure(figsize=(9, 3.6), layout="constrained")
titles = ("the feature's coefficient", "coupling × Δ")
for term, ax in enumerate(figure.subplots(1, 2, sharey=True)):
    for method, rows in errors.items():
        ax.loglog(DEGREES, np.array(rows)[:, term], "o-", label=method)
        print(
            f"{titles[term]}, {method}, error / √(Δ/n):",
            np.round(np.array(rows)[:, term] / np.sqrt(DEGREES / NODES), 2),
        )
    ax.loglog(DEGREES, np.sqrt(DEGREES / NODES), "k:", label="√(Δ/n)")
    ax.set(title=titles[term], xlabel=f"degree Δ, with n = {NODES:,}")
    ax.set_xticks(DEGREES, DEGREES)
    ax.set_xticks([], minor=True)
figure.axes[0].set_ylabel("root mean square error")
figure.axes[0].legend(frameon=False)
sl.viz.save(figure, "network-regression.png")
