"""Learning an Ising model from many samples."""

import dataclasses
import warnings

import numpy as np

from ....core.errors import listing
from ....core.limits import require_memory
from ....core.seeds import as_seed
from ....core.threads import one_blas_thread
from ....core.types import Progress, Seed
from ..binary import BinaryData, Table, Thresholds, code_table
from ..replicates import NoEstimate
from .imputation import completed_sample
from .logistic import fit_exactly
from .methods import Method, choose_method
from .result import IsingFit
from .solution import Solution

# A coefficient past this, an odds ratio of 55, is checked for separation.
_LARGE = 1.0


def fit_ising(
    data: Table,
    method: str = "lasso",
    *,
    threshold: Thresholds = None,
    positive: object = None,
    missing: str | None = None,
    missing_values: object = None,
    fields: bool = True,
    rng: Seed = 0,
    progress: Progress | None = None,
    **options: object,
) -> IsingFit:
    """Estimate p(x) ∝ exp(Σ h_i x_i + Σ_{i<j} J_ij x_i x_j) from independent samples.

    Each node is regressed on the rest, and the two estimates of each coupling are averaged. The fields are those with
    which these couplings give the data's means.

    Args:
        data: A DataFrame or array with a row for each sample and a column for each node: any two numbers, booleans or
            two words. The larger number, True or yes is +1. A column of row ids is set aside. A ``SpinModel``, or its
            history, gives a row for each recorded step.
        method: ``"lasso"`` selects edges by EBIC, as R's IsingFit does. ``"logistic"`` keeps every pair.
            ``"sparsitron"`` is Klivans and Meka's multiplicative weights. ``"maxent"`` maximises the likelihood of
            the whole distribution, which matches the correlations too: it is the one to simulate from.
        threshold: Scores of at least this become +1. A number, a level of ordered categories, or a mapping from
            column to either.
        positive: The value that means +1, a list of such values, or a mapping from column to either.
        missing: By default incomplete rows are dropped and counted, unless they clearly differ from the others, which
            is an error. ``"impute"`` keeps them, ``"drop"`` always drops them, and ``"error"`` never does.
        missing_values: Codes for no answer, such as ``[7, 9]``, or a mapping from column to such a list. Values that
            look like codes are refused until they are declared; an empty list says that there are none.
        fields: If false, every field is zero.
        rng: Seeds imputation, and a method that draws: for the Sparsitron, the order in which rows are visited.
        progress: Called with 1 after each step of ``"maxent"``.
        **options: The method's own, below.

    Keyword Args:
        rule (str): Lasso: keep an edge if both regressions choose it (``"and"``, the default) or either (``"or"``).
        gamma (float): Lasso: EBIC's γ, 0.25 by default. Larger values give fewer edges.
        refit (bool): Lasso: estimate the chosen edges again without the penalty.
        penalty (str): Logistic: ``"l1"`` adds strength × ‖θ‖₁ to a node's mean loss, and ``"l2"`` strength × ‖θ‖² / 2.
        strength (float): Logistic: by default √(ln nodes / rows) for l1 and 1 / rows for l2.
        width (float): Sparsitron: the bound on each node's ‖θ‖₁. By default it is chosen on held-out rows.
        edges (str): Maxent: ``"all"`` pairs, or those that the ``"lasso"`` chooses by its ``rule`` and ``gamma``.

    Raises:
        ValueError: If a column is constant, duplicated or not binary, or if no finite estimate exists.
    """
    chosen = choose_method(method, bool(fields), as_seed(rng), options)
    fit = fit_table(code_table(data, threshold, positive, missing, missing_values), chosen, progress)
    for note in fit.notes:
        warnings.warn(note, stacklevel=2)
    return fit


def fit_table(table: BinaryData, method: Method, progress: Progress | None = None) -> IsingFit:
    """Fit coded data, and leave any warnings in the result's notes."""
    nodes = len(table.names)
    require_memory(100 * nodes**2, f"Fitting {nodes:,} nodes", "Check that each row is a sample, or use fewer columns.")
    with one_blas_thread():
        sample = completed_sample(table.spins, table.names, method.seed)
        found = dataclasses.replace(method, progress=progress).fit(sample)
        notes = _unbounded_edges(found, method.fields) if method.penalised and found.free is None else []
    if found.sample.answers is not None:
        # Standard errors would count the imputed answers as seen. The bootstrap imputes again.
        found = found._replace(free=None)
    return IsingFit(table, method, found, [*table.notes, *notes])


def _unbounded_edges(found: Solution, fields: bool) -> list[str]:
    """Return a note on the couplings that only the penalty keeps finite, if there are any."""
    sample = found.sample
    gaps = [(i, j, sentence) for i, j, sentence in sample.empty_cells() if fields and found.coupling[i, j]]
    causes = [sentence for _, _, sentence in gaps[:3]] + [f"{len(gaps) - 3:,} more pairs are alike"] * (len(gaps) > 3)
    large = set(np.flatnonzero(np.abs(found.coupling).max(axis=1) > _LARGE).tolist())
    separated = []
    for node in sorted(large - {end for gap in gaps for end in gap[:2]}):
        free = found.nodewise[node] != 0
        free[node] = fields
        try:
            fit_exactly(sample, node, free, found.nodewise[node])
        except NoEstimate:
            separated.append(sample.names[node])
    if separated:
        causes.append(f"in some rows, other columns predict {listing(separated)} without error")
    if not causes:
        return []
    return [f"Separation: {'; '.join(causes)}. The penalty, not the data, sets the size of those couplings."]
