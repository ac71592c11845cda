import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mesa_sociallearn as sl

STOCK = {sl.Gaussian: [0, 1, 3], sl.Laplace: [0, 1, 3], sl.Poisson: [1, 2, 5], sl.Bernoulli: [0.2, 0.5, 0.9]}


class Mirror:
    def log_density(self, x):
        return super().log_density(1 - x)


class Shifted(sl.Gaussian):
    def __init__(self, mean, shift=1.0):
        super().__init__(mean)
        self.shift = shift

    def log_density(self, x):
        return super().log_density(x - self.shift)


class Moved(Shifted):
    def sample(self, size, rng):
        return super().sample(size, rng) + self.shift


class Logistic(sl.Distribution):
    def log_density(self, x):
        return stats.logistic.logpdf(x, *self.parameters)

    def sample(self, size, rng):
        return rng.logistic(*self.parameters, size=size)


class LateCounts(sl.Poisson):
    def log_density(self, x):
        return super().log_density(x + 3)

    def sample(self, size, rng):
        return super().sample(size, rng) - 3


def model(likelihood, truth):
    return sl.SocialLearningModel(nx.cycle_graph(4), likelihood, truth, rng=0)


def after(steps, likelihood, truth):
    running = model(likelihood, truth)
    running.run(steps)
    return running.log_beliefs


@pytest.mark.parametrize("family", STOCK)
def test_a_subclass_that_changes_nothing_stays_compiled(family):
    same = type("Same", (family,), {})(STOCK[family])
    # NumPy's draws differ from the kernels', so equal beliefs show that the kernels ran.
    assert_array_equal(after(5, same, 1), after(5, family(STOCK[family]), 1))


@pytest.mark.parametrize(
    ("family", "equal", "truth"),
    [
        (sl.Gaussian, sl.Gaussian([1, 0, -2]), sl.Gaussian(0.2)),
        (sl.Laplace, sl.Laplace([1, 0, -2]), sl.Laplace(0.2)),
        (sl.Bernoulli, sl.Bernoulli([0.8, 0.5, 0.1]), sl.Bernoulli(0.7)),
    ],
)
def test_a_changed_density_is_honoured_through_every_door(family, equal, truth):
    mirrored = type("Mirrored", (Mirror, family), {})(STOCK[family])
    data = truth.sample((9, 4), np.random.default_rng(0))
    own, stock = (sl.SocialLearningModel(nx.cycle_graph(4), each, observations=data) for each in (mirrored, equal))
    assert_allclose(own.simulate(9, runs=2).log_belief, stock.simulate(9, runs=2).log_belief, atol=1e-10)
    own.run(9)
    stock.run(9)
    assert_allclose(own.log_beliefs, stock.log_beliefs, atol=1e-10)
    own, stock = model(mirrored, truth), model(equal, truth)
    assert_allclose(own.predict().divergence, stock.predict().divergence, atol=1e-5)
    for moment in ("log_ratio_mean", "log_ratio_variance"):
        assert_allclose(own.forecast(3, runs=8)[moment], stock.forecast(3, runs=8)[moment], atol=1e-4)


@pytest.mark.parametrize(
    ("own", "stock", "stock_truth"),
    [
        (Shifted([0, 1, 2]), sl.Gaussian([1, 2, 3]), sl.Gaussian(1)),
        (Moved([0, 1, 2]), sl.Gaussian([1, 2, 3]), 1),
        (Logistic([0, 1, 2]), stats.logistic([0, 1, 2]), 1),
        (LateCounts([1, 2, 5]), sl.Poisson([1, 2, 5]), 1),
    ],
)
def test_the_theory_describes_the_draws_that_a_run_makes(own, stock, stock_truth):
    prediction = model(own, 1).predict()
    assert_allclose(prediction.divergence, model(stock, stock_truth).predict().divergence, atol=1e-9)
    assert after(300, own, 1).argmax(axis=1).tolist() == prediction.winner


def test_changed_draws_are_run_but_not_predicted():
    class Stuck(sl.Gaussian):
        def sample(self, size, rng):
            return np.full(size, 2.0)

    stuck = model(Stuck([0, 2]), 0)
    assert_allclose(np.diff(stuck.simulate(5, runs=2).log_belief), 10)
    assert_allclose(np.diff(after(5, Stuck([0, 2]), 0)), 10)
    with pytest.raises(sl.NoPrediction, match="Stuck has its own sample"):
        stuck.predict()
    assert model(Stuck([0, 2]), sl.Gaussian(0)).predict().winner == [0] * 4


def test_agents_keep_their_own_settings():
    likelihood = [Shifted([0, 1], shift) for shift in (0.0, 1.0)]
    assert sl.SocialLearningModel(np.eye(2), likelihood, sl.Gaussian(1)).predict().winner == [1, 0]


def test_a_family_without_draws_says_what_to_define():
    class Undrawn(sl.Distribution):
        log_density = Logistic.log_density

    with pytest.raises(ValueError, match=r"Define sample\(self, size, rng\)"):
        after(1, Undrawn([0, 1]), 0)
