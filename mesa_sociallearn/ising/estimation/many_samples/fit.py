"""Learning an Ising model from many samples."""

import warnings
from typing import Any

import numpy as np

from ....core.errors import check_choice, check_number, listing, look_up
from ....core.limits import require_memory
from ....core.seeds import as_seed
from ....core.threads import one_blas_thread
from ....core.types import Seed
from ..binary import code_table
from .logistic import fit_exactly
from .methods import Estimate, Settings, default_strength, estimate
from .result import IsingFit
from .sample import NoEstimate

_OPTIONS = {"lasso": ("rule", "gamma", "refit"), "logistic": ("penalty", "strength"), "sparsitron": ("width",)}
# A coefficient past this, an odds ratio of 55, is checked for separation.
_LARGE = 1.0


def fit_ising(
    data: Any,
    method: str = "lasso",
    *,
    threshold: Any = None,
    positive: Any = None,
    missing: str = "drop",
    fields: bool = True,
    rule: str | None = None,
    gamma: float | None = None,
    refit: bool = False,
    penalty: str | None = None,
    strength: float | None = None,
    width: float | None = None,
    rng: Seed = 0,
) -> IsingFit:
    """Estimate p(x) ∝ exp(Σ h_i x_i + Σ_{i<j} J_ij x_i x_j) from independent samples.

    Each node is regressed on the rest. The two estimates of each coupling are averaged, and each field is then refitted
    with the couplings held fixed.

    Args:
        data: A DataFrame or array with a row for each sample and a column for each node: any two numbers, booleans or
            two words. The larger number, True or yes is +1. A column of row ids is set aside.
        method: ``"lasso"`` selects edges by EBIC, as R's IsingFit does. ``"logistic"`` keeps every pair.
            ``"sparsitron"`` is Klivans and Meka's multiplicative weights.
        threshold: Scores of at least this become +1. A number, or a mapping from column to number.
        positive: The value that means +1, a list of such values, or a mapping from column to either.
        missing: ``"drop"`` leaves out incomplete rows and reports their number; ``"error"`` refuses them.
        fields: If false, every field is zero.
        rule: Lasso: keep an edge if both regressions choose it (``"and"``, the default) or if either does (``"or"``).
        gamma: Lasso: EBIC's γ, 0.25 by default. Larger values give fewer edges.
        refit: Lasso: estimate the chosen edges again without the penalty.
        penalty: Logistic: ``"l1"`` adds strength × ‖θ‖₁ to a node's mean loss, and ``"l2"`` strength × ‖θ‖² / 2.
        strength: Logistic: by default √(ln nodes / rows) for l1 and 1 / rows for l2.
        width: Sparsitron: the bound on each node's ‖θ‖₁. By default it is chosen on held-out rows.
        rng: Sparsitron: seeds the order in which rows are visited.

    Raises:
        ValueError: If a column is constant, duplicated or not binary, or if no finite estimate exists.
    """
    given = {"rule": rule, "gamma": gamma, "refit": refit or None, "penalty": penalty, "strength": strength}
    allowed = look_up("method", method, _OPTIONS)
    for option, value in {**given, "width": width}.items():
        if value is not None and option not in allowed:
            owner = next(name for name, options in _OPTIONS.items() if option in options)
            raise ValueError(f"{option} is an option of the method {owner!r}, but the method is {method!r}.")
    rule = "and" if rule is None else str(rule).lower()
    check_choice("rule", rule, ("and", "or"))
    if penalty is not None:
        penalty = str(penalty).lower()
        check_choice("penalty", penalty, ("l1", "l2"))
    elif strength is not None:
        raise ValueError("strength needs a penalty: 'l1' or 'l2'.")

    table = code_table(data, threshold, positive, missing)
    nodes, rows = table.spins.shape
    require_memory(100 * nodes**2, f"Fitting {nodes:,} nodes", "Check that each row is a sample, or use fewer columns.")
    strength = default_strength(penalty, nodes, rows) if strength is None else strength
    settings = Settings(
        method=method,
        fields=bool(fields),
        rule=rule,
        gamma=0.25 if gamma is None else check_number("gamma", gamma, 0),
        refit=bool(refit),
        penalty=penalty,
        strength=check_number("strength", strength, 0, strict=True),
        width=None if width is None else check_number("width", width, 0, strict=True),
        seed=as_seed(rng),
    )
    found = estimate(table.spins, table.names, settings)
    notes = [] if found.free is not None or method == "sparsitron" else _unbounded_edges(found, settings.fields)
    if 2 * rows < table.rows_given:
        notes.append(f"Only {rows:,} of {table.rows_given:,} rows are complete. Leave out the emptiest columns.")
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return IsingFit(table, settings, found, notes)


@one_blas_thread()
def _unbounded_edges(found: Estimate, fields: bool) -> list[str]:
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
