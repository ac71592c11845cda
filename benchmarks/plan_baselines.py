"""Plans as an expert would script them in NumPy: a dense inverse, and every candidate tried at every pick."""

import numpy as np


def greedy_recruits(matrix, divergence, recruited, sends, goal, budget):
    """Return how many exhaustive greedy wins, by rank-one updates of G = (I − Aᵀ)⁻¹ over the receivers.

    It is greedy on the summed margin, which on the political blogs beats being greedy on the count. ``divergence`` is
    each agent's long-run one, and ``recruited`` a recruit's. A sender is recruited whole.
    """
    size, receivers = len(sends), np.flatnonzero(sends < 0)
    members = [np.flatnonzero(sends == sender) for sender in range(sends.max() + 1)]
    pool = matrix.T.toarray()[receivers]
    inverse = np.linalg.inv(np.eye(len(receivers)) - pool[:, receivers])
    # Row v holds how far each agent moves when v moves by 1.
    moves = np.zeros((len(receivers) + len(members), size))
    moves[: len(receivers), receivers] = inverse.T
    moves[len(receivers) :, receivers] = (inverse @ np.column_stack([pool[:, rows].sum(axis=1) for rows in members])).T
    for sender, rows in enumerate(members):
        moves[len(receivers) + sender, rows] = 1
    owner = np.append(receivers, [rows[0] for rows in members])
    lead = np.delete(divergence, goal, axis=1).T - divergence[:, goal]
    wanted = np.delete(recruited, goal) - recruited[goal]
    for _ in range(budget):
        own = moves[np.arange(len(owner)), owner]
        sizes = (wanted[:, None] - lead[:, owner]) / np.where(own > 1e-9, own, np.inf)
        margin = lead[0] + sizes[0, :, None] * moves
        for rival in range(1, len(lead)):
            np.minimum(margin, lead[rival] + sizes[rival, :, None] * moves, out=margin)
        best = margin.sum(axis=1).argmax()
        lead += sizes[:, [best]] * moves[best]
        moves -= np.outer(moves[:, owner[best]] / own[best], moves[best])
    return np.count_nonzero(lead.min(axis=0) > 1e-9)
