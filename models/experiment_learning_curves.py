"""How fast each method learns an Ising model: symmetric KL against the number of samples, at three temperatures."""

import warnings

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

import mesa_sociallearn as sl

GRAPH = sl.lattice(3, 4)
COUPLINGS = {"hot": 0.1, "warm": 0.35, "cold": 0.6}
SIZES = np.array([300, 1_000, 3_000, 10_000, 30_000])
METHODS = ("logistic", "lasso", "sparsitron")
REPEATS = 8


def divergence(truth, data, method):
    """Return the symmetric KL of one fit from the truth, or NaN if the data have no finite fit."""
    try:
        return sl.symmetric_kl(truth, sl.fit_ising(data, method, fields=False).distribution)
    except ValueError:
        return np.nan


warnings.filterwarnings("ignore", "Separation")
rng = np.random.default_rng(0)
pairs = len(GRAPH) * (len(GRAPH) - 1) // 2
style.use("seaborn-v0_8-colorblind")
figure = Figure(figsize=(10, 3.5), layout="constrained")
for ax, (name, coupling) in zip(figure.subplots(1, 3, sharey=True), COUPLINGS.items(), strict=True):
    truth = sl.IsingDistribution(GRAPH, coupling)
    datasets = [truth.sample(SIZES[-1], rng) for _ in range(REPEATS)]
    for method in METHODS:
        errors = np.array([[divergence(truth, data[:size], method) for data in datasets] for size in SIZES])
        # A point is drawn only where every repeat has a fit.
        ax.loglog(SIZES, errors.mean(axis=1), "o-", label=method)
        print(f"{name:5} {method:11} N × KL / pairs:", np.round(SIZES * errors.mean(axis=1) / pairs, 2))
    ax.loglog(SIZES, pairs / SIZES, "k:", label="parameters / N")
    ax.set(title=f"{name}: coupling {coupling}", xlabel="samples, N")
figure.axes[0].set_ylabel("mean symmetric KL")
figure.axes[0].legend(frameon=False)
sl.viz.save(figure, "learning-curves.png")
