"""Logistic regression on a network, from one sample."""

import warnings
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ....core.errors import check_choice, check_count
from ....core.limits import require_memory
from ....core.seeds import as_seed
from ....core.threads import one_blas_thread
from ....core.types import Array, BoolArray, FloatArray, Label, Progress, Seed
from ....graphs.graph import Graph, GraphLike
from ..binary import Table
from ..replicates import describe_failures
from .features import feature_columns, feature_table
from .network_regression import NetworkRegression
from .network_result import NetworkLogit
from .nodes import neighbour_graph, node_spins

# Bounds on NetworkRegression.variation. At the first, a 95% interval for coupling × degree is at least ±1.4 wide,
# which spans everything from independence to beyond the transition.
_UNIDENTIFIED, _BARELY_IDENTIFIED = 2.0, 6.0
# A bootstrap that nobody asked for draws more if too few of its first replicates have an estimate.
_REPLICATES, _WANTED_ESTIMATES, _MOST_REPLICATES = 500, 200, 5000
_FEWEST_REPLICATES = 20


@one_blas_thread()
def fit_network_logit(
    graph: GraphLike,
    outcome: ArrayLike | Mapping[Label, object],
    features: Table | None = None,
    method: str = "pseudolikelihood",
    *,
    categorical: Collection[Label] = (),
    subset: Collection[Label] | None = None,
    threshold: float | None = None,
    positive: object = None,
    bootstrap: int | None = None,
    rng: Seed = 0,
    progress: Progress | None = None,
) -> NetworkLogit:
    """Fit P(x_v = 1 | rest) = σ(2(intercept + θ·y_v + coupling × Σ_u w_uv x_u)) to one outcome a node.

    Parameters are on the ±1 scale, half of a logit's, and each edge counts once. The coupling measures how much
    neighbours agree, whether through influence or homophily.

    Args:
        graph: The network, with optional weights w. Directions and self-loops are ignored.
        outcome: One binary value a node: a sequence, a Series or mapping matched by node, or the name of a node
            attribute. A node whose outcome is missing is left out, and so are its neighbours' own outcomes.
        features: A DataFrame or Series matched by node, an array, a mapping from name to values, or names of node
            attributes. Text is categorical. A node with a missing feature still counts as a neighbour.
        method: ``"pseudolikelihood"`` uses every node, with sandwich standard errors. ``"independent-set"`` uses nodes
            of which no two are neighbours, which is an ordinary logistic regression.
        categorical: Numeric features to treat as categorical. The first level is the baseline.
        subset: Model only these nodes' outcomes, such as a lattice's interior. The rest still count as neighbours.
        threshold: Outcomes of at least this become +1.
        positive: The outcome that means +1.
        bootstrap: Take standard errors from this many draws of the fitted model. By default the bootstrap is used only
            if the sandwich is not positive definite, with 500 draws, or more if most of them fail.
        rng: A seed or generator for the bootstrap.
        progress: Called with 1 after each bootstrap replicate.

    Raises:
        ValueError: If the coupling is not identifiable, or no finite estimate exists.
    """
    check_choice("method", method, ("pseudolikelihood", "independent-set"))
    replicates = 0 if bootstrap is None else check_count("bootstrap", bootstrap, _FEWEST_REPLICATES)
    seed, independent = as_seed(rng), method == "independent-set"
    network, about_graph = neighbour_graph(graph)
    spins, coding = node_spins(outcome, network, "the outcome", threshold, positive)
    table = feature_table(features, network, [categorical] if isinstance(categorical, str) else categorical)
    used, left_out = _usable_nodes(network, spins, table, subset)
    columns, baselines = feature_columns(table, used)
    rows, terms = np.flatnonzero(used), ["intercept", *columns, "coupling"]
    require_memory(40.0 * len(terms) * len(network), f"A regression on {len(terms):,} terms", "Use fewer features.")
    whole = NetworkRegression(network.adjacency, spins, rows, terms, np.array([np.ones(len(rows)), *columns.values()]))

    design, back = whole.standardised()
    whole.check_features(design)
    notes = _check_identified(whole.variation(design, back))
    estimated: slice | Array = slice(None)
    if independent:
        from .independent import independent_set

        estimated = independent_set(network.adjacency, used)[rows]
        left_out["outside the independent set"] = int(np.sum(~estimated))
        design, back = whole.take(estimated).standardised()
    regression = whole.take(estimated)
    theta = regression.fit(design)
    params = back @ theta

    covariance = None if replicates else regression.covariance(design, theta, independent)
    failures: dict[str, int] = {}
    if covariance is not None:
        covariance, cov_type = back @ covariance @ back.T, "inverse Hessian" if independent else "sandwich"
    else:
        if not replicates:
            notes.append("The sandwich is not positive definite, so standard errors come from a parametric bootstrap.")
        cov_type = "parametric bootstrap"
        covariance, replicates, failures = _bootstrap(whole, params, estimated, replicates, seed, progress, notes)
    for note in notes:
        warnings.warn(note, stacklevel=3)

    reasons = "; ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    usage = f"Nodes used: {len(regression.rows):,} of {len(network):,}" + f" (left out: {reasons})" * bool(reasons)
    return NetworkLogit(
        params=pd.Series(params, index=terms, name="estimate"),
        covariance=pd.DataFrame(covariance, index=terms, columns=terms),
        method=method,
        cov_type=cov_type,
        replicates=replicates,
        failures=failures,
        report=[about_graph, usage, f"Coding: {coding}", *baselines],
        notes=notes,
        _regression=regression,
        _graph=network,
    )


def _usable_nodes(
    graph: Graph, spins: Array, features: pd.DataFrame, subset: Collection[Label] | None
) -> tuple[BoolArray, dict[str, int]]:
    """Return the nodes whose conditional probability is known, and the number of the others for each reason."""
    unknown = spins == 0
    outside = np.full(len(graph), subset is not None)
    outside[[graph.row(node) for node in (() if subset is None else subset)]] = False
    reasons = {
        "outside the subset": outside,
        "with no outcome": unknown,
        "with a missing feature": features.isna().to_numpy().any(axis=1),
        "next to a node with no outcome": abs(graph.adjacency) @ unknown > 0 if unknown.any() else unknown,
    }
    used, counts = np.ones(len(graph), dtype=bool), {}
    for reason, excluded in reasons.items():
        counts[reason] = int(np.sum(used & excluded))
        used &= ~excluded
    if used.sum() < features.shape[1] + 3:
        lost = "".join(f"; {count:,} are nodes {reason}" for reason, count in counts.items() if count)
        raise ValueError(f"Only {used.sum():,} of {len(graph):,} nodes can be used, too few for this regression{lost}.")
    return used, counts


def _check_identified(variation: float) -> list[str]:
    cause = (
        "the neighbours' average outcome hardly varies between nodes beyond what the features explain, as on a dense, "
        f"nearly regular graph or a very small one (its sum of squares is {variation:.2g})."
    )
    if variation < _UNIDENTIFIED:
        raise ValueError(
            f"The coupling is not identifiable: it cannot be told from the intercept, because {cause} "
            "Keep only the strongest ties, or pool several separate networks."
        )
    return [f"The coupling is barely identifiable, because {cause}"] if variation < _BARELY_IDENTIFIED else []


def _bootstrap(
    regression: NetworkRegression,
    params: FloatArray,
    estimated: slice | Array,
    asked: int,
    seed: int,
    progress: Progress | None,
    notes: list[str],
) -> tuple[FloatArray, int, dict[str, int]]:
    """Return the refits' covariance, the number tried and the failures, and add what went wrong to ``notes``."""
    from ...sampling.diagnostics import ConvergenceError

    unavailable, generator = np.full((len(params), len(params)), np.nan), np.random.default_rng(seed)
    try:
        estimates, failures = regression.bootstrap(params, estimated, asked or _REPLICATES, generator, progress)
        if not asked and 0 < len(estimates) < _WANTED_ESTIMATES:
            extra = min(_REPLICATES * _WANTED_ESTIMATES // len(estimates), _MOST_REPLICATES) - _REPLICATES + 1
            more, more_failures = regression.bootstrap(params, estimated, extra, generator, None)
            estimates, failures = estimates + more, failures + more_failures
    except ConvergenceError as error:
        notes.append(f"There are no standard errors, because the fitted model could not be sampled. {error}")
        return unavailable, 0, {}
    tried, enough = len(estimates) + failures.total(), len(estimates) >= _FEWEST_REPLICATES
    if failures:
        effect = "leave them out, and are only rough" if enough else "cannot be had from so few"
        notes.append(f"{describe_failures(failures, tried)} Standard errors {effect}.")
    return np.cov(np.array(estimates).T) if enough else unavailable, tried, dict(failures)
