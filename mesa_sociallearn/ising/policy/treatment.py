"""What is done to a node, and whose spins are counted."""

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from ...core.errors import listing
from ...core.types import BoolArray, FloatArray, IntArray, Label
from ...graphs.graph import Graph
from ...graphs.node_values import node_values
from ..parameters import NodeValues, check_spin

if TYPE_CHECKING:
    from ..distribution import IsingDistribution

#: Labels of nodes or groups, or a boolean mask; ``None`` is everyone.
NodeChoice = Iterable[Label] | None


def chosen_nodes(name: str, choice: NodeChoice, graph: Graph) -> BoolArray:
    """Return which nodes some labels, or a mask, stand for. A labelled mask is matched by label."""
    if choice is None:
        return np.ones(len(graph), bool)
    chosen = graph.mask(name, choice)
    if not chosen.any():
        raise ValueError(f"No node is among the {name}. Give labels of nodes or groups, or a boolean mask.")
    return chosen


@dataclasses.dataclass(frozen=True)
class Treatment:
    """Holding a node at the spin ``hold`` or, if that is 0, adding its entry of ``shifts`` to its field."""

    hold: int
    shifts: FloatArray

    @classmethod
    def of(cls, graph: Graph, hold: int | None, shift: NodeValues | None) -> "Treatment":
        """Check a caller's arguments. With neither, nodes are held at −1."""
        if shift is None:
            return cls(-1 if hold is None else check_spin(hold, "hold"), np.zeros(len(graph)))
        if hold is not None:
            raise ValueError("Give hold, to fix a node's spin, or shift, to add to its field, but not both.")
        return cls(0, node_values("shift", shift, graph, 0.0))

    def direction(self, rows: IntArray) -> int:
        """Return the spin toward which it pushes these nodes."""
        signs = {self.hold} if self.hold else set(np.sign(self.shifts[rows]).tolist()) - {0}
        if len(signs) != 1:
            found = f"it has the signs {listing(sorted(map(int, signs)))}" if signs else "it is 0 at all of them"
            raise ValueError(f"A plan pushes its candidates one way, so shift needs one sign, but {found}.")
        return int(signs.pop())

    def odds_gain(self, temperature: float) -> FloatArray:
        """Return the rise in each node's log-odds of +1."""
        return np.full(len(self.shifts), self.hold * np.inf) if self.hold else 2 * self.shifts / temperature

    def applied(self, distribution: "IsingDistribution", rows: IntArray) -> "IsingDistribution":
        """Return the distribution with these nodes treated."""
        if self.hold:
            return distribution.replace(clamped=distribution.clamped | {distribution.nodes[r]: self.hold for r in rows})
        field = distribution.field.copy()
        field[rows] += self.shifts[rows]
        return distribution.replace(field=field)

    def __str__(self) -> str:
        if self.hold:
            return f"held at {self.hold:+}"
        return f"shifted by {self.shifts[0]:+.3g}" if np.ptp(self.shifts) == 0 else "shifted"
