import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import mesa_sociallearn as sl
from mesa_sociallearn.graphs.limit.resolvent import Resolvent


@pytest.mark.parametrize(("size", "skew"), [(20, 1), (300, 1), (300, 3), (9000, 3)])
@pytest.mark.parametrize("leak", [1e-8, 0.1])
def test_both_solves_hold_for_values_that_cancel_at_the_hubs(size, skew, leak):
    rng = np.random.default_rng(0)
    sources, listeners = (size * rng.random(6 * size) ** skew).astype(int), np.repeat(np.arange(size), 6)
    edges = sparse.csc_array((1.0 * (listeners % 10 != 9), (sources, listeners)), (size, size))
    matrix = sl.combination_matrix(edges, "edges")
    known = rng.normal(size=(size, 2)) * (np.arange(size) > 8)[:, None]
    resolvent = Resolvent(matrix, leak)
    # A sender's value is its inflow over the leak, which magnifies any rounding. So residuals are compared.
    for solve, operator in ((resolvent.forward, matrix.T), (resolvent.backward, matrix)):
        given = known - (1 - leak) * operator @ known
        found = solve(given)
        assert_allclose(found - (1 - leak) * operator @ found, given, atol=1e-9)
