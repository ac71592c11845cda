"""How many nodes follow when one is treated, and when several are.

Treating node v changes its own chance of +1, and leaves the others' distribution given x_v as it was. Its effect on
them is therefore that change times E[others | x_v = 1] − E[others | x_v = −1], and one set of draws serves every node.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ...core.errors import check_count
from ...core.seeds import as_key
from ...core.threads import parallel_map
from ...core.types import Array, BoolArray, FloatArray, Progress
from ..sampling import replicas
from ..sampling.exact import EXACT_LIMIT
from .treatment import Treatment

if TYPE_CHECKING:
    from ..distribution import IsingDistribution

# The standard errors are a jackknife over this many batches of draws.
_BATCHES = 32
# Below this variance of a spin, its covariances are mostly rounding.
_LEAST_VARIANCE = 1e-7


class Effects(NamedTuple):
    """For each node: its chance of +1, and what treating it alone does to that and to the count of others at +1."""

    baseline: FloatArray
    own: FloatArray
    others: FloatArray
    others_se: FloatArray
    total: FloatArray
    total_se: FloatArray


class Change(NamedTuple):
    """The expected count of nodes at +1 before a change, how much that rises, and the standard error of the rise."""

    before: float
    change: float
    se: float


def draw_count(distribution: "IsingDistribution", draws: int | None) -> int:
    """Return how many draws to use, or 0 to enumerate. By default, 2 × 10⁷ spins in all."""
    if draws is not None:
        return check_count("draws", draws, 2 * _BATCHES)
    if len(distribution._free) <= EXACT_LIMIT:
        return 0
    return min(max(20_000_000 // len(distribution.nodes), 512), 20_000)


def _from_odds(log_odds: FloatArray, followers: FloatArray, gain: FloatArray, counted: BoolArray) -> FloatArray:
    """Return ``baseline``, ``own``, ``others`` and ``total``."""
    log_odds = np.clip(log_odds, -700, 700)
    own = expit(log_odds + gain) - expit(log_odds)
    return np.array([expit(log_odds), own, own * followers, own * (followers + counted)])


def exact_effects(distribution: "IsingDistribution", treatment: Treatment, counted: BoolArray) -> Effects:
    """Return the effects by enumeration. Those of clamped nodes mean nothing."""
    free, exact = np.flatnonzero(distribution._clamps == 0), distribution._exact()
    means, products = exact._moments
    covariance = products - np.outer(means, means)
    variance = np.maximum(np.diag(covariance), _LEAST_VARIANCE)
    np.fill_diagonal(covariance, 0.0)
    log_odds, followers = np.zeros((2, len(counted)))
    log_odds[free] = 2 * np.arctanh(np.clip(means, -1 + 1e-15, 1 - 1e-15))
    followers[free] = covariance @ counted[free] / variance
    for row in free[variance == _LEAST_VARIANCE]:
        held = (Treatment(spin, treatment.shifts).applied(distribution, np.array([row])) for spin in (1, -1))
        up, down = (each._exact() for each in held)
        log_odds[row] = up.log_partition - down.log_partition
        followers[row] = (up._means - down._means) @ counted / 2 - counted[row]
    baseline, own, others, total = _from_odds(
        log_odds, followers, treatment.odds_gain(distribution.temperature), counted
    )
    return Effects(baseline, own, others, np.zeros(len(counted)), total, np.zeros(len(counted)))


def sampled_effects(
    distribution: "IsingDistribution", treatment: Treatment, counted: BoolArray, spins: Array, key: np.uint64
) -> Effects:
    """Return the effects from independent draws of the distribution. Those of clamped nodes mean nothing."""
    system, batches = distribution._whole, np.array_split(spins, _BATCHES)
    rows, gain = replicas.bond_rows(system), treatment.odds_gain(distribution.temperature)

    def measure(batch: int) -> FloatArray:
        pull = np.clip(2 * (system.field + (system.coupling @ batches[batch].T).T), -300, 300, order="C")
        ups = 1 / (1 + (odds_against := np.exp(-pull)))
        downs = ups * odds_against
        sums = replicas.followers(rows, counted, batches[batch], ups, downs, key ^ np.uint64(batch))
        return np.vstack([ups.sum(axis=0), downs.sum(axis=0), sums])

    def effects(sums: FloatArray) -> FloatArray:
        ups, downs, followed, flips = np.maximum(sums, [[1e-300], [1e-300], [-np.inf], [1e-300]])
        return _from_odds(np.log(ups) - np.log(downs), followed / flips, gain, counted)

    measured = parallel_map(measure, range(_BATCHES))
    whole = sum(measured[1:], measured[0])
    baseline, own, others, total = estimates = effects(whole)
    squares = sum((effects(whole - part)[2:] - estimates[2:]) ** 2 for part in measured)
    others_se, total_se = np.sqrt(squares * (_BATCHES - 1) / _BATCHES)
    return Effects(baseline, own, others, others_se, total, total_se)


def single_effects(
    distribution: "IsingDistribution",
    treatment: Treatment,
    counted: BoolArray,
    draws: int,
    generator: np.random.Generator,
    progress: Progress | None = None,
) -> Effects:
    """Return the effects from this many draws or, if that is 0, exactly."""
    if not draws:
        return exact_effects(distribution, treatment, counted)
    spins = distribution._draw(draws, generator, progress)
    return sampled_effects(distribution, treatment, counted, spins, as_key(generator))


def effects_table(distribution: "IsingDistribution", treatment: Treatment, effects: Effects) -> pd.DataFrame:
    """Return a row for each free node, in the distribution's order."""
    nodes = pd.Index(distribution.nodes, name="node", tupleize_cols=False)
    table = pd.DataFrame(effects._asdict(), index=nodes)[distribution._clamps == 0]
    table.attrs["treatment"] = str(treatment)
    return table


def joint_change(
    before: "IsingDistribution",
    after: "IsingDistribution",
    counted: BoolArray,
    draws: int,
    generator: np.random.Generator,
) -> Change:
    """Compare two distributions that differ in fields and clamps alone, from this many draws of each, or exactly."""
    if not draws:
        old, new = (float((1 + each._exact()._means) @ counted / 2) for each in (before, after))
        return Change(old, new - old, 0.0)
    treated = (before.field != after.field) | (before._clamps != after._clamps)
    old_spins, new_spins = before._draw(draws, generator), after._draw(draws, generator)
    rows, key = replicas.bond_rows(before._whole), as_key(generator)
    parts = list(zip(np.array_split(new_spins, _BATCHES), np.array_split(old_spins, _BATCHES), strict=True))
    changes = np.concatenate(
        parallel_map(
            lambda batch: replicas.changes(rows, counted, treated, *parts[batch], key ^ np.uint64(batch)),
            range(_BATCHES),
        )
    )
    count = float((1 + old_spins.mean(axis=0)) @ counted / 2)
    return Change(count, float(changes.mean()), float(changes.std(ddof=1)) / math.sqrt(draws))
