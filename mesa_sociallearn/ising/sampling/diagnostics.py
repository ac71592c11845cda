"""Judging whether the records of many chains look like independent draws from one distribution.

Five summaries are watched, and so is every spin, the product across every edge, and each spin's product with a random
other one. The products matter because a move that flips everything makes each spin look well mixed while the pattern
stays frozen. Each quantity must pass two tests: successive records are uncorrelated, and the chains agree (R-hat).
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...core.compiled import kernel
from ...core.threads import parallel_map
from ...core.types import Array, FloatArray
from .system import SpinSystem, log_weights

SUMMARIES = ("energy", "magnetisation", "absolute magnetisation", "leading mode", "absolute leading mode")
# About the chance that independent draws fail each kind of test, which only costs another round.
_FALSE_ALARM = 0.02


class ConvergenceError(ValueError):
    """Raised in place of draws that could not be made independent within the budget."""


@dataclasses.dataclass(frozen=True)
class Diagnostics:
    """How draws were made, and the evidence that they are independent.

    Attributes:
        method: ``"exact"``, or the Markov chain method used for the nodes that were not drawn exactly.
        draws: The number of draws.
        exact_nodes: How many free nodes were drawn exactly, being in trees or in small components.
        chains: The number of chains.
        burn_in: Sweeps of each chain before its first draw.
        thinning: Sweeps between one chain's draws.
        r_hats: Gelman and Rubin's R-hat for each summary. It is near 1 when the chains agree.
        effective_sizes: For each summary, how many independent draws these are worth.
        error_bound: If Dobrushin's condition settled the matter, in place of those estimates: a bound on the total
            variation distance of all the draws together from independent exact ones.
    """

    method: str
    draws: int
    exact_nodes: int = 0
    chains: int = 0
    burn_in: int = 0
    thinning: int = 0
    r_hats: Mapping[str, float] = dataclasses.field(default_factory=dict)
    effective_sizes: Mapping[str, float] = dataclasses.field(default_factory=dict)
    error_bound: float | None = None

    @property
    def r_hat(self) -> float:
        """The largest R-hat; 1 for draws that are exact or have an ``error_bound``."""
        return max(self.r_hats.values(), default=1.0)

    @property
    def effective_size(self) -> float:
        """The smallest effective sample size."""
        return min(self.effective_sizes.values(), default=float(self.draws))

    def __repr__(self) -> str:
        return f"<{str(self).rstrip('.')}>"

    def __str__(self) -> str:
        count = f"{self.draws:,} draw{'s' * (self.draws != 1)}"
        if self.method == "exact":
            return f"{count}, exact and independent."
        if self.error_bound is None:
            evidence = f"R-hat {self.r_hat:.3f}, effective sample size {self.effective_size:,.0f}"
            how = f"{self.chains} chains, burn-in {self.burn_in:,} sweeps, thinning {self.thinning:,}; {evidence}"
        else:
            how = f"{self.burn_in:,} sweeps each, within {self.error_bound:g} of exact by Dobrushin's condition"
        exact = f" {self.exact_nodes:,} of the nodes were drawn exactly." if self.exact_nodes else ""
        return f"{count} by {self.method}: {how}.{exact}"


class Verdict(NamedTuple):
    """What some records showed. ``correlation`` is the largest between successive records among the failed tests."""

    passed: bool
    correlation: float
    r_hat: float
    #: Shape (summaries, records, chains), about their means.
    summaries: FloatArray

    def r_hats(self) -> dict[str, float]:
        """Return each summary's R-hat."""
        inflation = _statistics(self.summaries)[1]
        return dict(zip(SUMMARIES, _r_hat(inflation, *self.summaries.shape[1:]).tolist(), strict=True))

    def efficiencies(self) -> dict[str, float]:
        """Return each summary's effective sample size per record, by Geyer's initial monotone sequence."""
        shares = {}
        for name, values in zip(SUMMARIES, self.summaries, strict=True):
            time, pair, total = -1.0, math.inf, np.square(values).sum()
            for even in range(0, len(values) - 1, 2):
                pair = min(pair, sum((values[lag:] * values[: len(values) - lag]).sum() for lag in (even, even + 1)))
                if pair <= 0:
                    break
                time += 2 * pair / total
            shares[name] = float(1 / max(time, 1))
        return shares


def judge(system: SpinSystem, records: Array, tolerance: float) -> Verdict:
    """Test records (records, blocks, nodes, lanes) for a correlation between successive ones above ``tolerance``."""
    length, chains = len(records), records.shape[1] * records.shape[3]
    first, second, couplings = system.edges
    nodes = np.arange(len(system), dtype=np.uint32)
    # A node paired with itself stands for its own spin.
    ones = np.concatenate([nodes, nodes, first])
    others = np.concatenate([nodes, np.random.default_rng(0).permutation(nodes), second])
    mode, uniform = system.leading_mode, np.ones(len(system))

    def measure(block: int) -> tuple[FloatArray, FloatArray]:
        sums = _summaries(first, second, couplings, (system.field, uniform, mode), records, block)
        by_node = np.ascontiguousarray(records[:, block].swapaxes(0, 1)).reshape(len(nodes), -1)
        return sums, _product_sums(ones, others, by_node, records.shape[3])

    measured = parallel_map(measure, range(records.shape[1]))
    weight, total, projection = np.concatenate([sums for sums, _ in measured], axis=2)
    summaries = np.array([weight, total, abs(total), projection, abs(projection)])
    # Scaling first keeps fourth powers finite; a spread at the level of rounding is no spread.
    summaries /= np.abs(summaries).max(axis=(1, 2), keepdims=True, initial=1e-300)
    summaries -= summaries.mean(axis=(1, 2), keepdims=True)
    summaries[np.abs(summaries).max(axis=(1, 2)) < 1e-12] = 0.0
    products = _product_statistics(np.sum([sums for _, sums in measured], axis=0), length, chains)
    failures = [_failures(family, length, chains, tolerance) for family in (_statistics(summaries), products)]
    correlations, inflations = np.concatenate(failures, axis=1)
    r_hat = _r_hat(inflations, length, chains).max(initial=1.0)
    return Verdict(not len(correlations), float(correlations.max(initial=0.0)), float(r_hat), summaries)


def _statistics(centred: FloatArray) -> FloatArray:
    """Return each quantity's lag-one correlation, the variance of its chain means over its due, and its kurtosis."""
    squares = np.square(centred)
    variance = squares.mean(axis=(1, 2))
    varies = variance > 0
    variance[~varies] = 1.0
    correlation = (centred[:, 1:] * centred[:, :-1]).mean(axis=(1, 2)) / variance
    inflation = centred.shape[1] * np.square(centred.mean(axis=1)).mean(axis=1) / variance
    return np.array([correlation, np.where(varies, inflation, 1), np.square(squares).mean(axis=(1, 2)) / variance**2])


def _product_statistics(sums: FloatArray, length: int, chains: int) -> FloatArray:
    """Return ``_statistics`` of the ±1 quantities that vary, from their ``_product_sums``."""
    total, ends, lagged, chain_squares = sums[:, np.abs(sums[0]) < length * chains]
    mean = total / (length * chains)
    variance = 1 - mean**2
    correlation = ((lagged - mean * (2 * total - ends)) / ((length - 1) * chains) + mean**2) / variance
    return np.array([correlation, (chain_squares / (length * chains) - length * mean**2) / variance, 4 / variance - 3])


def _failures(statistics: FloatArray, length: int, chains: int, tolerance: float) -> FloatArray:
    """Return the first two statistics of the quantities in which either is beyond the tolerance by more than chance."""
    from scipy.special import chdtri

    correlation, inflation, kurtosis = statistics
    surprise = math.log(max(len(correlation), 1) / _FALSE_ALARM)
    # Bernstein's term: a rare event that happens twice running, by chance, looks like a strong correlation.
    rarity = 2 * surprise * kurtosis / (3 * length * chains)
    most_correlation = tolerance + math.sqrt(2 * surprise / (length * chains)) + rarity
    chance = chdtri(chains - 1, math.exp(-surprise)) / chains
    failed = (np.abs(correlation) > most_correlation) | (inflation > (1 + 2 * tolerance) * chance + length * rarity)
    return np.array([correlation[failed], inflation[failed]])


def _r_hat(inflation: FloatArray, length: int, chains: int) -> FloatArray:
    between = inflation / length
    with np.errstate(divide="ignore"):
        return np.sqrt((length - 1) / length * (1 + between * chains / (chains - 1) / np.maximum(1 - between, 0)))


@kernel
def _summaries(
    first: Array, second: Array, couplings: FloatArray, fields: tuple[FloatArray, ...], records: Array, block: int
) -> FloatArray:
    """Return one block's log-weights under the first field, and their projections on the other fields."""
    sums = np.empty((len(fields), len(records), records.shape[3]), np.float64)
    for record in range(len(records)):
        for kind in range(len(fields)):
            edges = len(first) if kind == 0 else 0
            totals = log_weights(first[:edges], second, couplings, fields[kind], records[record, block])
            for lane in range(len(totals)):
                sums[kind, record, lane] = totals[lane]
    return sums


@kernel
def _product_sums(ones: Array, others: Array, spins: Array, lanes: int) -> FloatArray:
    """Return each product's sum, its sum over the first and last records, its lagged sum, and Σ (a chain's sum)².

    A row of ``spins`` holds one node's records in turn, each of ``lanes`` chains.
    """
    size, step = np.uint64(spins.shape[1]), np.uint64(lanes)
    sums = np.empty((4, len(ones)), np.float64)
    values, by_chain = np.empty(spins.shape[1], np.int8), np.zeros(lanes, np.int32)
    for pair in range(len(ones)):
        one, other = ones[pair], others[pair]
        # ±1 differ in the bits of −2, so an exclusive or multiplies them.
        mask = np.int8(0 if one == other else -2)
        for at in range(size):
            values[at] = spins[one, at] ^ (spins[other, at] & mask)
        lagged = np.int32(0)
        for at in range(size - step):
            lagged = np.int32(lagged + np.int8(values[at] ^ values[at + step] | 1))
        for start in range(np.uint64(0), size, step):
            for lane in range(step):
                by_chain[lane] += values[start + lane]
        total, ends, squares = 0, 0, 0
        for lane in range(step):
            total += by_chain[lane]
            ends += values[lane] + values[size - step + lane]
            squares += by_chain[lane] * by_chain[lane]
            by_chain[lane] = 0
        sums[0, pair], sums[1, pair], sums[2, pair], sums[3, pair] = total, ends, lagged, squares
    return sums
