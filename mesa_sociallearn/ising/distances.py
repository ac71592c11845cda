"""Distances between two Ising distributions on the same nodes."""

import math

import numpy as np

from ..core.errors import check_count, listing
from ..core.seeds import as_seed
from ..core.types import Seed
from .distribution import IsingDistribution
from .sampling.exact import EXACT_LIMIT, Enumeration
from .sampling.system import state_weights


class Estimate(float):
    """A number with a ``standard_error``, which is 0 if the number is exact."""

    standard_error: float

    def __new__(cls, value: float, standard_error: float = 0.0) -> "Estimate":
        estimate = super().__new__(cls, value)
        estimate.standard_error = standard_error
        return estimate


def symmetric_kl(p: IsingDistribution, q: IsingDistribution, draws: int = 4000, rng: Seed = None) -> Estimate:
    """Return KL(p ‖ q) + KL(q ‖ p) in nats, as a float that also has a ``standard_error``.

    It is Σ Δh_i Δ(E x_i) + Σ_{i<j} ΔJ_ij Δ(E x_i x_j), in which the partition functions cancel. It is exact up to 25
    free nodes, and infinite if the clamps differ.

    Args:
        p: A distribution.
        q: Another on the same nodes, in any order.
        draws: How many draws from each to use for a larger system. The estimate is unbiased, so it can be below 0.
        rng: A seed or a NumPy generator, for those draws.
    """
    q, draws = _in_order_of(p, q), check_count("draws", draws, 2)
    if p.clamped != q.clamped:
        return Estimate(math.inf)
    coupling, field = p._free.coupling - q._free.coupling, p._free.field - q._free.field
    if len(field) <= EXACT_LIMIT:
        (p_means, p_products), (q_means, q_products) = (Enumeration(each._free).moments() for each in (p, q))
        return Estimate(max(field @ (p_means - q_means) + (coupling * (p_products - q_products)).sum() / 2, 0.0))
    generator = np.random.default_rng(as_seed(rng))
    under_p, under_q = (
        state_weights(coupling, field, each.sample(draws, generator)[:, p._clamps == 0]) for each in (p, q)
    )
    return Estimate(under_p.mean() - under_q.mean(), math.sqrt((under_p.var(ddof=1) + under_q.var(ddof=1)) / draws))


def total_variation(p: IsingDistribution, q: IsingDistribution) -> float:
    """Return ½ Σ_x |p(x) − q(x)|, the most that the probability of any event differs, for up to 25 free nodes."""
    q = _in_order_of(p, q)
    if (p._clamps * q._clamps < 0).any():
        return 1.0
    # Both allow only the states that meet both sets of clamps; the rest of each one's mass is all difference.
    shared, blocks = [], []
    for each in (p, q):
        both = each.replace(clamped=p.clamped | q.clamped)
        same = both.clamped == each.clamped
        shared.append(1.0 if same else math.exp(both.exact().log_partition - each.exact().log_partition))
        blocks.append(Enumeration(both._free).probabilities())
    inside = sum(
        np.abs(shared[0] * one - shared[1] * other).sum() for (_, one), (_, other) in zip(*blocks, strict=True)
    )
    return min(float(inside + (2 - sum(shared))) / 2, 1.0)


def _in_order_of(p: IsingDistribution, q: IsingDistribution) -> IsingDistribution:
    for each in (p, q):
        if not isinstance(each, IsingDistribution):
            raise ValueError(f"Expected an IsingDistribution, not a {type(each).__name__}. A fit has .distribution.")
    if unshared := set(p.nodes) ^ set(q.nodes):
        raise ValueError(f"The distributions must have the same nodes, but only one has {listing(unshared)}.")
    rows = np.array([q.graph.index[node] for node in p.nodes])
    return IsingDistribution(q.graph.take(rows), field=q.field[rows], temperature=q.temperature, clamped=q.clamped)
