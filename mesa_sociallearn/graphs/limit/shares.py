"""Whose word counts in the long run: the limiting matrix A• of equation (11), without ever forming it."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from ...core.limits import require_memory
from ...core.types import BoolArray, FloatArray, IntArray, Label, Sparse
from ..components import periods, split
from ..graph import Graph, GraphLike, as_graph
from ..labels import labelled, node_axis
from ..weights import combination_matrix, without_self_loops
from .blocks import central_weight
from .kernels import balance, spread
from .walk import Walk, moves

if TYPE_CHECKING:
    import pandas as pd

# A solve holds about this many copies of its right-hand sides.
_WORKING_COPIES = 8


class Limit:
    """The limit of a combination matrix's powers, or of their averages where the powers cycle.

    Args:
        graph: The labels and groups.
        matrix: A, as from ``combination_matrix``.

    Attributes:
        structure: The senders and receivers under these weights.
    """

    def __init__(self, graph: Graph, matrix: Sparse) -> None:
        self.structure = split(graph, matrix)
        self._matrix = matrix

    def __repr__(self) -> str:
        return repr(self.structure)

    @property
    def matrix(self) -> Sparse:
        """A."""
        return self._matrix

    @cached_property
    def perron(self) -> FloatArray:
        """Each agent's weight within its sender, which is that sender's Perron vector; 0 for receivers."""
        sender_of, sends, matrix = self.structure.sender_of, self.structure.sends, self._matrix
        logs = np.full(len(sends), np.nan)
        balanced = balance(matrix.indptr, matrix.indices, matrix.data, self.structure.first_rows, logs)
        if (rest := sends & ~balanced[sender_of]).any():
            logs[rest] = self._log_visits(rest)[rest]
        senders, logs = sender_of[sends], logs[sends]
        peak = np.full(len(balanced), -np.inf)
        np.maximum.at(peak, senders, logs)
        weights = np.exp(logs - peak[senders])
        perron = np.zeros(len(sends))
        perron[sends] = weights / np.bincount(senders, weights)[senders]
        return perron

    def within_senders(self, values: FloatArray) -> FloatArray:
        """Return each sender's Perron-weighted mean of its members' rows of ``values``, as in equation (12)."""
        rows = np.flatnonzero(self.structure.sends)
        shape = (len(self.structure.sizes), len(self.perron))
        return np.asarray(sparse.csr_array((self.perron[rows], (self.structure.sender_of[rows], rows)), shape) @ values)

    def mix(self, by_sender: FloatArray) -> FloatArray:
        """Return each agent's mean of the rows of ``by_sender``, by the weight that each sender has in it."""
        senders, width = by_sender.shape
        if senders == 1 or self.structure.sends.all():
            return by_sender[self.structure.sender_of]
        if senders < width:
            return self.mix(np.eye(senders)) @ by_sender
        return self._walk.average(by_sender[self.structure.sender_of] * self.structure.sends[:, None])

    def average(self, values: FloatArray) -> FloatArray:
        """Return A•ᵀ values, equation (4), for values with one row an agent, in the order of the nodes."""
        given = labelled("values", values)
        values = given.ordered("values", node_axis(self.structure.graph.nodes), *[None] * (given.values.ndim - 1))
        if values.shape[:1] != self.perron.shape or not np.isfinite(values).all():
            raise ValueError(f"Give finite values with one row for each of the {len(self.perron):,} agents.")
        return self.mix(self.within_senders(values.reshape(len(values), -1))).reshape(values.shape)

    @cached_property
    def periods(self) -> IntArray:
        """The period of each agent's strong component: 1 if any member has a self-loop, and 0 if it has no cycle."""
        return periods(self._matrix, self.structure.component)[self.structure.component]

    @cached_property
    def delay(self) -> FloatArray:
        """The mean number of steps that word from the senders takes to reach each agent."""
        return self.accumulate(np.where(self.structure.sends, 0.0, 1.0)[:, None])[:, 0]

    def accumulate(self, values: FloatArray) -> FloatArray:
        """Return the x that equals ``values`` at the senders, and Aᵀx + ``values`` at the receivers."""
        heard = np.where(self.structure.sends, 1, without_self_loops(self._matrix).sum(axis=0))
        return self._walk.average(values / heard[:, None])

    def by_component(self, flags: BoolArray) -> BoolArray:
        """Return, for each strong component and column, whether any member has the flag."""
        rows, columns = np.nonzero(flags)
        held = np.zeros((self.structure.component.max() + 1, flags.shape[1]), dtype=bool)
        held[self.structure.component[rows], columns] = True
        return held

    def upstream(self, flags: BoolArray) -> BoolArray:
        """Return, for each agent and column, whether the agent or anyone who influences it has the flag."""
        component, bits = self.structure.component, np.packbits(self.by_component(flags), axis=1)
        spread(self._matrix.indptr, self._matrix.indices, np.argsort(component, kind="stable"), component, bits)
        return np.unpackbits(bits, axis=1, count=flags.shape[1]).view(bool)[component]

    def weights(self, receivers: Iterable[Label] | None = None) -> "pd.DataFrame":
        """Return each sender's weight in the chosen nodes or groups, or in all receivers; rows sum to 1."""
        import pandas as pd

        graph = self.structure.graph
        rows = np.flatnonzero(~self.structure.sends) if receivers is None else chosen_rows(graph, receivers)
        index = label_index([graph.nodes[row] for row in rows.tolist()], "node")
        return pd.DataFrame(self.weights_in(rows), index, label_index(self.structure.names, "sender"))

    def weights_in(self, rows: IntArray) -> FloatArray:
        """Return ``weights`` as an array (rows, senders), by one solve a row or a sender, whichever are fewer."""
        senders, agents = len(self.structure.sizes), len(self.structure.sends)
        require_memory(
            8 * _WORKING_COPIES * agents * min(senders, len(rows)),
            f"The weights of {senders:,} senders in {len(rows):,} agents",
            "Name fewer receivers, or use shares().",
        )
        if senders <= len(rows):
            return np.clip(self.mix(np.eye(senders))[rows], 0, 1)
        start = np.zeros((agents, len(rows)))
        start[rows, np.arange(len(rows))] = 1
        return self._absorbed(start).T

    def shares(self) -> "pd.DataFrame":
        """Return each sender's ``size`` and its ``share`` of the whole network: its mean weight over all agents."""
        import pandas as pd

        columns = {"size": self.structure.sizes, "share": self._shares}
        return pd.DataFrame(columns, label_index(self.structure.names, "sender"))

    def roles(self) -> "pd.DataFrame":
        """Return a table of each node's ``role`` and, if it sends, the name of its ``sender``."""
        import pandas as pd

        names = [*self.structure.names, None]
        index = label_index(self.structure.graph.nodes, "node")
        sender = pd.Series([names[sender] for sender in self.structure.sender_of.tolist()], index, dtype=object)
        return pd.DataFrame({"role": np.where(self.structure.sends, "sender", "receiver"), "sender": sender}, index)

    def to_dataframe(self) -> "pd.DataFrame":
        """Return each node's ``role``, its ``sender``, its ``perron`` weight there and its ``share`` of the network."""
        return self.roles().assign(perron=self.perron, share=self.perron * self._shares[self.structure.sender_of])

    def held(self, start: FloatArray) -> FloatArray:
        """Return A• start: each agent's long-run weight in an audience that has these weights."""
        return np.asarray(self.perron * self._absorbed(start[:, None])[self.structure.sender_of, 0])

    @cached_property
    def _shares(self) -> FloatArray:
        agents = len(self.structure.sends)
        return self._absorbed(np.full((agents, 1), 1 / agents))[:, 0]

    @cached_property
    def _walk(self) -> Walk:
        sends = self.structure.sends
        # A sender's members are all fixed, so each is a component of its own, ahead of the receivers.
        component = np.where(sends, np.arange(-len(sends), 0), self.structure.component)
        return Walk(moves(self._matrix, ~sends)[0], component)

    def _absorbed(self, start: FloatArray) -> FloatArray:
        """Return how much of each column's mass ends in each sender."""
        absorbed = np.zeros((len(self.structure.sizes), start.shape[1]))
        if len(absorbed) == 1:
            return np.asarray(start.sum(axis=0, keepdims=True))
        sends = self.structure.sends
        np.add.at(absorbed, self.structure.sender_of[sends], self._walk.visits(start)[sends])
        return absorbed

    def _log_visits(self, members: BoolArray) -> FloatArray:
        """Return ln p for these senders' members: the time spent at each between two visits to a central one."""
        steps, total = moves(self._matrix, members)
        rows = np.flatnonzero(members)
        rows = rows[np.argsort(-central_weight(steps)[rows], kind="stable")]
        is_root = np.zeros(len(members), dtype=bool)
        is_root[rows[np.unique(self.structure.sender_of[rows], return_index=True)[1]]] = True
        start = is_root.astype(float) @ steps
        steps.data[np.repeat(is_root, np.diff(steps.indptr))] = 0
        steps.eliminate_zeros()
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.log(Walk(steps).visits(start[:, None])[:, 0]) - np.log(total))


def network_limit(graph: GraphLike, weights: str | None = None, self_weight: float | None = None) -> Limit:
    """Return who holds how much of a network in the long run. The arguments are those of ``combination_matrix``."""
    graph = as_graph(graph)
    return Limit(graph, combination_matrix(graph, weights, self_weight))


def chosen_rows(graph: Graph, keys: Label | Iterable[Label]) -> IntArray:
    """Return the rows of a mask, or of nodes or groups, each once and in the order given."""
    if not (rows := graph.select("The choice of agents", keys)).size:
        raise ValueError("Name at least one node or group.")
    return rows


def label_index(labels: list[Label], name: str) -> "pd.Index":
    """Return a flat pandas index, even of labels that are tuples."""
    import pandas as pd

    return pd.Index(labels, name=name, tupleize_cols=False)
