"""Fitted distributions: maximum entropy and interventions, beside NumPy."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import mesa_sociallearn as sl

from .harness import Row, best_times


@threadpool_limits.wrap(limits=1)
def _numpy_maxent(spins: np.ndarray, steps: int = 160, chains: int = 2048) -> tuple[np.ndarray, np.ndarray]:
    """Centred, preconditioned steps on kept chains, in single precision, with lengths tuned by hand to the spikes."""
    generator, (rows, nodes) = np.random.default_rng(0), spins.shape
    centre, covariance = spins.mean(axis=0), np.cov(spins.T, ddof=0)
    inverse = np.linalg.inv(covariance + 0.1 * np.diag(np.diag(covariance)))
    some = spins[:: rows // 4096] - centre
    distances = ((some @ inverse) * some).sum(axis=1)
    stiff = 0.9 * (some.T * distances / distances.sum()) @ some + 0.1 * covariance
    scale = np.linalg.inv(stiff + 0.1 * np.diag(np.diag(stiff)))
    state = spins[generator.integers(rows, size=chains)].T.astype(np.float32, order="C")
    coupling, field, total = np.zeros((nodes, nodes)), np.arctanh(centre), np.zeros((nodes + 1, nodes))
    weights = np.full(chains, 0.998 / (chains - 128), np.float32)
    for step in range(steps):
        # Without chains that start at the data's mirror image, the model ends up with half its mass at "all on".
        ages = (step + np.arange(128)) % 64
        state[:, :128][:, ages == 0] = -spins[generator.integers(rows, size=2)].T
        weights[:128] = (ages >= 32) * 0.004 / 128
        noise = np.arctanh(generator.random((nodes, chains), np.float32) * 1.9999998 - 0.9999999)
        noise += (field - coupling @ centre).astype(np.float32)[:, None]
        for node, row in enumerate(coupling.astype(np.float32)):
            np.sign(row @ state + noise[node], out=state[node])
        centred = state - centre[:, None].astype(np.float32)
        scaled = centred * np.sqrt(weights)
        gaps = covariance - scaled @ scaled.T
        np.fill_diagonal(gaps, 0)
        move, length = scale @ gaps @ scale, 0.25 if step < 64 else 0.125
        np.fill_diagonal(move, 0)
        coupling += length * (move + move.T) / 2
        field -= length * inverse @ (centred @ weights)
        total += np.vstack([coupling, field - coupling @ centre]) * (step >= 64)
    return total[:-1] / (steps - 64), total[-1] / (steps - 64)


def _errors(spins: np.ndarray, coupling: np.ndarray, field: np.ndarray) -> str:
    draws, pairs = sl.IsingDistribution(coupling, field=field).sample(100_000, rng=1), np.triu_indices(len(field), 1)
    scores = (draws.mean(axis=0) - spins.mean(axis=0)) / spins.std(axis=0) * np.sqrt(len(spins))
    r = np.corrcoef(np.cov(draws.T)[pairs], np.cov(spins.T)[pairs])[0, 1]
    return f"r = {r:.3f}, means off by {np.sqrt(np.mean(scores**2)):.1f} s.e."


def _coniii(method: str, spins: np.ndarray, limit: float = 10) -> tuple[float, str]:
    with tempfile.TemporaryDirectory() as folder:
        np.save(data := Path(folder, "spins.npy"), spins)
        command = [
            os.environ["CONIII_PYTHON"],
            "-W",
            "ignore",
            Path(__file__).with_name("coniii_peer.py"),
            method,
            data,
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as peer:
            peer.stdout.readline()
            start = time.perf_counter()
            try:
                outcome = "failed" if peer.wait(limit) else "finished"
            except subprocess.TimeoutExpired:
                os.killpg(peer.pid, signal.SIGKILL)
                outcome = "unfinished"
            return time.perf_counter() - start, outcome


def bench_spikes() -> Iterator[Row]:
    """`method="maxent"` on 40,000 rows of 50 neurons, against the same algorithm in NumPy with no test of convergence.

    The errors are those of 100,000 draws: the correlation of the covariances with the data's, and the means' root mean
    square gap in the data's standard errors, of which 0.6 is the draws' own. Reading `field` adds independent draws.
    ConIII runs if `CONIII_PYTHON` names an interpreter that has it. Each solver is stopped after 10 s.
    """
    path = Path(os.environ.get("SOCIALLEARN_REFERENCE", ""), "ising", "spikes50.csv.gz")
    if not path.exists():
        return
    spins, found = 2 * pd.read_csv(path).to_numpy() - 1, {}
    alone, with_fields, theirs = best_times(
        lambda: found.update(fit=sl.fit_ising(spins, "maxent")),
        lambda: found.update(field=sl.fit_ising(spins, "maxent").field.to_numpy()),
        lambda: found.update(numpy=_numpy_maxent(spins)),
        repeats=2,
    )
    coupling, baseline = found["fit"].coupling.to_numpy(), f"NumPy: {_errors(spins, *found['numpy'])}"
    yield Row(f"the fit: {_errors(spins, coupling, np.diag(found['fit'].nodewise))}", alone, baseline, theirs)
    yield Row(f"with `field`: {_errors(spins, coupling, found['field'])}", with_fields, baseline, theirs)
    for method in ("Pseudo", "MPF", "MCH") if os.environ.get("CONIII_PYTHON") else ():
        seconds, outcome = _coniii(method, spins)
        yield Row("with `field`", with_fields, f"ConIII's {method}, {outcome}", seconds, target=2)


def _reweighted(distribution: sl.IsingDistribution, draws: int, seed: int) -> np.ndarray:
    spins = distribution.sample(draws, seed).astype(np.float32)
    means, total = spins.mean(axis=0), spins.sum(axis=1)
    return ((total - total.mean()) @ spins / draws / (1 - means**2) - 1) * (1 - means) / 2


def bench_interventions() -> Iterator[Row]:
    """`interventions` at degree 6, against each spin's covariance with the sum in as many of our own draws.

    Costs are seconds times the variance of an effect, so the ratio is that of the times for the same error.
    """
    for nodes in (200, 5_000):
        distribution = sl.IsingDistribution(sl.random_graph(nodes, degree=6, rng=0), 0.15, -0.2)
        ours, theirs = [], []
        our_time, their_time = best_times(
            lambda: ours.append(distribution.interventions(1, draws=4000, rng=len(ours))["others"]),  # noqa: B023
            lambda: theirs.append(_reweighted(distribution, 4000, len(theirs))),  # noqa: B023
            repeats=2,
        )
        costs = (cost * np.var(runs, axis=0, ddof=1).mean() for cost, runs in ((our_time, ours), (their_time, theirs)))
        yield Row(f"{nodes:,} nodes, in {our_time:.2g} s", next(costs), "reweighted draws", next(costs), "s × variance")
