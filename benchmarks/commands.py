"""Each command as a whole process, on small inputs, where start-up is most of the time."""

import sys
import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

import mesa_sociallearn as sl

from .harness import Row, best_times, process

IMPORTS = "import mesa, numba, matplotlib.pyplot"
COMMANDS = {
    "--help": None,
    "list": None,
    "run belief-collapse": 0.5,
    "run edges.csv --direction listens": None,
    "predict edges.csv --direction listens": None,
    "study study.toml": None,
    "sample edges.csv --coupling 0.05": None,
    "fit survey.csv": None,
    "sign nodes.csv --column y --graph edges.csv": None,
    "regress edges.csv nodes.csv --outcome y --feature x": None,
}


def _inputs() -> dict[str, str]:
    graph, feature = sl.random_graph(1000, degree=10, rng=0), np.random.default_rng(0).normal(size=1000)
    outcome = sl.IsingDistribution(graph, 0.05, 0.3 * feature).sample(1, rng=0)[0]
    survey = sl.IsingDistribution(sl.random_graph(17, degree=4, rng=0), 0.15).sample(400, rng=0)
    source, target = sparse.triu(graph.adjacency).nonzero()
    return {
        "edges.csv": pd.DataFrame({"source": source, "target": target}).to_csv(index=False),
        "nodes.csv": pd.DataFrame({"y": outcome, "x": feature}).to_csv(index_label="id"),
        "survey.csv": pd.DataFrame(survey).add_prefix("q").to_csv(index=False),
        "study.toml": 'scenario = "truth-in-between"\nreplicates = 100\nsweep.weight = [0.1, 0.3, 0.5, 0.7, 0.9]',
    }


def _command(words: str, files: dict[str, str], **environment: str) -> float:
    return process(sys.executable, "-m", "mesa_sociallearn", *words.split(), files=files, **environment)[0]


def bench_warm() -> Iterator[Row]:
    """With kernels in the cache, beside `python -c "import mesa, numba, matplotlib.pyplot"`.

    The graph has 1,000 nodes and 5,000 edges, and the survey 17 columns and 400 rows.
    """
    files = _inputs()
    calls = [lambda words=words: _command(words, files) for words in COMMANDS]
    imports, *times = best_times(lambda: process(sys.executable, "-c", IMPORTS), *calls, repeats=2)
    for (words, target), seconds in zip(COMMANDS.items(), times, strict=True):
        yield Row(f"`{' '.join(words.split()[:2])}`", seconds, "the imports alone", imports, target=target)


def bench_cold() -> Iterator[Row]:
    """The first use of each command after installing, which compiles its kernels, beside the second."""
    files = _inputs()
    for words in list(COMMANDS)[2:]:
        with tempfile.TemporaryDirectory() as cache:
            first, second = (_command(words, files, NUMBA_CACHE_DIR=cache) for _ in range(2))
        yield Row(f"`{' '.join(words.split()[:2])}`", first, "its second use", second)
