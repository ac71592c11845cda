import dataclasses
import itertools
import math

import numpy as np
import pytest
from scipy import special

import mesa_sociallearn as sl
from mesa_sociallearn.ising.estimation.many_samples import methods
from mesa_sociallearn.ising.estimation.many_samples.solution import averaged


@pytest.mark.parametrize(("share", "edges"), [(0.9, 1), (1.1, 0)])
def test_ebic_keeps_an_edge_until_it_costs_more_than_the_deviance_it_saves(share, edges):
    # Two columns agree in 7 rows of 10, and three more are exactly independent of everything.
    pairs = [(1, 1), (-1, -1)] * 7 + [(1, -1), (-1, 1)] * 3
    data = np.array([(*pair, *rest) for pair in pairs for rest in itertools.product((1, -1), repeat=3)])
    saved = 2 * len(data) * special.rel_entr([0.7, 0.3], 0.5).sum()
    break_even = (saved - math.log(len(data))) / (2 * math.log(4))
    assert len(sl.fit_ising(data, gamma=share * break_even).edges) == edges


def test_a_new_method_is_reached_by_the_fit_and_its_bootstrap(monkeypatch):
    monkeypatch.setattr(methods, "METHODS", dict(methods.METHODS))

    @dataclasses.dataclass
    class Moments(methods.Method):
        scale: float = methods.option(1.0, "a factor.")

        def fit(self, sample):
            return averaged(sample, self.fields, self.scale * sample.moments)

    data = np.array([(1, 1), (-1, -1)] * 70 + [(1, -1), (-1, 1)] * 30)
    fit = sl.fit_ising(data, "moments", scale=0.5)
    assert fit.coupling[0][1] == pytest.approx(0.2)
    assert "moments (scale 0.5)" in repr(fit)
    edge = fit.bootstrap(50, rng=0).edges.iloc[0]
    assert 0.1 < edge["low"] < 0.2 < edge["high"] < 0.3
    with pytest.raises(ValueError, match="scale is an option of the method 'moments'"):
        sl.fit_ising(data, scale=0.5)
    with pytest.raises(ValueError, match="Did you mean 'scale'"):
        sl.fit_ising(data, "moments", scal=0.5)
