"""How often the network regression's 95% intervals cover the truth, and how often the sign test is wrong.

``python -m benchmarks.peer_coverage [korea] [scale-free]`` prints the table in docs/experiments.md. The Korean villages
are read from ``ising/korea_*.csv`` in the folder that ``SOCIALLEARN_REFERENCE`` names.
"""

import contextlib
import itertools
import os
import sys
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy import optimize

import mesa_sociallearn as sl

# A share near 95% then has a standard error of 0.7 points. The plain estimator and the sign test get the first 400.
SAMPLES, FEWER = 1000, 400
COUPLING, SLOPE, GROUP_SPREAD = 0.05, 0.3, 0.3
TAKE_UPS = (0.05, 0.2, 0.5)
SWEEPS = 80


def korea() -> tuple[nx.Graph, np.ndarray]:
    folder = Path(os.environ["SOCIALLEARN_REFERENCE"]) / "ising"
    women = pd.read_csv(folder / "korea_nodes.csv", index_col="id")
    graph = nx.empty_graph(women.index)
    graph.add_edges_from(pd.read_csv(folder / "korea_edges.csv").itertuples(index=False))
    return graph, pd.factorize(women["village"])[0]


def scale_free() -> tuple[nx.Graph, np.ndarray]:
    """Its groups are drawn at random, so most edges run between them."""
    return nx.barabasi_albert_graph(1000, 3, seed=0), np.random.default_rng(0).integers(25, size=1000)


def draw(graph: sl.Graph, field: np.ndarray, coupling: float, coding: str, take_up: float, rng: int) -> np.ndarray:
    """Return samples, with the intercept that gives this take-up."""
    field = field + (coding == "count") * coupling * graph.adjacency.sum(axis=1)

    def samples(intercept: float, count: int) -> np.ndarray:
        return sl.IsingDistribution(graph, coupling, field + intercept).evolve(SWEEPS, count, rng=rng)

    return samples(optimize.brentq(lambda at: np.mean(samples(at, 16) > 0) - take_up, -4, 2, xtol=0.002), SAMPLES)


def coverage(graph: sl.Graph, samples: np.ndarray, truth: dict[str, float], **options: object) -> np.ndarray:
    """Return the share of intervals that cover each true value, and the number of samples with no finite estimate."""
    hits = []
    for spins in samples:
        with contextlib.suppress(ValueError):
            fit = sl.fit_network_logit(graph, spins, **options)
            estimates, errors = fit.params, fit.bse
            hits.append([abs(estimates[term] - value) < 1.959964 * errors[term] for term, value in truth.items()])
    return np.append(np.mean(hits, axis=0), len(samples) - len(hits))


def signs(graph: sl.Graph, samples: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.array([sl.sign_test(spins, graph, rng=rng, groups=groups, permutations=199).sign for spins in samples])


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore", UserWarning)
    print("| Graph | Intercepts | Response | Take-up | Coupling | Feature | No fit | Plain | Wrongly − | Wrongly + |")
    print("|---|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for name in names or ("korea", "scale-free"):
        network, labels = {"korea": korea, "scale-free": scale_free}[name]()
        graph = sl.IsingDistribution(network).graph
        cases = itertools.product((None, labels), ("±1", "count", "none"), TAKE_UPS)
        for seed, (groups, coding, take_up) in enumerate(cases):
            rng = np.random.default_rng(seed)
            feature, coupling = rng.normal(size=len(graph)), COUPLING * (coding != "none")
            field = SLOPE * feature + (0 if groups is None else rng.normal(0, GROUP_SPREAD, 25)[groups])
            samples, truth = draw(graph, field, coupling, coding, take_up, seed), {"coupling": coupling, "x1": SLOPE}
            *covered, refused = coverage(graph, samples, truth, features=feature, groups=groups)
            plain = coverage(graph, samples[:FEWER], truth, features=feature, groups=groups, adjust=False)[0]
            found = signs(graph, samples[:FEWER], groups)
            if coupling:
                repelling = draw(graph, field, -coupling, coding, take_up, seed)[:FEWER]
                wrong = np.mean(found < 0), np.mean(signs(graph, repelling, groups) > 0)
            else:
                wrong = np.mean(found < 0), np.mean(found > 0)
            case = name, "one" if groups is None else "25", coding, f"{take_up:.0%}"
            shares = [f"{100 * share:.1f}" for share in (*covered, plain, *wrong)]
            print("|", " | ".join([*case, *shares[:2], f"{refused:.0f}", *shares[2:]]), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
