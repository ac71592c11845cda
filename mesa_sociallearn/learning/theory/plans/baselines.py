"""The plans that one would make with no theory: act on the most central agents, or on any."""

import numpy as np

from ....core.types import FloatArray, IntArray
from ....graphs.limit.shares import Limit
from ...process.process import LearningProcess
from .actions import ActionKind, Recruiting
from .menu import Menu

_DAMPING = 0.85


def centralities(process: LearningProcess, shares: FloatArray | None = None) -> dict[str, FloatArray]:
    """Return each agent's number of listeners, its PageRank along links to sources, and its long-run share.

    The last is worked out, unless ``shares`` has it already.
    """
    links, size = process.graph.adjacency, len(process.nodes)
    totals = links.sum(axis=0)
    passed, rank = np.divide(_DAMPING, totals, out=np.zeros(size), where=totals > 0), np.full(size, 1 / size)
    for _ in range(100):
        rank, earlier = links @ (rank * passed), rank
        rank += (1 - rank.sum()) / size
        if np.abs(rank - earlier).sum() < 1e-6:
            break
    if shares is None:
        shares = Limit(process.graph, process.matrix).held(np.full(size, 1 / size))
    return {
        "degree": np.diff(links.indptr) - 1.0 * (links.diagonal() != 0),
        "PageRank": rank,
        "long-run share": shares,
    }


def by_rank(kind: ActionKind, menu: Menu, scores: FloatArray, leads: FloatArray, budget: float, most: int) -> IntArray:
    """Return one action on each of the agents with the highest scores, as far as the budget goes.

    A link comes from the source that most favours the goal, and a cut is from the one that least does.
    """
    least = leads.min(axis=0)
    rows = menu.listeners[np.argsort(-scores[menu.listeners], kind="stable")]
    actions, looked = np.empty((0, 2), dtype=np.intp), 0
    while looked < len(rows) and len(actions) < most:
        batch, looked = rows[looked : 2 * looked + most], 2 * looked + most
        options = menu.options(leads, np.sort(batch))
        edits = kind.edits(options)
        help = edits.change(least[edits.source], least[edits.listener], least[edits.listener])
        useful = (help > 0) | isinstance(kind, Recruiting)
        options = options[useful][np.argsort(-help[useful], kind="stable")]
        listeners, firsts = np.unique(options[:, 1], return_index=True)
        actions = np.vstack([actions, options[firsts[listeners.searchsorted(batch[np.isin(batch, listeners)])]]])
    chosen = []
    for position, cost in enumerate(menu.costs(actions[:most]).tolist()):
        if cost <= budget:
            chosen.append(position)
            budget -= cost
    return actions[chosen]
