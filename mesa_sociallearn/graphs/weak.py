"""Weak graphs of any size, from the sizes of their groups and the strengths of the links between them."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from ..core.errors import check_count, check_number, listing, look_up
from ..core.limits import require_memory
from ..core.seeds import as_seed
from ..core.types import FloatArray, Label, Seed
from .components import structure
from .graph import Graph, canonical

_BYTES_AN_EDGE = 64


def weak_graph(
    senders: Mapping[Label, int],
    receivers: Mapping[Label, int] | None = None,
    links: Mapping[tuple[Label, Label], float] | None = None,
    *,
    sources: int = 3,
    rng: Seed = None,
) -> Graph:
    """Return a graph in which each sending group is one sender and every other agent receives.

    Each group is a directed ring with random chords. A receiver's limiting weights depend on ``links`` alone:
    with strengths 0.1 and 0.3 from two senders, they are exactly ¼ and ¾, whatever the sizes and the seed.

    Args:
        senders: The size of each sending group, by name.
        receivers: The size of each receiving group, by name.
        links: For ``(from_group, to_group)``, the weight that every member of the second gives the first in total.
            What is left of 1 stays with the member and its own group.
        sources: How many agents each one draws to listen to, in its own group and in each group linked to it.
        rng: The seed of those draws.

    Returns:
        A graph whose weights are the combination matrix. Nodes count from 0 through the groups in the order given,
        senders first, and carry their ``group``.
    """
    receivers, links = receivers or {}, links or {}
    sizes = _group_sizes(senders, receivers)
    strength = _strengths(list(sizes), len(senders), links)
    sources = check_count("sources", sources)
    counts = list(sizes.values())
    edges = sum(counts[target] * (sources + 1) for target in np.nonzero(strength)[1].tolist())
    require_memory(edges * _BYTES_AN_EDGE, f"A graph of {edges:,} edges", "Use smaller groups or fewer sources.")

    generator = np.random.default_rng(as_seed(rng))
    starts = np.cumsum([0, *counts])
    parts = []
    for source, target in zip(*np.nonzero(strength), strict=True):
        members = np.arange(counts[target])
        heard = generator.integers(counts[source], size=(sources, counts[target]))
        if source == target:
            heard = np.vstack([members, np.roll(members, 1), heard[1:]])
        weights = np.full(heard.size, strength[source, target] / len(heard))
        parts.append((weights, heard.ravel() + starts[source], np.tile(members, len(heard)) + starts[target]))
    data, rows, columns = (np.concatenate(part) for part in zip(*parts, strict=True))
    total = int(starts[-1])
    matrix = sparse.coo_array((data, (rows.astype(np.int32), columns.astype(np.int32))), shape=(total, total))
    groups = [group for group, size in sizes.items() for _ in range(size)]
    return Graph._of(list(range(total)), canonical(matrix), attributes={"group": groups}, is_matrix=True)


def _group_sizes(senders: Mapping[Label, int], receivers: Mapping[Label, int]) -> dict[Label, int]:
    if not (isinstance(senders, Mapping) and senders and isinstance(receivers, Mapping)):
        raise ValueError('Give groups as {name: size}, with at least one sender, such as senders={"media": 3}.')
    if both := [group for group in senders if group in receivers]:
        raise ValueError(f"A group either sends or receives, but {listing(both)} is given as both.")
    return {group: check_count(f"The size of {group!r}", size) for group, size in {**senders, **receivers}.items()}


def _strengths(groups: list[Label], senders: int, links: Mapping[tuple[Label, Label], float]) -> FloatArray:
    """Return the combination matrix of the groups, once it is sure to give the structure asked for."""
    if not isinstance(links, Mapping) or not all(isinstance(link, tuple) and len(link) == 2 for link in links):
        raise ValueError('Give links as {(from_group, to_group): strength}, such as {("media", "public"): 0.2}.')
    require_memory(8 * len(groups) ** 2, f"The links of {len(groups):,} groups", "Pass a sparse matrix as the graph.")
    position = {group: place for place, group in enumerate(groups)}
    strength = np.zeros((len(groups), len(groups)))
    for (source, target), value in links.items():
        row, column = look_up("group", source, position), look_up("group", target, position)
        if column < senders:
            raise ValueError(f"{target!r} sends, so it cannot listen to {source!r}. Links are (from_group, to_group).")
        if source == target:
            raise ValueError(f"Leave out the link from {source!r} to itself: a group keeps what its links leave of 1.")
        strength[row, column] = check_number(f"The link {(source, target)!r}", value, 0, 1)
    kept = 1 - strength.sum(axis=0)
    if kept.min() < -1e-12:
        raise ValueError(f"The links into {groups[kept.argmin()]!r} add up to {1 - kept.min():g}; the most is 1.")
    np.fill_diagonal(strength, np.where(kept > 1e-12, kept, 0))
    if deaf := [groups[row] for row in np.flatnonzero(structure(strength).sends) if row >= senders]:
        raise ValueError(f"No sender reaches {listing(deaf)}. Add a link from a sender, or make it one.")
    return strength
