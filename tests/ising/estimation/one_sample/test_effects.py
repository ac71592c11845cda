"""Margins, counterfactuals and plans, against enumeration."""

import contextlib
import functools
import itertools
import pickle

import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import special

import mesa_sociallearn as sl
from tests.ising.estimation.one_sample.test_adjustments import villages

SIZE = 7
STATES = np.array(list(itertools.product((-1, 1), repeat=SIZE)))
pytestmark = pytest.mark.filterwarnings("ignore:The coupling is barely")


@functools.cache
def hamlets(count, means=()):
    """Separate graphs small enough to enumerate one by one, and a fit. Three of them the package enumerates too."""
    # So few nodes often have no finite estimate.
    for seed in range(20):
        links, people = villages(count, SIZE, 2, 0.25, seed, level=0.0)
        people["job"] = np.resize(["farm", "mill"], len(people))
        with contextlib.suppress(ValueError):
            fit = sl.fit_network_logit(links, people["adopts"], people[["x", "job"]], neighbour_means=means)
            return links, people, fit
    raise AssertionError("No sample could be fitted.")


def chances(links, people, params, centre, clamped=()):
    degrees, x = links.sum(axis=1), people["x"].to_numpy()
    field = params["intercept"] + params["x"] * x + params["job[mill]"] * (people["job"] == "mill").to_numpy()
    field += params["degree"] * (degrees - degrees.mean()) + 50.0 * np.isin(np.arange(len(x)), clamped)
    field += params.get("neighbours' x", 0) * np.where(degrees, links @ x / np.maximum(degrees, 1), centre)
    dense, found = links.toarray(), []
    for start in range(0, len(x), SIZE):
        part = slice(start, start + SIZE)
        weights = np.exp(STATES @ field[part] + params["coupling"] * np.sum(STATES @ dense[part, part] * STATES, 1) / 2)
        found.append(weights @ (STATES > 0) / weights.sum())
    return np.concatenate(found)


def delta_method(fit, measure):
    steps = 1e-5 * np.eye(len(fit.params))
    slopes = np.array([measure(fit.params + step) - measure(fit.params - step) for step in steps]) / 2e-5
    return np.sqrt(slopes @ fit.covariance.to_numpy() @ slopes)


CASES = pytest.mark.parametrize(
    ("count", "means", "tolerance", "looser"), [(3, (), 1e-5, 1e-3), (60, (), 0.01, 0.1), (60, ("x",), 0.01, 0.1)]
)


@CASES
def test_margins_match_enumeration(count, means, tolerance, looser):
    links, people, fit = hamlets(count, means)
    margins, x = fit.margins(), people["x"]

    def take_up(params=fit.params, **changes):
        return chances(links, people.assign(**changes), params, x.mean())

    def total(params):
        return np.mean(take_up(params, x=x + 1e-4) - take_up(params, x=x - 1e-4)) / 2e-4

    assert margins.loc["x", "total"] == pytest.approx(total(fit.params), rel=tolerance)
    assert margins.loc["job[mill]", "total"] == pytest.approx(
        np.mean(take_up(job="mill") - take_up(job="farm")), rel=tolerance
    )
    reach = margins.loc["x", "total_high"] - margins.loc["x", "total"]
    assert reach == pytest.approx(1.96 * delta_method(fit, total), rel=looser)
    if not means:
        # One node in each hamlet changes at a time, as hamlets do not affect each other.
        alone = [people.index % SIZE == place for place in range(SIZE)]
        direct = np.mean([(take_up(x=x + 1e-4 * one) - take_up(x=x - 1e-4 * one))[one] for one in alone]) / 2e-4
        jobs = [[take_up(job=people["job"].mask(one, job))[one] for one in alone] for job in ("farm", "mill")]
        assert margins["direct"].tolist() == pytest.approx([direct, np.mean(np.diff(jobs, axis=0))], rel=tolerance)
        assert margins.loc["x", "multiplier"] == pytest.approx(total(fit.params) / direct, rel=tolerance)


@CASES
def test_a_counterfactual_matches_enumeration(count, means, tolerance, looser):
    links, people, fit = hamlets(count, means)
    changed = people.assign(x=people["x"] + (people.index % 3 == 0), job=people["job"].mask(people["x"] < 0, "mill"))
    outlook = fit.counterfactual(changed[["job", "x"]][::-1])

    def both(params):
        return [chances(links, table, params, people["x"].mean()) for table in (people, changed)]

    before, after = both(fit.params)
    np.testing.assert_allclose(outlook.nodes, np.c_[before, after], atol=tolerance)
    assert (outlook.before, outlook.change) == pytest.approx((before.mean(), np.mean(after - before)), rel=tolerance)
    assert outlook.se == pytest.approx(delta_method(fit, lambda at: np.diff(both(at), axis=0).mean()), rel=looser)


def test_what_a_changed_table_leaves_out_stays_as_it_was():
    _, people, fit = hamlets(3)
    assert fit.counterfactual(people[["x", "job"]]).change == 0
    some = fit.counterfactual({"x": people["x"][:5] + 1, "job": {9: " FARM"}})
    whole = people[["x", "job"]].assign(
        x=people["x"] + (people.index < 5), job=people["job"].mask(people.index == 9, "farm")
    )
    assert fit.counterfactual({"job": "mill"}).change == fit.counterfactual(people[[]].assign(job="mill")).change
    assert some.change == pytest.approx(fit.counterfactual(whole).change)
    np.testing.assert_allclose((1 + some.distribution.exact().means) / 2, some.nodes["after"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"jobs": "mill"}, "Did you mean 'job'"),
        ({"job": "shop"}, "'shop', whose effect was not estimated"),
        ({"x": "high"}, "fitted as numbers"),
        ({"x": np.inf}, "infinite"),
    ],
)
def test_a_change_that_the_fit_cannot_answer_is_refused(changes, message):
    _, people, fit = hamlets(3)
    with pytest.raises(ValueError, match=message):
        fit.counterfactual(people[[]].assign(**changes))


def test_a_plan_is_the_best_pair():
    links, people, fit = hamlets(3)
    pairs, centre = list(itertools.combinations(range(21), 2)), people["x"].mean()
    seeded = [chances(links, people, fit.params, centre, pair).sum() for pair in pairs]
    gain = np.sign(fit.params["x"])
    paid = [
        chances(links, people.assign(x=people["x"] + gain * people.index.isin(pair)), fit.params, centre).sum()
        for pair in pairs
    ]
    for plan, totals in ((fit.plan(2), seeded), (fit.plan(2, {"x": people["x"] + gain}), paid)):
        assert (sorted(plan.actions), plan.after) == (list(pairs[np.argmax(totals)]), pytest.approx(max(totals)))
    with pytest.raises(ValueError, match="no node likelier"):
        fit.plan(2, {"x": people["x"] - gain})
    with pytest.raises(ValueError, match="also acts through neighbour_means="):
        hamlets(60, ("x",))[2].plan(2, {"x": hamlets(60)[1]["x"] + 1})


def test_groups_may_be_passed_again_but_not_changed():
    links, people = villages(12, 30, 3, 0.05)
    fit = sl.fit_network_logit(links, people["adopts"], people[["x", "village"]], categorical="village")
    again = pickle.loads(pickle.dumps(fit))
    assert again.counterfactual(people[["x", "village"]]).change == 0
    with pytest.raises(ValueError, match="cannot be moved"):
        fit.counterfactual(people[["x"]].assign(village=3))


def test_a_fit_that_misses_its_take_up_feeds_no_bootstrap():
    # Communities that differ, with no intercept for each, pass for a strong coupling.
    links, people = villages(30, 100, 14, 0.0)
    spins = np.random.default_rng(0).random(3000) < np.where(people["village"] < 5, 0.8, 0.1)
    with pytest.warns(UserWarning, match="not from the bootstrap"):
        assert np.isfinite(sl.fit_network_logit(links, spins, bootstrap=50).bse).all()


@pytest.mark.slow
def test_a_change_that_slows_the_chains_is_followed_until_they_settle():
    # At low take-up a clique forgets its start at once. With hardly any field, it stays long on either side.
    graph, rng = nx.disjoint_union_all([nx.complete_graph(6)] * 4000), np.random.default_rng(0)
    job = np.where(np.arange(24_000) % 6, "farm", "mill")
    spins = sl.IsingDistribution(graph, 0.35, np.where(job == "mill", 0.08, -0.6)).evolve(100, rng=rng)
    fit = sl.fit_network_logit(graph, spins, {"job": job})
    ups, (intercept, slope, coupling) = np.arange(7), fit.params

    def take_up(field):
        weights = special.comb(6, ups) * np.exp(field * (2 * ups - 6) + coupling * (2 * ups - 6) ** 2 / 2)
        return weights @ ups / weights.sum() / 6

    farm, mill = take_up(intercept), take_up(intercept + slope)
    assert fit.counterfactual({"job": "mill"}).after == pytest.approx(mill, abs=0.005)
    assert fit.margins().loc["job[mill]", "total"] == pytest.approx(mill - farm, abs=0.005)


def test_a_change_that_leaves_two_stable_states_is_refused():
    graph, rng = nx.random_regular_graph(4, 6000, seed=0), np.random.default_rng(0)
    x = rng.normal(size=6000)
    fit = sl.fit_network_logit(graph, sl.IsingDistribution(graph, 0.5, 0.3 * x - 0.2).evolve(200, rng=rng), {"x": x})
    with pytest.raises(ValueError, match=r"With these features.*more than one stable state"):
        fit.counterfactual({"x": -fit.params["intercept"] / fit.params["x"]})


def test_an_interval_stays_between_nobody_and_everybody():
    _, people, fit = hamlets(3)
    outlook = fit.counterfactual({"x": people["x"] + 3})
    assert outlook.high - outlook.low < 2 * 1.95 * outlook.se
    assert -outlook.before <= outlook.low < outlook.high <= 1 - outlook.before


def test_the_figures_show_the_numbers():
    _, people, fit = hamlets(3)
    margins, outlook = fit.margins(), fit.counterfactual({"x": people["x"] + 1})
    left, right = Figure().subplots(1, 2)
    totals = np.array(sl.viz.plot_margins(margins, left).collections[2].get_segments())[:, :, 0]
    np.testing.assert_allclose(totals, 100 * margins[["total_low", "total_high"]])
    np.testing.assert_allclose(sl.viz.plot_counterfactual(outlook, right).collections[0].get_offsets(), outlook.nodes)
