"""When one sample shows the sign of the coupling: random graphs around the transition, and four awkward graphs."""

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

import mesa_sociallearn as sl

DRAWS = 100
DEGREE = 8
rng = np.random.default_rng(0)


def draw(graph, coupling):
    """Return a distribution and independent samples of it."""
    distribution = sl.IsingDistribution(graph, coupling)
    return distribution, distribution.sample(DRAWS, rng)


def signs(samples, graph=None, assume="no-field"):
    """Return the plain test's answer for each sample. With no field, there is nothing to adjust for."""
    tests = (sl.sign_test(spins, graph, assume, rng=rng, permutations=199, adjust=False) for spins in samples)
    return np.array([test.sign for test in tests])


style.use("seaborn-v0_8-colorblind")
figure = Figure(figsize=(10, 6.6), layout="constrained")
top, bottom = figure.subfigures(2, 1)
power, cluster = top.subplots(1, 2)
strengths = np.array([0, 0.25, 0.5, 0.75, 0.9, 1, 1.1, 1.25, 1.5, 2])
for nodes, colour in ((100, "C0"), (1000, "C1")):
    graph = sl.random_graph(nodes, degree=DEGREE, rng=rng)
    rows = []
    for strength in strengths:
        distribution, samples = draw(graph, np.arctanh(strength / DEGREE))
        largest = np.mean([distribution.random_cluster(spins, rng).sizes.max() for spins in samples[:30]])
        size = np.abs(samples.mean(axis=1)).mean()
        rows.append([np.mean(signs(samples) == 1), np.mean(signs(samples, graph, None) == 1), largest / nodes, size])
    unknown, known, largest, size = np.transpose(rows)
    power.plot(strengths, unknown, "o-", color=colour, label=f"n = {nodes}, graph unknown")
    power.plot(strengths, known, "--", color=colour, label=f"n = {nodes}, graph known")
    cluster.plot(strengths, largest, "o-", color=colour, label=f"n = {nodes}, largest cluster")
    cluster.plot(strengths, size, "--", color=colour, label=f"n = {nodes}, |Σx|")
    print(f"G({nodes}, p), graph unknown, power:", unknown, "known:", known)
for ax, label in ((power, "share found positive"), (cluster, "share of nodes")):
    ax.axvline(1, color="grey", linewidth=0.8)
    ax.set(title=f"G(n, p) of mean degree d = {DEGREE}", xlabel="d tanh θ", ylabel=label)
    ax.legend(frameon=False, fontsize=9)

awkward = {
    "star K(1, 200)": (sl.star(200), 0.5),
    "K(3, 200)": (sl.complete_bipartite(3, 200), 0.5),
    "K(100, 100)": (sl.complete_bipartite(100, 100), 0.03),
    "path of 40 cliques of 5": (sl.path_of_cliques(40, 5), 0.5),
}
for ax, (name, (graph, reach)) in zip(bottom.subplots(1, 4, sharey=True), awkward.items(), strict=True):
    couplings = np.linspace(-reach, reach, 9)
    samples = [draw(graph, coupling)[1] for coupling in couplings]
    for label, marks, options in (
        ("graph unknown, no field", "C2o-", (None, "no-field")),
        ("graph known, any constant field", "k--", (graph, None)),
        ("graph known, no field", "C3x:", (graph, "no-field")),
    ):
        means = [signs(some, *options).mean() for some in samples]
        ax.plot(couplings, means, marks, label=label)
        print(f"{name}, {label}, mean sign:", np.round(means, 2))
    ax.set(title=name, xlabel="θ", ylim=(-1.1, 1.1))
bottom.axes[0].set_ylabel("mean reported sign")
bottom.legend(handles=ax.lines, frameon=False, fontsize=9, ncols=3, loc="outside lower center")
sl.viz.save(figure, "sign-test.png")
