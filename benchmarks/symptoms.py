"""Repeating the fit of a symptom network, and imputing its answers."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import mesa_sociallearn as sl
from mesa_sociallearn.core.threads import thread_count

from .harness import Row, best_times


def _surveys() -> dict[str, np.ndarray]:
    truth = sl.IsingDistribution(sl.random_graph(12, degree=3, rng=0), 0.3, -0.2)
    surveys = {"12 × 2,000": truth.sample(2000, rng=0)}
    if (path := Path(os.environ.get("SOCIALLEARN_REFERENCE", "")) / "ising" / "adhd.csv").exists():
        surveys["ADHD, 18 × 355"] = pd.read_csv(path).drop(columns="group").to_numpy()
    return surveys


def bench_resampling() -> Iterator[Row]:
    """1,000 replicates on all cores, against 1,000 calls of `fit_ising` on one thread divided by the cores.

    A permutation fits both groups, so it is set against one fit of all the rows, and against one of each group.
    """
    warnings.simplefilter("ignore", UserWarning)
    for name, data in _surveys().items():
        yield from _resampling(name, data)


def _resampling(name: str, data: np.ndarray) -> Iterator[Row]:
    fit, (a, b) = sl.fit_ising(data), np.array_split(np.random.default_rng(0).permutation(data), 2)
    fit.stability(10, rng=0)
    with sl.use_threads(1):
        whole, *halves = best_times(
            *(lambda rows=rows: [sl.fit_ising(rows) for _ in range(20)] for rows in (data, a, b))
        )
    share = 1000 / 20 / thread_count()
    subsamples, resamples, permutations = best_times(
        lambda: fit.stability(1000, rng=0),
        lambda: fit.bootstrap(1000, rng=0),
        lambda: sl.compare_ising(a, b, 1000, rng=0),
        repeats=1,
        warm_up=False,
    )
    yield Row(f"subsamples, {name}", subsamples, "single fits", share * whole, target=1)
    yield Row(f"bootstrap, {name}", resamples, "single fits", share * whole)
    yield Row(f"permutations, {name}", permutations, "single fits", share * whole, target=1)
    yield Row(f"permutations, {name}", permutations, "a fit of each group", share * sum(halves), target=1)


def bench_imputation() -> Iterator[Row]:
    """A fit that imputes 5% of its answers, against scikit-learn's `IterativeImputer` alone, for one completion."""
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    warnings.simplefilter("ignore", UserWarning)
    for name, data in _surveys().items():
        holed = np.where(np.random.default_rng(0).random(data.shape) < 0.05, np.nan, data)
        ours, theirs = best_times(
            lambda holed=holed: sl.fit_ising(holed, missing="impute"),
            lambda holed=holed: IterativeImputer(sample_posterior=True, random_state=0).fit_transform(holed),
        )
        yield Row(name, ours, "scikit-learn, with no fit", theirs)
