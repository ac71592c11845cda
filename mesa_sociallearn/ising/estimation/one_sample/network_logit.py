"""Logistic regression on a network, from one sample."""

import dataclasses
import warnings
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from ....core.errors import check_choice, check_count, counted, option
from ....core.seeds import as_seed
from ....core.threads import one_blas_thread
from ....core.types import BoolArray, FloatArray, IntArray, Label, Progress, Seed
from ....graphs.graph import GraphLike
from ..binary import Table
from ..newton import Groups
from ..replicates import describe_failures
from .covariance import Errors, are_many, components, refit_draws
from .features import feature_table, group_labels
from .fitted import FittedModel
from .network_regression import Coefficients, NetworkRegression, SeparatedTerms
from .network_result import NetworkLogit
from .nodes import NodeLabels, neighbour_graph, node_spins
from .selection import Selection, categoricals, group_codes, largest_categorical, select
from .terms import MOST_LEVELS, Terms, make_terms

# Bounds on NetworkRegression.variation. At the first, a 95% interval for coupling × degree is at least ±1.4 wide,
# which spans everything from independence to beyond the transition.
_UNIDENTIFIED, _BARELY_IDENTIFIED = 2.0, 6.0
_FEWEST_REPLICATES = 20
_SPINS_AT_ONCE = 2**25
# How often the missing outcomes are predicted from the fit, and the fit repeated.
_PREDICTIONS = 2


@one_blas_thread()
def fit_network_logit(
    graph: GraphLike,
    outcome: NodeLabels,
    features: Table | None = None,
    method: str = "pseudolikelihood",
    *,
    adjust: bool = True,
    groups: NodeLabels | None = None,
    neighbour_means: Collection[Label] = (),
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
    neighbours agree, whether through influence or homophily. For example,
    ``fit_network_logit(graph, people["adopts"], people[["age"]], groups=people["village"]).margins()``.

    Args:
        graph: The network, with optional weights w. Directions and self-loops are ignored.
        outcome: One binary value a node: a sequence, a Series or mapping matched by node, or the name of a node
            attribute. Labels that the graph lacks are isolated nodes. A node whose outcome is missing is not modelled.
        features: A DataFrame or Series matched by node, an array, a mapping from name to values, or names of node
            attributes. Text is categorical. A node with a missing feature still counts as a neighbour.
        method: ``"pseudolikelihood"`` uses every node. ``"independent-set"`` uses nodes of which no two are
            neighbours, which is an ordinary logistic regression.
        adjust: Control for the degree, remove the bias that intercepts and features give the estimate, predict
            neighbours' missing outcomes, and cluster the errors where that is possible. ``False`` gives the plain
            logistic regression on the neighbours' sum, at the nodes where that sum is known, with the sandwich.
        groups: Each node's group, such as its village, in the forms of ``outcome``. Each gets an intercept. By
            default they are the categorical feature with the most levels, if it has ten or more.
        neighbour_means: Features whose mean over each node's neighbours is a term too.
        categorical: Numeric features to treat as categorical. The first level is the baseline.
        subset: Model only these nodes' outcomes, such as a lattice's interior. The rest still count as neighbours.
        threshold: Outcomes of at least this become +1.
        positive: The outcome that means +1.
        bootstrap: Take standard errors from this many draws of the fitted model.
        rng: A seed or generator for the bootstrap, and for whatever the result draws.
        progress: Called with 1 after each bootstrap replicate.

    Raises:
        ValueError: If the coupling is not identifiable, or no finite estimate exists.
    """
    check_choice("method", method, ("pseudolikelihood", "independent-set"))
    check_choice(f"value of {option('adjust')}", adjust, (True, False))
    replicates = 0 if bootstrap is None else check_count("bootstrap", bootstrap, _FEWEST_REPLICATES)
    seed, independent = as_seed(rng), method == "independent-set"
    network, about_graph = neighbour_graph(graph, outcome)
    spins, coding = node_spins(outcome, network, "the outcome", threshold, positive)
    table = feature_table(features, network, _names(categorical))
    columns = categoricals(table)
    labels = largest_categorical(columns) if groups is None else group_labels(groups, network)
    others = {"with a missing feature": table.isna().to_numpy().any(axis=1)}
    if labels is not None and groups is not None:
        others["with no group"], columns = labels.isna().to_numpy(), [labels, *columns]
    if not adjust and not spins.all():
        others["next to a node with no outcome"] = abs(network.adjacency) @ (spins == 0) > 0
    outside = np.zeros(len(network), dtype=bool) if subset is None else ~network.mask("subset", subset)
    fewest = table.shape[1] + 3
    is_feature = labels is not None and groups is None
    own = table.drop(columns=labels.name) if labels is not None and is_feature else table

    def set_up(selection: Selection) -> tuple[IntArray, pd.Index, Terms, NetworkRegression]:
        codes, levels = group_codes(labels, selection.used)
        terms = make_terms(own, network.adjacency, selection.used, _names(neighbour_means), adjust)
        return codes, levels, *_regression(terms, spins, selection.used, codes)

    selection = whole = select(spins, outside, others, columns, fewest)
    codes, levels, terms, regression = set_up(whole)
    notes = _check_identified(regression.variation())
    if independent:
        from .independent import independent_set

        others["outside the independent set"] = whole.used & ~independent_set(network.adjacency, whole.used)
        selection = dataclasses.replace(select(spins, outside, others, columns, fewest), held=whole.held)
        codes, levels, terms, regression = set_up(selection)
    try:
        estimate = regression.fit(adjust)
    except SeparatedTerms as separation:
        if terms.degree is None or separation.names != terms.labels[-1:]:
            raise
        notes.append("The degree is not controlled for, because the nodes of unusual degree all have one outcome.")
        terms, regression = _regression(dataclasses.replace(terms, degree=None), spins, selection.used, codes)
        estimate = regression.fit(adjust)

    def fitted(estimate: Coefficients) -> FittedModel:
        shares = estimate.curvature.totals / estimate.curvature.totals.sum()
        intercepts = np.append(estimate.intercepts, estimate.intercepts @ shares)
        centres = np.column_stack([estimate.centres, estimate.centres @ shares])
        return FittedModel(network, spins, selection, terms, codes, intercepts, centres, estimate.slopes, seed)

    for _ in range(_PREDICTIONS if adjust and not spins.all() else 0):
        unseen, relays = fitted(estimate).unseen(regression.rows)
        regression = dataclasses.replace(regression, unseen=unseen, relays=relays)
        estimate = regression.fit(adjust)
    model = fitted(estimate)

    is_listed = is_feature and 1 < len(levels) <= MOST_LEVELS
    shifts = regression.groups if is_listed else Groups(np.zeros(len(regression.rows), np.intp), 1)
    drawn = _bootstrap(model, estimate, shifts, whole.used, adjust, replicates, progress, notes) if replicates else None
    covariance, failures = drawn or (None, {})
    cov_type = "parametric bootstrap"
    if covariance is None:
        covariance, cov_type = _formula(estimate, shifts, adjust, independent, notes)
    for note in notes:
        warnings.warn(note, stacklevel=3)

    names, params, back = _reported(model, table, levels if is_listed else None)
    pooling = np.eye(len(covariance))[shifts.size - 1 :]
    pooling[0, : shifts.size] = shifts.sums(estimate.curvature.variances) / estimate.curvature.totals.sum()
    baselines = terms.levels | ({levels.name: levels} if is_listed else {})
    report = [about_graph, *selection.describe(), f"Coding: {coding}"]
    report += [f"Baseline of {name}: {found[0]}" for name, found in baselines.items()]
    if labels is not None and not is_listed:
        report.append(f"Intercepts: {counted(len(levels), 'group')} of {levels.name}, whose average is shown")
    return NetworkLogit(
        params=pd.Series(params, index=names, name="estimate"),
        covariance=pd.DataFrame(back @ covariance @ back.T, index=names, columns=names),
        method=method,
        cov_type=cov_type,
        replicates=replicates if drawn else 0,
        failures=failures,
        report=report,
        notes=notes,
        _regression=dataclasses.replace(regression),
        _graph=network,
        adjusted=adjust,
        group_intercepts=None if labels is None else pd.Series(estimate.intercepts, levels, name="intercept"),
        set_aside=selection.set_aside,
        _implied=(model, pooling @ covariance @ pooling.T, labels),
    )


def _names(names: Collection[Label]) -> Collection[Label]:
    return [names] if isinstance(names, str) else names


def _regression(terms: Terms, spins: IntArray, used: BoolArray, codes: IntArray) -> tuple[Terms, NetworkRegression]:
    """Return the terms, without the degree if the others imply it, and their regression at the used nodes."""
    rows, adjacency = np.flatnonzero(used), terms.adjacency
    kept = slice(None) if used.all() else rows
    unseen = np.zeros(len(rows)) if spins.all() else (adjacency @ (spins == 0))[rows] * spins[rows].mean()
    groups, names = Groups(codes[kept], int(codes.max()) + 1), [*terms.labels, "coupling"]
    regression = NetworkRegression(adjacency, spins, rows, names, terms.values()[:, kept], groups, unseen)
    if terms.degree is not None and regression.dependent_features():
        return _regression(dataclasses.replace(terms, degree=None), spins, used, codes)
    regression.check_features()
    return terms, regression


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


def _formula(
    estimate: Coefficients, shifts: Groups, adjust: bool, independent: bool, notes: list[str]
) -> tuple[FloatArray, str]:
    """Return the covariance in centred coordinates, and the name of its form."""
    errors, regression = Errors(estimate.curvature, shifts, adjust), estimate.curvature.regression
    if adjust:
        if are_many(groups := regression.groups):
            return errors.covariance(errors.clustered(groups)), f"clustered by {groups.size:,} groups"
        if parts := components(regression):
            return errors.covariance(errors.clustered(parts)), f"clustered by {parts.size:,} components"
    elif not independent:
        if (middle := errors.sandwich()) is not None:
            return errors.covariance(middle), "sandwich"
        notes.append("The sandwich is not positive definite, so standard errors come from its mean under the model.")
    return errors.covariance(errors.model()), "inverse Hessian" if independent else "expected sandwich"


def _bootstrap(
    model: FittedModel,
    estimate: Coefficients,
    shifts: Groups,
    redrawn: BoolArray,
    adjust: bool,
    replicates: int,
    progress: Progress | None,
    notes: list[str],
) -> tuple[FloatArray, dict[str, int]] | None:
    """Return the covariance of refits to draws of the model, and the failures; or say in ``notes`` why not."""
    instead = "Standard errors come from a formula, not from the bootstrap."
    generator, at_once = np.random.default_rng(model.seed), max(_SPINS_AT_ONCE // len(redrawn), 1)
    estimates: list[FloatArray] = []
    failures: Counter[str] = Counter()
    try:
        model.check.distribution  # noqa: B018
    except ValueError as error:
        notes.append(f"{instead} {error}")
        return None
    distribution = model.holding(np.where(model.spins, model.spins * ~redrawn, model.selection.held))
    for start in range(0, replicates, at_once):
        draws = distribution._draw(min(at_once, replicates - start), generator)
        found, causes = refit_draws(estimate, shifts, draws, adjust, progress)
        estimates, failures = estimates + found, failures + causes
    enough = len(estimates) >= _FEWEST_REPLICATES
    if failures:
        effect = "Standard errors leave them out, and are only rough." if enough else instead
        notes.append(f"{describe_failures(failures, replicates)} {effect}")
    return (np.cov(np.array(estimates).T), dict(failures)) if enough else None


def _reported(
    model: FittedModel, table: pd.DataFrame, listed: pd.Index | None
) -> tuple[list[Label], FloatArray, FloatArray]:
    """Return the terms' names and estimates, and the matrix that takes centred coordinates to them.

    Groups that are ``listed`` stand where their feature does, as differences from the first.
    """
    shown = slice(-1, None) if listed is None else slice(-1)
    params, count = np.append(model.intercepts[shown], model.slopes), len(model.intercepts[shown])
    names, back = ["intercept", *model.terms.labels, "coupling"], np.eye(len(params))
    back[:count, count:] = -model.centres[:, shown].T
    if listed is None:
        return names, params, back
    params[1:count] -= params[0]
    back[1:count] -= back[0]
    before = sum(len(model.terms.positions[name]) for name in table.columns[: table.columns.get_loc(listed.name)])
    names[1 + before : 1 + before] = [f"{listed.name}[{level}]" for level in listed[1:]]
    order = np.r_[0, count : count + before, 1:count, count + before : len(params)]
    return names, params[order], back[order]
