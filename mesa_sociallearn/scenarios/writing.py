"""Writing an Ising distribution as a scenario file that needs no other file."""

from pathlib import Path
from typing import TYPE_CHECKING

import tomli_w
from scipy import sparse

from ..core.output import atomic_path

if TYPE_CHECKING:
    from ..ising.distribution import IsingDistribution


def write_scenario(distribution: "IsingDistribution", path: Path, description: str = "") -> None:
    """Write a file that ``run``, ``study`` and ``app`` open as this distribution, to the last digit."""
    names, upper = [str(node) for node in distribution.nodes], sparse.triu(distribution.coupling, format="coo")
    # An edge of weight 0 only names its node, which keeps the nodes' order, and those with no edges.
    edges = [[name, name, 0] for name in names]
    edges += [
        [names[u], names[v], float(weight)] for u, v, weight in zip(upper.row, upper.col, upper.data, strict=True)
    ]
    document = {
        "model": "ising",
        "description": description,
        "caveat": distribution.caveat,
        "steps": 200,
        "temperature": distribution.temperature,
        "field": dict(zip(names, distribution.field.tolist(), strict=True)),
        "clamped": {str(node): spin for node, spin in distribution.clamped.items()},
        "graph": {"direction": "both", "edges": edges},
    }
    with atomic_path(path) as draft:
        draft.write_text(tomli_w.dumps({key: value for key, value in document.items() if value}), encoding="utf-8")
