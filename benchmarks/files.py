"""Reading graphs and tables from files in the page cache."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy import io, sparse

import mesa_sociallearn as sl

from .harness import Row, best_times

MILLION = 10**6
# VmHWM, unlike ru_maxrss, does not inherit the parent's peak.
PEAK_MEMORY = """
import re, sys, pathlib, pandas, mesa_sociallearn as sl
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
sl.read_graph(sys.argv[1], "listens")
before = peak()
sl.read_graph(sys.argv[2], "listens")
print(1024 * (peak() - before))
"""


def edge_list(folder: str, edges: int, *, named: bool = False, weighted: bool = False) -> Path:
    """Write random edges among a tenth as many nodes, one "u v" or "u v weight" a line."""
    rng = np.random.default_rng(0)
    nodes = np.arange(max(edges // 10, 2))
    ids = pa.array([f"user_{node:x}" for node in nodes] if named else nodes)
    columns = {end: ids.take(rng.choice(nodes, edges)) for end in ("u", "v")}
    if weighted:
        columns["weight"] = rng.uniform(0.1, 5, edges).round(4)
    path = Path(folder, f"{edges}-{named}-{weighted}.txt")
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns), path, options)
    return path


def ours(path: Path) -> partial:
    return partial(sl.read_graph, path, "influences")


def with_pandas(path: Path) -> sparse.csr_array:
    frame = pd.read_csv(path, sep=" ", header=None)
    codes, ids = pd.factorize(pd.concat([frame[0], frame[1]]))
    weights = frame[2].to_numpy() if 2 in frame else np.ones(len(frame))
    return sparse.csr_array((weights, codes.reshape(2, -1)), shape=(len(ids), len(ids)))


def bench_edge_lists() -> Iterator[Row]:
    """`read_graph` with defaults on random edges, ten a node. NetworkX and pandas are told the file's layout."""
    with tempfile.TemporaryDirectory() as folder:
        for case, edges, named, weighted in (
            ("1,000 edges", 1000, False, False),
            ("1 million edges", MILLION, False, False),
            ("1 million edges, names and weights", MILLION, True, True),
        ):
            path = edge_list(folder, edges, named=named, weighted=weighted)
            types = {"nodetype": None if named else int, "data": [("weight", float)] if weighted else False}
            mine, pandas = best_times(ours(path), partial(with_pandas, path))
            networkx = partial(nx.read_edgelist, path, create_using=nx.DiGraph, **types)
            (theirs,) = best_times(networkx, repeats=1 if edges == MILLION else 5, warm_up=False)
            yield Row(case, mine, "networkx.read_edgelist", theirs, target=5 if edges == MILLION else None)
            yield Row(case, mine, "pandas.read_csv, factorize, csr_array", pandas, target=1)


def bench_ten_million() -> Iterator[Row]:
    """Ten million edges beside NetworkX (one run), and the cost an edge beside that at one million (1 is linear)."""
    with tempfile.TemporaryDirectory() as folder:
        tiny, small, large = (edge_list(folder, edges) for edges in (10, MILLION, 10 * MILLION))
        short, long = best_times(ours(small), ours(large), repeats=2, warm_up=False)
        yield Row("Time an edge, 10 million", long * 100, "ours at 1 million", short * 1000, "ns")
        if sys.platform == "linux":
            less, more = (
                int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, tiny, p])) for p in (small, large)
            )
            yield Row(
                "Peak memory an edge, 10 million", more / (10 * MILLION), "ours at 1 million", less / MILLION, "B"
            )
        networkx = partial(nx.read_edgelist, large, create_using=nx.DiGraph, nodetype=int, data=False)
        (theirs,) = best_times(networkx, repeats=1, warm_up=False)
        yield Row("10 million edges", long, "networkx.read_edgelist", theirs, target=5)


def bench_formats() -> Iterator[Row]:
    """Other formats beside the bare parser, which makes neither the checks nor, for NetworkX, the sparse matrix."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.mtx")
        io.mmwrite(path, sparse.random_array((100_000, 100_000), density=1e-4, rng=rng))
        mine, theirs = best_times(ours(path), lambda: io.mmread(path).tocsr(), repeats=2)
        yield Row("Matrix Market, 1 million edges", mine, "scipy.io.mmread", theirs)
        graph = nx.gnm_random_graph(1000, 10_000, seed=0, directed=True)
        for name in ("gml", "graphml", "gexf", "pajek"):
            getattr(nx, f"write_{name}")(graph, path)
            mine, theirs = best_times(ours(path), partial(getattr(nx, f"read_{name}"), path), repeats=2, warm_up=False)
            yield Row(f"{name}, 10,000 edges", mine, f"networkx.read_{name}", theirs)
        nx.to_pandas_adjacency(graph, dtype=int).to_csv(path)
        mine, theirs = best_times(ours(path), lambda: sparse.csr_array(pd.read_csv(path, index_col=0)), repeats=2)
        yield Row("Labelled matrix, 1,000 nodes", mine, "pandas.read_csv", theirs)


def bench_tables() -> Iterator[Row]:
    """`read_table` with defaults on 100 columns of answers, beside `pandas.read_csv`."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for case, values in (
            ("2,000 rows of 0 and 1", rng.integers(2, size=(2000, 100))),
            ("20,000 rows of 0 and 1", rng.integers(2, size=(20_000, 100))),
            ("20,000 rows of whole numbers", rng.integers(-1, 30, size=(20_000, 100))),
            ("20,000 rows of yes and no", rng.choice(["yes", "no"], size=(20_000, 100))),
            ("20,000 rows of decimals", rng.normal(size=(20_000, 100)).round(6)),
        ):
            pyarrow.csv.write_csv(pa.table({f"q{n}": column for n, column in enumerate(values.T)}), path)
            mine, theirs = best_times(partial(sl.read_table, path), partial(pd.read_csv, path), repeats=4)
            yield Row(case, mine, "pandas.read_csv", theirs, target=1)
