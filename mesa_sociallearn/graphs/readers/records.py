"""What a graph file says, before its arrows are given a meaning."""

import dataclasses
from collections.abc import Sequence

from ...core.errors import option
from ...core.limits import require_memory
from ...core.types import FloatArray, IntArray, Label
from ...tables.values import key

#: The most nodes that a file may declare.
MAX_NODES = 50_000_000
_BYTES_PER_NODE = 100
_WEIGHT_NAMES = {"weights", "w", "value", "strength", "count", "rating", "coupling", "edgeweight", "score", "trust"}


@dataclasses.dataclass(frozen=True)
class Records:
    """A file's records "u v weight", as written.

    Attributes:
        ids: The nodes: all text, or all ints.
        sources: Each record's u, as a position in ``ids``.
        targets: Each record's v.
        weights: Each record's value, 1 if the file has none.
        notes: What the report should say of the reading.
        undirected: Whether the file declares that its records have no direction.
        mixed: Whether it declares that of only some records.
        attributes: For each node attribute, one value a node.
        warnings: Signs that the file is not what its user takes it for.
    """

    ids: Sequence[Label]
    sources: IntArray
    targets: IntArray
    weights: FloatArray
    notes: tuple[str, ...]
    undirected: bool = False
    mixed: bool = False
    attributes: dict[str, list[object]] = dataclasses.field(default_factory=dict)
    warnings: tuple[str, ...] = ()


def check_declared_nodes(count: int) -> None:
    """Refuse a header's number of nodes before anything of that size is made."""
    if not 0 < count <= MAX_NODES:
        raise ValueError(f"It declares {count:,} nodes; a graph has from 1 to {MAX_NODES:,}. Check its header.")
    require_memory(count * _BYTES_PER_NODE, f"The {count:,} nodes that it declares", "Check its header.")


def find_weight(names: Sequence[str]) -> int | None:
    """Return the position of the name that means a weight, if there is one."""
    found = [position for position, name in enumerate(names) if key(name) == "weight"]
    found = found or [position for position, name in enumerate(names) if key(name) in _WEIGHT_NAMES]
    if len(found) > 1:
        raise ValueError(
            f"The weights may be {names[found[0]]!r} or {names[found[1]]!r}. "
            f"Choose with {option('weight')}, or pass {option('weight', False)}."
        )
    return found[0] if found else None


def weight_note(used: str | None, unused: Sequence[str]) -> str:
    """Return the report's words on the weights, and on what else the edges carry."""
    note = "no weights" if used is None else f"weights in {used}"
    return f"{note}; not used: {', '.join(unused[:6])}{', ...' if unused[6:] else ''}" if unused else note
