"""The sign of a common coupling, from one sample."""

import dataclasses
import math

import numpy as np

from ....core.compiled import kernel
from ....core.errors import check_choice, check_count, check_number, counted, option
from ....core.noise import bits, uniform
from ....core.seeds import as_key
from ....core.threads import parallel_map
from ....core.types import Array, FloatArray, IntArray, Seed, Sparse
from ....graphs.graph import GraphLike
from ..newton import Groups
from ..reporting import Summarised, Summary, summary
from .features import group_labels
from .nodes import NodeLabels, neighbour_graph, node_spins

# Rearrangements made side by side, so that the loops over them vectorise.
_LANES = 64
_MOST_PERMUTATIONS = 10**7
_MOST_EDGE_VISITS = 10**12
# A class of like degree spans this ratio, and more if it would otherwise have fewer than this many nodes.
_DEGREE_RATIO, _SMALLEST_CLASS = 1.5, 20
_ASSUMPTIONS = {
    "no-field": "There is no external field, and the graph is well connected (no dominant hubs or loose clusters).",
    "strong": "There is no external field, the graph is well connected, and the coupling is past the transition.",
    "permutation": "The external field, if any, is the same at {}. Homophily counts as positive coupling.",
    "coin-flip": "There is no external field.",
}


@dataclasses.dataclass(frozen=True)
class SignTest(Summarised):
    """The result of ``sign_test``.

    Attributes:
        sign: 1, −1, or 0 if the test is inconclusive.
        p_value: Two-sided, against no coupling. With no graph it is that of |Σx| under fair coins.
        method: ``"magnetisation"``, ``"permutation"`` or ``"coin-flip"``.
        statistic: |Σ x_i| with no graph, and otherwise Σ_edges w_ij x_i x_j, with each spin less its mean if
            ``centred``.
        expected: The statistic's mean with no coupling.
        alpha: The level.
        assumptions: What the conclusion rests on.
        report: Lines that say what was read.
        centred: Whether each spin was measured from the mean of those that it is permuted with.
    """

    sign: int
    p_value: float
    method: str
    statistic: float
    expected: float
    alpha: float
    assumptions: str = dataclasses.field(repr=False)
    report: list[str] = dataclasses.field(repr=False)
    centred: bool = False

    @property
    def conclusion(self) -> str:
        """``"positive"``, ``"negative"`` or ``"inconclusive"``."""
        return ("inconclusive", "positive", "negative")[self.sign]

    def summary(self) -> Summary:
        """Return the conclusion, the evidence and the assumptions, as text."""
        on_edges = "Σ_edges (x_i − x̄)(x_j − x̄)" if self.centred else "Σ_edges x_i x_j"
        name = "|Σ x_i|" if self.method == "magnetisation" else on_edges
        lines = [
            f"Sign of the coupling: {self.conclusion} (p = {self.p_value:.3g}, {self.method} test at {self.alpha:g})",
            f"{name} is {self.statistic:,.6g}, against {self.expected:,.4g} expected with no coupling.",
            f"Assumes: {self.assumptions}",
        ]
        if self.sign == 0:
            lines.append("Inconclusive does not mean zero: a weak coupling of either sign gives such samples too.")
        elif self.sign < 0 and self.method == "magnetisation":
            lines.append("Negative follows from the assumption alone: a weak positive coupling gives such samples too.")
        return summary([*lines, *self.report], [])

    def __str__(self) -> str:
        return str(self.summary())


@kernel
def _null_agreements(
    starts: Array, ends: Array, weights: FloatArray, pulls: FloatArray, strata: Array, ups: Array, key: np.uint64
) -> FloatArray:
    """Return Σ w x_i x_j − Σ pull_i x_i over an upper-triangular CSR matrix, for each lane's random spins.

    Each stratum has its entry of ``ups`` nodes at +1. If that is negative, its spins are fair coins.
    """
    nodes = len(starts) - 1
    spins, totals = np.empty((nodes, _LANES), dtype=np.int8), np.zeros(_LANES)
    ups_left, nodes_left = np.empty((len(ups), _LANES)), np.zeros(len(ups))
    for stratum in range(len(ups)):
        for lane in range(_LANES):
            ups_left[stratum, lane] = ups[stratum]
    for node in range(nodes):
        nodes_left[strata[node]] += 1
    for node in range(nodes):
        stratum, own, pull = strata[node], spins[node], pulls[node]
        left, places, coins = ups_left[stratum], nodes_left[stratum], ups[stratum] < 0
        for lane in range(len(own)):
            # Knuth's selection sampling: a node is +1 with probability (+1s left) / (nodes left).
            draw = uniform(bits(key, node * _LANES + lane))
            up = draw < 0.5 if coins else draw * places < left[lane]
            left[lane] -= up
            own[lane] = 1 if up else -1
        for lane in range(len(own)):
            totals[lane] -= pull * own[lane]
        nodes_left[stratum] -= 1
    for node in range(nodes):
        own = spins[node]
        for edge in range(starts[node], starts[node + 1]):
            other, weight = spins[ends[edge]], weights[edge]
            for lane in range(len(own)):
                totals[lane] += weight if own[lane] == other[lane] else -weight
    return totals


def _degree_classes(adjacency: Sparse) -> IntArray:
    """Return each node's class of like weighted degree, counted from the hubs down."""
    degrees = abs(adjacency).sum(axis=1)
    shares = np.maximum(degrees / degrees.max(initial=1e-300), 1e-300)
    _, steps, sizes = np.unique(-np.log(shares) // np.log(_DEGREE_RATIO), return_inverse=True, return_counts=True)
    classes, current, filled, left = [], 0, 0, len(degrees)
    for size in sizes.tolist():
        if min(filled, left) >= _SMALLEST_CLASS:
            current, filled = current + 1, 0
        classes.append(current)
        filled, left = filled + size, left - size
    return np.array(classes)[steps]


def _edge_test(
    adjacency: Sparse, spins: Array, strata: Groups, coins: bool, centred: bool, draws: int, key: np.uint64
) -> tuple[float, float, float, int]:
    """Return the agreement on edges, its mean with no coupling, the p-value and the side that it lies on."""
    from scipy import sparse

    edges, nodes = sparse.triu(adjacency, format="csr"), len(spins)
    if draws * (edges.nnz + nodes) > _MOST_EDGE_VISITS or draws > _MOST_PERMUTATIONS:
        raise ValueError(
            f"{draws:,} permutations of {edges.nnz:,} edges are past the limit of {_MOST_PERMUTATIONS:,} permutations "
            f"and {_MOST_EDGE_VISITS:.0e} edge visits. Ask for fewer, or use a larger alpha."
        )
    sizes, totals = strata.sums(np.ones(nodes)), strata.sums(spins)
    means = (totals / sizes)[strata.codes]
    centres = means * centred
    observed = float((spins - centres) @ (edges @ (spins - centres)))
    # Two spins of one stratum have the covariance −(1 − x̄²) / (size − 1), and those of different strata none.
    pairs, covariances = edges.tocoo(), -(1 - means**2) / np.maximum(sizes - 1, 1)[strata.codes]
    within = pairs.data @ (covariances[pairs.row] * (strata.codes[pairs.row] == strata.codes[pairs.col]))
    expected = 0.0 if coins else float(within + (means - centres) @ (edges @ (means - centres)))
    ups, pulls = np.full(strata.size, -1.0) if coins else (sizes + totals) / 2, adjacency @ centres
    keys = np.random.SeedSequence(int(key)).generate_state(math.ceil(draws / _LANES), np.uint64)
    arrays = edges.indptr, edges.indices, edges.data, pulls, strata.codes, ups
    null = np.concatenate(parallel_map(lambda block: _null_agreements(*arrays, block), keys))[:draws]
    null += centres @ pulls / 2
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
    spins: NodeLabels,
    graph: GraphLike = None,
    assume: str | None = None,
    alpha: float = 0.05,
    rng: Seed = None,
    *,
    adjust: bool = True,
    groups: NodeLabels | None = None,
    permutations: int | None = None,
    threshold: float | None = None,
    positive: object = None,
) -> SignTest:
    """Test whether the coupling that all edges share is positive or negative, from one sample.

    With a graph, Σ_edges w_ij (x_i − x̄)(x_j − x̄) is compared with its values when the spins are permuted among nodes
    of like degree, whose mean is x̄. That is exact under any constant field. With no graph, |Σx| is compared with fair
    coins. For example, ``sign_test(people["adopts"], graph, groups=people["village"]).conclusion``.

    Args:
        spins: One value a node, coded as for ``fit_ising``: a sequence, a Series or mapping matched by node, or the
            name of a node attribute. Nodes with missing values are left out, and labels that the graph lacks are
            isolated nodes.
        graph: The graph, if it is known.
        assume: Required with no graph. Under ``"no-field"`` (and a well-connected graph) a large |Σx| means positive
            and a small one is inconclusive. Under ``"strong"`` (and a coupling past the transition) a small one means
            negative. With a graph, either replaces the permutations by coin flips, which have more power.
        alpha: The level, shared between the two signs if there is a graph.
        rng: A seed or generator for the permutations.
        adjust: ``False`` permutes regardless of degree, and does not centre the spins. It can then give the wrong
            sign where degrees are uneven and one value is the commoner.
        groups: Each node's group, in the forms of ``spins``. Spins are permuted within groups, so each group may have
            a field of its own. Nodes with no group are left out.
        permutations: How many; by default 1,999, or 20 / alpha if that is more.
        threshold: Scores of at least this become +1.
        positive: The value that means +1.
    """
    alpha, key = check_number("alpha", alpha, 0, 1, strict=True), as_key(rng)
    if assume is not None:
        check_choice("assumption", assume, ("no-field", "strong"))
    elif graph is None:
        raise ValueError(
            "With no graph, the sign can be read only under an assumption. "
            f"Pass {option('assume', 'no-field')} if there is no external field and the graph is well connected: the "
            f"answer is then positive or inconclusive. Pass {option('assume', 'strong')} if the coupling is also past "
            "the transition: the answer is then positive or negative. Or give the graph, which needs neither."
        )
    check_choice(f"value of {option('adjust')}", adjust, (True, False))
    if groups is not None and assume is not None:
        raise ValueError(
            f"{option('groups')} allows each group a field, and {option('assume')} says that there is none. Give the "
            "groups with a graph and no assumption."
        )
    network, report = (None, "") if graph is None else neighbour_graph(graph, spins)
    values, coding = node_spins(spins, network, "the sample", threshold, positive)
    codes = np.zeros(len(values), np.intp)
    if network is not None and groups is not None:
        codes += group_labels(groups, network).cat.codes.to_numpy()
    known = np.flatnonzero((values != 0) & (codes >= 0))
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
    codes, centred, alike = codes[known], adjust and assume is None, []
    if groups is not None:
        alike.append("in one group")
        lines.append(f"Permuted within {counted(len(np.unique(codes)), 'group')}")
    if centred and (classes := _degree_classes(network.adjacency)[known]).any():
        alike.append("of like degree")
        codes = codes * (classes.max() + 1) + classes
    present, codes = np.unique(codes, return_inverse=True)
    statistic, expected, p_value, side = _edge_test(
        adjacency, values[known], Groups(codes, len(present)), assume is not None, centred, draws, key
    )
    method = "permutation" if assume is None else "coin-flip"
    assumed = _ASSUMPTIONS[method].format(f"nodes {' and '.join(alike)}" if alike else "every node")
    sign = side if p_value <= alpha else 0
    return SignTest(sign, p_value, method, statistic, expected, alpha, assumed, lines, centred)
