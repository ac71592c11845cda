import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import mesa_sociallearn as sl
from mesa_sociallearn.learning.theory.divergence import divergences, ratio_covariance


def assignments(truth, family, values):
    system = sl.SocialLearningModel(np.eye(1), family(np.array(values)), truth=truth).system
    return system.truth.phases[0], system.likelihood


def mean_of(function, truth, kinks):
    if hasattr(truth, "pmf"):
        outcomes = np.arange(max(truth.mean() - 2000, 0) // 1, truth.mean() + 2000)
        outcomes = outcomes[truth.pmf(outcomes) > 0]
        return truth.pmf(outcomes) @ function(outcomes)
    ends = np.unique(np.clip([-np.inf, *kinks, *truth.ppf([1e-6, 0.5, 1 - 1e-6]), np.inf], *truth.support()))

    def weighted(x):
        return density * function(x) if (density := truth.pdf(x)) > 1e-200 else 0

    with np.errstate(all="ignore"):
        return sum(integrate.quad(weighted, a, b, epsabs=1e-11, epsrel=1e-9)[0] for a, b in itertools.pairwise(ends))


CASES = {
    "gaussians": (stats.norm(0.3, 2), lambda v: stats.norm(v, v), [1, 2]),
    "laplaces": (stats.laplace(0.3, 2), lambda v: stats.laplace(v, v), [1, 2]),
    "gaussian under laplace": (stats.norm(0.3, 2), lambda v: stats.laplace(v, v), [1, 2]),
    "laplace under gaussian": (stats.laplace(0.3, 2), lambda v: stats.norm(v, v), [1, 2]),
    "poissons": (stats.poisson(2.5), stats.poisson, [1, 4]),
    "coins": (stats.bernoulli(0.2), stats.bernoulli, [0.3, 0.9]),
    "coin under gaussian": (stats.bernoulli(0.2), stats.norm, [0, 1]),
    "counts far from zero": (stats.nbinom(4000, 0.5), stats.poisson, [3900, 4200]),
    "binomials": (stats.binom(10, 0.4), lambda v: stats.binom(10, v), [0.3, 0.6]),
    "heavy tails": (stats.t(3), lambda v: stats.cauchy(v), [0, 2]),
    "kinks": (stats.logistic(0.5), stats.laplace, [-1, 2]),
    "narrow and far": (stats.logistic(1000, 0.01), lambda v: stats.t(4, v), [990, 1001]),
    "half line": (stats.gamma(2), lambda v: stats.expon(scale=v), [1, 3]),
    "interval": (stats.uniform(), lambda v: stats.beta(v, 2), [1.5, 3]),
    "truncated": (stats.truncnorm(-2, 1), lambda v: stats.truncnorm(-2 - v, 1 - v, v), [0, 0.7]),
}


@pytest.mark.parametrize(("truth", "family", "values"), CASES.values(), ids=CASES)
def test_divergences_and_variances_match_adaptive_integration(truth, family, values):
    def log(distribution, x):
        return distribution.logpmf(x) if hasattr(distribution, "pmf") else distribution.logpdf(x)

    first, second = (family(value) for value in values)
    expected = [mean_of(lambda x, one=one: log(truth, x) - log(one, x), truth, values) for one in (first, second)]
    square = mean_of(lambda x: (log(second, x) - log(first, x)) ** 2, truth, values)
    pair = assignments(truth, family, values)
    assert_allclose(divergences(*pair)[0], expected, rtol=1e-7, atol=1e-10)
    assert np.isfinite(divergences(*pair, rough=True)).all()
    assert_allclose(ratio_covariance(*pair, 0, [1], [1]), square - (expected[0] - expected[1]) ** 2, rtol=1e-6)


def test_a_density_with_poles_at_its_ends():
    truth = stats.beta(0.5, 0.5)
    found = divergences(*assignments(truth, lambda v: stats.uniform(0, v), [1, 2]))
    assert_allclose(found[0], np.log([1, 2]) - truth.entropy(), atol=1e-6)


def test_a_circular_truth_is_integrated_over_one_turn():
    found = divergences(*assignments(stats.vonmises(2), lambda v: stats.vonmises(2, v), [0, 1]))
    assert_allclose(found[0], [0, 2 * special.i1(2) / special.i0(2) * (1 - np.cos(1))], atol=1e-10)


def test_a_truth_whose_density_does_not_integrate_to_one_is_refused():
    class Doubled(type(stats.uniform)):
        def _pdf(self, x):
            return 2 + 0 * x

    with pytest.raises(sl.NoPrediction, match="agent 0 could not be integrated"):
        sl.SocialLearningModel(np.eye(1), sl.Gaussian([0, 1]), truth=Doubled(a=0, b=1)()).predict()


def test_a_truth_on_listed_values():
    truth = stats.rv_discrete(values=([-0.5, 4.5], [0.9, 0.1]))()
    found = divergences(*assignments(truth, stats.norm, [0, 1]))[0]
    assert found[1] - found[0] == pytest.approx(0.5 - truth.mean())


@pytest.mark.parametrize("rough", [False, True])
@pytest.mark.parametrize(
    ("truth", "family", "values", "infinite"),
    [
        (stats.cauchy(), stats.norm, [0, 1], [True, True]),
        (stats.t(2), stats.norm, [0, 1], [True, True]),
        (stats.t(2.5), stats.norm, [0, 1], [False, False]),
        (stats.cauchy(), stats.laplace, [0, 1], [True, True]),
        (stats.norm(20), stats.gamma, [19, 21], [True, True]),
        (stats.uniform(0, 2), lambda v: stats.uniform(0, v), [1, 2], [True, False]),
        (stats.uniform(), stats.invgamma, [1, 2], [True, True]),
        (stats.norm(), stats.poisson, [1, 2], [True, True]),
        (stats.poisson(0.01), lambda v: stats.binom(50, v), [0.1, 0.2], [True, True]),
        (stats.poisson(1), stats.poisson, [0, 1], [True, False]),
        (stats.bernoulli(0.5), stats.bernoulli, [1, 0.5], [True, False]),
        (stats.bernoulli(1), stats.bernoulli, [1, 0.5], [False, False]),
    ],
)
def test_infinite_divergences_are_found(truth, family, values, infinite, rough):
    assert np.isinf(divergences(*assignments(truth, family, values), rough)[0]).tolist() == infinite


def test_agents_of_different_families_each_get_their_own():
    logistic, counts = stats.logistic([0, 1]), sl.Poisson([1, 2])
    likelihood = {0: logistic, 1: counts, 2: logistic, 3: logistic}
    system = sl.SocialLearningModel(np.eye(4), likelihood, truth=[0, 0, 1, 0]).system
    shifted = (np.e + 1) / (np.e - 1) - 2
    expected = [[0, shifted], [0, 1 - np.log(2)], [shifted, 0], [0, shifted]]
    assert_allclose(divergences(system.truth.phases[0], system.likelihood), expected, atol=1e-11)
