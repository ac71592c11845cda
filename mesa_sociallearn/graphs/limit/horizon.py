"""Whose evidence counts in the next few steps, or under forgetting."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from ...core.errors import check_count, check_number
from ...core.types import FloatArray, Label, Sparse
from ..graph import Graph, GraphLike, as_graph
from ..weights import combination_matrix
from .resolvent import Resolvent
from .shares import Limit, chosen_rows, label_index

if TYPE_CHECKING:
    import pandas as pd

#: How far ahead "near-term" looks, unless told.
DEFAULT_HORIZON = 20
_NEGLIGIBLE = 1e-13
# Past this many steps, one solve is quicker than following them.
_MOST_FOLLOWED = 300
# Steps × edges.
_MOST_WORK = 1e11


def influence(
    graph: GraphLike,
    horizon: float | None = None,
    *,
    forgetting: float | None = None,
    audience: Label | Iterable[Label] | None = None,
    weights: str | None = None,
    self_weight: float | None = None,
) -> "pd.Series":
    """Return each agent's share of the evidence behind an audience's beliefs, as a Series by node that sums to 1.

    After T steps of the log-linear rule that is (1/T) Σ Aᵗu over t = 1 … T, with u spread evenly over the audience.

    Args:
        graph: Who influences whom.
        horizon: T, or ``math.inf`` for the long run. By default 20, or the long run if there is forgetting.
        forgetting: The adaptive rule's δ, under which evidence counts 1 − δ times less with each step of its age.
        audience: Nodes, groups or a mask; everyone by default. One node gives whose evidence makes up its belief.
        weights: As for ``combination_matrix``.
        self_weight: As for ``combination_matrix``.

    Example:
        >>> sl.influence(nx.DiGraph([("paper", "ann")]), horizon=2, audience="ann").to_dict()
        {'paper': 0.625, 'ann': 0.375}
    """
    graph = as_graph(graph)
    return influence_under(graph, combination_matrix(graph, weights, self_weight), horizon, forgetting, audience)


def influence_under(
    graph: Graph, matrix: Sparse, horizon: float | None, forgetting: float | None, audience: object
) -> "pd.Series":
    """Return ``influence`` under a combination matrix that is already made."""
    import pandas as pd

    leak = 0.0 if forgetting is None else check_number("forgetting", forgetting, 0, 1)
    if horizon is None:
        horizon = math.inf if leak else DEFAULT_HORIZON
    steps = math.inf if horizon == math.inf else check_count("horizon", horizon)
    start = np.ones(len(graph))
    if audience is not None:
        start = np.bincount(chosen_rows(graph, audience), minlength=len(graph)).astype(float)
    start /= start.sum()
    if steps == math.inf and not leak:
        shares = Limit(graph, matrix).held(start)
    elif steps * leak > -math.log(_NEGLIGIBLE) and (1 - leak) ** _MOST_FOLLOWED > _NEGLIGIBLE:
        shares = np.maximum(Resolvent(matrix, leak).backward((matrix @ start)[:, None])[:, 0], 0)
    else:
        shares = _followed(matrix, start, 1 - leak, steps)
    return pd.Series(shares / shares.sum(), label_index(graph.nodes, "node"), name="influence")


def _followed(matrix: Sparse, mass: FloatArray, keep: float, steps: float) -> FloatArray:
    """Return Σ keepᵗ⁻¹ Aᵗ mass, in which the terms after the mass has settled are a geometric sum."""
    total, factor, step = np.zeros(len(mass)), 1.0, 0
    while step < steps and factor > _NEGLIGIBLE:
        mass, earlier, step = matrix @ mass, mass, step + 1
        total += factor * mass
        factor *= keep
        if step % 32 == 0:
            left = steps - step if keep == 1 else (1 - keep ** (steps - step)) / (1 - keep)
            if np.abs(mass - earlier).sum() < max(_NEGLIGIBLE / max(left, 1), 1e-15):
                return np.asarray(total + factor * left * mass)
            if min(100 * step, left) * (matrix.nnz + 10_000) > _MOST_WORK:
                raise ValueError(
                    f"This graph still mixes after {step:,} steps, and following it for {steps:,} would take too long. "
                    "Choose a nearer horizon, or math.inf for the long run."
                )
            mass[mass < 1e-200] = 0
    return total
