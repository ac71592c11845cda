"""A node's negative log-likelihood with its derivatives, and the standard errors that follow from them."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ....core.limits import require_memory
from ....core.threads import one_blas_thread, parallel_map
from ....core.types import Array, BoolArray, FloatArray, Label
from ..newton import information, losses, misfits
from .solution import Solution

_CELLS_AT_ONCE = 2**21


@dataclasses.dataclass(frozen=True, eq=False)
class NodeLikelihood:
    """One node's NLL(θ) = Σ_rows ln(1 + exp(−2 x θ·z)), where z holds the other spins, after a 1 if there are fields.

    No penalty is included. Each method takes θ in the order of ``terms``, and by default uses ``theta``.

    Attributes:
        terms: ``"field"``, if there are fields, and then the other nodes.
        theta: The node's fitted regression.
    """

    terms: list[Label]
    theta: FloatArray
    _design: FloatArray = dataclasses.field(repr=False)
    _outcome: Array = dataclasses.field(repr=False)
    _counts: FloatArray = dataclasses.field(repr=False)

    def _agreement(self, theta: ArrayLike | None) -> FloatArray:
        theta = self.theta if theta is None else np.asarray(theta, dtype=np.float64)
        if theta.shape != self.theta.shape:
            raise ValueError(f"theta needs {len(self.terms)} numbers, one a term, but its shape is {theta.shape}.")
        agreement: FloatArray = self._outcome * (theta @ self._design)
        return agreement

    def objective(self, theta: ArrayLike | None = None) -> float:
        """Return the negative log-likelihood."""
        return float(self._counts @ losses(self._agreement(theta)))

    def gradient(self, theta: ArrayLike | None = None) -> FloatArray:
        """Return its gradient, −Σ (x − tanh θ·z) z."""
        return -(self._design @ (self._counts * self._outcome * misfits(self._agreement(theta))))

    def hessian(self, theta: ArrayLike | None = None) -> FloatArray:
        """Return its Hessian, Σ (1 − tanh² θ·z) z zᵀ."""
        return information(self._design, self._counts, misfits(self._agreement(theta)))


def node_likelihood(found: Solution, node: int, fields: bool) -> NodeLikelihood:
    """Return the likelihood of the node at this position."""
    sample = found.sample
    order = [node] * fields + [other for other in range(len(sample)) if other != node]
    terms = ["field" if term == node else sample.names[term] for term in order]
    design = sample.design(node)[order]
    return NodeLikelihood(terms, found.nodewise[node, order], design, sample.spins[node], sample.size * sample.shares)


class StandardErrors(NamedTuple):
    """Standard errors in the layout of a ``Solution``; NaN where nothing was estimated."""

    nodewise: FloatArray
    coupling: FloatArray
    field: FloatArray


@one_blas_thread()
def standard_errors(found: Solution, free: BoolArray) -> StandardErrors:
    """Return the standard errors of an unpenalised fit.

    A coupling averages two estimates from the same rows. Their variances come from the inverse Hessians, and their
    correlation from each row's influence on both. A field's error carries that of the couplings it was refitted with.
    """
    sample, nodes = found.sample, len(free)
    require_memory(8 * nodes**3, f"Standard errors for {nodes:,} nodes", "Use the bootstrap, or fewer columns.")
    counts, diagonal = sample.size * sample.shares, np.arange(nodes)
    inverses, field_rows = np.zeros((nodes, nodes, nodes)), np.empty((nodes, nodes))
    residuals = np.empty(sample.spins.shape)

    def invert(node: int) -> None:
        design, outcome = sample.design(node), sample.spins[node]
        misfit = misfits(outcome * (found.nodewise[node] @ design))
        hessian, kept = information(design, counts, misfit), np.ix_(free[node], free[node])
        inverses[node][kept] = np.linalg.inv(hessian[kept])
        residuals[node], field_rows[node] = outcome * misfit, hessian[node]

    def moments(rows: slice) -> FloatArray:
        """Return these rows' sums of squared influences and of their products, and the fields' as a diagonal."""
        spins, scores = sample.spins[:, rows].astype(np.float64), residuals[:, rows] * np.sqrt(counts[rows])
        # influence[i, j, row] is the row's pull on coefficient j of regression i, whose own spin is replaced by 1.
        influence = (inverses.reshape(-1, nodes) @ spins).reshape(nodes, nodes, -1)
        influence += inverses[diagonal, diagonal][:, :, None] * (1 - spins)[:, None, :]
        influence *= scores[:, None, :]
        influence[diagonal, diagonal] = 0.0
        through_couplings = np.einsum("ij,ijr->ir", field_rows, influence) + np.einsum(
            "ij,jir->ir", field_rows, influence
        )
        on_fields = np.diag(np.sum((scores - through_couplings / 2) ** 2, axis=1))
        return np.array(
            [*(np.einsum(form, influence, influence) for form in ("ijr,ijr->ij", "ijr,jir->ij")), on_fields]
        )

    sample.each_node(invert)
    at_once = max(_CELLS_AT_ONCE // nodes**2, 16)
    blocks = [slice(start, start + at_once) for start in range(0, len(counts), at_once)]
    # A fixed number of shares keeps the order of the sums, and their memory, independent of the threads.
    shares = parallel_map(lambda share: sum(map(moments, blocks[share::8])), range(min(8, len(blocks))))
    squares, products, on_fields = np.array(shares).sum(axis=0)

    variances = np.where(free, inverses[:, diagonal, diagonal], np.nan)
    correlation = products / np.sqrt(np.where(squares > 0, squares * squares.T, np.nan))
    coupling = np.sqrt(variances + variances.T + 2 * correlation * np.sqrt(variances * variances.T)) / 2
    field = np.where(np.diag(free), np.sqrt(np.diag(on_fields)) / np.diag(field_rows), np.nan)
    return StandardErrors(np.sqrt(variances), coupling, field)
