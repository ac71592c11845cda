"""The sign of a common coupling, from one sample."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ....core.compiled import kernel
from ....core.errors import check_choice, check_count, check_number
from ....core.noise import bits, uniform
from ....core.seeds import as_key
from ....core.threads import parallel_map
from ....core.types import Array, FloatArray, Label, Seed, Sparse
from ....graphs.graph import GraphLike
from ..reporting import Summary
from .nodes import neighbour_graph, node_spins

# Rearrangements made side by side, so that the loops over them vectorise.
_LANES = 64
_MOST_PERMUTATIONS = 10**7
_MOST_EDGE_VISITS = 10**12
_ASSUMPTIONS = {
    "no-field": "There is no external field, and the graph is well connected (no dominant hubs or loose clusters).",
    "strong": "There is no external field, the graph is well connected, and the coupling is past the transition.",
    "permutation": "The external field, if any, is the same at every node. Homophily counts as positive coupling.",
    "coin-flip": "There is no external field.",
}


@dataclasses.dataclass(frozen=True)
class SignTest:
    """The result of ``sign_test``.

    Attributes:
        sign: 1, −1, or 0 if the test is inconclusive.
        p_value: Two-sided, against no coupling. With no graph it is that of |Σx| under fair coins.
        method: ``"magnetisation"``, ``"permutation"`` or ``"coin-flip"``.
        statistic: |Σ x_i| with no graph, and otherwise Σ_edges w_ij x_i x_j.
        expected: The statistic's mean with no coupling.
        alpha: The level.
        assumptions: What the conclusion rests on.
        report: Lines that say what was read.
    """

    sign: int
    p_value: float
    method: str
    statistic: float
    expected: float
    alpha: float
    assumptions: str = dataclasses.field(repr=False)
    report: list[str] = dataclasses.field(repr=False)

    @property
    def conclusion(self) -> str:
        """``"positive"``, ``"negative"`` or ``"inconclusive"``."""
        return ("inconclusive", "positive", "negative")[self.sign]

    def summary(self) -> Summary:
        """Return the conclusion, the evidence and the assumptions, as text."""
        name = "|Σ x_i|" if self.method == "magnetisation" else "Σ_edges x_i x_j"
        lines = [
            f"Sign of the coupling: {self.conclusion} (p = {self.p_value:.3g}, {self.method} test at {self.alpha:g})",
            f"{name} is {self.statistic:,.6g}, against {self.expected:,.4g} expected with no coupling.",
            f"Assumes: {self.assumptions}",
        ]
        if self.sign == 0:
            lines.append("Inconclusive does not mean zero: a weak coupling of either sign gives such samples too.")
        elif self.sign < 0 and self.method == "magnetisation":
            lines.append("Negative follows from the assumption alone: a weak positive coupling gives such samples too.")
        return Summary("\n".join([*lines, *self.report]))

    def __str__(self) -> str:
        return str(self.summary())


@kernel
def _null_agreements(starts: Array, ends: Array, weights: FloatArray, ups: int, key: np.uint64) -> FloatArray:
    """Return Σ w x_i x_j over an upper-triangular CSR matrix, for each lane's random choice of ``ups`` nodes as +1.

    If ``ups`` is negative, the spins are fair coins.
    """
    nodes = len(starts) - 1
    spins, left = np.empty((nodes, _LANES), dtype=np.int8), np.empty(_LANES)
    totals = np.zeros(_LANES)
    for lane in range(_LANES):
        left[lane] = ups
    for node in range(nodes):
        own = spins[node]
        for lane in range(len(own)):
            # Knuth's selection sampling: a node is +1 with probability (+1s left) / (nodes left).
            draw = uniform(bits(key, node * _LANES + lane))
            up = draw * (nodes - node) < left[lane] if ups >= 0 else draw < 0.5
            left[lane] -= up
            own[lane] = 1 if up else -1
    for node in range(nodes):
        own = spins[node]
        for edge in range(starts[node], starts[node + 1]):
            other, weight = spins[ends[edge]], weights[edge]
            for lane in range(len(own)):
                totals[lane] += weight if own[lane] == other[lane] else -weight
    return totals


def _edge_test(
    adjacency: Sparse, spins: Array, coins: bool, draws: int, key: np.uint64
) -> tuple[float, float, float, int]:
    """Return the agreement on edges, its mean with no coupling, the p-value and the side that it lies on."""
    from scipy import sparse

    edges, nodes, total = sparse.triu(adjacency, format="csr"), len(spins), int(spins.sum())
    if draws * (edges.nnz + nodes) > _MOST_EDGE_VISITS or draws > _MOST_PERMUTATIONS:
        raise ValueError(
            f"{draws:,} permutations of {edges.nnz:,} edges are past the limit of {_MOST_PERMUTATIONS:,} permutations "
            f"and {_MOST_EDGE_VISITS:.0e} edge visits. Ask for fewer, or use a larger alpha."
        )
    observed = float(spins @ (edges @ spins))
    expected = 0.0 if coins else float(edges.sum()) * (total**2 - nodes) / (nodes * (nodes - 1))
    ups = -1 if coins else (nodes + total) // 2
    keys = np.random.SeedSequence(int(key)).generate_state(math.ceil(draws / _LANES), np.uint64)
    blocks = parallel_map(lambda block: _null_agreements(edges.indptr, edges.indices, edges.data, ups, block), keys)
    null = np.concatenate(blocks)[:draws]
    # Sums that differ by rounding alone are ties, and ties count against a finding.
    rounding = 1e-11 * np.abs(edges.data).sum()
    above, below = int(np.sum(null >= observed - rounding)), int(np.sum(null <= observed + rounding))
    return observed, expected, min(2 * (1 + min(above, below)) / (1 + draws), 1.0), 1 if above < below else -1


def _magnetisation_test(spins: Array) -> tuple[float, float, float]:
    """Return |Σx|, its mean under fair coins, and the exact binomial p-value."""
    from scipy import special

    nodes, size = len(spins), abs(int(spins.sum()))
    half = (nodes + 1) // 2
    expected = 2 * math.exp(math.lgamma(half + 0.5) - math.lgamma(half)) / math.sqrt(math.pi)
    fewer = (nodes - size) // 2
    return float(size), expected, min(2 * float(special.betainc(nodes - fewer, fewer + 1, 0.5)), 1.0)


def sign_test(
    spins: ArrayLike | Mapping[Label, object],
    graph: GraphLike = None,
    assume: str | None = None,
    alpha: float = 0.05,
    rng: Seed = None,
    *,
    permutations: int | None = None,
    threshold: float | None = None,
    positive: object = None,
) -> SignTest:
    """Test whether the coupling that all edges share is positive or negative, from one sample.

    With a graph, Σ_edges w_ij x_i x_j is compared with its values when the spins are permuted, which is exact under
    any constant field. With no graph, |Σx| is compared with fair coins.

    Args:
        spins: One value a node, coded as for ``fit_ising``: a sequence, a Series or mapping matched by node, or the
            name of a node attribute. Nodes with missing values are left out.
        graph: The graph, if it is known.
        assume: Required with no graph. Under ``"no-field"`` (and a well-connected graph) a large |Σx| means positive
            and a small one is inconclusive. Under ``"strong"`` (and a coupling past the transition) a small one means
            negative. With a graph, either replaces the permutations by coin flips, which have more power.
        alpha: The level, shared between the two signs if there is a graph.
        rng: A seed or generator for the permutations.
        permutations: How many; by default 1,999, or 20 / alpha if that is more.
        threshold: Scores of at least this become +1.
        positive: The value that means +1.
    """
    alpha, key = check_number("alpha", alpha, 0, 1, strict=True), as_key(rng)
    if assume is not None:
        check_choice("assumption", assume, ("no-field", "strong"))
    elif graph is None:
        raise ValueError(
            "With no graph, the sign can be read only under an assumption. Set assume to 'no-field' if there is no "
            "external field and the graph is well connected: the answer is then positive or inconclusive. Set it to "
            "'strong' if the coupling is also past the transition: the answer is then positive or negative. Or give "
            "the graph, which needs neither."
        )
    network, report = (None, "") if graph is None else neighbour_graph(graph)
    values, coding = node_spins(spins, network, "the sample", threshold, positive)
    known = np.flatnonzero(values)
    if len(known) < 2:
        raise ValueError(f"The test needs at least two spins, but the sample has {len(known)}.")
    lines = [report] * bool(report) + [f"Spins used: {len(known):,} of {len(values):,}", f"Coding: {coding}"]
    if network is None:
        statistic, expected, p_value = _magnetisation_test(values[known])
        if 2.0 ** (1 - len(known)) > alpha and assume == "strong":
            sign = 0  # Too few spins for even a unanimous sample to count as large.
        else:
            sign = 1 if p_value <= alpha else -1 if assume == "strong" else 0
        return SignTest(sign, p_value, "magnetisation", statistic, expected, alpha, _ASSUMPTIONS[str(assume)], lines)

    draws = max(1999, math.ceil(min(20 / alpha, 1e18))) if permutations is None else permutations
    if 2 / (1 + (draws := check_count("permutations", draws))) > alpha:
        raise ValueError(f"{draws:,} permutations cannot give p ≤ {alpha:g}. Use at least {math.ceil(2 / alpha):,}.")
    adjacency = network.adjacency if len(known) == len(values) else network.adjacency[known][:, known]
    statistic, expected, p_value, side = _edge_test(adjacency, values[known], assume is not None, draws, key)
    method = "permutation" if assume is None else "coin-flip"
    return SignTest(
        side if p_value <= alpha else 0, p_value, method, statistic, expected, alpha, _ASSUMPTIONS[method], lines
    )
